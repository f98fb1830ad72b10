"""The history's current exclusion list of a column, derived from the lists of its recent periods."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tsum_spark.actions.exclusions.gate import Candidate, apply_gate
from tsum_spark.actions.exclusions.protection import Protection
from tsum_spark.analyses.watch.cause_tracking import drop_time_conditions
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.suppression import Suppression
from tsum_spark.hierarchy.networks import Target, TargetSet
from tsum_spark.report.block_formats import parse_cidrs
from tsum_spark.results.blocks import CauseEffect, EntryEffect
from tsum_spark.results.condition import Condition
from tsum_spark.results.exclusions import Exclusion
from tsum_spark.results.pattern import get_hierarchy_kinds
from tsum_spark.results.period import Period, WatchedCause
from tsum_spark.times import parse_iso_time


@dataclass(frozen=True, kw_only=True)
class CurrentEntry:
    candidate: Candidate  # as of the last period that listed it
    expires: datetime
    effect: EntryEffect  # as of its first listing
    causes: tuple[CauseEffect, ...]


@dataclass(frozen=True)
class CurrentList:
    column: str
    entries: Sequence[CurrentEntry]  # latest expiry first, then largest excess
    held_back: Sequence[Exclusion] = ()  # unexpired entries that the gate now holds back

    @property
    def values(self) -> list[str]:
        return [entry.candidate.entry.value for entry in self.entries]


def build_current_list(
    column: str, listings: Sequence[Period], options: WatchOptions, suppressions: Sequence[Suppression]
) -> CurrentList:
    """Merge the periods' lists for `column`. Each passed the gate, but their union may not, nor today's options.

    Args:
        column: The blocked column, in any letter case.
        listings: The periods whose entries have not expired, oldest first.
        options: Those of the current run, which apply to the entries of earlier runs too.
        suppressions: The causes that the user has since acknowledged or accepted.
    """
    entries: dict[Target, CurrentEntry] = {}
    for period in listings:
        expires = parse_iso_time(period.end) + timedelta(hours=options.block_ttl_hours)
        for entry in _iterate_entries(period, column, expires, suppressions):
            earlier = entries.get(entry.candidate.target, entry)
            entries[entry.candidate.target] = replace(
                entry, effect=earlier.effect, expires=max(expires, earlier.expires)
            )
    targets = TargetSet(entries)
    outermost = [entry.candidate for target, entry in entries.items() if len(targets.list_covering(target)) == 1]
    protection = Protection(options, options.hierarchy_options.proxy_networks)
    listed, held_back = apply_gate(sorted(outermost, key=lambda item: item.rank), protection, options)
    # The gate lists the parts of a network that is now partly protected.
    parts = [replace(entries[targets.list_covering(part.target)[-1]], candidate=part) for part in listed]
    return CurrentList(column, parts, held_back)


def _iterate_entries(
    period: Period, column: str, expires: datetime, suppressions: Sequence[Suppression]
) -> Iterator[CurrentEntry]:
    """An entry or cause that was already listed keeps its first figures, which the period's block effects hold."""

    def is_exempt(cause: WatchedCause) -> bool:
        # A cause that raised an alarm after its acceptance has outgrown the accepted level.
        names = cause.id, cause.key, cause.incident
        return any(known.covers(names, cause.conditions, period.start, level=math.inf) for known in suppressions)

    effects = [effect for effect in period.block_effects if effect.column.casefold() == column.casefold()]
    entry_effects = {entry.value: entry for effect in effects for entry in effect.entries}
    cause_effects = {cause.key: cause for effect in effects for cause in effect.causes}
    causes = {
        cause.id: cause_effects.get(cause.key) or _build_initial_effect(cause, period, column)
        for cause in period.patterns
        if not is_exempt(cause)
    }
    for exclusions in (listed for listed in period.exclusions if listed.column.casefold() == column.casefold()):
        values = [entry.value for entry in exclusions.entries]
        targets: Sequence[Target] = parse_cidrs(values) or values
        for target, entry in zip(targets, exclusions.entries, strict=True):
            entry_causes = tuple(causes[cause_id] for cause_id in entry.patterns if cause_id in causes)
            if entry_causes:
                initial = EntryEffect(value=entry.value, listed_at=period.end, rows_before=entry.rows, rows_after=0)
                rank = (datetime.max - expires).total_seconds(), -entry.excess
                yield CurrentEntry(
                    candidate=Candidate(target, entry, entry.ordinary_rows / (exclusions.earlier_rows or 1), rank),
                    expires=expires,
                    effect=entry_effects.get(entry.value, initial),
                    causes=entry_causes,
                )


def extract_behavior(cause: WatchedCause, period: Period, blocked_column: str) -> tuple[Condition, ...]:
    """Return the cause's conditions and traits, without those on addresses, on time and on `blocked_column`."""
    ignored_columns = {name.casefold() for name in (blocked_column, *get_hierarchy_kinds(period))}
    conditions = (*cause.conditions, *(trait.condition for trait in cause.traits))
    return tuple(condition for condition in conditions if condition.column.casefold() not in ignored_columns)


def _build_initial_effect(cause: WatchedCause, period: Period, column: str) -> CauseEffect:
    return CauseEffect(
        key=cause.key,
        conditions=drop_time_conditions(cause, period),
        behavior=extract_behavior(cause, period, column),
        listed_at=period.end,
        rows_before=cause.rows,
        rows_after=0,
    )
