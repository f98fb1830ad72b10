"""Finding the groups that moved a ratio by their share of the denominator, as their rate is unlike the others'."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.arrays import BoolArray, IntArray, sum_by_code
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.search import FittedCause, search_causes
from tsum_spark.core.explain.totals import add_large_moves
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.decomposition import RatioChange, choose_reference_rate, compute_effects
from tsum_spark.core.ratio.rate_table import remove_pattern
from tsum_spark.core.search.axes import AxisGrid

_MIN_EFFECT_SHARE = 0.02  # of the ratio
_MIN_RATE_DIFFERENCE_SIGMAS = 3.0
# Among a few values that all moved, the count search takes the movement for drift, however large it is.
_MAX_FEW_VALUES, _MAX_FEW_VALUE_DRIFT = 8, 0.15
_NULL_RATE_TOLERANCE = 0.1
# "A fell" and "the others rose" have one effect. These break the tie, the weightiest first.
_UNCHANGED_REST_BONUS, _HIGH_RATE_LOSS_BONUS, _FITTED_BONUS = 0.4, 0.2, 0.1


@dataclass(frozen=True)
class MixSearch:
    cells: CellTable  # weighted by the denominator
    window: RatioAmounts
    baseline: RatioAmounts
    event_sizes: list[float]  # of the window's numerator and of the baseline's

    def find_causes(self, unexplained: BoolArray, max_causes: int, is_totals: bool) -> list[FittedCause]:
        """The candidates are the causes of the count search on the denominator, and each grid's largest effect."""
        volume = search_causes(self.cells, max_causes, thorough=False)
        volume = add_large_moves(volume) if is_totals else volume
        traits = {finding.group.pattern: finding.traits for finding in volume.findings}
        drifts = {grid: _limit_drift(grid, drift) for grid, drift in volume.residue.noise.drift.items()}
        residue = replace(volume.residue, unexplained=unexplained, noise=replace(volume.residue.noise, drift=drifts))
        causes: list[FittedCause] = []
        while len(causes) < max_causes and min(residue.totals) > 0:
            groups = [residue.select_group(pattern) for pattern in traits]
            groups += [group for group in self._select_grid_cells(residue) if residue.compute_margin_bits(group) > 0]
            scores = {group: self._score_group(residue, group, group.pattern in traits) for group in groups}
            best = max(groups, key=scores.__getitem__, default=None)
            if best is None or not scores[best]:
                break
            causes.append(FittedCause(best, traits.pop(best.pattern, {}), residue.estimate_table_excess(best)))
            residue = remove_pattern(residue, best.pattern)
        return causes

    def _select_grid_cells(self, residue: Residue) -> list[Subgroup]:
        window, baseline = (side.denominators * residue.unexplained for side in (self.window, self.baseline))
        numerators = self.baseline.numerators * residue.unexplained
        surplus = numerators - baseline * numerators.sum() / baseline.sum()
        share_changes = window / window.sum() - baseline / baseline.sum()
        groups = []
        for grid in self.cells.grids:
            denominators = sum_by_code(grid.codes, baseline, grid.size)
            rate_differences = sum_by_code(grid.codes, surplus, grid.size) / np.where(
                denominators, denominators, np.inf
            )
            effects = np.abs(sum_by_code(grid.codes, share_changes, grid.size) * rate_differences)[1:]
            groups += [
                residue.select_group((grid.make_term(cell + 1),)) for cell in np.argsort(-effects, kind="stable")[:2]
            ]
        return groups

    def _score_group(self, residue: Residue, group: Subgroup, is_fitted: bool) -> float:
        """Return the size of the group's contribution, or 0 if it is negligible or its rate is like the others'."""
        total, inside = self._sum_cells(np.ones(len(self.cells), bool)), self._sum_cells(group.rows)
        outside = self._sum_cells(residue.unexplained).subtract(inside)
        reference_rate = choose_reference_rate(outside, total)
        contribution = abs(compute_effects(inside, total, reference_rate).contribution)
        if contribution < _MIN_EFFECT_SHARE * total.max_rate:
            return 0.0
        if not self._has_distinct_rate(group, inside, outside):
            return 0.0
        is_rest_unchanged = abs(math.log(group.reference.rate / self.cells.null_rate)) < _NULL_RATE_TOLERANCE
        is_loss_at_high_rate = group.reference.sign < 0 and (inside.baseline.rate or 0) > reference_rate
        bonus = _UNCHANGED_REST_BONUS * is_rest_unchanged + _HIGH_RATE_LOSS_BONUS * is_loss_at_high_rate
        return contribution * (1 + bonus + _FITTED_BONUS * is_fitted)

    def _has_distinct_rate(self, group: Subgroup, inside: RatioChange, outside: RatioChange) -> bool:
        for segment, others, event_size in zip(inside, outside, self.event_sizes, strict=True):
            if segment.rate is None or others.rate is None:
                continue
            mean_rate = (abs(segment.numerator) + abs(others.numerator)) / (segment.denominator + others.denominator)
            variance = event_size * mean_rate * (1 / segment.denominator + 1 / others.denominator)
            if abs(segment.rate - others.rate) > _MIN_RATE_DIFFERENCE_SIGMAS * math.sqrt(abs(variance)):
                return True
        return False

    def _sum_cells(self, selection: BoolArray | IntArray) -> RatioChange:
        return RatioChange(self.window.sum_cells(selection), self.baseline.sum_cells(selection))


def _limit_drift(grid: AxisGrid, drift: float) -> float:
    return min(drift, _MAX_FEW_VALUE_DRIFT) if grid.size - 1 <= _MAX_FEW_VALUES else drift
