"""Time bins, and the bins in which a group of rows is over-represented."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, accumulate, sum_by_code
from tsum_spark.core.search.axes import RangeTerm, SearchAxis
from tsum_spark.core.search.significance import compute_evidence
from tsum_spark.core.search.time_bins import OUTLIER_ROW_SHARE, SECONDS_PER_DAY, choose_time_step, infer_resolution

# Budgets of work. Bins are minutes in a log of up to two weeks, and finer only in a log of a few hours.
_MAX_SUBMINUTE_BINS, _MAX_BINS = 1500, 20_160
_COARSE_BIN_COUNT, _ROUGH_EDGE_COUNT = 256, 32  # budgets of work
_MIN_BINS = 4  # fewer leave no time to compare an interval with
_MAX_GAP_SHARE = 0.02  # a longer gap is missing data or a stray timestamp, and not a quiet period
MAX_ACTIVE_SHARE = 0.25  # of the duration; a longer rise may be working hours, or the daily or weekly cycle
_STEADY_SHARE = 0.25  # of the mean volume, so that an empty night still counts as time passed
# A group that was present from the start and then stopped is a drop, unless it was present for the shorter part.
_MAX_INITIAL_SHARE, _MAX_INTERVAL_SHARE = 0.5, 0.8


@dataclass(frozen=True, eq=False)
class TimeBinAxis(SearchAxis):
    """The bins of `step` seconds that have rows. Code 1 is the bin that begins at `starts[0]`."""

    starts: IntArray
    step: int
    seconds: IntArray  # of each row whose code is not 0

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

    @cached_property
    def coarse_edges(self) -> IntArray:
        """The first code of each of some hundreds of bins of about equal duration, and the end."""
        edges = self.elapsed[1:].searchsorted(np.linspace(0, 1, _COARSE_BIN_COUNT + 1)) + 1
        return np.unique(edges.clip(max=self.size))

    @cached_property
    def coarse_codes(self) -> IntArray:
        """Each code's coarse bin, from 1; 0 for code 0."""
        return self.coarse_edges.searchsorted(np.arange(self.size), "right")

    def get_bounds(self, span: RangeTerm) -> tuple[int, int]:
        """Return the span's first second and its exclusive end."""
        return int(self.starts[span.low - 1]), int(self.starts[span.high - 2]) + self.step

    def match_busy_bins(self, counts: FloatArray) -> BoolArray:
        """Match the coarse bins that are so far above their mean that they last under `MAX_ACTIVE_SHARE` of the time.

        The last dimension of `counts` is indexed by coarse bin.
        """
        shares = np.append(np.inf, np.diff(self.elapsed[self.coarse_edges]))
        is_busy: BoolArray = counts * MAX_ACTIVE_SHARE / shares > counts.sum(axis=-1, keepdims=True)
        return is_busy


