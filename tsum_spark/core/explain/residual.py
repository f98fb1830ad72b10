"""The rows that no cause explains yet, and what a pattern is worth among them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.dispersion import NoiseModel
from tsum_spark.core.explain.scoring import CHANCE_MARGIN_BITS, SideSums
from tsum_spark.core.explain.visitors import VisitorTable
from tsum_spark.core.search.axes import Conjunction, Term, ValueTerm
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.significance import compute_drift_evidence
from tsum_spark.core.search.traits import find_traits

# Drift gets the benefit of less doubt as a cause grows, since a large cause costs more to miss.
_MIN_DRIFT_MARGIN_BITS = 1.0
_LARGE_EXCESS_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Subgroup:
    """A pattern's rows within a residue, against all the others there."""

    pattern: Conjunction
    rows: IntArray
    inside: SideSums
    outside: SideSums
    unit: float

    @cached_property
    def reference(self) -> ReferenceRate:
        rate = self.outside.compute_smoothed_rate(self.unit)
        return ReferenceRate(rate, self.unit, 1 if self.inside.window >= rate * self.inside.baseline else -1)

    @property
    def excess(self) -> float:
        return float(self.reference.compute_excess(*self.inside))


@dataclass(frozen=True, eq=False)
class Residue:
    cells: CellTable
    unexplained: BoolArray
    noise: NoiseModel

    @cached_property
    def rows(self) -> IntArray:
        return np.flatnonzero(self.unexplained)

    @cached_property
    def totals(self) -> SideSums:
        """In the proportion that the table has, even if parts of it are sampled more densely."""
        factors = self.cells.expansion_factors * self.unexplained
        window, baseline = float(self.cells.window @ factors), float(self.cells.baseline @ factors)
        scale = float(self.cells.pooled @ self.unexplained) / (window + baseline or 1)
        return SideSums(window * scale, baseline * scale)

    @cached_property
    def unit(self) -> float:
        return float(self.noise.variance @ self.unexplained) / self.totals.pooled if self.totals.pooled else 1.0

    @cached_property
    def visitors(self) -> VisitorTable | None:
        column = self.noise.visitor_column
        return VisitorTable(self.cells, column, self.rows) if column else None

    def select_group(self, pattern: Conjunction, candidate_rows: IntArray | None = None) -> Subgroup:
        """`candidate_rows` are rows that are known to match `pattern`, explained or not."""
        if not pattern and candidate_rows is None:
            return Subgroup((), self.rows, self.totals, SideSums(0, 0), self.unit)
        rows = (
            np.flatnonzero(self.cells.match_pattern(pattern, self.unexplained))
            if candidate_rows is None
            else candidate_rows[self.unexplained[candidate_rows]]
        )
        inside = SideSums(float(self.cells.window[rows].sum()), float(self.cells.baseline[rows].sum()))
        unit = float(self.noise.variance[rows].sum()) / inside.pooled if len(rows) else self.unit
        return Subgroup(pattern, rows, inside, self.totals.subtract(inside), unit)

    def remove_patterns(self, patterns: Iterable[Conjunction]) -> "Residue":
        unexplained = self.unexplained
        for pattern in patterns:
            unexplained = unexplained & ~self.cells.match_pattern(pattern, unexplained)
        return replace(self, unexplained=unexplained)

    def build_contrast(self, reference: ReferenceRate) -> Contrast:
        return Contrast(self.cells, self.cells.window, self.cells.baseline, reference)

    def find_traits(self, group: Subgroup) -> dict[Term, float]:
        return find_traits(self.build_contrast(group.reference), group.pattern, group.rows)

    def sum_by_axis(self, axis: int, rows: IntArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """The codes that these rows have, and the window's and the baseline's weight in each."""
        codes, (window, baseline) = self.cells.sum_by_axis(axis, rows, self.cells.window, self.cells.baseline)
        return codes, window, baseline

    def compute_drift(self, pattern: Conjunction) -> float:
        return math.hypot(*map(self._compute_term_drift, pattern))

    def estimate_table_excess(self, group: Subgroup) -> float:
        return group.excess * float(self.cells.expansion_factors[group.rows].mean()) if len(group.rows) else 0.0

    def compute_margin_bits(self, group: Subgroup) -> float:
        """Return the bits by which `group` passes every test: on rows, and on visitors. It is a cause if positive."""
        margin = self.compute_row_margin_bits(group)
        if margin <= 0 or not self.visitors:
            return margin
        evidence = self.visitors.compute_evidence_bits(group.rows, group.reference.sign)
        return min(margin, evidence - self.cells.compute_description_bits(group.pattern) - CHANCE_MARGIN_BITS)

    def compute_row_margin_bits(self, group: Subgroup) -> float:
        """Return the bits by which the rows of `group` pass the tests against chance and against drift."""
        description_bits = self.cells.compute_description_bits(group.pattern)
        # One user's clicks are not normally distributed, so the cause must be significant without the largest user.
        top_user_weight = min(self.noise.max_user_weight, group.excess / max(group.reference.rate, 1))
        others = group.inside.subtract(
            SideSums(top_user_weight, 0) if group.reference.sign > 0 else SideSums(0, top_user_weight)
        )
        beyond_chance = (
            compute_drift_evidence(others, group.outside, group.unit, 0) - description_bits - CHANCE_MARGIN_BITS
        )
        size = self.estimate_table_excess(group) / max(self.cells.totals.window, group.unit)
        drift_margin = np.clip(
            math.log2(_LARGE_EXCESS_SHARE / max(size, 1e-9)), _MIN_DRIFT_MARGIN_BITS, CHANCE_MARGIN_BITS
        )
        beyond_drift = (
            compute_drift_evidence(group.inside, group.outside, group.unit, self.compute_drift(group.pattern))
            - description_bits
            - drift_margin
        )
        return float(min(beyond_chance, beyond_drift))

    def _compute_term_drift(self, term: Term) -> float:
        drift = self.noise.drift[self.cells.find_closest_grid(term)]
        if isinstance(term, ValueTerm) and len(term.codes) > 1:
            # The members of a set drift apart, so their sum drifts less.
            shares = self.cells.shares[term.axis][list(term.codes)]
            return drift * float(np.linalg.norm(shares) / shares.sum())
        return drift
