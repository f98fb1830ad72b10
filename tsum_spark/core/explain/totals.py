"""Tables of totals, such as an ad server's daily report: one row for each key and period, with exact amounts.

Their few dozen campaigns are no sample of anything. They start and stop all the time, which the dispersion model takes
for noise, and yet a large move is the answer to where the change went.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.search import FittedCause, SearchResult
from tsum_spark.core.search.axes import ValueAxis, ValueTerm
from tsum_spark.core.search.significance import CHANCE_MARGIN_BITS, compute_drift_evidence

REASON_AMOUNT = "it is another amount of this table of totals"
# In the first twelve weeks of a real ad server's export, no order's share of the impressions moves by over 6 points.
_MIN_LARGE_MOVE_SHARE = 0.1
# Random rows whose keys recur this often would have at least three times as many duplicates as are tolerated.
_MIN_RECURRENCE, _MAX_DUPLICATE_SHARE, _MIN_ROWS_PER_PERIOD = 0.25, 0.02, 2
_MIN_SIDE_ROWS = 4  # fewer rows of a log are often distinct and recurring by chance
_MIN_AMOUNT_VALUES_PER_KEY = 1.25  # an attribute of the key has 1


@dataclass(frozen=True)
class PeriodRows:
    """The distinct rows of both sides."""

    periods: IntArray  # numbered from 0 in time order, with the baseline's before the window's
    side_weights: tuple[FloatArray, FloatArray]

    def find_amount_columns(self, columns: Mapping[str, IntArray], numeric: Sequence[str]) -> list[str] | None:
        """Return those of the `numeric` columns that hold amounts, or None if the rows are not totals.

        The key is the other columns, and as many numeric ones, such as ids, as it takes to tell the rows apart.
        """
        period_count = _count_distinct(self.periods)
        # A column that the period determines, such as a weekday, would keep every key from recurring.
        names = [name for name, codes in columns.items() if _count_distinct(self.periods, codes) > period_count]
        keys = _combine_codes(self.periods * 0, *(columns[name] for name in names if name not in numeric))
        unused = [name for name in names if name in numeric]
        while unused and not self._are_rows_distinct(keys):
            extended = {name: _combine_codes(keys, columns[name]) for name in unused}
            unused.remove(name := max(unused, key=lambda name: self._compute_recurrence(extended[name])))
            keys = extended[name]
        is_tiny = min(map(np.count_nonzero, self.side_weights)) < _MIN_SIDE_ROWS
        has_few_keys = len(keys) < _MIN_ROWS_PER_PERIOD * period_count
        if is_tiny or has_few_keys or self._compute_recurrence(keys) < _MIN_RECURRENCE:
            return None
        min_count = _MIN_AMOUNT_VALUES_PER_KEY * _count_distinct(keys)
        return [name for name in unused if _count_distinct(keys, columns[name]) >= min_count]

    def _are_rows_distinct(self, keys: IntArray) -> bool:
        return _count_distinct(keys, self.periods) >= (1 - _MAX_DUPLICATE_SHARE) * len(keys)

    def _compute_recurrence(self, keys: IntArray) -> float:
        """Return the share of the weight whose key is in an adjacent period too, on the side where that is lower."""
        slots = keys * (self.periods.max() + 2) + self.periods
        recurs = np.isin(slots + 1, slots) | np.isin(slots - 1, slots)
        return min(float(weights @ recurs / weights.sum()) for weights in self.side_weights)


def is_period_label(codes: IntArray, in_window: BoolArray) -> bool:
    """Return whether a column that holds no times, such as a week's number, labels the periods all the same."""
    return _count_distinct(codes, in_window * 1) == _count_distinct(codes) <= len(codes) / _MIN_SIDE_ROWS


def _combine_codes(first: IntArray, *others: IntArray) -> IntArray:
    for codes in others:
        first = np.unique(first.astype(np.int64) * (codes.max() + 1) + codes, return_inverse=True)[1]
    return first


def _count_distinct(*columns: IntArray) -> int:
    return len(np.unique(_combine_codes(*columns)))


def add_large_moves(result: SearchResult) -> SearchResult:
    """Add the values that moved by a large share of the window, the sharpest first, each among the rows left."""
    residue, causes = result.residue, list(result.findings)
    while min(residue.totals) > 0 and (groups := _find_large_moves(residue)):
        group = max(groups, key=groups.__getitem__)
        causes.append(FittedCause(group, residue.find_traits(group), residue.estimate_table_excess(group)))
        residue = residue.remove_patterns([group.pattern])
    return replace(result, findings=sorted(causes, key=lambda cause: -cause.size), residue=residue)


def has_only_large_drops(result: SearchResult, materiality: float) -> bool:
    """Return whether a list of the rises would have no material cause, and leave out a large move."""
    moves = [cause.group.reference.sign * cause.size / result.residue.cells.totals.window for cause in result.findings]
    return bool(moves) and max(moves) < materiality and min(moves) <= -_MIN_LARGE_MOVE_SHARE


def _find_large_moves(residue: Residue) -> dict[Subgroup, tuple[float, float]]:
    """Return each with its evidence and, since "A rose" and "B fell" tie on that, the size of its own change."""
    cells, moves = residue.cells, {}
    window, baseline = (side * cells.expansion_factors for side in (cells.window, cells.baseline))
    changes = window - baseline * residue.totals.window / residue.totals.baseline
    for index in (index for index, axis in enumerate(cells.axes) if isinstance(axis, ValueAxis)):
        codes, (sums,) = cells.sum_by_axis(index, residue.rows, changes)
        for code in codes[np.abs(sums) >= _MIN_LARGE_MOVE_SHARE * window.sum()].tolist():
            group = residue.select_group((ValueTerm(index, (code,)),))
            bits = compute_drift_evidence(group.inside, group.outside, 1, 0)
            if not cells.are_event_counts or bits > cells.compute_description_bits(group.pattern) + CHANCE_MARGIN_BITS:
                own_change = group.inside.window - cells.null_rate * group.inside.baseline
                moves[group] = float(np.float32(bits)), abs(own_change)
    return moves
