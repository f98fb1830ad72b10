"""Seed patterns, from a beam search and from crosstabs of the most frequent values."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code, sum_by_present_code
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.search.axes import AxisGrid, Conjunction, add_terms
from tsum_spark.core.search.contrast import ReferenceRate

# Budgets of work, within which the beam finds every cause that the benchmarks plant. Those have up to four terms.
_MAX_SEED_TERMS = 4
_BEAM_WIDTH = 48  # a budget of work
_MIN_BEAM_ROW_BUDGET = 100_000  # a budget of work
_MAX_SEEDS_PER_TABLE = 4  # a budget of work
_MIN_GAIN_BITS = 4.0  # the shortest description; a group that gains less cannot pay for it
# For each number of columns: the values kept of each, and the most tables to count.
_CROSSTAB_LIMITS = {2: (127, 66), 3: (31, 56), 4: (15, 15)}
_TARGET_GRID_CELLS = 32  # about the values that a table of three columns keeps

GainEstimates = dict[Conjunction, float]  # bits saved, roughly, before the pattern's description length


def find_seeds(residue: Residue, thorough: bool) -> list[Subgroup]:
    """With `thorough`, add crosstabs: a beam misses a small cause of which no single value stands out."""
    reference = ReferenceRate(residue.totals.compute_smoothed_rate(residue.unit), residue.unit, 0)
    # A value that holds most rows sets the overall rate, so it never stands out from it.
    by_grid = {grid: residue.cells.shares[grid.index] for grid in residue.cells.grids if grid.starts is None}
    majorities = (grid.make_term(int(shares.argmax())) for grid, shares in by_grid.items() if shares[1:].max() > 0.5)
    seeds = [residue.select_group((term,)) for term in majorities]
    beam = [residue.select_group(())]
    for depth in range(1, _MAX_SEED_TERMS + 1):
        gains: GainEstimates = {}
        for parent in beam:
            gains |= _score_child_patterns(residue, reference, parent)
        if thorough and depth in _CROSSTAB_LIMITS:
            gains |= _score_crosstabs(residue, reference, depth)
        ranked = sorted(gains, key=lambda pattern: residue.cells.compute_description_bits(pattern) - gains[pattern])
        best = [residue.select_group(pattern) for pattern in ranked[:_BEAM_WIDTH]]
        seeds += best
        beam = list(_take_within_budget(best, max(len(residue.cells) // 2, _MIN_BEAM_ROW_BUDGET)))
    return seeds


def _take_within_budget(groups: list[Subgroup], rows: int) -> Iterator[Subgroup]:
    for group in groups:
        if len(group.rows) <= rows:
            rows -= len(group.rows)
            yield group


def _score_child_patterns(residue: Residue, reference: ReferenceRate, parent: Subgroup) -> GainEstimates:
    cells = residue.cells
    amounts = cells.window[parent.rows], cells.baseline[parent.rows]
    used, inherited = cells.get_columns(parent.pattern), residue.compute_drift(parent.pattern)
    max_seeds = _MAX_SEEDS_PER_TABLE if parent.pattern else _BEAM_WIDTH // 4
    gains: GainEstimates = {}
    for grid in cells.grids:
        if grid.axis.column not in used:
            present, (window, baseline) = sum_by_present_code(grid.codes[parent.rows], grid.size, *amounts)
            drift = math.hypot(inherited, residue.noise.drift[grid])
            for index, gain in _find_top_gains(reference, window, baseline, drift)[:max_seeds]:
                gains[add_terms(parent.pattern, grid.make_term(present[index]))] = gain
    return gains


def _score_crosstabs(residue: Residue, reference: ReferenceRate, depth: int) -> GainEstimates:
    value_count, max_tables = _CROSSTAB_LIMITS[depth]
    window, baseline = residue.cells.window[residue.rows], residue.cells.baseline[residue.rows]
    grids = _choose_coarse_grids(residue)
    while math.comb(len(grids), depth) > max_tables:
        grids.pop()
    frequent_cells = {grid: _rank_frequent_cells(residue, grid, value_count) for grid in grids}
    gains: GainEstimates = {}
    for leading in combinations(grids[:-1], depth - 1):
        leading_keys = np.zeros(len(window), np.intp)
        for grid in leading:
            leading_keys = leading_keys * len(frequent_cells[grid][0]) + frequent_cells[grid][1]
        for last in grids[grids.index(leading[-1]) + 1 :]:
            chosen = (*leading, last)
            shape = [len(frequent_cells[grid][0]) for grid in chosen]
            keys = leading_keys * shape[-1] + frequent_cells[last][1]
            selectable = (slice(1, None),) * depth
            sums = [sum_by_code(keys, side, math.prod(shape)).reshape(shape)[selectable] for side in (window, baseline)]
            drift = math.hypot(*(residue.noise.drift[grid] for grid in chosen))
            top_gains = _find_top_gains(reference, sums[0].ravel(), sums[1].ravel(), drift)
            for index, gain in top_gains[:_MAX_SEEDS_PER_TABLE]:
                ranks = zip(chosen, np.unravel_index(index, sums[0].shape), strict=True)
                terms = (grid.make_term(frequent_cells[grid][0][rank + 1]) for grid, rank in ranks)
                gains[add_terms((), *terms)] = gain
    return gains


def _choose_coarse_grids(residue: Residue) -> list[AxisGrid]:
    """One coarse grid for each column, those with the fewest common cells first."""
    cells = residue.cells

    def count_effective_cells(grid: AxisGrid) -> float:
        shares = residue.cells.compute_cell_shares(grid)[1:]
        return 1 / max(float(shares @ shares), 1e-12)

    def compute_size_mismatch(grid: AxisGrid) -> float:
        return abs(math.log(count_effective_cells(grid) / _TARGET_GRID_CELLS))

    by_column = [[grid for grid in cells.grids if grid.index in axes] for axes in cells.columns.values()]
    return sorted((min(grids, key=compute_size_mismatch) for grids in by_column), key=count_effective_cells)


def _rank_frequent_cells(residue: Residue, grid: AxisGrid, value_count: int) -> tuple[IntArray, NDArray[np.uint8]]:
    """The cells by rank, and each unexplained row's rank. Rank 0 is for all the others."""
    value_count = value_count if grid.starts is None else max(value_count, _TARGET_GRID_CELLS)
    shares = residue.cells.compute_cell_shares(grid)[1:]
    ranked = np.append(0, np.argsort(-shares, kind="stable")[:value_count] + 1)
    ranks = np.zeros(grid.size, np.uint8)
    ranks[ranked] = np.arange(len(ranked))
    return ranked, ranks[grid.codes[residue.rows]]


def _find_top_gains(
    reference: ReferenceRate, window: FloatArray, baseline: FloatArray, drift: float
) -> list[tuple[int, float]]:
    """Return the index and gain of the best groups. Each gain is discounted by drift's share of the variance."""
    rate, unit = reference.rate, reference.unit
    deviating = np.flatnonzero((window - rate * baseline) ** 2 > (window + baseline) * (_MIN_GAIN_BITS * rate * unit))
    if not len(deviating):
        return []
    window, baseline = window[deviating], baseline[deviating]
    error = unit / (window + unit) + unit / (baseline + unit)
    gains = reference.compute_gain(window, baseline) * error / (error + drift**2)
    best = np.flatnonzero(gains > _MIN_GAIN_BITS)
    best = best[np.argsort(-gains[best] - np.log2(window[best] + baseline[best]), kind="stable")[:_BEAM_WIDTH]]
    return list(zip(deviating[best].tolist(), gains[best].tolist(), strict=True))
