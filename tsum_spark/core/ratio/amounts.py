"""The numerator and the denominator of each cell, on both sides."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code


class RatioSums(NamedTuple):
    numerator: float
    denominator: float

    @property
    def rate(self) -> float | None:
        return self.numerator / self.denominator if self.denominator else None


@dataclass(frozen=True)
class RatioAmounts:
    """One side's amounts for each row or cell. A sampled row holds the amounts of all that it stands for."""

    numerators: FloatArray
    denominators: FloatArray

    def sum_by_cell(self, cell_index_by_row: IntArray) -> "RatioAmounts":
        return RatioAmounts(
            sum_by_code(cell_index_by_row, self.numerators), sum_by_code(cell_index_by_row, self.denominators)
        )

    def sum_cells(self, selection: BoolArray | slice) -> RatioSums:
        return RatioSums(float(self.numerators[selection].sum()), float(self.denominators[selection].sum()))

    def select_sign(self, sign: int) -> "RatioAmounts":
        """Keep the magnitudes of the numerators that have `sign`."""
        return RatioAmounts(np.maximum(sign * self.numerators, 0), self.denominators)
