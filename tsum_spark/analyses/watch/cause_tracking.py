"""Finding a cause's earlier occurrences in the history."""

from collections.abc import Sequence

from tsum_spark.analyses.watch.cause_matching import is_same_cause
from tsum_spark.analyses.watch.incidents import PeriodOccurrence, derive_incidents
from tsum_spark.results.base import Result
from tsum_spark.results.condition import Condition
from tsum_spark.results.explanation import Cause
from tsum_spark.results.index import Incident, IndexEntry, TrackedCause
from tsum_spark.results.pattern import get_hierarchy_kinds
from tsum_spark.results.period import GoneCause


def drop_time_conditions(cause: Cause, result: Result) -> tuple[Condition, ...]:
    kinds = get_hierarchy_kinds(result)
    return tuple(condition for condition in cause.conditions if kinds.get(condition.column) != "time")


def find_first_occurrence(
    conditions: Sequence[Condition], is_material: bool, entries: Sequence[IndexEntry]
) -> PeriodOccurrence | None:
    """A material cause is new unless it has been material before."""
    occurrences = (
        (entry, cause)
        for entry in entries
        for cause in entry.causes
        if (cause.material or cause.alarm or not is_material) and is_same_cause(conditions, cause.conditions)
    )
    return next(occurrences, None)


def find_gone_causes(entries: Sequence[IndexEntry], present: Sequence[Sequence[Condition]]) -> tuple[GoneCause, ...]:
    """Return the causes that raised an alarm in the last assessed period of `entries`, and are not in `present`."""
    if not (last := next((entry for entry in reversed(entries) if entry.is_assessed), None)):
        return ()
    return tuple(
        GoneCause(cause.key, cause.conditions, _find_first_start(cause.conditions, entries, last.start), last.start)
        for cause in last.causes
        if cause.alarm and not any(is_same_cause(cause.conditions, conditions) for conditions in present)
    )


def track_causes(entries: Sequence[IndexEntry]) -> list[TrackedCause]:
    """Return every cause that has had an incident, the latest first."""
    groups: list[list[Incident]] = []
    for incident in (incident for incident in derive_incidents(entries) if incident.conditions):
        group = next((group for group in groups if is_same_cause(group[0].conditions, incident.conditions)), None)
        if group is None:
            groups.append(group := [])
        group.append(incident)
    starts, tracked = {entry.folder: entry.start for entry in entries}, []
    for group in groups:
        directories = sorted({directory for incident in group for directory in incident.directories})
        since, last_seen = _find_first_start(group[0].conditions, entries, group[0].start), starts[directories[-1]]
        is_open = any(incident.is_open for incident in group)
        tracked.append(
            TrackedCause(
                key=group[0].key,
                conditions=group[0].conditions,
                state="gone" if not is_open else "new" if since == last_seen else "recurring",
                since=since,
                last_seen=last_seen,
                folder=directories[-1],
                periods=len(directories),
                excess=sum(incident.size for incident in group),
            )
        )
    return sorted(tracked, key=lambda cause: cause.last_seen, reverse=True)


def _find_first_start(conditions: Sequence[Condition], entries: Sequence[IndexEntry], default: str) -> str:
    first = find_first_occurrence(conditions, True, entries)
    return first[0].start if first else default
