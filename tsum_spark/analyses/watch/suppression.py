"""The causes that raise no alarm because the user says so: acknowledged in the options, or accepted as normal."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from typing_extensions import Self

from tsum_spark.analyses.watch.cause_matching import ANY_LEVEL, is_same_cause, is_within, list_values
from tsum_spark.analyses.watch.incidents import list_alarms
from tsum_spark.analyses.watch.periods import BASELINE_WEEKS, ONE_DAY, ONE_WEEK, format_time, to_wall_clock
from tsum_spark.hierarchy.networks import validate_networks
from tsum_spark.results.condition import Condition, compute_pattern_id
from tsum_spark.results.index import Incident, IndexEntry
from tsum_spark.results.period import AcceptedIncident
from tsum_spark.spark.columns import ColumnSet
from tsum_spark.times import parse_iso_time

_LEVEL_TOLERANCE = 1.5  # times the accepted level: the rise in volume that is an alarm against a short baseline
_MAX_LEVEL = 100  # for an excess that is the whole total


class Acknowledgement(BaseModel):
    """A known cause, by its key or by its values, that raises no alarm in periods that start before `until`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    cause: str | None = None
    values: dict[str, bool | int | float | str | list[bool | int | float | str]] = {}
    reason: str = Field(min_length=1)
    until: datetime

    @field_validator("until", mode="before")
    @classmethod
    def _extend_to_end_of_day(cls, until: Any) -> Any:
        day = date.fromisoformat(until) if isinstance(until, str) and len(until) == len("2026-03-10") else until
        return datetime.combine(day, time()) + ONE_DAY if type(day) is date else day

    @model_validator(mode="after")
    def _check_cause_or_values(self) -> Self:
        if bool(self.cause) == bool(self.values):
            raise ValueError("an acknowledgement has either `cause` (a key from a report) or `values` (by column)")
        return self

    @property
    def conditions(self) -> tuple[Condition, ...]:
        values: dict[str, Any] = self.values
        return tuple(Condition(column, ANY_LEVEL, "in", known) for column, known in values.items())

    def check_values(self, columns: ColumnSet) -> None:
        for condition in self.conditions:
            columns.find(condition.column, "acknowledged column")
            validate_networks(list_values(condition), "an acknowledgement")


@dataclass(frozen=True)
class Suppression:
    """It covers the cause with its name, and every cause that lies within its conditions."""

    reason: str
    name: str | None
    conditions: tuple[Condition, ...]
    accepted: AcceptedIncident | None = None

    def covers(self, names: Sequence[str | None], conditions: Sequence[Condition], start: str, level: float) -> bool:
        """Whether a cause of the period at `start` raises no alarm. `level` is from `compute_level`."""
        is_named = self.name is not None and self.name in names
        if not self.accepted:
            return is_named or bool(self.conditions and is_within(conditions, self.conditions))
        # A later search may describe the accepted rows more widely, which is safe since their level is bounded.
        is_bounded = start < self.accepted.since or 0 < level / (self.accepted.level or _MAX_LEVEL) <= _LEVEL_TOLERANCE
        return is_bounded and (is_named or is_same_cause(conditions, self.conditions))


def list_suppressions(
    acknowledgements: Sequence[Acknowledgement],
    accepted: Sequence[AcceptedIncident],
    entries: Sequence[IndexEntry],
    at: datetime,
    timezone: str,
) -> list[Suppression]:
    """Return those that hold for a period that starts `at`. `entries` give the conditions of an acknowledged key."""
    suppressions = []
    for known in (known for known in acknowledgements if at < to_wall_clock(known.until, ZoneInfo(timezone))):
        # A stored occurrence may carry the key of another cause, so each key is derived from its conditions.
        stored = (cause.conditions for entry in entries for cause in entry.causes)
        named = (conditions for conditions in stored if compute_pattern_id(conditions) == known.cause)
        suppressions.append(Suppression(known.reason, known.cause, known.conditions or next(named, ())))
    # After `BASELINE_WEEKS`, every baseline period has the accepted level, and needs no allowance.
    active = (record for record in accepted if record.since > format_time(at - BASELINE_WEEKS * ONE_WEEK))
    return suppressions + [Suppression("accepted as the new normal", it.id, it.conditions, it) for it in active]


def accept_incidents(
    names: Sequence[str], incidents: Sequence[Incident], entries: Sequence[IndexEntry], since: datetime
) -> tuple[AcceptedIncident, ...]:
    """Return a record for each of `incidents` that `names` gives by id or key, unless `entries` already have one."""
    accepted_ids = {accepted.id for entry in entries for accepted in entry.accepted}
    return tuple(
        AcceptedIncident(incident.id, incident.conditions, format_time(since), _measure_level(incident, entries))
        for incident in incidents
        if incident.kind == "alarm" and incident.id not in accepted_ids
        if {incident.id, *incident.cause_keys} & set(names)
    )


def compute_level(excess: float, total: float) -> float:
    """Return `excess` as a multiple of the period's `total` without it."""
    return excess / max(total - excess, abs(excess) / _MAX_LEVEL) if excess else 0.0


def _measure_level(incident: Incident, entries: Sequence[IndexEntry]) -> float:
    """Return the largest level in the incident's last day."""
    keys = dict(zip(incident.directories, incident.cause_keys, strict=True))
    alarmed = [entry for entry in entries if entry.folder in keys]
    earliest = format_time(parse_iso_time(alarmed[-1].start) - ONE_DAY)
    levels = (
        compute_level(alarm.excess, entry.metric_total)
        for entry in alarmed
        for alarm in list_alarms(entry)
        if entry.start > earliest and alarm.key == keys[entry.folder]
    )
    return max(levels, key=abs, default=0.0)
