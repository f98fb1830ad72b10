"""The table that is searched: coded rows, each weighted both in rows and in visits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsum_spark.core.anomalies.cells import TokenGrid
from tsum_spark.core.anomalies.sessions import Sessions, find_client_axis, match_pollers, split_sessions
from tsum_spark.core.anomalies.timeline import TimeBinAxis, Timeline
from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import AxisGrid, Conjunction, SearchAxis, Term, ValueAxis
from tsum_spark.core.search.clock_columns import find_clock_columns
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.table import AxisTable
from tsum_spark.core.search.tokens import TokenAxis
from tsum_spark.core.search.traits import find_traits
from tsum_spark.core.visitors.identification import VisitorColumn

# Nobody acts on less than one long visit, about 100 observations, unless that is a twentieth of a small table.
_MIN_OBSERVATIONS, _MIN_SMALL_TABLE_OBSERVATIONS, _SMALL_TABLE_SHARE = 100, 15, 0.05
_MATERIAL_SHARE = 0.01  # of the table: about a doubling of one bar in a chart of a hundred
_THRESHOLD_MARGIN_BITS = 12.0  # beyond the patterns tried: odds of 4,000 to 1, if the noise model holds


class Timelines(NamedTuple):
    visits: Timeline
    rows: Timeline
    all_rows: Timeline  # including those that anomalies account for


@dataclass(frozen=True, eq=False)
class Traffic:
    """The rows of a session are not independent, so they share one visit."""

    table: AxisTable
    grids: tuple[AxisGrid, ...]  # of the axes that terms may use
    weights: FloatArray  # the table rows that each row represents; 0 once an anomaly accounts for it
    visits: FloatArray
    unit: float  # the weight of one observation
    time_index: int | None
    visitor_axis: int | None = None  # this and the rest are None if all rows are independent
    visitors: IntArray | None = None
    sessions: Sessions | None = None
    client_axis: SearchAxis | None = None  # what a visitor keeps when its address changes, such as a user agent

    @cached_property
    def rows(self) -> IntArray:
        """The rows that no anomaly accounts for yet."""
        return np.flatnonzero(self._is_open)

    @cached_property
    def _is_open(self) -> BoolArray:
        return self.weights > 0

    @cached_property
    def axes(self) -> frozenset[int]:
        """The indexes of the axes that terms may use."""
        return frozenset(grid.index for grid in self.grids)

    @property
    def threshold(self) -> float:
        """The evidence that an anomaly needs, in bits. The number of patterns tried grows with the row count."""
        return math.log2(len(self.weights)) + _THRESHOLD_MARGIN_BITS

    @property
    def min_rows(self) -> float:
        """The size below which no anomaly is reported."""
        small_table_rows = _SMALL_TABLE_SHARE * self.table.total_weight
        return float(
            np.clip(small_table_rows, _MIN_SMALL_TABLE_OBSERVATIONS * self.unit, _MIN_OBSERVATIONS * self.unit)
        )

    @property
    def material_rows(self) -> float:
        """The size from which a burst is reported, however few its visitors."""
        return max(_MIN_OBSERVATIONS * self.unit, _MATERIAL_SHARE * self.table.total_weight)

    @cached_property
    def timelines(self) -> Timelines | None:
        if self.time_index is None or not isinstance(axis := self.table.axes[self.time_index], TimeBinAxis):
            return None
        amounts = self.visits, self.weights, self.table.weights
        return Timelines(*(Timeline(self.time_index, axis, row_amounts) for row_amounts in amounts))

    @cached_property
    def is_oversized(self) -> BoolArray:
        return self.sessions.match_oversized(self.weights) if self.sessions else np.zeros(len(self.weights), bool)

    def get_column(self, term: Term) -> str:
        return self.table.axes[term.axis].column

    def is_source(self, term: Term) -> bool:
        """Return whether `term` is on the column that identifies visitors."""
        return self.visitor_axis is not None and self.get_column(term) == self.table.axes[self.visitor_axis].column

    def drop_interval(self, terms: Conjunction) -> Conjunction:
        return tuple(term for term in terms if term.axis != self.time_index)

    def match_all_rows(self, terms: Conjunction) -> BoolArray:
        """Match `terms` in the whole table, including the rows that anomalies account for."""
        return self.table.match_pattern(terms, np.ones(len(self.weights), bool))

    def select(self, terms: Sequence[Term], rows: IntArray | None = None) -> IntArray:
        """Return those of `rows`, by default `self.rows`, that match all `terms`."""
        for term in terms:
            if rows is None:
                rows = np.flatnonzero(self.table.match_pattern((term,), self._is_open))
            else:
                rows = self.table.filter_rows(term, rows)
        return self.rows if rows is None else rows

    def remove(self, rows: IntArray | BoolArray) -> "Traffic":
        weights, visits = self.weights.copy(), self.visits.copy()
        weights[rows] = visits[rows] = 0
        return replace(self, weights=weights, visits=visits)

    def estimate_dispersion(self, rows: IntArray) -> float:
        """Return the visits of `rows` for each independent observation, by Kish's effective number of visitors."""
        if self.visitors is None or not len(rows):
            return 1.0
        sums = sum_by_code(self.visitors[rows], self.visits[rows])
        return max(float(sums @ sums / sums.sum()), 1.0)

    def find_traits(self, terms: Conjunction, rows: IntArray) -> list[Term]:
        """Return what most of `rows` share on the columns that `terms` do not use, the most telling first."""
        weights = self.table.weights
        contrast = Contrast(self.table, weights, np.zeros(len(weights)), ReferenceRate(1.0, self.unit, 1))
        return [term for term in find_traits(contrast, terms, rows) if term.axis in self.axes]


def build_traffic(
    axes: Sequence[SearchAxis], weights: FloatArray, unit: float, visitors: VisitorColumn | None
) -> Traffic:
    """Return the traffic without its pollers. See `find_anomalies` for the parameters."""
    table, visitor_codes = AxisTable(axes, weights), visitors.codes if visitors else None
    time_index, time_axis = next(
        ((index, axis) for index, axis in enumerate(axes) if isinstance(axis, TimeBinAxis)), (None, None)
    )
    # Every value of a column that the time determines, such as an hour or a file name, would surge.
    excluded = {time_axis.column, *find_clock_columns(axes, time_axis.codes, visitor_codes)} if time_axis else set()
    token_grids = (TokenGrid(index, axis) for index, axis in enumerate(axes) if isinstance(axis, TokenAxis))
    varied = (grid for grid in (*table.grids, *token_grids) if np.ptp(grid.axis.codes))
    grids = tuple(grid for grid in varied if grid.axis.column not in excluded)
    if visitors is None or visitors.axis is None:
        return Traffic(table, grids, weights, weights / unit, unit, time_index)
    sessions = split_sessions(visitors.codes, time_axis)
    visits = weights / sum_by_code(sessions.codes, weights)[sessions.codes]
    excluded.add(axes[visitors.axis].column)
    client_axis = find_client_axis(
        [axis for axis in axes if isinstance(axis, ValueAxis) and axis.column not in excluded], sessions
    )
    traffic = Traffic(
        table, grids, weights, visits, unit, time_index, visitors.axis, visitors.codes, sessions, client_axis
    )
    return traffic.remove(match_pollers(sessions, visitors.codes, time_axis)) if time_axis else traffic
