"""Keeping the rows of incidents out of later baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from tsum_spark.analyses.watch.cause_matching import is_same_cause
from tsum_spark.analyses.watch.incidents import list_alarms
from tsum_spark.analyses.watch.periods import ONE_DAY, TimeInterval, TimeRange
from tsum_spark.dataset.pattern_matching import build_first_match_sql
from tsum_spark.hierarchy.networks import get_networks
from tsum_spark.results.index import Incident, IndexEntry
from tsum_spark.results.period import AcceptedIncident, Period
from tsum_spark.times import parse_iso_time

_MAX_WEEKLY_PATTERN_WEEKDAYS = 2  # a weekend
_MIN_ACTOR_PREFIX_LENGTHS = {4: 20, 6: 40}  # by IP version; a wider network may be a carrier, with a weekly cycle
_THINNING_RESOLUTION = 10_000  # hash buckets, so a fraction of rows is removed to within 0.01%


@dataclass(frozen=True)
class IncidentHistory:
    """The part of the history that precedes one period."""

    entries: Sequence[IndexEntry]
    incidents: Sequence[Incident]
    accepted: Sequence[AcceptedIncident] = ()

    @property
    def open_incidents(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.is_open]

    def is_past_first_day(self, period: TimeInterval) -> bool:
        """Whether `period` continues an incident after its first day. In the tails, an attack is one day at most."""
        return any(start + ONE_DAY <= period.start < end for start, end in self._extents)

    @cached_property
    def _extents(self) -> list[TimeRange]:
        return [(parse_iso_time(it.start), parse_iso_time(it.end) if it.end else datetime.max) for it in self.incidents]

    def find_incident_excess(
        self, interval: TimeInterval, days: Sequence[TimeInterval], is_ratio: bool
    ) -> dict[TimeInterval, float | None]:
        """Return the excess of each of `days` that belongs to an incident, or None where it cannot be removed."""
        entries = {entry.folder: entry for entry in self.entries}
        excess_by_day: dict[TimeInterval, float | None] = {}
        for incident, (start, end) in zip(self.incidents, self._extents, strict=True):
            overlapping = [day for day in days if day.start < end and start < day.end]
            if not overlapping or self._is_ordinary(incident, entries):
                continue
            is_weekly = self._may_be_weekly(incident)
            for day in overlapping:
                if not (is_weekly and day.start.weekday() == interval.start.weekday()):
                    excesses = [alarm.excess for alarm in list_alarms(entries[day.name])] if day.name in entries else []
                    is_removable = bool(excesses) and min(excesses) > 0 and not is_ratio
                    excess_by_day[day] = sum(excesses) if is_removable else None
        return excess_by_day

    def _is_ordinary(self, incident: Incident, entries: Mapping[str, IndexEntry]) -> bool:
        """An alarm against days of the other type may only be the difference between weekdays and weekends."""
        if any(incident.start < it.since and is_same_cause(incident.conditions, it.conditions) for it in self.accepted):
            return True
        is_provisional = entries[incident.directories[0]].baseline_kind == "other-days"
        is_attack = _names_actor(incident) or (incident.is_open and bool(incident.conditions))
        return is_provisional and not is_attack and len(incident.weekdays) < 7

    def _may_be_weekly(self, incident: Incident) -> bool:
        """The counts of the same weekday then decide: what most earlier weeks share is ordinary."""
        related = [other for other in self.incidents if is_same_cause(other.conditions, incident.conditions)]
        weekdays = incident.weekdays.union(*(other.weekdays for other in related if other.start > incident.start))
        return not (incident.is_open or _names_actor(incident)) and len(weekdays) <= _MAX_WEEKLY_PATTERN_WEEKDAYS


def build_incident_rows_sql(period: Period, column_sql: Sequence[str]) -> str:
    """Return SQL for the excess rows of the alarms in `period`, chosen by a hash of `column_sql`.

    A cause keeps its expected fraction of rows, so that its return to the ordinary level is no excess.
    """
    uniform = f"pmod(xxhash64({', '.join(column_sql)}), {_THINNING_RESOLUTION}) / {_THINNING_RESOLUTION}"
    fractions = [
        (cause.where, cause.excess / cause.rows if cause.alarm and cause.rows > 0 else 0.0) for cause in period.patterns
    ]
    return f"{uniform} < {build_first_match_sql(fractions, 0.0)}"


def _names_actor(incident: Incident) -> bool:
    return any(
        all(network.prefixlen >= _MIN_ACTOR_PREFIX_LENGTHS[network.version] for network in networks)
        for condition in incident.conditions
        if (networks := get_networks(condition))
    )
