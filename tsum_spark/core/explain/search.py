"""The greedy search: causes are found one by one, each among the rows that the others leave unexplained."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.explain.actors import find_actors
from tsum_spark.core.explain.candidates import find_seeds
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.dispersion import DEFAULT_DRIFT, estimate_noise
from tsum_spark.core.explain.refinement import fit_cause
from tsum_spark.core.explain.residual import LARGE_EXCESS_SHARE, Residue, Subgroup
from tsum_spark.core.search.axes import Conjunction, Term
from tsum_spark.core.search.significance import compute_drift_evidence
from tsum_spark.core.visitors.identification import find_visitor_column

_MAX_SWEEPS = 6  # a bound on work: a search usually ends in its second or third
_MAX_FAILED_FITS = 4  # in one sweep; 12 found no more causes in any benchmark
_MIN_SEED_MARGIN_BITS = -12.0  # fitting a seed can gain about this many bits
_UNCHANGED_REST_BITS = 8.0  # more than the description lengths of a value and its complement usually differ by


@dataclass(frozen=True, eq=False)
class FittedCause:
    group: Subgroup
    traits: dict[Term, float]
    size: float  # its excess, corrected for the sampling density of its rows


@dataclass(frozen=True)
class SearchResult:
    findings: list[FittedCause]  # rises and drops, the largest first
    near_misses: list[Subgroup]  # the strongest groups that are no causes
    residue: Residue


def search_causes(cells: CellTable, max_causes: int, thorough: bool = True) -> SearchResult:
    """Find rises and drops together: left among the ordinary rows, a drop would make all the others seem to rise.

    Args:
        cells: Both sides.
        max_causes: The number of causes at which the search stops.
        thorough: Whether seeds also come from crosstabs, which find small causes made of common values.
    """
    noise = estimate_noise(cells, np.arange(len(cells)), find_visitor_column(cells.axes, cells.window, cells.baseline))
    residue = Residue(cells, np.ones(len(cells), bool), noise)
    causes = actors = find_actors(residue, max_causes)
    residue = _rebuild_residue(residue, causes) if causes else residue
    for sweep in range(_MAX_SWEEPS):
        # The first sweep removes the large causes, whose parts would crowd everything else out of the crosstabs.
        seeds, previous = find_seeds(residue, thorough and sweep > 0), causes
        new_causes, near_misses = _fit_seeds(residue, seeds, max_causes - len(causes))
        if new_causes:
            extended = causes + new_causes
            residue = _rebuild_residue(residue, extended)
            causes = _refit_causes(residue, extended, len(actors))
            residue = residue if causes == extended else _rebuild_residue(residue, causes)
        if (len(causes) <= len(previous) and (sweep or not thorough)) or len(causes) >= max_causes:
            break
    findings = []
    for index, pattern in enumerate(causes):
        restored = _restore_rows(residue, pattern, causes[:index])
        if (group := restored.select_group(pattern)).excess:
            findings.append(FittedCause(group, restored.find_traits(group), restored.estimate_table_excess(group)))
    return SearchResult(sorted(findings, key=lambda finding: -finding.size), near_misses, residue)


def _rebuild_residue(residue: Residue, causes: list[Conjunction]) -> Residue:
    """Build the residue of `causes`, with the noise estimated again."""
    residue = replace(residue, unexplained=np.ones(len(residue.cells), bool)).remove_patterns(causes)
    return replace(residue, noise=estimate_noise(residue.cells, residue.rows, residue.noise.visitor_column))


def _fit_seeds(residue: Residue, seeds: list[Subgroup], max_causes: int) -> tuple[list[Conjunction], list[Subgroup]]:
    """Fit the seeds, the strongest first, into causes and near misses. Each cause takes its rows from the others."""
    causes: list[Conjunction] = []
    failed: list[Subgroup] = []
    queue = _prioritize_seeds(residue, seeds)
    while queue and len(causes) < max_causes and len(failed) < _MAX_FAILED_FITS:
        seed = queue.pop()
        fitted = fit_cause(residue, seed)
        if _compute_margin_bits(residue, fitted) <= 0:
            failed.append(fitted)
            continue
        causes.append(fitted.pattern)
        residue = residue.remove_patterns(causes[-1:])
        queue = _prioritize_seeds(residue, [*queue, seed])
    return causes, failed


def _prioritize_seeds(residue: Residue, seeds: list[Subgroup]) -> list[Subgroup]:
    """Sort by ascending priority: the seeds that are causes already by the bits that they save, others by margin."""
    seeds = [residue.select_group(seed.pattern, seed.rows) for seed in seeds]
    margins = {seed: _compute_margin_bits(residue, seed) for seed in seeds}

    def compute_priority(seed: Subgroup) -> tuple[bool, float]:
        if margins[seed] <= 0:
            return False, margins[seed]
        # "Mobile rose" and "desktop fell" fit equally. Prefer the one that leaves the other rows unchanged.
        bonus = _is_rest_unchanged(residue, seed) * _UNCHANGED_REST_BITS
        gain = compute_drift_evidence(seed.inside, seed.outside, residue.unit, 0)
        return True, gain + bonus - residue.cells.compute_description_bits(seed.pattern)

    return sorted((seed for seed in seeds if margins[seed] > _MIN_SEED_MARGIN_BITS), key=compute_priority)


def _compute_margin_bits(residue: Residue, group: Subgroup) -> float:
    """Among few values, a large change inflates the measured drift. If the rest is unchanged, assume the least."""
    is_large = residue.estimate_table_excess(group) >= LARGE_EXCESS_SHARE * residue.cells.totals.window
    max_drift = DEFAULT_DRIFT if is_large and _is_rest_unchanged(residue, group) else math.inf
    return residue.compute_margin_bits(group, max_drift)


def _is_rest_unchanged(residue: Residue, group: Subgroup) -> bool:
    """Whether the other rows are less than half as far as `group` from the rate at which nothing changed."""
    rates = np.array([group.reference.rate, group.inside.compute_smoothed_rate(group.unit)])
    rest_change, own_change = np.abs(np.log(rates / residue.cells.null_rate))
    return bool(rest_change < own_change / 2)


def _refit_causes(residue: Residue, causes: list[Conjunction], actor_count: int) -> list[Conjunction]:
    """Fit each cause after the actors again given the others, the latest first. Drop those that are no longer any."""
    kept = list(causes)
    for index in reversed(range(actor_count, len(causes))):
        pattern = kept.pop(index)
        restored = _restore_rows(residue, pattern, kept)
        group = fit_cause(restored, restored.select_group(pattern))
        if _compute_margin_bits(restored, group) > 0:
            kept.insert(index, group.pattern)
    return list(dict.fromkeys(kept))


def _restore_rows(residue: Residue, pattern: Conjunction, others: list[Conjunction]) -> Residue:
    """Return the rows of `pattern` to `residue`, except those that one of `others` matches."""
    matched = replace(residue, unexplained=residue.cells.match_pattern(pattern, ~residue.unexplained))
    return replace(residue, unexplained=residue.unexplained | matched.remove_patterns(others).unexplained)
