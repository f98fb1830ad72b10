"""What the earlier days say about one day of a log: the tails of its residuals, and the gaps that are not usual."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tsum_spark.analyses.watch.periods import ONE_DAY, TimeInterval
from tsum_spark.analyses.watch.planning import Pool
from tsum_spark.core.watch.counts import PeriodCounts
from tsum_spark.core.watch.gaps import MIN_GAP_SHARE, DayGrid, find_gaps
from tsum_spark.core.watch.tails import PeerGroup, Tails, estimate_tails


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
    gaps = find_gaps(DayGrid(records, is_observed, np.array([day[len(day) // 2].start.weekday() for day in days])))
    started = np.argwhere(has_started).tolist()
    times = {days[day][time]: time for day, time in started if day < len(days) - 1 and not is_excluded(days[day][time])}
    periods = {period: counts[period] for period in times}
    sampled_share = pool.periods_per_day * days[0][0].length / ONE_DAY
    tails = estimate_period_tails(periods, list(times.values()), is_ratio, sampled_share)
    first_period = next((days[day][time] for day, time in started), None)
    return Calibration(tails, {days[day][time]: gap for (day, time), gap in gaps.items()}, periods, first_period)


def estimate_period_tails(
    periods: Mapping[TimeInterval, PeriodCounts], times: Sequence[int], is_ratio: bool, sampled_share: float = 1.0
) -> list[Tails]:
    """Compare each of `periods`, oldest first, with those that have its index in `times`, or else with the next."""
    rows_by_time = defaultdict(list)
    for row, time in enumerate(times):
        rows_by_time[time].append(row)
    single_rows = [rows[0] for rows in rows_by_time.values() if len(rows) == 1]
    pairs = (single_rows[index : index + 2] for index in range(0, len(single_rows), 2))
    counts, weekdays = list(periods.values()), np.array([period.start.weekday() for period in periods])
    groups = [
        PeerGroup([counts[row] for row in rows], weekdays[rows], np.array(rows))
        for rows in (*rows_by_time.values(), *pairs)
        if len(rows) > 1
    ]
    return estimate_tails(groups, len({period.start.date() for period in periods}), is_ratio, sampled_share)
