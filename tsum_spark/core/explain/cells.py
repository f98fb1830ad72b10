"""Both sides of a comparison in one table: each distinct row once, with its weight on either side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, reduce

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import AxisGrid, Conjunction, RangeAxis, SearchAxis, Term, ValueTerm, build_grids

_PREFIX_LENGTH_BITS = 3.0
_MAJORITY_PENALTY_BITS = 2.0
_MASK_CACHE_SIZE = 64


@dataclass(frozen=True)
class RowWeights:
    """Weights are in observed events, so a sampled row weighs about 1 however many rows it stands for."""

    window: FloatArray
    baseline: FloatArray
    expansion_factors: FloatArray  # how much of the table each row stands for, relative to the others
    are_event_counts: bool  # weights count events, which vary by chance at least as a Poisson process does
    null_rate: float = 1.0  # window to baseline, if nothing has changed at all
    sampling_ratio: float = 1.0  # the table's weight for a weight of 1 in the baseline, over that in the window


class CellTable:
    def __init__(self, axes: Sequence[SearchAxis], weights: RowWeights) -> None:
        _, first, self.cell_index_by_row = np.unique(hash_rows(axes), return_index=True, return_inverse=True)
        self.axes = tuple(replace(axis, codes=axis.codes[first]) for axis in axes)
        self.window = sum_by_code(self.cell_index_by_row, weights.window)
        self.baseline = sum_by_code(self.cell_index_by_row, weights.baseline)
        self.pooled = self.window + self.baseline
        self.expansion_factors = weights.expansion_factors[first]
        self.total_weight = float(self.pooled @ self.expansion_factors)
        self.are_event_counts, self.null_rate = weights.are_event_counts, weights.null_rate
        self.sampling_ratio = weights.sampling_ratio
        self.grids = tuple(grid for index, axis in enumerate(self.axes) for grid in build_grids(index, axis))
        self.columns: dict[str, list[int]] = {}
        for index, axis in enumerate(self.axes):
            self.columns.setdefault(axis.column, []).append(index)
        self._term_bits = cache(self._compute_term_bits)
        self._mask = lru_cache(_MASK_CACHE_SIZE)(lambda term: term.match_codes(self.axes[term.axis].codes))

    def __len__(self) -> int:
        return len(self.window)

    def match_pattern(self, pattern: Conjunction, within: BoolArray) -> BoolArray:
        return reduce(np.logical_and, map(self._mask, pattern), within)

    def get_columns(self, pattern: Conjunction) -> set[str]:
        return {self.axes[term.axis].column for term in pattern}

    def list_unused_axes(self, pattern: Conjunction) -> list[int]:
        used = self.get_columns(pattern)
        return [index for index, axis in enumerate(self.axes) if axis.column not in used]

    def find_closest_grid(self, term: Term) -> AxisGrid:
        return min(
            (grid for grid in self.grids if grid.index == term.axis), key=lambda grid: grid.compute_width_mismatch(term)
        )

    @cached_property
    def shares(self) -> list[FloatArray]:
        """Each code's share of both sides together, which says nothing of how the sides differ."""
        weights = self.pooled * self.expansion_factors / self.total_weight
        return [sum_by_code(axis.codes, weights, axis.size) for axis in self.axes]

    def compute_term_share(self, term: Term) -> float:
        shares = self.shares[term.axis]
        if isinstance(term, ValueTerm):
            return float(shares[list(term.codes)].sum())
        if term.low < term.high:
            return float(shares[term.low : term.high].sum())
        return float(shares[term.low :].sum() + shares[1 : term.high].sum())

    def compute_description_bits(self, pattern: Conjunction) -> float:
        """The length of the pattern's description. It is what corrects for searching so many."""
        choices = math.comb(len(self.columns), len(pattern))
        levels = math.prod(len(self.columns[column]) for column in self.get_columns(pattern))
        return math.log2(choices * levels) + len(pattern) + sum(map(self._term_bits, pattern))

    def compute_value_bits(self, axis: int, codes: IntArray) -> FloatArray:
        return _compute_share_bits(self.shares[axis][codes])

    def _compute_term_bits(self, term: Term) -> float:
        axis = self.axes[term.axis]
        if isinstance(term, ValueTerm):
            return float(self.compute_value_bits(term.axis, np.array(term.codes)).sum())
        if isinstance(axis, RangeAxis):
            return float(axis.edge_bits[term.low] + axis.edge_bits[term.high])
        return _PREFIX_LENGTH_BITS + float(_compute_share_bits(np.array(self.compute_term_share(term))))


def hash_rows(axes: Sequence[SearchAxis]) -> IntArray:
    """A hash of each row's codes."""
    hashes = np.zeros(len(axes[0].codes), np.uint64)
    for axis in axes:
        hashes = (hashes + axis.codes.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return np.asarray(hashes >> np.uint64(1), np.int64)


def sum_by_present_code(codes: IntArray, size: int, *amounts: FloatArray) -> tuple[IntArray, list[FloatArray]]:
    """The codes that occur, in order and without code 0, and the sum of each amount for each."""
    if len(codes) * 8 < size:
        present, indexes = np.unique(codes, return_inverse=True)
        sums = [sum_by_code(indexes, amount, len(present)) for amount in amounts]
        kept = present > 0
        return present[kept], [side_sums[kept] for side_sums in sums]
    indexes = codes.astype(np.intp)
    sums = [sum_by_code(indexes, amount, size) for amount in amounts]
    present = np.flatnonzero(reduce(np.logical_or, [side_sums[1:] != 0 for side_sums in sums])) + 1
    return present, [side_sums[present] for side_sums in sums]


def _compute_share_bits(shares: FloatArray) -> FloatArray:
    """Frequent values have short codes. A majority is penalized, so that a tie goes to its complement."""
    bits: FloatArray = -np.log2(np.maximum(np.minimum(shares, 1 - shares), 1e-12)) + _MAJORITY_PENALTY_BITS * (
        shares > 0.5
    )
    return bits
