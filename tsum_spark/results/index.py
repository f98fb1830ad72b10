"""The records of a history's index: its periods, the causes that raised an alarm, and the incidents."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from tsum_spark.results.base import Count
from tsum_spark.results.condition import Condition
from tsum_spark.results.period import AcceptedIncident, BaselineKind, PeriodStatus

IncidentKind = Literal["alarm", "silence", "failure"]  # a failed run is an incident in notifications only


@dataclass(frozen=True)
class CauseOccurrence:
    """A cause in one period."""

    key: str
    conditions: tuple[Condition, ...]  # without those on time
    excess: float
    material: bool
    alarm: bool
    cost: float | None = None  # of its rows, with the option `cost`
    traits: tuple[Condition, ...] = ()  # that most of its rows have
    incident: str | None = None  # the id, if it raised an alarm


@dataclass(frozen=True)
class IndexEntry:
    folder: str
    version: str  # of the result file that this was read from
    start: str
    end: str
    status: PeriodStatus
    finding: str
    rows: Count
    causes: tuple[CauseOccurrence, ...]
    metric_total: float = 0.0  # `rows`, or a ratio's numerator
    expected_total: float | None = None  # the baseline's estimate of `metric_total`
    baseline_kind: BaselineKind | None = None
    accepted: tuple[AcceptedIncident, ...] = ()
    incident: str | None = None  # as in the period

    @property
    def is_assessed(self) -> bool:
        return self.status in ("spike", "quiet")


@dataclass(frozen=True, kw_only=True)
class TrackedCause:
    key: str
    conditions: tuple[Condition, ...]
    state: Literal["new", "recurring", "gone"]  # as of the last period that could be judged
    since: str
    last_seen: str
    folder: str  # of the period in which it was last seen
    periods: int
    excess: float


@dataclass(frozen=True, kw_only=True)
class Incident:
    """Consecutive assessed periods in which one cause raised an alarm, or consecutive missing periods."""

    id: str  # derived from the first of its periods to be stored, so a rerun or another period does not change it
    kind: IncidentKind = "alarm"
    key: str  # of the cause in the first period
    conditions: tuple[Condition, ...] = ()  # of the first period that has a cause, without those on time
    start: str
    end: str | None = None  # of the last period with an alarm; None while the incident is open
    size: float = 0.0  # the sum of the periods' excess: negative for a drop
    cost: float | None = None
    finding: str  # of the first period
    directories: tuple[str, ...] = ()  # of the periods with an alarm, oldest first, relative to the history
    cause_keys: tuple[str, ...] = ()  # the cause's key in each of `directories`

    @property
    def is_open(self) -> bool:
        return self.end is None

    @property
    def weekdays(self) -> set[int]:
        """The weekdays on which it raised an alarm."""
        return {date.fromisoformat(day).weekday() for day in {directory[:10] for directory in self.directories}}
