"""The `refine` strategy: select the patterns jointly, with each row assigned to its most specific match."""

from collections.abc import Iterable, Sequence

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.summarize.beam_search import BeamSearch
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.swap_search import SwapSearch
from tsum_spark.core.summarize.table import TermTable

MAX_REFINED_PATTERNS = 200  # a budget of work

_LEAK_RATES = (0.3, 1.0, 0.1)  # one for each round, to diversify the candidates
_NARROW_BEAM_WIDTH, _WIDE_BEAM_WIDTH = 4, 20  # budgets of work
# The budgets count operations, not time, so that results are the same on every machine.
_MAX_CELLS_PER_ROUND = 8_000_000
_MAX_MATCHES_PER_ROUND = 8_000_000


def run_refine(table: TermTable, max_patterns: int | None, seed: int = 0) -> list[TermIds]:
    """Select patterns greedily. Then, in rounds, add alternatives to the pool and improve the selection by swaps."""
    max_patterns = min(max_patterns or MAX_REFINED_PATTERNS, MAX_REFINED_PATTERNS)
    rng = np.random.default_rng(seed % 2**32)
    pool = _CandidatePool(BeamSearch(table, rng))
    selected = pool.select_greedily(max_patterns)
    for leak_rate in _LEAK_RATES if pool.rows else ():
        pool.add_alternatives([selected[index] for index in rng.permutation(len(selected))], leak_rate)
        selected = SwapSearch(pool.rows, table.weights, table.costs).improve_selection(
            selected, max_patterns, _MAX_MATCHES_PER_ROUND, rng
        )
    return _sort_by_specificity(selected, table)


class _CandidatePool:
    """The candidates found so far, with their rows."""

    def __init__(self, beam: BeamSearch) -> None:
        self.rows: dict[TermIds, IntArray] = {}
        self._beam, self._table = beam, beam.table

    def select_greedily(self, max_patterns: int) -> list[TermIds]:
        selected: list[TermIds] = []
        while len(selected) < max_patterns:
            row_savings = self._compute_row_savings(selected)
            candidates = self._beam.search(row_savings, _NARROW_BEAM_WIDTH, _LEAK_RATES[0])
            self.rows |= candidates
            best = next(iter(candidates), None)
            if best is None or self._beam.compute_gain(best, candidates[best], row_savings) <= 0:
                break
            selected.append(best)
        return selected

    def add_alternatives(self, selected: list[TermIds], leak_rate: float) -> None:
        """Add candidates that complement all of `selected`, and candidates that could replace each member."""
        max_cells_read = self._beam.cells_read + _MAX_CELLS_PER_ROUND
        self.rows |= self._beam.search(self._compute_row_savings(selected), _WIDE_BEAM_WIDTH, leak_rate)
        for pattern in selected:
            row_savings = self._compute_row_savings(other for other in selected if other != pattern)
            self.rows |= self._beam.find_children(pattern, self.rows[pattern], row_savings, _NARROW_BEAM_WIDTH)
            if self._beam.cells_read < max_cells_read:
                self.rows |= self._beam.search(row_savings, _NARROW_BEAM_WIDTH, leak_rate)

    def _compute_row_savings(self, patterns: Iterable[TermIds]) -> FloatArray:
        row_savings = np.zeros(len(self._table.weights))
        for size, pattern in sorted((self._table.costs.compute_size(pattern), pattern) for pattern in patterns):
            row_savings[self.rows[pattern]] = size
        return row_savings


def _sort_by_specificity(patterns: Sequence[TermIds], table: TermTable) -> list[TermIds]:
    """Sort topologically: a pattern precedes the smaller ones that share rows with it. Ties go to the saving."""
    by_size = sorted(
        patterns, key=lambda pattern: (-table.costs.compute_size(pattern), -table.sum_weights(pattern), pattern)
    )
    first_matches = np.full(len(table.weights), -1)
    predecessors, savings = [], []
    for index, pattern in enumerate(by_size):
        rows = table.find_rows(pattern)
        predecessors.append(set(np.unique(first_matches[rows]).tolist()) - {-1})
        new_rows = rows[first_matches[rows] < 0]
        first_matches[new_rows] = index
        savings.append(table.costs.compute_saving(pattern, table.weights[new_rows].sum()))
    order: dict[int, None] = {}
    while len(order) < len(by_size):
        ready = [index for index in range(len(by_size)) if index not in order and predecessors[index] <= order.keys()]
        order[max(ready, key=savings.__getitem__)] = None
    return [by_size[index] for index in order]
