"""Evidence counted in visitors: one visitor brings many rows, so the rows are not independent observations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.explain.cells import CellTable, sum_by_present_code
from tsum_spark.core.explain.scoring import SideSums, compute_log_likelihood_ratio
from tsum_spark.core.explain.time_alignment import TimeAxis
from tsum_spark.core.visitors.identification import VisitorColumn
from tsum_spark.core.visitors.size_outliers import SizeDistribution, find_outlier_groups

_MAX_QUARTILE_ERROR = 2.0  # the lower quartile of small counts is coarse
_MIN_OUTLIER_COVERAGE = 0.8
_MIN_OUTLIER_CHANGE_RATIO = 5.0  # monitors in a production log varied by a factor of 4 from day to day
_MIN_CHANGE_RATIO = 1.5
_MIN_REFERENCE_COUNT = 8
_MIN_SIZE = 1e-6
_STEADY_RATIO = 1.25
_SAMPLING_SIGMAS = 2.5


@dataclass(frozen=True, eq=False)
class VisitorTable:
    """The weight of each visitor on each side, within `rows`."""

    cells: CellTable
    column: VisitorColumn
    rows: IntArray

    def compute_evidence_bits(self, rows: IntArray, sign: int) -> float:
        """Test whether visitors moved in the direction of `sign` more within `rows` than outside them.

        Each visitor is scored by the rank of its net change, so the test holds however heavy the tail of sizes is.
        """
        visitors, (window, baseline) = sum_by_present_code(
            self.column.codes[rows], len(self._sums[0]), *self._get_weights(rows)
        )
        whole_window, whole_baseline = (side[visitors] for side in self._sums)
        inside = self._sum_scores(window, baseline)
        remainder = self._sum_scores(whole_window - window, whole_baseline - baseline)
        untouched = self._total_scores.subtract(self._sum_scores(whole_window, whole_baseline))
        # One event on either side keeps the reference rate defined if `rows` hold every visitor that moved.
        unit = self._score_unit
        outside = SideSums(untouched.window + remainder.window + unit, untouched.baseline + remainder.baseline + unit)
        if sign * (inside.window * outside.baseline - inside.baseline * outside.window) <= 0:
            return 0.0
        return compute_log_likelihood_ratio(inside, outside, unit, 0)

    def describes_outliers(self, rows: IntArray, sign: int) -> bool:
        """Whether `rows` are mostly those of outliers that have no name, or of several that have common values."""
        outliers = self._outliers[
            np.sign(self._compute_changes(*(side[self._outliers] for side in self._sums))) == sign
        ]
        if not len(outliers):
            return False
        side = 0 if sign > 0 else 1
        weights = sum_by_code(self.column.codes[rows], self._get_weights(rows)[side], len(self._sums[0]))
        if weights[outliers[outliers >= self.column.named_size]].sum() > weights.sum() / 2:
            return True
        outlier_weight = float(weights[outliers].sum())
        min_weight = max(weights.sum() / 2, _MIN_OUTLIER_COVERAGE * self._sums[side][outliers].sum())
        return bool(outlier_weight > min_weight and weights.max() < _MIN_OUTLIER_COVERAGE * outlier_weight)

    @cached_property
    def _outliers(self) -> IntArray:
        return np.concatenate([np.zeros(0, np.intp), *self.outlier_groups])

    @cached_property
    def outlier_groups(self) -> list[IntArray]:
        """The codes of each group of visitors that rose or fell by far more than ordinary visitors do."""
        window, baseline = self._sums
        rate, null_rate = self._rate, self.cells.null_rate
        # A monitor keeps its pace while the other traffic varies.
        is_steady = (window < _STEADY_RATIO * null_rate * baseline) & (null_rate * baseline < _STEADY_RATIO * window)
        risen = np.flatnonzero(~is_steady & (window > _MIN_CHANGE_RATIO * rate * baseline))
        fallen = np.flatnonzero(~is_steady & (rate * baseline > _MIN_CHANGE_RATIO * window))
        groups = [*self._find_groups(risen, fallen, 1), *self._find_groups(fallen, risen, -1)]
        if not groups:
            return []
        # An attack on one side says nothing of the sizes that are ordinary on the other.
        ordinary_risen, ordinary_fallen = (_remove_groups(side, groups) for side in (risen, fallen))
        return [*self._find_groups(risen, ordinary_fallen, 1), *self._find_groups(fallen, ordinary_risen, -1)]

    def _find_groups(self, visitors: IntArray, others: IntArray, sign: int) -> list[IntArray]:
        """Compare the `visitors` that moved in the direction of `sign` with `others` that moved in the opposite one."""
        # Both ratios are of the visitors' side to the other.
        stride_ratio = self.cells.sampling_ratio**-sign
        duration_ratio = (self.cells.null_rate / self.cells.sampling_ratio) ** sign
        side, other_side = self._sums[::sign]
        total, may_be_outlier = float(side.sum()), side > _MIN_OUTLIER_CHANGE_RATIO * self._rate**sign * other_side
        groups: list[IntArray] = []
        for all_sizes in self._size_measures:
            if not len(visitors) or len(others) < _MIN_REFERENCE_COUNT:
                break
            sizes, reference = all_sizes[visitors], np.sort(all_sizes[others])
            # A sparser sample adds noise to a size. A longer period, or a general rise, makes every visitor larger.
            sampling_error = _SAMPLING_SIGMAS * np.sqrt(sizes * max(1 - 1 / stride_ratio, 0))
            scale = stride_ratio / max(duration_ratio, _estimate_size_ratio(sizes * stride_ratio, reference), 1)
            distribution = SizeDistribution(reference, len(visitors) / len(others))
            scaled_sizes = (sizes - sampling_error) * scale * may_be_outlier[visitors]
            indexes = find_outlier_groups(scaled_sizes, distribution, total * scale)
            groups += [visitors[group] for group in indexes]
            visitors = _remove_groups(visitors, groups)
        return groups

    @cached_property
    def _size_measures(self) -> list[FloatArray]:
        """Each visitor's net change, and its peak: a scan is no larger than a crawler's day, but takes minutes."""
        changes = self._compute_changes(*self._sums)
        grids = [grid for grid in self.cells.grids if isinstance(grid.axis, TimeAxis)]
        if not grids:
            return [np.abs(changes)]
        grid = max(grids, key=lambda grid: (np.count_nonzero(grid.axis.codes), grid.size))
        keys = self.column.codes[self.rows].astype(np.int64) * grid.size + grid.codes[self.rows]
        keys, indexes = np.unique(keys, return_inverse=True)
        visitors = keys // grid.size
        bin_changes = self._compute_changes(*(sum_by_code(indexes, side) for side in self._get_weights(self.rows)))
        peaks = np.zeros(len(changes))
        np.maximum.at(peaks, visitors, bin_changes * np.sign(changes[visitors]))
        return [np.abs(changes), np.maximum(peaks, _MIN_SIZE)]

    def _get_weights(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        factors = self.cells.expansion_factors[rows]
        return self.cells.window[rows] * factors, self.cells.baseline[rows] * factors

    @cached_property
    def _sums(self) -> tuple[FloatArray, FloatArray]:
        codes, size = self.column.codes[self.rows], int(self.column.codes.max()) + 1
        window, baseline = self._get_weights(self.rows)
        return sum_by_code(codes, window, size), sum_by_code(codes, baseline, size)

    @cached_property
    def _rate(self) -> float:
        """The ratio of window to baseline, with an equal vote for each visitor."""
        window, baseline = self._sums
        is_present = window + baseline > 0
        shares = window[is_present] / (window + baseline)[is_present]
        return float((shares.sum() + 0.5) / ((1 - shares).sum() + 0.5))

    def _compute_changes(self, window: FloatArray, baseline: FloatArray) -> FloatArray:
        """Return each visitor's net change: a rise in the window's weight, or a fall in the baseline's as negative."""
        excess = window - self._rate * baseline
        changes: FloatArray = np.where(excess > 0, excess, excess / self._rate).round(6)
        return changes

    @cached_property
    def _score_table(self) -> tuple[FloatArray, FloatArray, IntArray]:
        """The distinct sizes of net changes, and the score and number of each. Savage scores are exponential."""
        changes = self._compute_changes(*self._sums)
        sizes, counts = np.unique(np.abs(changes[changes != 0]), return_counts=True)
        if not len(sizes):
            return np.ones(1), np.ones(1), np.ones(1, np.int64)
        return sizes, 1 - np.log(1 - (np.cumsum(counts) - counts / 2) / counts.sum()), counts

    @cached_property
    def _score_unit(self) -> float:
        """The score that counts as one independent event."""
        _, scores, counts = self._score_table
        return float(counts @ scores**2 / (counts @ scores))

    @cached_property
    def _total_scores(self) -> SideSums:
        return self._sum_scores(*self._sums)

    def _sum_scores(self, window: FloatArray, baseline: FloatArray) -> SideSums:
        sizes, scores, _ = self._score_table
        changes = self._compute_changes(window, baseline)
        visitor_scores = scores[np.minimum(sizes.searchsorted(np.abs(changes)), len(sizes) - 1)]
        return SideSums(float(visitor_scores @ (changes > 0)), float(visitor_scores @ (changes < 0)))


def _remove_groups(visitors: IntArray, groups: list[IntArray]) -> IntArray:
    return np.setdiff1d(visitors, np.concatenate([visitors[:0], *groups]), assume_unique=True)


def _estimate_size_ratio(sizes: FloatArray, reference: FloatArray) -> float:
    """Estimate the ratio of ordinary sizes by their medians, unless a botnet is so large that it holds the median."""
    quartile_ratio, median_ratio = np.quantile(sizes, [0.25, 0.5]) / np.quantile(reference, [0.25, 0.5])
    return float(min(median_ratio, _MAX_QUARTILE_ERROR * quartile_ratio))
