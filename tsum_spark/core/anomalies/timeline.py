"""Time bins, and the interval in which a group of rows is most over-represented."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import RangeTerm, SearchAxis
from tsum_spark.core.search.significance import MIN_LIFT, compute_evidence
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY

_MINUTE = 60
_STEPS = (1, 5, 10, 30, _MINUTE, 300, 900, 3600, 6 * 3600, SECONDS_PER_DAY, 7 * SECONDS_PER_DAY)
_MAX_SUBMINUTE_BINS, _MAX_BINS = 1500, 20_000
_MIN_BINS = 4
_MAX_GAP_SHARE = 0.02  # a longer gap is missing data or a stray timestamp, and not a quiet period
_STEADY_SHARE = 0.25
_COARSE_EDGE_COUNT = 32
# A group that was present from the start and then stopped is a drop, unless it was present for the shorter part.
_MAX_INITIAL_SHARE, _MAX_INTERVAL_SHARE = 0.5, 0.8
_MIN_BURST_SHARE, _MAX_DILUTION, _MAX_ADJACENT_GROWTH = 0.02, 0.2, 1.25


@dataclass(frozen=True, eq=False)
class TimeBinAxis(SearchAxis):
    """The bins of `step` seconds that have rows. Code 1 is the bin that begins at `starts[0]`."""

    starts: IntArray
    step: int

    @cached_property
    def durations(self) -> FloatArray:
        """Seconds from each code's bin to the next, with 0 for code 0."""
        gaps = np.diff(self.starts, append=self.starts[-1] + self.step)
        low, high = np.quantile(self.starts, [0.01, 0.99], method="nearest")
        return np.append(0.0, np.minimum(gaps, max(self.step, (high - low) * _MAX_GAP_SHARE)))

    @cached_property
    def elapsed(self) -> FloatArray:
        """The share of the total duration that precedes each code, and 1 for the end."""
        return accumulate(self.durations / self.durations.sum())

    def get_share(self, span: RangeTerm) -> float:
        """Return the span's share of the total duration."""
        return float(self.elapsed[span.high] - self.elapsed[span.low])

    def get_bounds(self, span: RangeTerm) -> tuple[int, int]:
        """Return the span's first second and its exclusive end."""
        return int(self.starts[span.low - 1]), int(self.starts[span.high - 2]) + self.step


