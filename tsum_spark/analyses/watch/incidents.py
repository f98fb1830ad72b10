"""Grouping consecutive alarms, or missing periods, into incidents. Only their ids are stored, in the periods."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from tsum_spark.analyses.watch.cause_matching import is_same_cause
from tsum_spark.results.condition import compute_pattern_id
from tsum_spark.results.index import CauseOccurrence, Incident, IndexEntry

SILENCE_KEY, CAUSELESS_KEY = "silence", compute_pattern_id(())

PeriodOccurrence = tuple[IndexEntry, CauseOccurrence]


@dataclass
class _AlarmRun:
    alarms: list[PeriodOccurrence]
    is_closed: bool = False
    id: str = ""

    @property
    def is_silence(self) -> bool:
        return self.alarms[0][1].key == SILENCE_KEY

    def is_continued_by(self, cause: CauseOccurrence) -> bool:
        """A spike without a cause continues any incident in its direction, and is continued by any cause."""
        if self.is_silence or cause.key == SILENCE_KEY:
            return self.alarms[0][1].key == cause.key
        if cause.excess * self.alarms[0][1].excess < 0:
            return False
        described = [alarm for _, alarm in self.alarms if alarm.conditions]
        return not (described and cause.conditions) or any(
            is_same_cause(cause.conditions, alarm.conditions, cause.traits, alarm.traits)
            for alarm in (described[0], described[-1])
        )


def derive_incidents(entries: Sequence[IndexEntry]) -> list[Incident]:
    """Return the incidents of `entries`, oldest first. A period that was not assessed leaves an alarm open."""
    return list(map(_build_incident, _group_alarms(entries)))


def find_incident_ids(entries: Sequence[IndexEntry], own_entry: IndexEntry) -> dict[str, str]:
    """Return the id of the incident that each alarm of `own_entry`, one of `entries`, belongs to, by its key."""
    return {cause.key: run.id for run in _group_alarms(entries) for entry, cause in run.alarms if entry is own_entry}


def compute_incident_id(key: str, start: str) -> str:
    return hashlib.sha256(f"{key} {start}".encode()).hexdigest()[:12]


def list_alarms(entry: IndexEntry) -> list[CauseOccurrence]:
    """A spike that has no cause counts as one alarm without conditions, and so does a silence."""
    alarms = [cause for cause in entry.causes if cause.alarm]
    # Release 0.2.0 stored every empty period as missing, without an incident.
    is_silence = entry.status == "missing" and entry.incident is not None
    if alarms or not (is_silence or entry.status == "spike"):
        return alarms
    excess = 0.0 if entry.expected_total is None else entry.metric_total - entry.expected_total
    key = SILENCE_KEY if is_silence else CAUSELESS_KEY
    return [CauseOccurrence(key, (), excess, material=True, alarm=True, incident=entry.incident)]


def _group_alarms(entries: Sequence[IndexEntry]) -> list[_AlarmRun]:
    runs: list[_AlarmRun] = []
    open_runs: list[_AlarmRun] = []
    for entry in (entry for entry in entries if open_runs or entry.status != "quiet"):
        for cause in list_alarms(entry):
            run = next((run for run in open_runs if run.is_continued_by(cause)), None)
            if run is None:
                runs.append(run := _AlarmRun([]))
                open_runs.append(run)
            run.alarms.append((entry, cause))
        for run in open_runs:
            run.is_closed = run.alarms[-1][0] is not entry and (entry.is_assessed or run.is_silence)
        open_runs = [run for run in open_runs if not run.is_closed]
    _assign_ids(runs)
    return runs


def _assign_ids(runs: Sequence[_AlarmRun]) -> None:
    """An incident keeps the id that a period stored, even if it has since gained an earlier period."""
    taken: set[str] = set()
    for run in runs:
        entry, cause = run.alarms[0]
        stored = (alarm.incident for _, alarm in run.alarms if alarm.incident and alarm.incident not in taken)
        run.id = next(stored, compute_incident_id(cause.key, entry.start))
        # A rerun can split an incident, whose parts then hold the same id.
        while run.id in taken:
            run.id = compute_incident_id(run.id, entry.start)
        taken.add(run.id)


def _build_incident(run: _AlarmRun) -> Incident:
    first_entry, first_cause = run.alarms[0]
    costs = [cause.cost for _, cause in run.alarms if cause.cost is not None]
    keys_by_directory = {entry.folder: cause.key for entry, cause in reversed(run.alarms)}
    directories = tuple(sorted(keys_by_directory))
    return Incident(
        id=run.id,
        kind="silence" if run.is_silence else "alarm",
        key=first_cause.key,
        conditions=next((cause.conditions for _, cause in run.alarms if cause.conditions), ()),
        start=first_entry.start,
        end=run.alarms[-1][0].end if run.is_closed else None,
        size=sum(cause.excess for _, cause in run.alarms),
        cost=sum(costs) if costs else None,
        finding=first_entry.finding,
        directories=directories,
        cause_keys=tuple(keys_by_directory[directory] for directory in directories),
    )