def build_time_axis(column: str, seconds: IntArray, is_known: BoolArray) -> TimeBinAxis | None:
    """Bin wall-clock `seconds` where `is_known`. Return None if there are too few distinct times to compare."""
    known = seconds[is_known]
    if not len(known):
        return None
    low, high = np.quantile(known, [OUTLIER_ROW_SHARE / 2, 1 - OUTLIER_ROW_SHARE / 2], method="nearest")
    length, resolution = int(high - low), infer_resolution(known)
    step = min(
        choose_time_step(length, _MAX_SUBMINUTE_BINS, resolution),
        choose_time_step(length, _MAX_BINS, max(resolution, 60)),
    )
    bins, indices = np.unique(known // step, return_inverse=True)
    if len(bins) < _MIN_BINS:
        return None
    codes = np.zeros(len(seconds), np.int32)
    codes[is_known] = indices + 1
    return TimeBinAxis(column, codes, len(bins) + 1, bins * step, step, seconds)


@dataclass(frozen=True, eq=False)
class Timeline:
    """One amount, rows or visits, of all traffic over time. A group's `counts` are its part of `volumes`."""

    index: int  # of `axis` among the table's axes
    axis: TimeBinAxis
    amounts: FloatArray  # of each row

    @cached_property
    def volumes(self) -> FloatArray:
        return self.count(slice(None))

    @cached_property
    def exposures(self) -> FloatArray:
        """`volumes` plus a constant rate, so that a group that is alone in an interval has a finite lift."""
        durations = self.axis.durations
        return self.volumes + durations * float(_STEADY_SHARE * self.volumes.sum() / durations.sum())

    @cached_property
    def cumulative_exposures(self) -> FloatArray:
        return accumulate(self.exposures)

    def count(self, rows: IntArray | BoolArray | slice) -> FloatArray:
        """Sum the amounts of `rows` by time code. Rows without a time are ignored."""
        return np.append(0, sum_by_code(self.axis.codes[rows], self.amounts[rows], self.axis.size)[1:])

    def match_bins(self, span: RangeTerm) -> BoolArray:
        return span.match_codes(np.arange(self.axis.size))

    def compute_evidence(self, counts: FloatArray, span: RangeTerm, odds_ratio: float) -> float:
        """Return the evidence that `counts` are over-represented in `span` by more than `odds_ratio`."""
        inside, exposure = (sums[span.low : span.high].sum() for sums in (counts, self.exposures))
        total_exposure = self.cumulative_exposures[-1]
        return float(compute_evidence(inside, counts.sum() - inside, exposure, total_exposure - exposure, odds_ratio))

    def find_burst(self, counts: FloatArray, odds_ratio: float) -> RangeTerm | None:
        """Return the interval with the most evidence that `counts` exceed `odds_ratio`."""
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

        quantiles = np.linspace(0, cumulative[-1], _ROUGH_EDGE_COUNT)
        edges = np.unique(occupied[cumulative[occupied + 1].searchsorted(quantiles).clip(max=len(occupied) - 1)])
        firsts, lasts = np.triu_indices(len(edges))
        low, high, bits = select_best(edges[firsts], edges[lasts] + 1)
        for _ in range(2):
            low, high, bits = select_best(occupied[occupied < high], np.array([high]))
            low, high, bits = select_best(np.array([low]), occupied[occupied >= low] + 1)
        return RangeTerm(self.index, low, high) if bits > 0 else None

    def find_active_bins(self, counts: FloatArray, burst: RangeTerm) -> tuple[BoolArray, RangeTerm]:
        """Return the bins of `burst` and of the other bursts of `counts`, and the interval that spans them all."""
        coarse_codes = self.axis.coarse_codes
        is_active = self.axis.match_busy_bins(sum_by_code(coarse_codes, counts))[coarse_codes] | self.match_bins(burst)
        occupied = np.flatnonzero(is_active & (counts > 0))
        return is_active, RangeTerm(self.index, int(occupied[0]), int(occupied[-1]) + 1)

    def estimate_usual_counts(self, counts: FloatArray, is_active: BoolArray, span: RangeTerm) -> FloatArray:
        """Return the `counts` that the bins outside `is_active` predict, by the control that predicts most within it.

        The controls are all those bins, those next to `span` (for trends), and those at its time of day. Each is
        scaled both by the other traffic and by duration.
        """
        starts, (start, end) = np.append(0, self.axis.starts), self.axis.get_bounds(span)
        length, is_inactive = end - start, ~is_active
        is_adjacent = (starts >= start - length) & (starts < end + length)
        is_same_time_of_day = (starts - start) % SECONDS_PER_DAY < length
        predictions: list[FloatArray] = []
        for exposures in self.exposures - np.minimum(counts, self.volumes), self.axis.durations:
            for is_control in is_inactive, is_inactive & is_adjacent, is_inactive & is_same_time_of_day:
                control = exposures[is_control].sum()
                if control > 0 and (is_control is is_inactive or control >= exposures[is_active].sum() / 2):
                    predictions.append(exposures * (counts[is_control].sum() / control))
        return max(predictions, key=lambda prediction: prediction[is_active].sum(), default=counts)
