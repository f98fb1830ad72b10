"""How far a log's ordinary periods stray from what is usual for their time of day: the tails of its residuals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.watch.counts import MIN_ALARM_EVENTS, PeriodCounts
from tsum_spark.core.watch.series import PeriodSeries, build_metric_series

# An alarm is this multiple of the largest residual that four days in five stay under. Both were chosen by F1 on five
# labelled series of the Numenta Anomaly Benchmark, on which multiples from 2.4 to 3 score alike.
TAIL_MULTIPLIER, _TAIL_QUANTILE = 2.7, 0.8
_IGNORED_BLOCK_COUNT = 2  # the largest days never count, however few there are
_MIN_BLOCK_COUNT = 5  # a younger log is cut into this many blocks in place of days, of which those are a minority
# A steady log has a median residual under this. Taxi rides and ad clicks have 0.03; tweets and web logs 0.07 and up.
_MAX_STEADY_RESIDUAL = 0.04
# In a steady log, a rise, drop, peak or cause from these sizes on is an incident, however often it recurs. At the
# median period they are a change of 50%, a peak of three times the usual, and a cause of 10%.
_STEADY_LIMITS = (0.25, 0.25, 1.0, 0.10)


@dataclass(frozen=True)
class Tails:
    """The residual from which a period is an alarm. All are 0 for a log that has no earlier periods."""

    rise: float = 0.0  # of the total, relative to the usual total plus `total_offset`
    drop: float = 0.0
    peak: float = 0.0  # relative to the usual peak plus `peak_offset`
    cause: float = 0.0  # one value's excess, relative to the usual total
    # The medians of the periods that have rows. Without them, the quietest time of day would set the tail.
    total_offset: float = 0.0
    peak_offset: float = 0.0
    median_total: float = 0.0  # of all periods


def estimate_tails(
    periods: Sequence[PeriodCounts], days: IntArray, times: IntArray, is_ratio: bool, sampled_share: float = 1.0
) -> list[Tails]:
    """Return the tails of the volume, and then of a ratio's numerator.

    Args:
        periods: The earlier periods, oldest first.
        days: The date of each, as an ordinal.
        times: Its time of day, as an index. It is compared with those of the same time, or else with the next period.
        is_ratio: Whether the periods have a numerator.
        sampled_share: The part of each day that `periods` hold.
    """
    by_time = [np.flatnonzero(times == time) for time in np.unique(times)]
    single_rows = np.sort([rows[0] for rows in by_time if len(rows) == 1])
    groups = [rows for rows in (*by_time, *np.split(single_rows, range(2, len(single_rows), 2))) if len(rows) > 1]
    if not groups:
        return [Tails()] * (1 + is_ratio)
    # The largest of n normal residuals is about sqrt(2 ln n) deviations, which a part of each day does not show.
    multiplier = TAIL_MULTIPLIER * max(math.sqrt(-2 * math.log(sampled_share)), 1.0)
    order, weekdays, tails = np.argsort(np.concatenate(groups)), (days - 1) % 7, []
    group_series = (build_metric_series([periods[row] for row in rows], is_ratio) for rows in groups)
    for all_series in zip(*group_series, strict=True):
        compared = [_compare_with_peers(it, weekdays[rows]) for it, rows in zip(all_series, groups, strict=True)]
        tails.append(_fit_tails(np.concatenate(compared)[order], len(np.unique(days)), multiplier))
    return tails


def estimate_block_maximum(residuals: FloatArray, day_count: int) -> float:
    """Return the largest of `residuals`, which are in time order, that an ordinary day has. An attack is one day."""
    if len(residuals) <= _IGNORED_BLOCK_COUNT:
        return 0.0
    blocks = np.array_split(residuals, min(max(day_count, _MIN_BLOCK_COUNT), len(residuals)))
    maxima = sorted(float(block.max()) for block in blocks)
    last = len(maxima) - 1
    return max(maxima[min(int(_TAIL_QUANTILE * last), last - _IGNORED_BLOCK_COUNT)], 0.0)


def _compare_with_peers(series: PeriodSeries, weekdays: IntArray) -> FloatArray:
    """Return a row for each period, with the columns that `_fit_tails` names."""
    observed = np.column_stack([series.totals, series.peaks, series.shares])
    # Without another period of its weekday, or of its day type, a period is compared with the wider group.
    of_day_type = _compute_peer_medians(
        observed, weekdays // 5, _compute_peer_medians(observed, weekdays * 0, observed)
    )
    of_weekday = _compute_peer_medians(observed, weekdays, of_day_type)
    high, low = np.maximum(of_day_type, of_weekday), np.minimum(of_day_type, of_weekday)
    can_alarm = series.record_counts >= MIN_ALARM_EVENTS * series.dispersion
    amounts = np.column_stack([observed[:, :2], high[:, :2], low[:, 0]]) * series.exposures[:, None]
    causes = np.zeros(len(observed))
    for index in np.flatnonzero(can_alarm & bool(series.values)).tolist():
        excess = series.measure_largest_excess(index, high[index, 2:], series.record_counts.sum(), low[index, 0], 1)
        causes[index] = excess / (max(amounts[index, 2], series.event_amount) or np.inf)
    return np.asarray(np.column_stack([amounts, causes, can_alarm]))


def _compute_peer_medians(observed: FloatArray, keys: IntArray, default: FloatArray) -> FloatArray:
    """Return, for each row, the median of the other rows that have its key, or `default` if there are none."""
    medians: FloatArray = default.copy()
    for key in np.flatnonzero(np.bincount(keys) > 1):
        rows = observed[keys == key]
        ordered = np.sort(rows, axis=0)
        # Without the row itself, the values above it move down by one rank.
        middles = (len(rows) - 2) // 2, (len(rows) - 1) // 2
        medians[keys == key] = sum(np.where(rows <= ordered[at], ordered[at + 1], ordered[at]) for at in middles) / 2
    return medians


def _is_steady(residuals: FloatArray) -> bool:
    return bool(len(residuals) and np.mean(np.abs(residuals) <= _MAX_STEADY_RESIDUAL) >= 0.5)


def _fit_tails(rows: FloatArray, day_count: int, multiplier: float) -> Tails:
    median_total = float(np.median(rows[:, 0]))
    totals, peaks, high_totals, high_peaks, low_totals, causes, can_alarm = rows[rows[:, :3].any(axis=1)].T
    if not (totals > 0).any():
        return Tails()
    total_offset, peak_offset = (float(np.median(amounts[totals > 0])) for amounts in (totals, peaks))
    rises = (totals - high_totals) / (np.abs(high_totals) + total_offset)
    drops = (low_totals - totals) / (np.abs(totals) + total_offset)
    peak_rises = (peaks - high_peaks) / (np.abs(high_peaks) + peak_offset)

    def fit_tail(residuals: FloatArray, deviations: FloatArray, steady_limit: float) -> float:
        limit = steady_limit if _is_steady(deviations[can_alarm > 0]) else np.inf
        return min(multiplier * estimate_block_maximum(residuals[residuals < limit], day_count), limit)

    rise, drop, peak, cause = map(
        fit_tail, (rises, drops, peak_rises, causes), (rises, rises, rises, causes), _STEADY_LIMITS
    )
    return Tails(rise, drop, peak, cause, total_offset, peak_offset, median_total)
