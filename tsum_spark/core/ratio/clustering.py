"""How much of a numerator arrives as one independent event: a purchase's amount, or all clicks of a flagged visitor."""

from dataclasses import dataclass

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code

_EPSILON = 1e-300


@dataclass(frozen=True)
class Visitors:
    codes: IntArray  # for each cell
    is_transient: BoolArray  # for each visitor: the window lacks it, so no factor of the model has absorbed its rate

    def estimate_rate_variance(self, observed: FloatArray, expected: FloatArray) -> float:
        """Estimate the relative variance of a visitor's own rate from the baseline; 0 for independent cells."""
        covariance, scale = (
            (np.square(sum_by_code(self.codes, amounts)) - sum_by_code(self.codes, np.square(amounts)))
            @ self.is_transient
            for amounts in (observed - expected, expected)
        )
        return max(float(covariance / scale), 0.0) if scale > 0 else 0.0

    def estimate_event_sizes(self, rate_variance: float, observed: FloatArray, expected: FloatArray) -> FloatArray:
        """Estimate, for each cell of one side, the variance of its numerator over the mean.

        However far one visitor is from what is expected of it, it counts as about one event.
        """
        cell_size = np.square(observed - expected).sum() / max(observed.sum(), expected.sum(), _EPSILON)
        observed, expected = (sum_by_code(self.codes, amounts) for amounts in (observed, expected))
        observed_sizes = np.square(observed - expected) / (observed + expected + _EPSILON)
        sizes: FloatArray = np.maximum(cell_size + rate_variance * expected, observed_sizes)[self.codes]
        return sizes
