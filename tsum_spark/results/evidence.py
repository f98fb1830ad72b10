"""What a report shows beyond the patterns' counts. It is kept in the result, so that a report needs no data."""

from dataclasses import dataclass

from tsum_spark.results.base import Count
from tsum_spark.results.condition import JsonScalar

MAX_EVIDENCE_PATTERNS = 50  # that have evidence, and a card in the report


@dataclass(frozen=True)
class TimelineAxis:
    """Equal steps of wall-clock time in the result's zone."""

    column: str
    start: str
    step_seconds: int


@dataclass(frozen=True, kw_only=True)
class GroupEvidence:
    """About the rows whose first match is one pattern, or about all rows."""

    timeline: tuple[Count, ...] = ()
    usual: tuple[float, ...] = ()  # the baseline's timeline, scaled; in a summary, that of all rows
    first_seen: str | None = None
    last_seen: str | None = None
    addresses: int | None = None
    cost: float | None = None
    examples: tuple[tuple[JsonScalar, ...], ...] = ()


@dataclass(frozen=True)
class ValueCost:
    """The rows of one value in the findings to act on, and in total. A cost is None if a cell is not a number."""

    value: str | None
    rows: Count
    cost: float | None
    total_rows: Count
    total_cost: float | None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    axis: TimelineAxis | None = None
    address_column: str | None = None
    cost_column: str | None = None
    example_columns: tuple[str, ...] = ()
    overall: GroupEvidence
    patterns: tuple[GroupEvidence, ...] = ()  # in the order of the result's patterns
    anomalies: tuple[GroupEvidence, ...] = ()  # in the order of a summary's anomalies
    cost_by: str | None = None
    costs: tuple[ValueCost, ...] = ()  # of the values of `cost_by` that have rows in a finding, the costliest first
