"""Spike-Hunting (the paper's Algorithm 2), with the base case, thresholds and budget that the paper leaves open."""

import heapq

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.table import TermTable, extend_pattern

MAX_SPIKE_ENTROPY_SHARE = 0.8  # of the maximum entropy for the number of values
MIN_SPIKE_ENERGY_SHARE = 0.8  # of the sum of squared shares

# The search is exponential, so it has a budget in cells read. Each visit also has a fixed cost.
_MAX_CELLS_READ = 30_000_000
_VISIT_COST_CELLS = 15_000  # the fixed cost of a visit, in cells read
_TOLERANCE = 1e-9  # for rounding in sums of weights


def run_spike_hunting(table: TermTable) -> list[TermIds]:
    """Search nested spikes, largest footprint first, and return the patterns that no spike extends."""
    frontier: list[tuple[float, TermIds]] = [(0, ())]
    visited: set[TermIds] = set()
    leaves: list[TermIds] = []
    cells_read = 0
    while frontier and cells_read < _MAX_CELLS_READ:
        pattern = heapq.heappop(frontier)[1]
        # The second half of the budget is spent depth-first, so that wide tables also reach leaves.
        while True:
            rows = table.find_rows(pattern)
            cells_read += _VISIT_COST_CELLS + len(rows) * table.cells.shape[1]
            children = _extend_with_spikes(table, pattern, rows)
            if not children:
                leaves.append(pattern)
            new_children = sorted(child for child in children if child[1] not in visited)
            visited.update(child for _, child in new_children)
            is_depth_first = bool(new_children) and cells_read > _MAX_CELLS_READ / 2
            for child in new_children[is_depth_first:]:
                heapq.heappush(frontier, child)
            if not is_depth_first:
                break
            pattern = new_children[0][1]
    return [pattern for pattern in leaves if pattern]


def _extend_with_spikes(table: TermTable, pattern: TermIds, rows: IntArray) -> list[tuple[float, TermIds]]:
    """Return (negated footprint, pattern) for each extension of `pattern` by a spike."""
    terms, term_weights = table.sum_by_term(rows)
    if not len(terms):
        return []
    spikes = _find_spikes(table.level[terms], term_weights)
    spikes = spikes[table.mask_addable_terms(pattern, terms[spikes])]
    terms, term_weights = terms[spikes], term_weights[spikes]
    # A term that all the rows share is in every leaf below this node, so all such terms are added at once.
    shared = terms[term_weights >= table.weights[rows].sum() * (1 - _TOLERANCE)]
    if len(shared):
        finest = shared[np.unique(table.column[shared], return_index=True)[1]]
        closed = extend_pattern(pattern, *finest)
        return [(-table.costs.compute_size(closed) * term_weights.max(), closed)]
    footprints = (table.costs.compute_size(pattern) + table.costs.bits[terms]) * term_weights
    return [
        (-footprint, extend_pattern(pattern, term)) for footprint, term in zip(footprints.tolist(), terms, strict=True)
    ]


def _find_spikes(levels: IntArray, term_weights: FloatArray) -> IntArray:
    """Return indexes into `term_weights`: at each spiky level, the fewest values with MIN_SPIKE_ENERGY_SHARE."""
    shares = term_weights / np.bincount(levels, term_weights)[levels]
    entropy = -np.bincount(levels, shares * np.log2(shares))
    is_spiky = entropy <= MAX_SPIKE_ENTROPY_SHARE * np.log2(np.maximum(np.bincount(levels), 1)) + _TOLERANCE
    energy = np.bincount(levels, shares**2)
    # Values below this share together hold too little energy to be part of a spike.
    indexes = np.flatnonzero(is_spiky[levels] & (shares >= (1 - MIN_SPIKE_ENERGY_SHARE) * energy[levels] - _TOLERANCE))
    indexes = indexes[np.lexsort((-shares[indexes], levels[indexes]))]
    sorted_levels, energy_shares = levels[indexes], shares[indexes] ** 2 / energy[levels[indexes]]
    preceding = np.cumsum(energy_shares) - energy_shares
    preceding -= preceding[np.searchsorted(sorted_levels, sorted_levels)]  # restarts the sum at each level
    spikes: IntArray = np.sort(indexes[preceding < MIN_SPIKE_ENERGY_SHARE - _TOLERANCE])
    return spikes
