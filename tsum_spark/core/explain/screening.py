"""Columns that can name no cause, and would mislead the search or slow it down."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray
from tsum_spark.core.explain.cells import RowWeights
from tsum_spark.core.search.axes import SearchAxis, ValueAxis
from tsum_spark.core.search.clock_columns import find_clock_columns

REASON_CONSTANT = "it has one value throughout"
REASON_UNIQUE = "each row has a value of its own"
REASON_SEPARATES_SIDES = "it only tells the window from the baseline"
REASON_CLOCK = "the time determines it"
REASON_OTHER_TIME = "it is not the time column that the sides were selected by"
REASON_NOT_IN_BASELINE = "the baseline has no such column"
REASON_NOT_IN_WINDOW = "the window has no such column"

_MIN_UNIQUE_SHARE = 0.9  # below 1, as an id column has some retries
_MAX_SIDE_OVERLAP_SHARE = 0.02  # above 0, as a partition has some late rows
_LARGE_COUNT_THRESHOLD = 20  # a judgement: more rows than a short session has
_CLOCK_STEP_SECONDS = 3600  # the finest partition in common use


def find_categorical_skip_reason(codes: IntArray, size: int, weights: RowWeights) -> str | None:
    """Return the reason to skip a categorical column, or None."""
    window, baseline = (np.bincount(codes, side, size) for side in (weights.window, weights.baseline))
    rows = np.bincount(codes, minlength=size)
    if np.count_nonzero(rows) < 2:
        return REASON_CONSTANT
    pooled = window + baseline
    # Row numbers may start anew on each side. But one id that is replayed many times is a cause.
    is_single = (rows == 1) | (weights.are_event_counts & (window <= 1.5) & (baseline <= 1.5))
    present = pooled[rows > 0]
    is_uniform = len(present) > _LARGE_COUNT_THRESHOLD and present.max() <= _LARGE_COUNT_THRESHOLD * np.median(present)
    if is_uniform and pooled @ is_single >= _MIN_UNIQUE_SHARE * pooled.sum():
        return REASON_UNIQUE
    # Session ids are all new each day too, but unlike dates and file names each has only a few rows.
    is_disjoint = window @ (baseline > 0) <= _MAX_SIDE_OVERLAP_SHARE * window.sum()
    is_disjoint &= baseline @ (window > 0) <= _MAX_SIDE_OVERLAP_SHARE * baseline.sum()
    baseline_rows = rows[baseline > 0]
    has_large_values = len(baseline_rows) <= _LARGE_COUNT_THRESHOLD or np.median(baseline_rows) > _LARGE_COUNT_THRESHOLD
    return REASON_SEPARATES_SIDES if is_disjoint and has_large_values else None


def find_numeric_skip_reason(numbers: FloatArray, weights: RowWeights) -> str | None:
    """Return the reason to skip the ranges of a numeric column, or None. Missing numbers are NaN."""
    known = ~np.isnan(numbers)
    window, baseline = (numbers[known & (side > 0)] for side in (weights.window, weights.baseline))
    if not (len(window) and len(baseline)):
        return REASON_SEPARATES_SIDES if known.any() else REASON_CONSTANT
    if np.nanmin(numbers) == np.nanmax(numbers):
        return REASON_CONSTANT
    if window.min() > baseline.max() or window.max() < baseline.min():
        return REASON_SEPARATES_SIDES
    is_serial = (
        np.array_equal(side, np.floor(side)) and len(np.unique(side)) == len(side) for side in (window, baseline)
    )
    return REASON_UNIQUE if all(is_serial) else None


def find_side_clock_columns(
    axes: Sequence[SearchAxis], time_codes: IntArray, seconds: pa.Array, in_window: BoolArray
) -> set[str]:
    """Return the columns that the hour determines on either side. Across the sides, so would a large attack's."""
    hours = seconds.fill_null(0).to_numpy() // _CLOCK_STEP_SECONDS
    times = ((hours - hours.min() + 1) * seconds.is_valid().to_numpy(zero_copy_only=False))[time_codes]
    finest = list({axis.column: axis for axis in sorted(axes, key=lambda axis: axis.size)}.values())
    visitors = [axis.codes for axis in axes if isinstance(axis, ValueAxis) and (axis.is_host or axis.is_visitor_id)]
    return set().union(*(find_clock_columns(finest, times * side, *visitors[:1]) for side in (in_window, ~in_window)))
