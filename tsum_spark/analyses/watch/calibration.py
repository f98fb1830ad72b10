"""What the earlier days say about one day of a log: the tails of its residuals, and the gaps that are not usual."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tsum_spark.analyses.watch.periods import ONE_DAY, TimeInterval
from tsum_spark.analyses.watch.planning import Pool
from tsum_spark.core.watch.counts import PeriodCounts
from tsum_spark.core.watch.gaps import MIN_GAP_SHARE, find_gaps
from tsum_spark.core.watch.tails import Tails, estimate_tails


@dataclass(frozen=True)
class Calibration:
    tails: Sequence[Tails]  # of the volume, and then of a ratio's numerator
    gaps: Mapping[TimeInterval, range]  # the empty slices of each period of the pool that has a gap
    periods: Mapping[TimeInterval, PeriodCounts]  # those that the tails come from, oldest first
    first_period: TimeInterval | None  # of the pool, that has rows; None if none has

    def has_covered(
        self, day: TimeInterval, counts: Mapping[TimeInterval, PeriodCounts], assessed: PeriodCounts
    ) -> bool:
        """Whether the log had started by `day`. Its first period counts if its rows start when the `assessed` do."""
        if day != self.first_period:
            return bool(counts[day].record_count or (self.first_period and day > self.first_period))
        first_slice = int(np.flatnonzero(counts[day].record_counts)[0])
        return bool(assessed.record_counts[:first_slice].sum() <= MIN_GAP_SHARE * assessed.record_count)


def calibrate_pool(
    pool: Pool, counts: Mapping[TimeInterval, PeriodCounts], is_excluded: Callable[[TimeInterval], bool], is_ratio: bool
) -> Calibration:
    """Estimate the tails from the periods of `pool` that are not `is_excluded`, without its last day."""
    days = pool.list_days()
    records = np.array([[counts[period].record_counts for period in day] for day in days])
    has_started = np.logical_or.accumulate(records.any(axis=2).ravel()).reshape(records.shape[:2])
    is_observed = has_started & np.array([[counts[period].duration_ratio >= 1 for period in day] for day in days])
    gaps = find_gaps(records, is_observed, np.array([day[len(day) // 2].start.weekday() for day in days]))
    started = np.argwhere(has_started).tolist()
    times = {days[day][time]: time for day, time in started if day < len(days) - 1 and not is_excluded(days[day][time])}
    periods, dates = {it: counts[it] for it in times}, np.array([it.start.toordinal() for it in times])
    sampled_share = pool.periods_per_day * days[0][0].length / ONE_DAY
    tails = estimate_tails(list(periods.values()), dates, np.array(list(times.values())), is_ratio, sampled_share)
    first_period = next((days[day][time] for day, time in started), None)
    return Calibration(tails, {days[day][time]: gap for (day, time), gap in gaps.items()}, periods, first_period)
