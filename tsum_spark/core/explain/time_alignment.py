"""Alignment of the baseline's times with the window's, so that comparable periods are compared."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray
from tsum_spark.core.search.axes import RangeAxis, compute_edge_bits
from tsum_spark.core.search.time_bins import (
    OUTLIER_ROW_SHARE,
    SECONDS_PER_DAY,
    TIME_STEPS,
    choose_time_step,
    compute_roundness,
    infer_resolution,
)

_MAX_TIME_BINS = 9000  # a day in bins of ten seconds
_MIN_INTERVAL_OVERLAP_SHARE = 0.8  # a judgement: periods that overlap this much were cut alike
_MIN_DAILY_MATCH_SHARE = 0.95  # below 1, as a filter by the hour lets some late rows through


@dataclass(frozen=True, eq=False)
class TimeAxis(RangeAxis):
    """Consecutive bins of times."""

    alignment: "TimeAlignment" = field(kw_only=True)


@dataclass(frozen=True)
class WeightedTimes:
    """One side's times in seconds, and their weights."""

    seconds: IntArray
    weights: FloatArray

    def compute_share(self, chosen: BoolArray) -> float:
        return float(self.weights @ chosen / self.weights.sum())


@dataclass(frozen=True)
class EpochInterval:
    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length

    def contains(self, seconds: IntArray) -> BoolArray:
        return (seconds >= self.start) & (seconds < self.end)


@dataclass(frozen=True)
class TimeAlignment:
    """Offsets into the window, in bins of `step` seconds. The kinds differ in where the baseline's rows go.

    "daily" takes their time of day. "offset" cuts the baseline's period into equal `folds`, and stretches each over
    the window. "cycle" is for a window of several days, and takes the time of day on both sides.
    """

    kind: Literal["daily", "offset", "cycle"]
    window: EpochInterval
    baseline: EpochInterval
    step: int
    folds: int = 1
    exposure: float | None = None  # how many times as long as the window the baseline is

    @property
    def bin_count(self) -> int:
        return self.window.length // self.step

    @property
    def fold_length(self) -> int:
        return -(-self.baseline.length // self.folds)

    def encode_times(self, seconds: IntArray, in_window: BoolArray) -> IntArray:
        offsets = seconds - self.window.start
        if self.kind == "offset":
            folded = (seconds - self.baseline.start) % self.fold_length * self.window.length // self.fold_length
            offsets = np.where(in_window, offsets, np.where(self.baseline.contains(seconds), folded, -1))
        else:
            offsets = np.where(in_window & (self.kind == "daily"), offsets, offsets % SECONDS_PER_DAY)
        return np.where((offsets >= 0) & (offsets < self.window.length), offsets // self.step + 1, 0).astype(np.int32)

    def build_axis(self, column: str, codes: IntArray) -> TimeAxis:
        edges = self.window.start + np.arange(self.bin_count + 1) * self.step
        edge_bits = compute_edge_bits(compute_roundness(edges))
        return TimeAxis(column, codes, self.bin_count + 1, edge_bits, self.kind == "cycle", alignment=self)

    def get_window_offset(self, code: int) -> int:
        """Seconds from the window's start to a bin's."""
        return (code - 1) * self.step

    def get_fold_offset(self, code: int) -> int:
        """The first second of a fold that falls in this bin or a later one."""
        return -(-self.get_window_offset(code) * self.fold_length // self.window.length)


def find_time_alignments(window_times: WeightedTimes, baseline_times: WeightedTimes) -> list[TimeAlignment]:
    """The ways in which the sides' times can be compared: none, if the window is one instant."""
    if not (len(window_times.seconds) and len(baseline_times.seconds)):
        return []
    resolution = infer_resolution(np.concatenate([window_times.seconds, baseline_times.seconds]))
    window, baseline = _infer_interval(window_times, resolution), _infer_interval(baseline_times, resolution)
    step = choose_time_step(window.length, _MAX_TIME_BINS, resolution)
    if window.length <= step:
        return []
    min_length = min(window.length, baseline.length)
    day, day_step = EpochInterval(0, SECONDS_PER_DAY), choose_time_step(SECONDS_PER_DAY, _MAX_TIME_BINS, resolution)
    cycle = [TimeAlignment("cycle", day, day, day_step)] if min_length > SECONDS_PER_DAY > resolution else []
    start, end = min(window.start, baseline.start), max(window.end, baseline.end)
    is_overlapping = min_length >= _MIN_INTERVAL_OVERLAP_SHARE * (end - start)
    if is_overlapping and baseline_times.compute_share(window.contains(baseline_times.seconds)) > 0.5:
        shared = _round_interval(start, end, step)
        return [TimeAlignment("offset", shared, shared, step, exposure=1), *cycle]
    if window.length <= SECONDS_PER_DAY and (days := _count_matching_days(window, baseline_times)):
        return [TimeAlignment("daily", window, baseline, step, exposure=days)]
    folds = max(round(baseline.length / window.length), 1)
    # Stretching coarse times would leave bins that the baseline can never fill.
    if baseline.length != folds * window.length and baseline.length / folds < 100 * resolution:
        return cycle
    fold_indexes = (baseline_times.seconds - baseline.start) * folds // baseline.length
    populated_count = _count_populated_parts(fold_indexes, baseline_times.weights)
    exposure = min(populated_count, folds) / folds * baseline.length / window.length
    return [TimeAlignment("offset", window, baseline, step, folds, exposure), *cycle]


def _count_matching_days(window: EpochInterval, baseline: WeightedTimes) -> int:
    """On how many days the baseline has rows, if it keeps to the window's time of day and covers it. Otherwise 0."""
    days, offsets = np.divmod(baseline.seconds - window.start, SECONDS_PER_DAY)
    within = offsets < window.length
    if baseline.compute_share(within) < _MIN_DAILY_MATCH_SHARE:
        return 0
    folded = WeightedTimes(offsets[within], baseline.weights[within])
    if _infer_interval(folded, infer_resolution(folded.seconds)).length < _MIN_INTERVAL_OVERLAP_SHARE * window.length:
        return 0
    return _count_populated_parts(days[within], folded.weights)


def _count_populated_parts(parts: IntArray, weights: FloatArray) -> int:
    """How many of the parts have more than stray rows."""
    sums = np.bincount(np.unique(parts, return_inverse=True)[1], weights)
    return int(np.count_nonzero(sums > OUTLIER_ROW_SHARE * sums.max()))


def _infer_interval(times: WeightedTimes, resolution: int) -> EpochInterval:
    """The round period that a side was most likely cut to."""
    ordered = np.sort(times.seconds)
    outlier_count = int(len(ordered) * OUTLIER_ROW_SHARE)
    low, high = int(ordered[outlier_count]), int(ordered[-1 - outlier_count])
    near = ordered[(ordered >= 2 * low - high) & (ordered <= 2 * high - low)]
    start, end = int(near[0]), int(near[-1]) + resolution
    # Few rows leave wider gaps at the ends.
    slack = (end - start) * max(0.05, min(6 / len(near), 1))
    periods = [_round_interval(start, end, unit) for unit in TIME_STEPS if resolution <= unit <= SECONDS_PER_DAY]
    roundest = [period for period in periods if period.length <= end - start + slack][-1]
    return _round_interval(roundest.start, roundest.end, choose_time_step(roundest.length, _MAX_TIME_BINS, resolution))


def _round_interval(start: int, end: int, unit: int) -> EpochInterval:
    start -= start % unit
    return EpochInterval(start, end + -end % unit - start)
