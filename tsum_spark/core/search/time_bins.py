"""Cutting a range of time into a few dozen round steps."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from tsum_spark.core.arrays import IntArray

SECONDS_PER_DAY = 86_400
EPOCH = datetime(1970, 1, 1)
MAX_TIME_BINS = 96  # a day in quarters of an hour
_MAX_DAILY_BINS = 400  # a year and a month, at over two pixels each in a report

# Each divides the next, so that an edge of a coarse step is an edge of every finer one.
_DAILY_STEPS = (1, 5, 10, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, SECONDS_PER_DAY)
TIME_STEPS = (*_DAILY_STEPS, *(days * SECONDS_PER_DAY for days in (7, 28, 364, 3640)))
OUTLIER_ROW_SHARE = 0.002  # of the rows may have stray times, such as 1970, without counting towards a period


@dataclass(frozen=True)
class TimeBins:
    """In seconds of wall-clock time since 1970."""

    start: int
    size: int
    count: int

    @property
    def end(self) -> int:
        return self.start + self.size * self.count


def infer_resolution(seconds: IntArray) -> int:
    """Return the resolution of the times: logs may be cut to the minute, the hour or the day."""
    divisor = int(np.gcd.reduce(seconds))
    return max(step for step in _DAILY_STEPS if divisor % step == 0)


def choose_time_step(length: int, max_bins: int, resolution: int = 1) -> int:
    """Return the finest step, from `resolution` up, that cuts `length` seconds into at most `max_bins` bins."""
    return next((step for step in TIME_STEPS if step >= resolution and length <= step * max_bins), TIME_STEPS[-1])


def compute_roundness(seconds: IntArray) -> IntArray:
    """Count the steps of up to a day that divide each time."""
    return np.asarray(sum(seconds % step == 0 for step in _DAILY_STEPS))


def choose_time_bins(first: int, last: int, is_daily: bool = False) -> TimeBins:
    """Cover the seconds from `first` through `last`. If `is_daily`, the times are dates, and a bin has whole days."""
    days = (last - first) // (SECONDS_PER_DAY * ((_MAX_DAILY_BINS if is_daily else MAX_TIME_BINS) - 2)) + 1
    sizes = sorted(size for step in _DAILY_STEPS for size in (step, 2 * step) if size <= SECONDS_PER_DAY)
    fitting = (size for size in sizes if not is_daily and last // size - first // size < MAX_TIME_BINS)
    size = next(fitting, days * SECONDS_PER_DAY)
    return TimeBins(first // size * size, size, last // size - first // size + 1)


def to_seconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(seconds=1)


def from_seconds(seconds: int) -> datetime:
    """Placeholder times, such as year 0 or 10000, are clamped to the range of Python's calendar."""
    return EPOCH + timedelta(seconds=min(max(seconds, to_seconds(datetime.min)), to_seconds(datetime.max)))
