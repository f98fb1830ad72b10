"""The result of `summarize`."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from tsum_spark.results.base import Count
from tsum_spark.results.condition import JsonScalar
from tsum_spark.results.explanation import ConversionComparison
from tsum_spark.results.pattern import Pattern, PatternResult, Trait


@dataclass(frozen=True, kw_only=True)
class SummaryPattern(Pattern):
    footprint_bits: Count
    saving_bits: Count
    independent_rows: float  # the `matched_rows` that independent columns would give
    stands_out: bool  # it matches clearly more rows than that


@dataclass(frozen=True, kw_only=True)
class Anomaly(Pattern):
    """A pattern whose rows or conversions are far from what the rest of the table predicts. `rows` is by first match.

    `basis` names the prediction: the pattern's rate at other `time`s, the size of its `peers`, the `independence` of
    its columns, or the `conversions` of other rows. It is None in a result of version 0.2.
    """

    expected: float  # the predicted `matched_rows`; by `conversions`, as many of them as its conversions account for
    excess: Count
    basis: Literal["time", "peers", "independence", "conversions"] | None = None
    traits: tuple[Trait, ...] = ()  # what else most of its rows share
    time_column: str | None = None  # if it has an interval, the column of that range condition
    visitors: int | None = None  # distinct values of the summary's `visitor_column`; if `sampled`, a lower bound
    peak_rate: float | None = None  # rows per minute in its busiest minute; if `sampled`, an estimate
    timer_seconds: float | None = None  # if most of its rows come at even intervals from each visitor, that period
    outcome: ConversionComparison | None = None
    converts_as_usual: bool = False  # its conversions show that most of its rows are ordinary visitors

    @property
    def is_unexplained(self) -> bool:
        """Whether it is a peak of all traffic that no pattern describes, so that its interval is its only condition."""
        return self.time_column is not None and len(self.conditions) == 1


@dataclass(frozen=True, kw_only=True)
class Source:
    """One of the largest visitors. A share is None if the table has no such column."""

    column: str
    value: JsonScalar
    rows: Count
    where: str
    user_agent: str | None = None  # its most frequent one
    error_share: float | None = None  # of its rows, those with an HTTP status of 400 or more
    conversion_share: float | None = None  # its conversions over its rows


@dataclass(frozen=True)
class ColumnWidth:
    name: str
    distinct: int
    bits: int
    estimated: bool


@dataclass(frozen=True)
class BitTotals:
    raw: Count
    total: Count


@dataclass(frozen=True)
class StrategyTotal:
    name: str
    total_bits: Count
    patterns: int


@dataclass(frozen=True)
class SummaryRemainder:
    rows: Count


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary(PatternResult):
    kind: ClassVar[str] = "summary"

    strategy: str
    strategies: tuple[StrategyTotal, ...]
    columns: tuple[ColumnWidth, ...]
    bits: BitTotals
    has_structure: bool
    traits: tuple[Trait, ...]  # what nearly every row has
    hot_spots: tuple[Trait, ...]  # groups, such as a subnet, that hold far more rows than others of their level
    patterns: tuple[SummaryPattern, ...]
    rest: SummaryRemainder
    anomalies: tuple[Anomaly, ...] = ()  # largest excess first; those that convert as usual last
    has_anomaly_search: bool = False  # if not, empty `anomalies` do not mean that the table has none
    dominant_values: tuple[Trait, ...] = ()  # each column's most frequent values, the most concentrated column first
    unlisted_anomalies: int = 0  # further ones, past `max_anomalies`
    sampled: bool = False  # the anomaly search ran on a sample; counts of rows and conversions are exact all the same
    outcome: str | None = None  # the column of conversions
    visitor_column: str | None = None
    top_sources: tuple[Source, ...] = ()  # largest first


def get_anomalies(result: PatternResult) -> tuple[Anomaly, ...]:
    """Return the anomalies of a summary. Other results have none."""
    return result.anomalies if isinstance(result, Summary) else ()
