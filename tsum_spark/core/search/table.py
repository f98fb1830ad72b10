"""A coded table as a search sees it: which rows a pattern matches, and how many bits it takes to describe."""

import math
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache, reduce

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code, sum_by_present_code
from tsum_spark.core.search.axes import AxisGrid, Conjunction, RangeAxis, SearchAxis, Term, ValueTerm, build_grids
from tsum_spark.core.search.tokens import TokenAxis

_PREFIX_LENGTH_BITS = 3.0  # one of about eight prefix lengths that are in common use
_MAJORITY_PENALTY_BITS = 2.0  # any positive value: a value and its complement otherwise cost the same
_MASK_CACHE_SIZE = 64  # bounds memory; a mask has a byte for each row


class AxisTable:
    """Rows coded on `axes`. Their `weights` set how common each value is, and so what it costs to name."""

    def __init__(self, axes: Sequence[SearchAxis], weights: FloatArray) -> None:
        self.axes, self.weights, self.total_weight = tuple(axes), weights, float(weights.sum())
        self.columns: dict[str, list[int]] = {}
        for index, axis in enumerate(self.axes):
            self.columns.setdefault(axis.column, []).append(index)
        self._term_bits = cache(self._compute_term_bits)
        self._mask = lru_cache(_MASK_CACHE_SIZE)(lambda term: term.match_codes(self.axes[term.axis].codes))

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def grids(self) -> tuple[AxisGrid, ...]:
        """The fixed partitions of the axes. Tokens overlap, so a `TokenAxis` has none."""
        axes = ((index, axis) for index, axis in enumerate(self.axes) if not isinstance(axis, TokenAxis))
        return tuple(grid for index, axis in axes for grid in build_grids(index, axis))

    @cached_property
    def shares(self) -> list[FloatArray]:
        """For each axis, the share of all weight that each code has; on a `TokenAxis`, each token."""
        sums = ((axis, sum_by_code(axis.codes, self.weights / self.total_weight, axis.size)) for axis in self.axes)
        return [axis.sum_by_token(shares) if isinstance(axis, TokenAxis) else shares for axis, shares in sums]

    def match_pattern(self, pattern: Conjunction, within: BoolArray) -> BoolArray:
        return reduce(np.logical_and, map(self._mask, pattern), within)

    def filter_rows(self, term: Term, rows: IntArray) -> IntArray:
        return rows.compress(term.match_codes(self.axes[term.axis].codes.take(rows)))

    def sum_by_axis(self, index: int, rows: IntArray, *amounts: FloatArray) -> tuple[IntArray, list[FloatArray]]:
        """Return the codes or tokens that `rows` have on one axis, and for each the sum of each of `amounts`."""
        axis = self.axes[index]
        codes, sums = sum_by_present_code(axis.codes.take(rows), axis.size, *(amount.take(rows) for amount in amounts))
        if not isinstance(axis, TokenAxis):
            return codes, sums
        value_indexes, tokens = axis.explode(codes)
        return sum_by_present_code(tokens, axis.token_count, *(value_sums[value_indexes] for value_sums in sums))

    def make_value_term(self, index: int, code: int) -> ValueTerm:
        """Return the term for one code of `sum_by_axis`."""
        axis = self.axes[index]
        return axis.build_term(index, code) if isinstance(axis, TokenAxis) else ValueTerm(index, (int(code),))

    def get_columns(self, pattern: Conjunction) -> set[str]:
        return {self.axes[term.axis].column for term in pattern}

    def list_unused_axes(self, pattern: Conjunction) -> list[int]:
        used = self.get_columns(pattern)
        return [index for index, axis in enumerate(self.axes) if axis.column not in used]

    def find_closest_grid(self, term: Term) -> AxisGrid:
        grids = (grid for grid in self.grids if grid.index == term.axis)
        return min(grids, key=lambda grid: grid.compute_width_mismatch(term))

    def compute_cell_shares(self, grid: AxisGrid) -> FloatArray:
        shares = self.shares[grid.index]
        return shares if grid.starts is None else np.add.reduceat(shares, grid.starts[:-1])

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


def _compute_share_bits(shares: FloatArray) -> FloatArray:
    """Frequent values have short codes. A majority is penalized, so that a tie goes to its complement."""
    bits: FloatArray = -np.log2(np.maximum(np.minimum(shares, 1 - shares), 1e-12))
    return bits + _MAJORITY_PENALTY_BITS * (shares > 0.5)
