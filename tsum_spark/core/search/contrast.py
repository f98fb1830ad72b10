"""Two amounts for each row, and the ratio that ordinary rows have between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.search.significance import compute_g_bits
from tsum_spark.core.search.table import AxisTable


@dataclass(frozen=True)
class ReferenceRate:
    """The ratio of observed to control that ordinary rows have, and the way in which a group departs from it."""

    rate: float
    unit: float  # the weight that counts as one independent event
    sign: int  # 1 for a rise, -1 for a drop, 0 for either

    def compute_excess(self, observed: ArrayLike, control: ArrayLike) -> FloatArray:
        difference: FloatArray = np.subtract(observed, np.multiply(self.rate, control))
        return self.sign * difference if self.sign else np.abs(difference)

    def compute_gain(self, observed: ArrayLike, control: ArrayLike) -> FloatArray:
        """Bits saved if nothing but chance could move a group; 0 for groups that moved the other way."""
        usual_control = np.add(observed, control) / (1 + self.rate)
        bits = compute_g_bits(observed, usual_control * self.rate) + compute_g_bits(control, usual_control)
        return np.where(self.compute_excess(observed, control) > 0, bits / self.unit, 0.0)


@dataclass(frozen=True, eq=False)
class Contrast:
    """What terms, value sets and traits are chosen by: a window against a baseline, or rows against an expectation."""

    table: AxisTable
    observed: FloatArray
    control: FloatArray
    reference: ReferenceRate

    def sum_by_axis(self, index: int, rows: IntArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return the codes that `rows` have on one axis, and the observed and the control amount of each."""
        codes, (observed, control) = self.table.sum_by_axis(index, rows, self.observed, self.control)
        return codes, observed, control

    def sum_excess(self, rows: IntArray) -> float:
        return float(self.reference.compute_excess(self.observed[rows].sum(), self.control[rows].sum()))
