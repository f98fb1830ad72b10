"""Predicates for a range of the window's times, and for the baseline's times that are aligned with it."""

from tsum_spark.core.explain.time_alignment import TimeAlignment
from tsum_spark.core.search.axes import RangeTerm
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY
from tsum_spark.dataset.term_predicates import select_epoch_range
from tsum_spark.hierarchy.scales import TimeScale
from tsum_spark.results.condition import Predicate
from tsum_spark.spark.sql import join_with_and


def select_window_times(scale: TimeScale, alignment: TimeAlignment, term: RangeTerm) -> Predicate:
    select_range = _select_daily_range if alignment.kind == "cycle" else select_epoch_range
    return select_range(scale, *_get_bounds(alignment, term))


def select_baseline_times(scale: TimeScale, alignment: TimeAlignment, term: RangeTerm) -> Predicate:
    """Select the rows that `alignment` lays over the window's rows in `term`."""
    if alignment.kind != "offset":
        return _select_daily_range(scale, *_get_bounds(alignment, term))
    period, low, high = alignment.baseline, alignment.get_fold_offset(term.low), alignment.get_fold_offset(term.high)
    if alignment.folds == 1:
        return select_epoch_range(scale, period.start + low, period.start + high)
    offset = f"pmod({scale.seconds} - {period.start}, {alignment.fold_length})"
    whole = select_epoch_range(scale, period.start, period.start + period.length)
    return Predicate(whole.condition, join_with_and([whole.where, f"{offset} BETWEEN {low} AND {high - 1}"]))


def _get_bounds(alignment: TimeAlignment, term: RangeTerm) -> list[int]:
    return [alignment.window.start + alignment.get_window_offset(code) for code in (term.low, term.high)]


def _select_daily_range(scale: TimeScale, start: int, end: int) -> Predicate:
    if end - start == SECONDS_PER_DAY:
        return scale.select_daily_range(0, SECONDS_PER_DAY)
    return scale.select_daily_range(start % SECONDS_PER_DAY, end % SECONDS_PER_DAY)
