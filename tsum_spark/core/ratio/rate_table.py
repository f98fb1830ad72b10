"""The window's numerator against what the baseline's rates predict, and what a pattern is worth there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code, sum_by_present_code
from tsum_spark.core.explain.cells import CellTable, RowWeights
from tsum_spark.core.explain.dispersion import (
    DEFAULT_DRIFT,
    NoiseModel,
    compute_drift_likelihoods,
    estimate_drifts,
    estimate_repeat_factor,
    estimate_variance_ratio,
)
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.scoring import SideSums
from tsum_spark.core.ratio.likelihood import classify_sizes, compute_lift_gain
from tsum_spark.core.ratio.standardization import StandardizedSide
from tsum_spark.core.search.axes import Conjunction, SearchAxis, ValueAxis

_CALIBRATION_PRIOR_EVENTS = 2.0


@dataclass(frozen=True, eq=False)
class RateTable:
    """In both residues, the weight called `window` is a side's observed numerator, and `baseline` its expected one."""

    residue: Residue  # of the window
    calibration: Residue  # of the baseline
    variance: FloatArray  # of each window cell, before `overdispersion`
    size_classes: IntArray  # of each window cell
    is_aggregated: bool  # no clusters gave the event sizes, so the cells' own residuals must
    common_lift: float = 1.0  # observed over expected, in rows that no cause touches
    overdispersion: float = 1.0

    @property
    def cells(self) -> CellTable:
        return self.residue.cells

    def compute_gain(self, group: Subgroup, sign: int, unit: float) -> float:
        """Return the bits that a lift of its own saves. `unit` is that of a group, so half of an event's size."""
        observed, expected = self.cells.window[group.rows], self.cells.baseline[group.rows]
        scale = self.common_lift * group.inside.baseline / (expected.sum() or 1)
        return compute_lift_gain(self.size_classes[group.rows], observed, expected * scale, 2 * unit, sign)

    def select_group(self, pattern: Conjunction, rows: IntArray | None = None) -> Subgroup:
        """Select a pattern's unexplained cells, and correct what is expected of them by the model's baseline error.

        The group's unit covers chance on both sides, so a pattern that the baseline hardly has is weak evidence.
        """
        group, baseline = self.residue.select_group(pattern, rows), self.calibration.select_group(pattern)
        if not len(group.rows):
            return group
        prior = _CALIBRATION_PRIOR_EVENTS * baseline.unit
        observed, expected = baseline.inside.window + prior, baseline.inside.baseline + prior
        window_unit = float(self.variance[group.rows].sum()) / group.inside.pooled
        unit = self.overdispersion * (window_unit + baseline.unit * group.inside.baseline / expected) / 2
        return replace(
            group, inside=SideSums(group.inside.window, group.inside.baseline * observed / expected), unit=unit
        )

    def remove_pattern(self, pattern: Conjunction) -> "RateTable":
        residue, calibration = (
            replace(side, unexplained=side.unexplained & ~side.cells.match_pattern(pattern, side.unexplained))
            for side in (self.residue, self.calibration)
        )
        return replace(self, residue=residue, calibration=calibration)

    def estimate_noise(self, excluded_rows: IntArray) -> "RateTable":
        """Measure chance and drift in the unexplained cells outside `excluded_rows`, where a cause is suspected."""
        cells, is_ordinary = self.cells, self.residue.unexplained.copy()
        is_ordinary[excluded_rows] = False
        rows = np.flatnonzero(is_ordinary)
        variance = self.variance * self.select_group(()).unit / self.overdispersion / self._compute_window_unit()
        amounts = cells.window[rows], cells.baseline[rows], variance[rows]
        observed, expected = float(amounts[0].sum()), float(amounts[1].sum())
        if not (observed and expected):
            return self
        chance = observed / (observed + expected)
        tallies = {grid: sum_by_present_code(grid.codes[rows], grid.size, *amounts)[1] for grid in cells.grids}
        estimates = [
            estimate_repeat_factor(sums, chance) for grid, sums in tallies.items() if isinstance(grid.axis, ValueAxis)
        ]
        if self.is_aggregated:
            estimates.append(float(np.nan_to_num(estimate_variance_ratio(*amounts))))
        overdispersion = max([1.0, *estimates])
        drifts = estimate_drifts(
            {grid: compute_drift_likelihoods(sums, chance, overdispersion) for grid, sums in tallies.items()}
        )
        residue = replace(self.residue, noise=NoiseModel(variance * overdispersion, drifts))
        return replace(self, residue=residue, overdispersion=overdispersion)

    def _compute_window_unit(self) -> float:
        return float(self.variance @ self.residue.unexplained) / self.residue.totals.pooled


def build_rate_table(
    cells: CellTable, window: StandardizedSide, baseline: StandardizedSide, is_aggregated: bool
) -> RateTable:
    """`cells` is weighted by the denominator, and `window` and `baseline` have an amount for each of its cells."""
    residue = _build_residue(cells.axes, window)
    residue.cells.shares = cells.shares  # a value is as common as its traffic, however many events it has
    return RateTable(
        residue,
        _build_residue(cells.axes, baseline),
        residue.noise.variance,
        classify_sizes(residue.cells.baseline),
        is_aggregated,
    )


def _build_residue(axes: Sequence[SearchAxis], side: StandardizedSide) -> Residue:
    pooled = side.observed + side.expected
    rows = np.flatnonzero(pooled)
    weights = RowWeights(side.observed[rows], side.expected[rows], np.ones(len(rows)), are_event_counts=False)
    cells = CellTable([replace(axis, codes=axis.codes[rows]) for axis in axes], weights)
    variance = sum_by_code(cells.cell_index_by_row, (pooled * side.event_sizes)[rows])
    return Residue(cells, np.ones(len(cells), bool), NoiseModel(variance, dict.fromkeys(cells.grids, DEFAULT_DRIFT)))
