"""Did the block work? Measuring a period against the list that was current when it started."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from tsum_spark.analyses.watch.cause_matching import is_same_cause
from tsum_spark.analyses.watch.response.current_list import CurrentList, extract_behavior
from tsum_spark.dataset.aggregations.exclusions import SourceTable, profile_targets, sum_by_source
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.hierarchy.networks import Target, TargetSet
from tsum_spark.results.base import round_count
from tsum_spark.results.blocks import BlockEffect, CauseEffect, EntryEffect
from tsum_spark.results.period import Period, WatchedCause

_MIN_ACTIVE_SHARE = 0.1  # of an entry's rows before, since it may also match a little ordinary traffic
_MIN_UNLISTED_EXCESS_SHARE = 0.2  # a margin for the error of a cause's expected rows


def measure_block_effect(current: CurrentList, period: Period, window: Dataset) -> BlockEffect:
    """Count the rows of each entry in one pass, and if a behavior recurs, its sources in a second.

    Args:
        current: A list that has entries.
        period: The period's causes.
        window: The period's rows.
    """
    targets = [entry.candidate.target for entry in current.entries]
    column = window.columns.find(current.column).name
    table = SourceTable(window, column, not all(isinstance(target, str) for target in targets), period.weight)
    profiles = profile_targets(table, targets)
    entries = [
        replace(entry.effect, value=str(target), rows_after=round_count(profiles[target].sums.rows))
        for entry, target in zip(current.entries, targets, strict=True)
    ]

    causes = _merge_causes(current, entries)
    recurrences = {cause.key: _find_recurrences(cause, period, current.column) for cause in causes}
    unlisted_rows: dict[str, dict[Target, float]] = {}
    if any(recurrences.values()):
        listed, sources = TargetSet(targets), sum_by_source(table, [cause.where for cause in period.patterns])
        for cause, group in zip(period.patterns, sources, strict=False):
            unlisted_rows[cause.id] = {source: group[source].rows for source in group if not listed.covers(source)}
    return BlockEffect(
        column=column,
        causes=tuple(_add_recurrences(cause, recurrences[cause.key], unlisted_rows) for cause in causes),
        entries=tuple(entries),
    )


def _merge_causes(current: CurrentList, entry_effects: Sequence[EntryEffect]) -> list[CauseEffect]:
    """Return each cause as of its first listing, with the totals of its entries."""
    first_effects: dict[str, CauseEffect] = {}
    entries_by_key: dict[str, set[EntryEffect]] = defaultdict(set)
    for entry, entry_effect in zip(current.entries, entry_effects, strict=True):
        for cause in entry.causes:
            first_effects[cause.key] = min(first_effects.get(cause.key, cause), cause, key=attrgetter("listed_at"))
            entries_by_key[cause.key].add(entry_effect)
    return [
        replace(
            first_effects[key],
            rows_after=round_count(math.fsum(entry.rows_after for entry in entries)),
            entry_count=len(entries),
            active_entry_count=sum(entry.rows_after > _MIN_ACTIVE_SHARE * entry.rows_before for entry in entries),
        )
        for key, entries in entries_by_key.items()
    ]


def _find_recurrences(blocked: CauseEffect, period: Period, column: str) -> list[WatchedCause]:
    """Return the period's rises that are the blocked cause or have its behavior, with or without an alarm."""

    def has_behavior(cause: WatchedCause) -> bool:
        """Most conditions are enough, since some, such as a country, change with the addresses."""
        observed = extract_behavior(cause, period, column)
        shared = [known for known in blocked.behavior if any(is_same_cause([known], [other]) for other in observed)]
        return len(shared) > len(blocked.behavior) / 2

    return [
        cause for cause in period.patterns if cause.excess > 0 and (cause.key == blocked.key or has_behavior(cause))
    ]


def _add_recurrences(
    blocked: CauseEffect, recurrences: Sequence[WatchedCause], unlisted_rows: Mapping[str, Mapping[Target, float]]
) -> CauseEffect:
    returns = [cause for cause in recurrences if _has_unlisted_excess(cause, sum(unlisted_rows[cause.id].values()))]
    return replace(
        blocked,
        returned_as=tuple(cause.id for cause in returns),
        unlisted_rows=round_count(sum(count for cause in returns for count in unlisted_rows[cause.id].values())),
        unlisted_sources=len({source for cause in returns for source in unlisted_rows[cause.id]}),
    )


def _has_unlisted_excess(cause: WatchedCause, unlisted_rows: float) -> bool:
    """A cause also matches ordinary rows, which come from unlisted sources and are no sign of a return."""
    # For a ratio, `expected` and `excess` are not in rows, so shares are compared.
    min_share = 1 - (1 - _MIN_UNLISTED_EXCESS_SHARE) * cause.excess / (max(cause.expected, 0) + cause.excess)
    return unlisted_rows > min_share * cause.rows
