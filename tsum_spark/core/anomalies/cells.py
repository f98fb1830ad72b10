"""Sums over the cells of a grid, and of pairs of grids, from which the seeds are picked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import AxisGrid, Term
from tsum_spark.core.search.tokens import TokenAxis

_MAX_PAIRED_GRIDS = 40  # a budget of work: 780 pairs


@dataclass(frozen=True, eq=False)
class TokenGrid(AxisGrid):
    """The tokens of an axis, as cells that overlap."""

    axis: TokenAxis

    def make_term(self, cell: int) -> Term:
        return self.axis.build_term(self.index, cell)


def sum_by_cell(grid: AxisGrid, amounts: FloatArray) -> FloatArray:
    """Sum one amount for each row by cell. Cell 0, which no term selects, gets 0."""
    sums = sum_by_code(grid.codes, amounts, grid.size)
    sums[0] = 0
    return grid.axis.sum_by_token(sums) if isinstance(grid.axis, TokenAxis) else sums


@dataclass(frozen=True, eq=False)
class FrequentCells:
    grid: AxisGrid
    cells: IntArray  # largest first
    rows: IntArray | slice  # with `ranks`, one entry for each cell that each row is in
    ranks: IntArray  # indexes into `cells`, plus 1; 0 for an infrequent cell

    def make_term(self, rank: int | np.integer) -> Term:
        return self.grid.make_term(self.cells[rank])

    def sum_by_cell(self, amounts: FloatArray) -> FloatArray:
        return sum_by_code(self.ranks, amounts[self.rows], len(self.cells) + 1)[1:]

    def cross_tabulate(self, codes: IntArray, size: int, amounts: FloatArray) -> FloatArray:
        """Return the sums by cell and code, given each row's code, which is below `size`."""
        sums = sum_by_code(self.ranks * size + codes[self.rows], amounts[self.rows], (len(self.cells) + 1) * size)
        return sums.reshape(-1, size)[1:]

    def cross_tabulate_cells(self, other: "FrequentCells", amounts: FloatArray) -> FloatArray:
        return self.cross_tabulate(other.ranks, len(other.cells) + 1, amounts)[:, 1:]


def find_frequent_cells(grid: AxisGrid, amounts: FloatArray, max_count: int, min_sum: float) -> FrequentCells:
    """Return the `max_count` largest cells whose `amounts` reach `min_sum`."""
    sums = sum_by_cell(grid, amounts)
    eligible = np.flatnonzero(sums >= min_sum)
    cells = eligible[np.argsort(-sums[eligible], kind="stable")[:max_count]]
    ranks = np.zeros(len(sums), np.intp)
    ranks[cells] = np.arange(1, len(cells) + 1)
    if not isinstance(grid.axis, TokenAxis):
        return FrequentCells(grid, cells, slice(None), ranks.take(grid.codes))
    rows, tokens = grid.axis.explode(grid.codes)
    is_frequent = ranks[tokens] > 0
    return FrequentCells(grid, cells, rows[is_frequent], ranks[tokens[is_frequent]])


def generate_pairs(grids: Iterable[FrequentCells]) -> Iterator[tuple[FrequentCells, FrequentCells]]:
    """Pair the most varied grids of different columns. Only the first of a pair may be of tokens."""
    varied = sorted((entry for entry in grids if len(entry.cells) > 1), key=lambda entry: -len(entry.cells))
    tokens_first = sorted(varied[:_MAX_PAIRED_GRIDS], key=lambda entry: not isinstance(entry.grid, TokenGrid))
    for first, second in combinations(tokens_first, 2):
        if first.grid.axis.column != second.grid.axis.column and not isinstance(second.grid, TokenGrid):
            yield first, second
