"""Local search for the best subset of a candidate pool, with each row assigned to its largest match.

This is the facility location problem, with patterns as facilities.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.summarize.costs import CostModel, TermIds

_MOVE_COST_MATCHES = 8_000  # the fixed cost of a move, in matches read
_PERTURBATION_SIZE = 3
_MAX_STALLED_ITERATIONS = 30  # consecutive perturbations without a gain
_TOLERANCE_BITS = 1e-6  # for rounding in sums of savings


class SwapSearch:
    def __init__(self, pool: Mapping[TermIds, IntArray], weights: FloatArray, costs: CostModel) -> None:
        self._patterns = list(pool)
        self._weights, self._rows = _merge_equivalent_rows(list(pool.values()), weights)
        self._sizes = np.array([costs.compute_size(pattern) for pattern in pool])
        description_bits = np.array([costs.compute_description_bits(pattern) for pattern in pool])
        row_counts = np.array([self._weights[rows].sum() for rows in self._rows])
        self._overheads = costs.compute_overhead(description_bits, row_counts)
        # One entry for each (pattern, row) match.
        self._match_patterns = np.repeat(np.arange(len(pool)), [len(rows) for rows in self._rows])
        self._match_rows = np.concatenate(self._rows)
        self._match_sizes, self._match_weights = self._sizes[self._match_patterns], self._weights[self._match_rows]

    def improve_selection(
        self, selected: Sequence[TermIds], max_patterns: int, budget: int, rng: np.random.Generator
    ) -> list[TermIds]:
        """Run iterated local search: descend, perturb the best optimum, and repeat for `budget` matches read."""
        self._remaining_moves = budget // (len(self._match_rows) + _MOVE_COST_MATCHES)
        initial = [self._patterns.index(pattern) for pattern in selected]
        best, best_saving = self._find_local_optimum(initial, max_patterns)
        stalled_count = 0
        while best and self._remaining_moves > 0 and stalled_count < _MAX_STALLED_ITERATIONS:
            candidate, saving = self._find_local_optimum(self._perturb_selection(best, rng), max_patterns)
            stalled_count += 1
            if saving > best_saving + _TOLERANCE_BITS:
                best, best_saving, stalled_count = candidate, saving, 0
        return [self._patterns[index] for index in best]

    def _perturb_selection(self, selected: list[int], rng: np.random.Generator) -> list[int]:
        """Drop random members of `selected`, and add another pattern with a probability that rises with its gain."""
        retained: list[int] = rng.permutation(selected)[_PERTURBATION_SIZE:].tolist()
        _, row_savings, _ = self._find_top_two_matches(retained)
        weights = np.maximum(self._compute_gains(row_savings)[0], 0) ** 2
        weights[selected] = 0
        return [*retained, int(rng.choice(len(weights), p=weights / weights.sum()))] if weights.any() else retained

    def _find_local_optimum(self, selected: list[int], max_patterns: int) -> tuple[list[int], float]:
        """Add, drop or swap one pattern at a time while the saving rises. Return the selection and its saving."""
        while True:
            best_matches, best_sizes, second_sizes = self._find_top_two_matches(selected)
            saving = float(best_sizes @ self._weights - self._overheads[selected].sum())
            if self._remaining_moves <= 0:
                return selected, saving
            self._remaining_moves -= 1
            gains, match_gains = self._compute_gains(best_sizes)
            slot_count = len(selected) + 1
            margins = (best_sizes - second_sizes) * self._weights
            losses = sum_by_code(best_matches, margins, slot_count)[:-1] - self._overheads[selected]
            if len(selected) < max_patterns and gains.max() > _TOLERANCE_BITS:
                selected = [*selected, int(gains.argmax())]
            elif selected and losses.min() < -_TOLERANCE_BITS:
                selected = np.delete(selected, losses.argmin()).tolist()
            else:
                # The saving that each candidate recovers on the rows that each selected pattern would release.
                match_recoveries = self._compute_match_gains(second_sizes) - match_gains
                pair_codes = self._match_patterns * slot_count + best_matches[self._match_rows]
                recoveries = sum_by_code(pair_codes, match_recoveries, len(gains) * slot_count)
                swap_gains = gains[:, None] + recoveries.reshape(-1, slot_count)[:, :-1] - losses
                if not selected or swap_gains.max() <= _TOLERANCE_BITS + saving * 1e-12:
                    return selected, saving
                incoming, outgoing = divmod(int(swap_gains.argmax()), len(selected))
                selected = [*selected[:outgoing], incoming, *selected[outgoing + 1 :]]

    def _compute_gains(self, row_savings: FloatArray) -> tuple[FloatArray, FloatArray]:
        match_gains = self._compute_match_gains(row_savings)
        return sum_by_code(self._match_patterns, match_gains, len(self._patterns)) - self._overheads, match_gains

    def _compute_match_gains(self, row_savings: FloatArray) -> FloatArray:
        gains: FloatArray = np.maximum(self._match_sizes - row_savings[self._match_rows], 0) * self._match_weights
        return gains

    def _find_top_two_matches(self, selected: Sequence[int]) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return each row's largest match as an index into `selected`, its size, and the second largest size."""
        best_matches = np.full(len(self._weights), len(selected))
        best_sizes, second_sizes = np.zeros((2, len(self._weights)))
        for index in np.argsort(self._sizes[list(selected)], kind="stable"):
            rows = self._rows[selected[index]]
            second_sizes[rows] = best_sizes[rows]
            best_matches[rows], best_sizes[rows] = index, self._sizes[selected[index]]
        return best_matches, best_sizes, second_sizes


def _merge_equivalent_rows(pattern_rows: Sequence[IntArray], weights: FloatArray) -> tuple[FloatArray, list[IntArray]]:
    """Merge rows that match the same patterns. Return the merged weights, and each pattern's merged rows."""
    row_hashes = np.zeros(len(weights), np.uint64)
    pattern_hashes = np.random.default_rng(0).integers(1, 2**64, len(pattern_rows), np.uint64)
    for rows, pattern_hash in zip(pattern_rows, pattern_hashes, strict=True):
        row_hashes[rows] += pattern_hash
    _, representatives, merged_rows = np.unique(row_hashes, return_index=True, return_inverse=True)
    is_representative = np.zeros(len(weights), bool)
    is_representative[representatives] = True
    return sum_by_code(merged_rows, weights), [merged_rows[rows[is_representative[rows]]] for rows in pattern_rows]
