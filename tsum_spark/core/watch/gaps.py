"""Finding the silences of a log that its own earlier days do not explain."""

import numpy as np
from numpy.typing import NDArray

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.watch.counts import MIN_EXPECTED_EVENTS, SLICES_PER_PERIOD
from tsum_spark.core.watch.tails import TAIL_MULTIPLIER, estimate_block_maximum

MIN_GAP_SHARE = 0.05  # of a period's usual rows: the same as the least share of a cause
_MAX_SLICE_EVENTS = MIN_EXPECTED_EVENTS / 2.9  # so that a gap is at least three slices, which is that share


def find_gaps(
    record_counts: FloatArray, is_observed: NDArray[np.bool_], weekdays: IntArray
) -> dict[tuple[int, int], range]:
    """Return the empty slices of each period that has a gap, by its day and period index.

    A run of empty slices is weighed by how seldom those slices are empty on other days, across the ends of periods,
    and compared with the log's own tail of such runs.

    Args:
        record_counts: Days by periods by slices. The last day is the assessed one, and is no evidence about others.
        is_observed: Days by periods: the log had started, and the clock skipped none of the period.
        weekdays: Of each day; Monday is 0.
    """
    evidence = _weigh_slices(record_counts, is_observed, weekdays) * is_observed[:, :, None]
    is_empty = (record_counts == 0).ravel()
    total = np.cumsum(evidence.ravel() * is_empty)
    silences = total - np.maximum.accumulate(np.where(is_empty, 0.0, total))
    # A silence counts once, when it ends, so that a long outage does not become the tail.
    ended = np.append(0.0, silences[:-1] * ~is_empty[1:]).reshape(evidence.shape).max(axis=2)
    tail = estimate_block_maximum(ended[:-1][is_observed[:-1]], len(ended) - 1)
    silences = silences.reshape(evidence.shape)
    gaps = {}
    for day, period in np.argwhere(silences.max(axis=2) >= max(MIN_EXPECTED_EVENTS, TAIL_MULTIPLIER * tail)).tolist():
        counts, weights = record_counts[day, period], evidence[day, period]
        occupied, longest = np.flatnonzero(counts), int(silences[day, period].argmax())
        start = max(occupied[occupied < longest], default=-1) + 1
        stop = min(occupied[occupied > longest], default=SLICES_PER_PERIOD)
        if weights[start:stop].sum() >= MIN_GAP_SHARE * weights.sum():
            gaps[day, period] = range(start, stop)
    return gaps


def _weigh_slices(record_counts: FloatArray, is_observed: NDArray[np.bool_], weekdays: IntArray) -> FloatArray:
    """Return the arrivals expected in each slice, from how often it is empty on other days. A burst is one arrival."""
    day_count = len(weekdays)
    is_other_day = ~np.eye(day_count, dtype=bool) & (np.arange(day_count) < day_count - 1)
    observed = np.broadcast_to(is_observed[:, :, None], record_counts.shape)
    # For each slice: the days that observed it, those on which it had rows, and those rows.
    own = np.stack([observed, record_counts > 0, record_counts]) * observed

    def sum_over_days(keys: IntArray) -> FloatArray:
        is_peer = is_other_day & (keys[:, None] == keys)
        return np.asarray((is_peer @ own.reshape(3, day_count, -1)).reshape(own.shape))

    # Without another day at this time, the period before stands in.
    sums = np.concatenate([np.zeros_like(own[:, :, :1]), own[:, :, :-1]], axis=2)
    for keys in (weekdays * 0, weekdays // 5):  # all days, and then those of the same type
        peer_sums = sum_over_days(keys)
        sums = np.where(peer_sums[0] > 0, peer_sums, sums)
    peer_count, occupied_count, record_count = sums
    evidence = -np.log1p(-occupied_count / (peer_count + 1))
    # A slice that was never empty is weighed by its rows, so that a dense log needs no more than one earlier day.
    dense = np.minimum(record_count / np.maximum(peer_count, 1), _MAX_SLICE_EVENTS)
    evidence = np.where(occupied_count == peer_count, np.maximum(evidence, dense), evidence)
    # A shop that is closed on Sundays is not judged by its Saturdays.
    weekday_count, weekday_occupied_count, _ = sum_over_days(weekdays)
    return np.where((weekday_count > 0) & (weekday_occupied_count == 0), 0.0, evidence)
