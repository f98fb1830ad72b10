"""The greedy search: causes are found one by one, each among the rows that the others leave unexplained."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from tsum_spark.core.arrays import BoolArray
from tsum_spark.core.explain.actors import find_actors
from tsum_spark.core.explain.candidates import find_seeds
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.dispersion import estimate_noise
from tsum_spark.core.explain.nesting import find_containing_patterns, find_nested_cause, is_significant_within
from tsum_spark.core.explain.refinement import fit_cause
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.value_sets import can_merge_patterns, rebuild_value_sets
from tsum_spark.core.search.axes import Conjunction, Term
from tsum_spark.core.search.significance import compute_drift_evidence
from tsum_spark.core.visitors.identification import find_visitor_column

_MAX_SWEEPS = 6
_MAX_FAILED_FITS = 12
_MIN_SEED_MARGIN_BITS = -12.0  # fitting a seed can gain about this many bits
_MIN_KEPT_EXCESS_SHARE = 0.9
_NULL_RATE_BONUS_BITS, _NULL_RATE_TOLERANCE = 8.0, 0.1

# Each cause, and the seed that it was fitted from. An actor has no seed, and is never refitted.
SeedByCause: TypeAlias = dict[Conjunction, Conjunction | None]


@dataclass(frozen=True, eq=False)
class FittedCause:
    group: Subgroup
    traits: dict[Term, float]
    size: float  # its excess, corrected for the sampling density of its rows


@dataclass(frozen=True)
class SearchResult:
    findings: list[FittedCause]  # rises and drops, the largest first
    near_misses: list[Subgroup]  # the groups that a denser sample might show to be causes, by descending margin
    residue: Residue


class _RestoredCause(NamedTuple):
    residue: Residue  # with the cause's rows unexplained again
    group: Subgroup
    containers: list[Conjunction]  # the other causes that it lies within


def search_causes(cells: CellTable, max_causes: int, thorough: bool = True) -> SearchResult:
    """Find rises and drops together: left among the ordinary rows, a drop would make all the others seem to rise.

    Args:
        cells: Both sides.
        max_causes: The number of causes at which the search stops.
        thorough: Whether seeds also come from crosstabs, which find small causes made of common values.
    """
    noise = estimate_noise(cells, np.arange(len(cells)), find_visitor_column(cells.axes, cells.window, cells.baseline))
    residue = Residue(cells, np.ones(len(cells), bool), noise)
    actors: SeedByCause = dict.fromkeys(find_actors(residue, max_causes))
    residue = _rebuild_residue(residue, actors) if actors else residue
    causes, near_misses, residue = _run_sweeps(residue, actors, max_causes, thorough)
    findings = [
        FittedCause(group, restored.find_traits(group), restored.estimate_table_excess(group))
        for restored, group, _ in (_restore_cause(residue, pattern, causes) for pattern in causes)
        if group.excess
    ]
    return SearchResult(sorted(findings, key=lambda finding: -finding.size)[:max_causes], near_misses, residue)


def _run_sweeps(
    residue: Residue, causes: SeedByCause, max_causes: int, thorough: bool
) -> tuple[SeedByCause, list[Subgroup], Residue]:
    """Extend `causes` until a sweep changes nothing. Return them, the near misses, and their residue."""
    for sweep in range(_MAX_SWEEPS):
        # The first sweep removes the large causes, whose parts would crowd everything else out of the crosstabs.
        seeds = find_seeds(residue, thorough and sweep > 0)
        new_causes, near_misses = _fit_seeds(residue, seeds, max_causes - len(causes))
        previous = causes
        if new_causes:
            extended = previous | new_causes
            residue = _rebuild_residue(residue, extended)
            causes = _merge_value_sets(residue, _refit_causes(residue, extended))
            residue = residue if causes.keys() == extended.keys() else _rebuild_residue(residue, causes)
        if (causes.keys() == previous.keys() and (sweep or not thorough)) or len(causes) >= max_causes:
            break
    return causes, near_misses, residue


def _rebuild_residue(residue: Residue, causes: Iterable[Conjunction]) -> Residue:
    """Build the residue of `causes`, with the noise estimated again."""
    cells = residue.cells
    unexplained = _mask_unmatched_cells(cells, causes)
    noise = estimate_noise(cells, np.flatnonzero(unexplained), residue.noise.visitor_column)
    return Residue(cells, unexplained, noise)


def _mask_unmatched_cells(cells: CellTable, patterns: Iterable[Conjunction]) -> BoolArray:
    unmatched = np.ones(len(cells), bool)
    for pattern in patterns:
        unmatched &= ~cells.match_pattern(pattern, unmatched)
    return unmatched


def _fit_seeds(residue: Residue, seeds: list[Subgroup], max_causes: int) -> tuple[SeedByCause, list[Subgroup]]:
    """Fit the seeds, the strongest first. Each cause takes its rows, and so removes the seeds that overlap it."""
    causes: SeedByCause = {}
    failed: list[Subgroup] = []
    queue = _prioritize_seeds(residue, seeds)
    while queue and len(causes) < max_causes and len(failed) < _MAX_FAILED_FITS:
        seed = queue.pop()
        fitted = fit_cause(residue, seed)
        if not _is_cause(residue, fitted, seed.pattern):
            failed.append(fitted)
            continue
        cause = find_nested_cause(residue, fitted, queue[::-1]) or fitted
        causes[cause.pattern] = seed.pattern if cause is fitted else cause.pattern
        matched = residue.cells.match_pattern(cause.pattern, residue.unexplained)
        residue = replace(residue, unexplained=residue.unexplained & ~matched)
        queue = _prioritize_seeds(residue, _reselect_groups(residue, [*queue, seed]))
    near_misses = _reselect_groups(residue, failed + seeds)
    return causes, sorted(near_misses, key=lambda group: -residue.compute_margin_bits(group))


def _reselect_groups(residue: Residue, groups: list[Subgroup]) -> list[Subgroup]:
    return [residue.select_group(group.pattern, group.rows) for group in groups]


def _is_cause(residue: Residue, fitted: Subgroup, seed: Conjunction) -> bool:
    """A pattern that drift could account for is still a cause if it holds the excess of a seed that drift could not."""
    if residue.compute_margin_bits(fitted) > 0:
        return True
    part = residue.select_group(seed)
    if part.reference.sign != fitted.reference.sign or residue.compute_margin_bits(part) <= 0:
        return False
    if fitted.excess >= part.excess and find_containing_patterns(residue.cells, seed, [fitted.pattern]):
        return True
    # Each further condition adds its column's drift, which a large cause inflates in a table of few values.
    return set(seed) < set(fitted.pattern) and fitted.excess >= _MIN_KEPT_EXCESS_SHARE * part.excess


def _prioritize_seeds(residue: Residue, seeds: list[Subgroup]) -> list[Subgroup]:
    """Sort by ascending priority: the seeds that are causes already by the bits that they save, others by margin."""
    margins = {seed: residue.compute_margin_bits(seed) for seed in seeds}

    def compute_priority(seed: Subgroup) -> tuple[bool, float]:
        if margins[seed] <= 0:
            return False, margins[seed]
        # "Mobile rose" and "desktop fell" fit equally. Prefer the one that leaves the other rows unchanged.
        is_rest_unchanged = abs(math.log(seed.reference.rate / residue.cells.null_rate)) < _NULL_RATE_TOLERANCE
        gain = compute_drift_evidence(seed.inside, seed.outside, residue.unit, 0)
        bonus = is_rest_unchanged * _NULL_RATE_BONUS_BITS
        return True, gain + bonus - residue.cells.compute_description_bits(seed.pattern)

    return sorted((seed for seed in seeds if margins[seed] > _MIN_SEED_MARGIN_BITS), key=compute_priority)


def _refit_causes(residue: Residue, causes: SeedByCause) -> SeedByCause:
    """Fit each cause again given the others, the latest first, and drop those that are no longer significant."""
    kept = dict(causes)
    for pattern, seed in reversed(causes.items()):
        restored, group, containers = _restore_cause(residue, pattern, kept)
        if seed is None:
            is_significant = True
        elif containers:
            others = (other for other in kept if other != containers[0])
            outer = replace(residue, unexplained=_mask_unmatched_cells(residue.cells, others))
            container_sums = outer.select_group(containers[0]).inside
            is_significant = len(containers) == 1 and is_significant_within(restored, group, container_sums)
        else:
            group = fit_cause(restored, group)
            is_significant = _is_cause(restored, group, seed)
        del kept[pattern]
        if is_significant:
            kept[group.pattern] = seed
    return dict(reversed(kept.items()))


def _merge_value_sets(residue: Residue, causes: SeedByCause) -> SeedByCause:
    """Merge the members of a ring that were found separately, each after the others had taken their rows."""
    cells = residue.cells
    fitted = [pattern for pattern, seed in causes.items() if seed is not None]
    for pattern in fitted:
        mergeable = [other for other in fitted if can_merge_patterns(pattern, other)]
        if len(mergeable) > 1:
            unrelated = (other for other in causes if other not in mergeable)
            restored = replace(residue, unexplained=_mask_unmatched_cells(cells, unrelated))
            ring = rebuild_value_sets(restored, restored.select_group(pattern))
            members = [other for other in mergeable if find_containing_patterns(cells, other, [ring])]
            if len(members) > 1:
                others = {other: seed for other, seed in causes.items() if other not in members}
                return _merge_value_sets(residue, others | {ring: causes[members[0]]})
    return causes


def _restore_cause(residue: Residue, pattern: Conjunction, causes: SeedByCause) -> _RestoredCause:
    """Return the rows of one cause to `residue`. The causes that contain it do not take its rows."""
    cells = residue.cells
    others = [other for other in causes if other != pattern]
    containers = find_containing_patterns(cells, pattern, others)
    unexplained = _mask_unmatched_cells(cells, others)
    if containers:
        unrelated = (other for other in others if other not in containers)
        unexplained |= cells.match_pattern(pattern, _mask_unmatched_cells(cells, unrelated))
    restored = replace(residue, unexplained=unexplained)
    return _RestoredCause(restored, restored.select_group(pattern), containers)
