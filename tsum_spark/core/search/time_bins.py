"""Cutting a range of time into a few dozen round steps."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from tsum_spark.core.arrays import FloatArray

SECONDS_PER_DAY = 86_400
EPOCH = datetime(1970, 1, 1)
MAX_TIME_BINS = 96

_ROUND_BIN_SECONDS = (1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, SECONDS_PER_DAY)
_OUTLIER_ROW_SHARE = 0.002


@dataclass(frozen=True)
class TimeBins:
    """In seconds of wall-clock time since 1970."""

    start: int
    size: int
    count: int

    @property
    def end(self) -> int:
        return self.start + self.size * self.count


def choose_time_bins(first: int, last: int) -> TimeBins:
    days = (last - first) // (SECONDS_PER_DAY * (MAX_TIME_BINS - 2)) + 1
    size = next(
        (size for size in _ROUND_BIN_SECONDS if last // size - first // size < MAX_TIME_BINS), days * SECONDS_PER_DAY
    )
    return TimeBins(first // size * size, size, last // size - first // size + 1)


def refine_time_bins(steps: TimeBins, rows: FloatArray) -> TimeBins | None:
    """Finer steps, if a few stray times such as 1970 squeeze nearly all rows into a corner."""
    share = np.cumsum(rows) / rows.sum()
    first, last = (int(index) for index in np.searchsorted(share, [_OUTLIER_ROW_SHARE, 1 - _OUTLIER_ROW_SHARE]))
    if last - first >= steps.count // 8 or steps.size < 3600:
        return None
    return choose_time_bins(steps.start + first * steps.size, steps.start + (last + 1) * steps.size - 1)


def compute_fold_seconds(steps: TimeBins, baseline_first: int, baseline_last: int) -> int:
    """The length by which to wrap a baseline onto the steps: whole days, unless it lies at another time of day."""
    length = steps.end - steps.start
    middle = steps.start + length // 2
    if length >= SECONDS_PER_DAY or (middle - baseline_first) % SECONDS_PER_DAY <= baseline_last - baseline_first:
        return -(-length // SECONDS_PER_DAY) * SECONDS_PER_DAY
    return length


def to_seconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(seconds=1)


def from_seconds(seconds: int) -> datetime:
    """Placeholder times, such as year 0 or 10000, are clamped to the range of Python's calendar."""
    return EPOCH + timedelta(seconds=min(max(seconds, to_seconds(datetime.min)), to_seconds(datetime.max)))
