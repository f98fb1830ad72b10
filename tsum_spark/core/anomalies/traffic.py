"""The table that is searched: coded rows, each weighted both in rows and in visits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.core.anomalies.timeline import TimeBinAxis, Timeline
from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import AxisGrid, Conjunction, SearchAxis, Term, ValueTerm, build_grids
from tsum_spark.core.search.significance import PEER_COUNT
from tsum_spark.core.search.tokens import TokenAxis

_VISIT_SECONDS = 3600
_MIN_CLOCK_KAPPA = 0.9
_MIN_EXCESS_OBSERVATIONS, _MIN_EXCESS_SHARE = 15, 0.0002
_THRESHOLD_MARGIN_BITS = 12.0


@dataclass(frozen=True)
class Candidate:
    """An anomaly as the sample shows it. The figures are in rows of the table."""

    terms: Conjunction
    observed: float
    expected: float


@dataclass(frozen=True, eq=False)
class TokenGrid(AxisGrid):
    """The tokens of an axis, as cells that overlap."""

    axis: TokenAxis

    @property
    def size(self) -> int:
        return self.axis.token_count

    def make_term(self, cell: int) -> Term:
        return self.axis.build_term(self.index, cell)


def list_cells(grid: AxisGrid, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return a row index and a cell for each cell of `grid` that each of `rows` is in."""
    if isinstance(grid.axis, TokenAxis):
        indices, tokens = grid.axis.explode(grid.axis.codes[rows])
        return rows[indices], tokens
    return rows, grid.codes[rows]


def sum_by_cell(grid: AxisGrid, amounts: FloatArray) -> FloatArray:
    """Sum one amount for each row by cell. Cell 0, which no term selects, gets 0."""
    sums = sum_by_code(grid.codes, amounts, grid.axis.size if isinstance(grid.axis, TokenAxis) else grid.size)
    sums[0] = 0
    return grid.axis.sum_by_token(sums) if isinstance(grid.axis, TokenAxis) else sums


def rank_cells(sums: FloatArray, max_count: int, min_sum: float) -> tuple[IntArray, IntArray]:
    """Return the largest cells above `min_sum` in descending order, and each cell's rank from 1; 0 for the others."""
    eligible = np.flatnonzero(sums > min_sum)
    cells = eligible[np.argsort(-sums[eligible], kind="stable")[:max_count]]
    ranks = np.zeros(len(sums), np.intp)
    ranks[cells] = np.arange(1, len(cells) + 1)
    return cells, ranks


@dataclass(frozen=True, eq=False)
class Traffic:
    """A visit is one visitor's rows in one hour. They are not independent, so they share a weight of 1."""

    axes: tuple[SearchAxis, ...]
    grids: tuple[AxisGrid, ...]  # of the axes that terms may use
    weights: FloatArray  # the table rows that each row represents; 0 once an anomaly accounts for it
    visits: FloatArray
    visitors: IntArray | None  # each row's visitor; None if all rows are independent
    visitor_axis: int | None
    time_axis: int | None
    unit: float  # the weight of one observation
    min_excess: float  # in rows; a smaller anomaly is not worth reporting

    @cached_property
    def rows(self) -> IntArray:
        """The rows that no anomaly accounts for yet."""
        return np.flatnonzero(self._is_open)

    @cached_property
    def _is_open(self) -> BoolArray:
        return self.weights > 0

    @cached_property
    def total_visits(self) -> float:
        return float(self.visits.sum())

    @property
    def threshold(self) -> float:
        """The evidence that an anomaly needs, in bits. The number of patterns tried grows with the row count."""
        return math.log2(len(self.weights)) + _THRESHOLD_MARGIN_BITS

    @cached_property
    def timeline(self) -> Timeline | None:
        return self.build_timeline(self.visits)

    def build_timeline(self, amounts: FloatArray) -> Timeline | None:
        if self.time_axis is None:
            return None
        axis = self.axes[self.time_axis]
        assert isinstance(axis, TimeBinAxis)
        return Timeline(self.time_axis, axis, np.append(0, sum_by_code(axis.codes, amounts, axis.size)[1:]))

    def get_column(self, term: Term) -> str:
        return self.axes[term.axis].column

    def select(self, terms: Sequence[Term], rows: IntArray | None = None) -> IntArray:
        """Return those of `rows`, by default `self.rows`, that match all `terms`."""
        for term in terms:
            axis = self.axes[term.axis]
            # A lookup table is several times faster than np.isin.
            is_set = isinstance(term, ValueTerm) and len(term.codes) > 1
            holds = term.match_codes(np.arange(axis.size)).take if is_set else term.match_codes
            rows = np.flatnonzero(holds(axis.codes) & self._is_open) if rows is None else rows[holds(axis.codes[rows])]
        return self.rows if rows is None else rows

    def remove(self, rows: IntArray) -> "Traffic":
        weights, visits = self.weights.copy(), self.visits.copy()
        weights[rows] = visits[rows] = 0
        return replace(self, weights=weights, visits=visits)

    def estimate_dispersion(self, rows: IntArray) -> float:
        """Return the visits of `rows` for each independent observation, by Kish's effective number of visitors."""
        if self.visitors is None or not len(rows):
            return 1.0
        sums = sum_by_code(self.visitors[rows], self.visits[rows])
        return float(sums @ sums / sums.sum())


