"""The result of `watch` for one period: an explanation, with a verdict and each cause's past."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from tsum_spark.results.blocks import BlockEffect
from tsum_spark.results.condition import Condition
from tsum_spark.results.explanation import Cause, Explanation

PeriodStatus = Literal["spike", "quiet", "warming-up", "partial", "missing"]
# The most specific periods that the log had: the same weekday; other weekdays, or other weekend days; days of the
# other type; or the periods before and after the assessed one.
BaselineKind = Literal["weekday", "day-type", "other-days", "neighbours"]


@dataclass(frozen=True, kw_only=True)
class WatchedCause(Cause):
    key: str  # the id that it would have without its time range
    state: Literal["new", "recurring"]
    since: str  # the start of the first period that had it
    alarm: bool
    acknowledged: str | None = None  # the reason given
    incident: str | None = None  # the id, if it raised an alarm


@dataclass(frozen=True)
class GoneCause:
    key: str
    conditions: tuple[Condition, ...]
    since: str
    last_seen: str
    state: Literal["gone"] = "gone"


@dataclass(frozen=True)
class MissingSource:
    """A value that usually has many rows, and has none in this period, or too few to be counted."""

    condition: Condition
    usual_share: float


@dataclass(frozen=True)
class AcceptedIncident:
    """An incident that the user declared to be the new normal."""

    id: str
    conditions: tuple[Condition, ...]
    since: str  # the start of the period in which it was accepted
    level: float  # its excess, as a multiple of the other traffic


@dataclass(frozen=True)
class ExcludedDay:
    start: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class BaselineSummary:
    """What the earlier days led one to expect."""

    days: tuple[str, ...]  # the starts of the baseline's periods
    set_aside: tuple[ExcludedDay, ...]
    rows: float
    fewest_rows: float  # below this, rows are missing
    most_rows: float  # from this on, the total is a spike; for a ratio, the numerator's total
    least_excess: float  # from this on, a cause is a spike
    kind: BaselineKind | None = None  # None in results of release 0.1.0
    numerator: float | None = None  # of a ratio, at the usual rate; `rows` is then the usual denominator
    observed_numerator: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Period(Explanation):
    kind: ClassVar[str] = "watch"

    name: str  # of its directory in the history
    start: str
    end: str
    status: PeriodStatus
    finding: str
    searched: bool  # False if there was nothing to compare, or a backfill saw no sign of a spike
    normal: BaselineSummary | None
    patterns: tuple[WatchedCause, ...]
    gone: tuple[GoneCause, ...] = ()
    missing_sources: tuple[MissingSource, ...] = ()
    accepted: tuple[AcceptedIncident, ...] = ()  # by this period's run
    block_effects: tuple[BlockEffect, ...] = ()  # of the history's current lists
    incident: str | None = None  # the id, for a missing period or a spike that has no cause
    undelivered: int = 0  # notifications that failed; set on a run's last period after it is stored


def select_actionable_causes(result: Explanation) -> list[Cause]:
    """The causes that are worth acting on."""
    return [
        cause
        for cause in result.patterns
        if cause.excess > 0
        and (cause.alarm if isinstance(cause, WatchedCause) else cause.material and not cause.may_replace)
    ]