def build_time_axis(column: str, seconds: IntArray, is_known: BoolArray) -> TimeBinAxis | None:
    """Bin wall-clock `seconds` where `is_known`. Return None if there are too few distinct times to compare."""
    known = seconds[is_known]
    if not len(known):
        return None
    low, high = np.quantile(known, [0.001, 0.999], method="nearest")
    divisor = int(np.gcd.reduce(known))
    resolution = max(step for step in _STEPS if step <= SECONDS_PER_DAY and divisor % step == 0)
    fitting = (step for step in _STEPS if high - low <= step * (_MAX_BINS if step >= _MINUTE else _MAX_SUBMINUTE_BINS))
    step = max(next(fitting, _STEPS[-1]), resolution)
    bins, indices = np.unique(known // step, return_inverse=True)
    if len(bins) < _MIN_BINS:
        return None
    codes = np.zeros(len(seconds), np.int32)
    codes[is_known] = indices + 1
    return TimeBinAxis(column, codes, len(bins) + 1, bins * step, step)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The volume of all traffic over time, against which a group's volume is compared."""

    index: int  # of `axis` among the table's axes
    axis: TimeBinAxis
    volumes: FloatArray  # indexed by code

    @cached_property
    def exposures(self) -> FloatArray:
        """`volumes` plus a constant rate, so that a group that is alone in an interval has a finite lift."""
        durations = self.axis.durations
        return self.volumes + durations * float(_STEADY_SHARE * self.volumes.sum() / durations.sum())

    @cached_property
    def cumulative_exposures(self) -> FloatArray:
        return accumulate(self.exposures)

    def sum_by_bin(self, rows: IntArray, amounts: FloatArray) -> FloatArray:
        """Sum `amounts[rows]` by time code. Rows without a time are ignored."""
        sums = sum_by_code(self.axis.codes[rows], amounts[rows], self.axis.size)
        sums[0] = 0
        return sums

    def find_interval(self, counts: FloatArray, odds_ratio: float) -> RangeTerm | None:
        """Return the interval with the most evidence that `counts`, a part of `volumes`, exceed `odds_ratio`."""
        occupied = np.flatnonzero(counts)
        if not len(occupied):
            return None
        cumulative, exposures, elapsed = accumulate(counts), self.cumulative_exposures, self.axis.elapsed

        def select_best(lows: IntArray, highs: IntArray) -> tuple[int, int, float]:
            lows, highs = np.broadcast_arrays(lows, highs)
            inside, exposure = cumulative[highs] - cumulative[lows], exposures[highs] - exposures[lows]
            bits = compute_evidence(inside, cumulative[-1] - inside, exposure, exposures[-1] - exposure, odds_ratio)
            max_share = np.where(elapsed[lows] < 1 - _MAX_INTERVAL_SHARE, _MAX_INITIAL_SHARE, _MAX_INTERVAL_SHARE)
            bits[elapsed[highs] - elapsed[lows] > max_share] = 0
            best = np.argmax(bits)
            return int(lows[best]), int(highs[best]), float(bits[best])

        quantiles = np.linspace(0, cumulative[-1], _COARSE_EDGE_COUNT)
        edges = np.unique(occupied[cumulative[occupied + 1].searchsorted(quantiles).clip(max=len(occupied) - 1)])
        firsts, lasts = np.triu_indices(len(edges))
        low, high, bits = select_best(edges[firsts], edges[lasts] + 1)
        for _ in range(2):
            low, high, bits = select_best(occupied[occupied < high], np.array([high]))
            low, high, bits = select_best(np.array([low]), occupied[occupied >= low] + 1)
        return RangeTerm(self.index, low, high) if bits > 0 else None

    def extend_interval(self, counts: FloatArray, interval: RangeTerm) -> RangeTerm:
        """Extend `interval` over further bursts of `counts`, as long as that adds few ordinary rows."""
        while True:
            inside, remainder = counts[interval.low : interval.high].sum(), counts.copy()
            remainder[interval.low : interval.high] = 0
            if not (burst := self.find_interval(remainder, MIN_LIFT)):
                return interval
            hull = RangeTerm(self.index, min(interval.low, burst.low), max(interval.high, burst.high))
            added, burst_count = (remainder[span.low : span.high].sum() for span in (hull, burst))
            share = self.axis.get_share(hull)
            is_adjacent = share <= _MAX_ADJACENT_GROWTH * self.axis.get_share(interval)
            is_large = burst_count >= max(_MIN_BURST_SHARE * inside, MIN_LIFT * (remainder.sum() - added) * share)
            is_diluted = added - burst_count > _MAX_DILUTION * inside or share > _MAX_INITIAL_SHARE
            if is_diluted or not (is_large or is_adjacent):
                return interval
            interval = hull

    def predict(self, counts: FloatArray, pattern_volumes: FloatArray, span: RangeTerm) -> float:
        """Return the largest prediction of `counts` in `span` that any control period gives.

        The controls are all other times, the adjacent periods (for trends), and the same time of day on other days.
        Each is scaled both by the other traffic, which is `volumes` less `pattern_volumes`, and by duration.
        """
        starts, (start, end) = self.axis.starts, self.axis.get_bounds(span)
        length = end - start
        is_outside = (starts < start) | (starts >= end)
        is_adjacent = (starts >= start - length) & (starts < end + length)
        is_same_time_of_day = (starts - start) % SECONDS_PER_DAY < length
        predictions = [0.0]
        for exposures in (self.exposures - pattern_volumes)[1:], self.axis.durations[1:]:
            inside = exposures[~is_outside].sum()
            for is_control in is_outside, is_outside & is_adjacent, is_outside & is_same_time_of_day:
                control = exposures[is_control].sum()
                if control > 0 and (is_control is is_outside or control >= inside / 2):
                    predictions.append(counts[1:][is_control].sum() * inside / control)
        return float(max(predictions))


def accumulate(amounts: FloatArray) -> FloatArray:
    """Return the sum of the amounts before each index, and then the total."""
    return np.append(0, np.cumsum(amounts))
