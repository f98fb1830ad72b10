"""The rows that no cause explains yet, and what a pattern is worth among them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import BoolArray, IntArray
from tsum_spark.core.explain.cells import CellTable, SideSums
from tsum_spark.core.explain.dispersion import NoiseModel
from tsum_spark.core.explain.visitors import VisitorTable
from tsum_spark.core.search.axes import Conjunction, Term
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.significance import CHANCE_MARGIN_BITS, compute_drift_evidence
from tsum_spark.core.search.traits import find_traits

# Of the window. Drift gets the benefit of less doubt as a cause grows to this, since a large one costs more to miss.
LARGE_EXCESS_SHARE = 0.15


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

    @property
    def moved_weight(self) -> float:
        """The excess in the weight of the side that has it: the baseline's, for a drop."""
        return self.excess if self.reference.sign > 0 else self.excess / self.reference.rate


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
            else candidate_rows.compress(self.unexplained.take(candidate_rows))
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

    def compute_drift(self, pattern: Conjunction) -> float:
        return math.hypot(*(self.noise.drift[self.cells.find_closest_grid(term)] for term in pattern))

    def estimate_table_excess(self, group: Subgroup) -> float:
        return group.excess * float(self.cells.expansion_factors[group.rows].mean()) if len(group.rows) else 0.0

    def compute_margin_bits(self, group: Subgroup, max_drift: float = math.inf) -> float:
        """Return the bits by which `group` passes the tests on rows and on visitors. It is a cause if positive."""
        description_bits = self.cells.compute_description_bits(group.pattern)
        size = self.estimate_table_excess(group) / max(self.cells.totals.window, group.unit)
        drift_margin = min(max(math.log2(LARGE_EXCESS_SHARE / max(size, 1e-9)), 1), CHANCE_MARGIN_BITS)
        drift = min(self.compute_drift(group.pattern), max_drift)
        bits = min(
            compute_drift_evidence(group.inside, group.outside, group.unit, 0) - CHANCE_MARGIN_BITS,
            compute_drift_evidence(group.inside, group.outside, group.unit, drift) - drift_margin,
        )
        if self.visitors and bits > description_bits:
            bits = min(bits, self.visitors.compute_evidence_bits(group.rows, group.reference.sign) - CHANCE_MARGIN_BITS)
        return bits - description_bits
