"""The result of `explain`."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from tsum_spark.results.base import Count, round_count
from tsum_spark.results.condition import Condition, JsonScalar
from tsum_spark.results.pattern import Pattern, PatternResult, Trait

DEFAULT_MATERIALITY = 0.02  # the share of the window, or of a ratio, from which a cause is material
_SIGNIFICANT_DIGITS = 10


def round_significant(value: float) -> float:
    """Drop the last digits, which vary with the order in which fractions were added."""
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")


@dataclass(frozen=True)
class MetricChange:
    """The total that is explained. A count or sum of the baseline is scaled to the window's duration, if known."""

    kind: Literal["count", "sum", "ratio"]
    window: float
    baseline: float
    change: float
    numerator: str | None = None  # of a ratio: the column or expression
    denominator: str | None = None  # None where it is the number of rows


UNSET_METRIC = MetricChange("count", 0, 0, 0)


@dataclass(frozen=True, kw_only=True)
class Contribution:
    """A group's part of `metric.change`. The other fields are for a ratio, and a rate needs a denominator above 0."""

    contribution: float = 0.0
    rate: float | None = None
    baseline_rate: float | None = None
    rate_effect: float | None = None  # from the change in its own rate
    mix_effect: float | None = None  # from the change in its share of the denominator
    numerator: Count | None = None
    denominator: Count | None = None
    baseline_numerator: Count | None = None
    baseline_denominator: Count | None = None


@dataclass(frozen=True)
class ConversionComparison:
    """A pattern's conversions against those that ordinary traffic would bring, with a 95% interval on the ratio."""

    observed: Count
    expected: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Cause(Contribution, Pattern):
    """For a ratio, `expected`, `excess` and `lift` describe the numerator."""

    baseline_where: str
    baseline_rows: Count
    expected: float  # `baseline_rows` times the explanation's `growth`
    excess: float  # for a ratio, `contribution` times the window's denominator
    lift: float
    share: float  # of the spike: the excess of all causes in its direction
    material: bool
    traits: tuple[Trait, ...] = ()
    may_replace: str | None = None  # as text, a pattern of similar size that vanished
    outcome: ConversionComparison | None = None


@dataclass(frozen=True)
class OtherPattern:
    """A cause that is unlisted or opposite. Its rows are part of `rest`, but are excluded from `growth`."""

    where: str
    baseline_where: str
    rows: Count
    baseline_rows: Count
    excess: float
    conditions: tuple[Condition, ...] = ()
    contribution: float = 0.0  # included in that of `rest`


@dataclass(frozen=True, kw_only=True)
class Mover(Contribution):
    """One value of a column, with exact figures over all of its rows, whether or not a cause holds them.

    The contributions of all of a column's values add up to `metric.change`.
    """

    column: str
    value: JsonScalar
    where: str
    baseline_where: str
    window: Count | None  # its count, sum or ratio; None for a ratio without a denominator
    baseline: Count | None  # not scaled to the window's duration, as it is in `contribution`
    share: float  # of the window's rows, of the magnitude of its sum, or of its denominator
    baseline_share: float
    deviation: float  # `contribution`, less what it would be if all values had moved in proportion
    cost: Count | None = None
    baseline_cost: Count | None = None

    @property
    def condition(self) -> Condition:
        return Condition(self.column, self.column, "=", self.value)


@dataclass(frozen=True)
class ExplanationRemainder(Contribution):
    rows: Count
    baseline_rows: Count


@dataclass(frozen=True)
class RatioTimeline:
    """The window's sums in each step of the evidence's axis."""

    numerators: tuple[Count, ...]
    denominators: tuple[Count, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(PatternResult):
    kind: ClassVar[str] = "explanation"

    baseline_rows: Count
    direction: str
    metric: MetricChange = UNSET_METRIC
    outcome: str | None = None
    patterns: tuple[Cause, ...]
    rest: ExplanationRemainder
    baseline_weight: str | None = None
    growth: float = 1.0  # window to baseline, among the rows that no cause holds
    baseline_length: float | None = None  # in lengths of the window, if a time column tells
    materiality: float = DEFAULT_MATERIALITY
    unlisted: int = 0  # further causes, past `max_patterns`
    opposite: int = 0  # causes in the direction that was not asked for
    other_patterns: tuple[OtherPattern, ...] = ()  # both kinds, in first-match order after `patterns`
    movers: tuple[Mover, ...] = ()  # up to five for each column, by descending magnitude of `deviation`
    sampled: bool = False  # the search ran on a sample; the counts are exact all the same
    window_filter: str | None = None  # SQL by which a job cut each side from its input
    baseline_filter: str | None = None
    window_anomaly: tuple[Condition, ...] = ()  # if no window was given: the anomaly whose interval, last, was taken
    ratio_timelines: tuple[RatioTimeline, ...] = ()  # with evidence: of all rows, and then of each pattern

    def __post_init__(self) -> None:
        """Derive the change in a count or a sum from the rows, which also completes a result stored without it."""
        if self.metric != UNSET_METRIC:
            return
        baseline = round_count(self.baseline_rows / (self.baseline_length or 1))
        metric = MetricChange("sum" if self.weight else "count", self.rows, baseline, self._compute_change(self))
        object.__setattr__(self, "metric", metric)
        object.__setattr__(self, "rest", replace(self.rest, contribution=self._compute_change(self.rest)))
        for name in ("patterns", "other_patterns"):
            groups = tuple(replace(group, contribution=self._compute_change(group)) for group in getattr(self, name))
            object.__setattr__(self, name, groups)

    def _compute_change(self, group: "Explanation | Cause | ExplanationRemainder") -> Count:
        return round_count(group.rows - group.baseline_rows / (self.baseline_length or 1))
