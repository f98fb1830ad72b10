"""The counts of one period, from which it is compared with other periods."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsum_spark.core.arrays import FloatArray

SLICES_PER_PERIOD = 60  # the minutes of an hour
PEAK_SLICES = 5  # five minutes of an hour
MIN_FREQUENT_VALUE_SHARE = 0.005  # of a period; it limits `shares` to 200 values for each level
MIN_ALARM_EVENTS = 50  # in a period; one page view with its images and scripts can be dozens of rows
MIN_EXPECTED_EVENTS = 20  # a Poisson count with this mean is 0 with probability 2e-9


class LevelValue(NamedTuple):
    level_index: int
    value: str | None


@dataclass(frozen=True)
class PeriodCounts:
    """Sums of one amount: the rows, their weight, or a ratio's denominator or numerator."""

    record_counts: FloatArray = field(default_factory=lambda: np.zeros(SLICES_PER_PERIOD))  # by slice of time
    timeline: FloatArray = field(default_factory=lambda: np.zeros(SLICES_PER_PERIOD))  # the amount, by slice of time
    shares: dict[LevelValue, float] = field(default_factory=dict)  # of the frequent values
    amounts: set[float] = field(default_factory=set)  # the smallest and largest magnitude of a record, in each slice
    duration_ratio: float = 1.0  # elapsed time over wall-clock time, which differ at a daylight saving transition
    numerator: "PeriodCounts | None" = None  # for a ratio, whose denominator the other fields count

    @cached_property
    def rows(self) -> float:
        return float(self.timeline.sum())

    @cached_property
    def record_count(self) -> float:
        return float(self.record_counts.sum())

    @cached_property
    def peak(self) -> float:
        """The largest amount in `PEAK_SLICES` consecutive slices."""
        return float(np.convolve(self.timeline, np.ones(PEAK_SLICES), "valid").max())