def build_traffic(axes: Sequence[SearchAxis], weights: FloatArray, unit: float, visitor_axis: int | None) -> Traffic:
    """See `find_anomalies` for the parameters."""
    time_index, time_axis = next(
        ((i, axis) for i, axis in enumerate(axes) if isinstance(axis, TimeBinAxis)), (None, None)
    )
    min_excess = max(_MIN_EXCESS_OBSERVATIONS * unit, _MIN_EXCESS_SHARE * float(weights.sum()))
    visitors, visits = None, weights / unit
    if visitor_axis is not None:
        # A row with no visitor is a visitor of its own.
        codes = axes[visitor_axis].codes
        visitors = np.where(codes > 0, codes, axes[visitor_axis].size + np.cumsum(codes == 0))
        visit_sizes = _compute_visit_sizes(visitors, time_axis, weights)
        visits = weights / visit_sizes
        # An anomaly must not be much smaller than a large ordinary visit.
        max_visit_sizes = np.zeros(visitors.max() + 1)
        np.maximum.at(max_visit_sizes, visitors, visit_sizes)
        min_excess = max(min_excess, float(np.sort(max_visit_sizes)[-PEER_COUNT:][0]) / 2)
    clock_columns = _find_clock_columns(axes, time_axis, visitors) if time_axis else set()
    grids = tuple(
        grid
        for index, axis in enumerate(axes)
        if axis.column not in clock_columns
        for grid in ([TokenGrid(index, axis)] if isinstance(axis, TokenAxis) else build_grids(index, axis))
    )
    return Traffic(tuple(axes), grids, weights, visits, visitors, visitor_axis, time_index, unit, min_excess)


def _compute_visit_sizes(visitors: IntArray, time_axis: TimeBinAxis | None, weights: FloatArray) -> FloatArray:
    """Return, for each row, the total weight of its visit."""
    visit_ids = visitors
    if time_axis:
        hours = np.append(0, np.unique(time_axis.starts // _VISIT_SECONDS, return_inverse=True)[1] + 1)
        visit_ids = np.unique(visitors * time_axis.size + hours[time_axis.codes], return_inverse=True)[1]
    return sum_by_code(visit_ids, weights)[visit_ids]


def _find_clock_columns(axes: Sequence[SearchAxis], time_axis: TimeBinAxis, visitors: IntArray | None) -> set[str]:
    """Return the time column and those that it determines, such as an hour or a file name, whose every value surges.

    The measure is Cohen's kappa between rows of different visitors that are adjacent in time.
    """
    order = np.argsort(time_axis.codes, kind="stable")
    firsts = np.flatnonzero(np.diff(time_axis.codes[order], prepend=0)[:-1])
    rows, next_rows = order[firsts], order[firsts + 1]
    if visitors is not None:
        is_independent = visitors[rows] != visitors[next_rows]
        rows, next_rows = rows[is_independent], next_rows[is_independent]
    columns = {time_axis.column}
    for axis in axes if len(rows) else ():
        shares = np.bincount(axis.codes[rows]) / len(rows)
        if np.mean(axis.codes[rows] != axis.codes[next_rows]) < (1 - _MIN_CLOCK_KAPPA) * (1 - shares @ shares - 1e-9):
            columns.add(axis.column)
    return columns
