"""Whether a pattern's rows replace other traffic instead of adding to it, as when a proxy is put in front of a site."""

from typing import NamedTuple

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code

MINUTES_PER_DAY = 1440

_MIN_LOST_SHARE = 0.25  # of the expected traffic, so that an attack on a slow day is not taken for a proxy
_MAX_IMBALANCE = 2.0  # the ratio of gained rows to lost rows, or its inverse


class MinuteCounts(NamedTuple):
    minutes: IntArray  # since 1970
    patterns: IntArray  # the index of the first matching pattern, or the number of patterns
    rows: FloatArray

    def select(self, is_selected: BoolArray) -> "MinuteCounts":
        return MinuteCounts(self.minutes[is_selected], self.patterns[is_selected], self.rows[is_selected])

    def select_pattern(self, index: int) -> "MinuteCounts":
        return self.select(self.patterns == index)

    def count_periods(self, period_minutes: int) -> int:
        return len(np.unique(self.minutes // period_minutes))

    @property
    def span_minutes(self) -> int:
        return int(np.ptp(self.minutes)) + 1 if len(self.minutes) else 0


def replaces_traffic(window: MinuteCounts, earlier: MinuteCounts, pattern: int, pattern_count: int) -> bool:
    """Whether, while `pattern` had rows, the traffic outside all patterns fell by about what the patterns gained."""
    own = window.select_pattern(pattern)
    if not len(own.minutes):
        return False
    first, last = int(own.minutes.min()), int(own.minutes.max())
    during = window.select((first <= window.minutes) & (window.minutes <= last))
    expected = _estimate_rows(earlier.select((earlier.minutes < first) | (last < earlier.minutes)), first, last)
    gained = during.rows[during.patterns < pattern_count].sum()
    lost = expected - during.rows[during.patterns == pattern_count].sum()
    return bool(max(_MIN_LOST_SHARE * expected, own.rows.sum() / _MAX_IMBALANCE) <= lost <= _MAX_IMBALANCE * gained)


def _estimate_rows(earlier: MinuteCounts, first: int, last: int) -> float:
    """Estimate the rows from minute `first` to `last` by time of day; at the mean rate where `earlier` has none."""
    day_counts = np.bincount(np.unique(earlier.minutes // 60) % 24, minlength=24).repeat(60)
    rates = sum_by_code(earlier.minutes % MINUTES_PER_DAY, earlier.rows, MINUTES_PER_DAY) / np.maximum(day_counts, 1)
    rates[day_counts == 0] = earlier.rows.sum() / max(day_counts.sum(), 1)
    whole_days, remainder = divmod(last + 1 - first, MINUTES_PER_DAY)
    return float(whole_days * rates.sum() + np.roll(rates, -first)[:remainder].sum())
