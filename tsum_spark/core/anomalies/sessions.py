"""Sessions, which are one visitor's rows without a long pause, and those of them that a timer drives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsum_spark.core.anomalies.timeline import TimeBinAxis
from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import SearchAxis
from tsum_spark.core.search.significance import compute_outlier_fence
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY, infer_resolution

_SESSION_TIMEOUT_SECONDS = 1800  # the convention of web analytics
_MIN_PERIOD_STEPS = 5  # of the times' resolution; closer rows are one tick, as rounding hides whether they are even
_MAX_JITTER_SHARE = 0.1  # of the period, beyond one step of rounding
# Under a quarter of the gaps of random arrivals equal the one before, so chance gives these under once in 30,000.
_MIN_TICK_COUNT, _MIN_EVEN_SHARE = 20, 0.7
# Spreads, and the least and the greatest ratio. Checked on planted scanners among sessions of up to 200 rows, and on a
# production log whose largest sessions are 39 scanners.
_FENCE = 3.0, 1.5, 15.0
_EDGE_SHARE = 0.02  # of the log's duration, within which a poller counts as present at its start or end


@dataclass(frozen=True, eq=False)
class Sessions:
    codes: IntArray  # of each row
    days: FloatArray  # the length of each session, and at least 1
    timer_periods: FloatArray  # of each row's session, in seconds; 0 unless its rows are evenly spaced

    def match_oversized(self, weights: FloatArray) -> BoolArray:
        """Match the rows of sessions that are on a timer, or far larger, by the day, than the other large ones."""
        sizes = sum_by_code(self.codes, weights) / self.days
        return (sizes > compute_outlier_fence(sizes, *_FENCE))[self.codes] | (self.timer_periods > 0)


def split_sessions(visitors: IntArray, time_axis: TimeBinAxis | None) -> Sessions:
    """Without times, all rows of a visitor are one session."""
    if time_axis is None:
        return Sessions(visitors, np.ones(visitors.max() + 1), np.zeros(len(visitors)))
    order = np.lexsort((time_axis.seconds, visitors))
    seconds, resolution = time_axis.seconds[order], infer_resolution(time_axis.seconds)
    gaps = np.diff(seconds, prepend=seconds[0])
    is_first = (np.diff(visitors[order], prepend=-1) != 0) | (gaps > max(_SESSION_TIMEOUT_SECONDS, resolution))
    sorted_codes, codes = np.cumsum(is_first), np.empty(len(order), np.intp)
    codes[order] = sorted_codes
    is_tick = is_first | (gaps >= _MIN_PERIOD_STEPS * resolution)
    days = np.maximum(sum_by_code(sorted_codes, gaps * ~is_first / SECONDS_PER_DAY), 1)
    return Sessions(codes, days, _estimate_periods(sorted_codes[is_tick], seconds[is_tick], resolution)[codes])


def match_pollers(sessions: Sessions, visitors: IntArray, time_axis: TimeBinAxis) -> BoolArray:
    """Match the rows of visitors, such as uptime monitors, that are on a timer and were there all along."""
    elapsed, is_timer = time_axis.elapsed[time_axis.codes], sessions.timer_periods > 0
    is_poller = np.ones(visitors.max() + 1, bool)
    for is_required in is_timer, elapsed <= _EDGE_SHARE, elapsed >= 1 - _EDGE_SHARE:
        is_poller &= np.bincount(visitors[is_required], minlength=len(is_poller)) > 0
    return is_poller[visitors] & is_timer


def find_client_axis(axes: Sequence[SearchAxis], sessions: Sessions) -> SearchAxis | None:
    """Return the axis, such as a user agent, that is most constant within a session and most varied between them."""
    order = np.argsort(sessions.codes, kind="stable")
    is_pair = np.diff(sessions.codes[order]) == 0
    rows, next_rows = order[:-1][is_pair], order[1:][is_pair]

    def compute_excess_agreement(axis: SearchAxis) -> float:
        shares = np.bincount(axis.codes[rows]) / len(rows)
        return float(np.mean(axis.codes[rows] == axis.codes[next_rows]) - shares @ shares)

    return max(axes, key=compute_excess_agreement) if axes and len(rows) else None


def _estimate_periods(codes: IntArray, seconds: IntArray, resolution: int) -> FloatArray:
    """Return each session's period, or 0, given the session and the time of each tick in order."""
    gaps, size = np.diff(seconds), int(codes[-1]) + 1
    is_even = (codes[2:] == codes[:-2]) & (
        np.abs(np.diff(gaps)) <= np.maximum(resolution, _MAX_JITTER_SHARE * gaps[1:])
    )
    tick_counts, even_counts = np.bincount(codes), np.bincount(codes[2:][is_even], minlength=size)
    is_timer = (tick_counts >= _MIN_TICK_COUNT) & (even_counts >= _MIN_EVEN_SHARE * tick_counts)
    periods: FloatArray = sum_by_code(codes[2:], gaps[1:] * is_even * 1.0, size) / np.maximum(even_counts, 1)
    return periods * is_timer
