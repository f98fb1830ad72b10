"""The window's numerator against what the baseline's rates predict, and what a pattern is worth there."""

from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.explain import dispersion
from tsum_spark.core.explain.cells import CellTable, RowWeights, SideSums
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.ratio.likelihood import classify_sizes, compute_lift_gain
from tsum_spark.core.ratio.standardization import StandardizedSide
from tsum_spark.core.search.axes import Conjunction

_CALIBRATION_PRIOR_EVENTS = 2.0  # the model's expectation counts for as much as two events in the pattern's baseline


@dataclass(frozen=True, eq=False)
class RateTable:
    residue: Residue  # of the window's cells; the weight called `window` is observed, and `baseline` expected
    variance: FloatArray  # of each of those cells, before `overdispersion`
    size_classes: IntArray  # of each of those cells
    all_cells: CellTable  # of both sides
    unexplained: BoolArray  # for each of `all_cells`
    baseline: FloatArray  # [observed, expected or variance, each of `all_cells`]
    has_visitors: bool  # otherwise the event sizes are only a lower bound, and the cells' residuals correct them
    common_lift: float = 1.0  # observed over expected, in rows that no cause touches
    overdispersion: float = 1.0

    def compute_gain(self, group: Subgroup, sign: int, unit: float) -> float:
        """Return the bits that a lift of its own saves. `unit` is that of a group, so half of an event's size."""
        observed, expected = self.residue.cells.window[group.rows], self.residue.cells.baseline[group.rows]
        scale = self.common_lift * group.inside.baseline / (expected.sum() or 1)
        return compute_lift_gain(self.size_classes[group.rows], observed, expected * scale, 2 * unit, sign)

    def select_group(self, pattern: Conjunction, rows: IntArray | None = None) -> Subgroup:
        """Select a pattern's unexplained cells, and correct what is expected of them by the model's baseline error.

        The group's unit covers chance on both sides, so a pattern that the baseline hardly has is weak evidence.
        """
        group = self.residue.select_group(pattern, rows)
        if not len(group.rows):
            return group
        observed, expected, variance = self.baseline @ self.all_cells.match_pattern(pattern, self.unexplained)
        window_unit = float(self.variance[group.rows].sum()) / group.inside.pooled
        baseline_unit = variance / (observed + expected) if variance else window_unit
        prior = _CALIBRATION_PRIOR_EVENTS * baseline_unit
        scale = group.inside.baseline / (expected + prior)
        unit = self.overdispersion * (window_unit + baseline_unit * scale) / 2
        return replace(group, inside=SideSums(group.inside.window, scale * (observed + prior)), unit=unit)

    def remove_pattern(self, pattern: Conjunction) -> "RateTable":
        unexplained = self.unexplained & ~self.all_cells.match_pattern(pattern, self.unexplained)
        return replace(self, residue=self.residue.remove_patterns([pattern]), unexplained=unexplained)

    def estimate_noise(self, excluded_rows: IntArray) -> "RateTable":
        """Measure chance and drift in the unexplained cells outside `excluded_rows`, where a cause is suspected."""
        cells, rows = self.residue.cells, np.setdiff1d(self.residue.rows, excluded_rows, assume_unique=True)
        window_unit = float(self.variance @ self.residue.unexplained) / self.residue.totals.pooled
        variance = self.variance * self.select_group(()).unit / self.overdispersion / window_unit
        amounts = cells.window[rows], cells.baseline[rows], variance[rows]
        observed, expected = float(amounts[0].sum()), float(amounts[1].sum())
        if not (observed and expected):
            return self
        overdispersion = 1.0 if self.has_visitors else float(np.fmax(dispersion.estimate_variance_ratio(*amounts), 1))
        sums = dispersion.sum_by_grid(cells, rows, variance)
        drifts = dispersion.estimate_drifts(sums, observed / (observed + expected), overdispersion)
        noise = dispersion.NoiseModel(variance * overdispersion, drifts)
        return replace(self, residue=replace(self.residue, noise=noise), overdispersion=overdispersion)


def build_rate_table(
    cells: CellTable, window: StandardizedSide, baseline: StandardizedSide, has_visitors: bool
) -> RateTable:
    """`cells` is weighted by the denominator, and `window` and `baseline` have an amount for each of its cells."""
    rows = np.flatnonzero(window.observed + window.expected)
    weights = RowWeights(window.observed[rows], window.expected[rows], np.ones(len(rows)), are_event_counts=False)
    window_cells = CellTable([replace(axis, codes=axis.codes[rows]) for axis in cells.axes], weights)
    window_cells.shares = cells.shares  # a value is as common as its traffic, however many events it has
    variance = window_cells.pooled * sum_by_code(window_cells.cell_index_by_row, window.event_sizes[rows])
    noise = dispersion.NoiseModel(variance, dict.fromkeys(window_cells.grids, dispersion.DEFAULT_DRIFT))
    return RateTable(
        Residue(window_cells, np.ones(len(window_cells), bool), noise),
        variance,
        classify_sizes(window_cells.baseline),
        cells,
        np.ones(len(cells), bool),
        np.array([*baseline[:2], (baseline.observed + baseline.expected) * baseline.event_sizes]),
        has_visitors,
    )
