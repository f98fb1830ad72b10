"""Evidence counted in visitors: one visitor brings many rows, so the rows are not independent observations."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code, sum_by_present_code
from tsum_spark.core.explain.cells import CellTable, SideSums
from tsum_spark.core.search.significance import CHANCE_MARGIN_BITS, compute_drift_evidence
from tsum_spark.core.visitors.identification import VisitorColumn
from tsum_spark.core.visitors.source_sizes import SizeDistribution, find_oversized_groups

MIN_ACTOR_LIFT = 5.0  # monitors in a production log varied by a factor of 4 from day to day

_MIN_REFERENCE_COUNT = 8  # the tail of sizes is fitted to at least seven
_SAMPLING_SIGMAS = 2.5  # a sampled size is too large by more in under 1% of visitors
_SIZE_MARGIN = 1.5  # between two quiet days of 4,000 heavy-tailed visits, the largest sizes differ by about this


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
        return compute_drift_evidence(inside, outside, unit, 0)

    def find_outliers(self, sign: int) -> IntArray:
        """Return the codes of the visitors that moved in the direction of `sign` by far more than ordinary ones do."""
        changes = sign * self._compute_changes(*self._sums)
        groups = [group for group in self._find_oversized_groups(changes, sign) if self._is_beyond_chance(group)]
        outliers = np.unique(np.concatenate([self.rows[:0], *groups]))
        if not len(outliers):
            return outliers
        # A large botnet distorts the usual rate and size, which hides its smallest hosts.
        others = replace(self, rows=self.rows[~np.isin(self.column.codes[self.rows], outliers)])
        return np.append(outliers, others.find_outliers(sign))

    def _find_oversized_groups(self, changes: FloatArray, sign: int) -> list[IntArray]:
        """Compare the visitors whose `changes` are positive, in the direction of `sign`, with the negative ones."""
        side, other_side = self._sums[::sign]
        visitors, reference = np.flatnonzero(changes > 0), np.sort(-changes[changes < 0])
        if not len(visitors) or len(reference) < _MIN_REFERENCE_COUNT:
            return []
        # Both ratios are of the visitors' side to the other.
        stride_ratio = self.cells.sampling_ratio**-sign
        duration_ratio = (self.cells.null_rate / self.cells.sampling_ratio) ** sign
        # A sparser sample adds noise to a size. A longer period makes every visitor larger.
        sizes = changes[visitors]
        scale = stride_ratio / max(duration_ratio, 1)
        sizes = (sizes - _SAMPLING_SIGMAS * np.sqrt(sizes * max(1 - 1 / stride_ratio, 0))) * scale
        is_tested = (sizes > 0) & (side > MIN_ACTOR_LIFT * self._rate**sign * other_side)[visitors]
        ordinary = SizeDistribution(reference)
        groups = find_oversized_groups(sizes[is_tested], ordinary, len(visitors), _SIZE_MARGIN, CHANCE_MARGIN_BITS)
        return [visitors[is_tested][group] for group in groups if len(group)]

    def _is_beyond_chance(self, visitors: IntArray) -> bool:
        """Whether the visitors' rows pay for choosing them from all visitors of their size.

        If the sides differ in size, many visitors have all their rows on one side by chance, and seem oversized.
        """
        window, baseline = self._sums
        inside, pooled = SideSums(window[visitors].sum(), baseline[visitors].sum()), window + baseline
        outside = SideSums(window.sum(), baseline.sum()).subtract(inside)
        peer_count = np.count_nonzero(pooled >= pooled[visitors].min())
        choice_bits = len(visitors) * math.log2(math.e * peer_count / len(visitors))  # at least log2 of the binomial
        return compute_drift_evidence(inside, outside, 1, 0) > choice_bits + CHANCE_MARGIN_BITS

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
