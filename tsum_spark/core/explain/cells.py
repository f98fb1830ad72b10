"""Both sides of a comparison in one table: each distinct row once, with its weight on either side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tsum_spark.core.arrays import FloatArray, sum_by_code
from tsum_spark.core.search.axes import SearchAxis, hash_rows
from tsum_spark.core.search.table import AxisTable


class SideSums(NamedTuple):
    window: float
    baseline: float

    @property
    def pooled(self) -> float:
        return self.window + self.baseline

    def subtract(self, part: "SideSums") -> "SideSums":
        return SideSums(max(self.window - part.window, 0), max(self.baseline - part.baseline, 0))

    def compute_smoothed_rate(self, unit: float) -> float:
        """Window to baseline, with half an event on either side so that it is never 0 or infinite."""
        return (self.window + unit / 2) / (self.baseline + unit / 2)


@dataclass(frozen=True)
class RowWeights:
    """Weights are in observed events, so a sampled row weighs about 1 however many rows it stands for."""

    window: FloatArray
    baseline: FloatArray
    expansion_factors: FloatArray  # how much of the table each row stands for, relative to the others
    are_event_counts: bool  # weights count events, which vary by chance at least as a Poisson process does
    null_rate: float = 1.0  # window to baseline, if nothing has changed at all
    sampling_ratio: float = 1.0  # the table's weight for a weight of 1 in the baseline, over that in the window


class CellTable(AxisTable):
    def __init__(self, axes: Sequence[SearchAxis], weights: RowWeights) -> None:
        _, first, self.cell_index_by_row = np.unique(hash_rows(axes), return_index=True, return_inverse=True)
        self.window = sum_by_code(self.cell_index_by_row, weights.window)
        self.baseline = sum_by_code(self.cell_index_by_row, weights.baseline)
        self.pooled = self.window + self.baseline
        self.expansion_factors = weights.expansion_factors[first]
        self.totals = SideSums(*(float(side @ self.expansion_factors) for side in (self.window, self.baseline)))
        self.are_event_counts, self.null_rate = weights.are_event_counts, weights.null_rate
        self.sampling_ratio = weights.sampling_ratio
        cell_axes = [replace(axis, codes=axis.codes[first]) for axis in axes]
        # Values cost what both sides together make them, which says nothing of how the sides differ.
        super().__init__(cell_axes, self.pooled * self.expansion_factors)
