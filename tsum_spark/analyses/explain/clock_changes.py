"""Corrections for daylight saving time: a wall clock repeats an hour in autumn and skips one in spring."""

from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.explain.time_alignment import TimeAxis
from tsum_spark.core.search.axes import SearchAxis
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY, from_seconds

_SLOT_SECONDS = 1800
_MAX_AFFECTED_BIN_SECONDS = 3600


def find_clock_changes(codes: IntArray, values: pa.Array, timezone: str) -> tuple[FloatArray, tuple[int, ...]]:
    """Find the changes on the days of a dictionary-encoded column of wall-clock seconds in `timezone`.

    Return each row's factor that gives a repeated hour the volume of one, and the start of each skipped half hour.
    """
    zone, seconds = ZoneInfo(timezone), values.fill_null(0).to_numpy()

    def get_offset(second: int, fold: int = 0) -> timedelta:
        return from_seconds(second).replace(tzinfo=zone, fold=fold).utcoffset() or timedelta()

    days = (np.unique(seconds // SECONDS_PER_DAY) * SECONDS_PER_DAY).tolist()
    slots = [
        slot
        for day in days
        if get_offset(day) != get_offset(day + SECONDS_PER_DAY - 1, fold=1)
        for slot in range(day, day + SECONDS_PER_DAY, _SLOT_SECONDS)
    ]
    repeated = [slot for slot in slots if get_offset(slot) > get_offset(slot, fold=1)]
    skipped = tuple(slot for slot in slots if get_offset(slot) < get_offset(slot, fold=1))
    is_repeated = np.isin(seconds - seconds % _SLOT_SECONDS, repeated)
    # A date's midnight is no time of day, even in a zone that repeats it.
    has_times_of_day = bool((seconds % SECONDS_PER_DAY).any())
    return np.where(is_repeated[codes] & has_times_of_day, 0.5, 1.0), skipped


def mask_skipped_bins(axis: SearchAxis, skipped: tuple[int, ...]) -> SearchAxis:
    """Make the bins unselectable in which one side has no rows because its clock skipped them."""
    if not (skipped and isinstance(axis, TimeAxis)) or axis.alignment.step > _MAX_AFFECTED_BIN_SECONDS:
        return axis
    seconds = np.add.outer(skipped, np.arange(_SLOT_SECONDS)).ravel()
    bins = axis.alignment.encode_times(seconds, axis.alignment.window.contains(seconds))
    return replace(axis, codes=np.where(np.isin(axis.codes, bins), 0, axis.codes))
