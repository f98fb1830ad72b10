"""Cutting a column of numbers into fine bins with round edges."""

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray

_MAX_NUMBER_BINS = 2000  # a budget of work
_OUTER_EDGE_MARGIN_SHARE = 0.1  # of the numbers' range, within which the outer edges may be rounded
_MAX_SIGNIFICANT_DIGITS = 15  # of a double


def choose_bin_edges(numbers: FloatArray, weights: FloatArray) -> tuple[FloatArray, IntArray]:
    """Edges around sorted, distinct numbers, for bins of about equal weight, and how round each edge is."""
    cumulative_weights = np.cumsum(weights)
    quantiles = cumulative_weights.searchsorted(
        np.linspace(0, cumulative_weights[-1], _MAX_NUMBER_BINS, endpoint=False)
    )
    boundaries = numbers if len(numbers) <= _MAX_NUMBER_BINS else numbers[np.union1d(quantiles, len(numbers) - 1)]
    margin = (numbers[-1] - numbers[0]) * _OUTER_EDGE_MARGIN_SHARE
    edges, roundness = _find_roundest_numbers(
        np.append(boundaries[0] - margin, boundaries), np.append(boundaries, boundaries[-1] + margin)
    )
    edges, first = np.unique(edges, return_index=True)
    return edges, roundness[first]


def _find_roundest_numbers(lower_bounds: FloatArray, upper_bounds: FloatArray) -> tuple[FloatArray, IntArray]:
    """The number with the fewest digits in each interval; of those, one that ends in 5."""
    across_zero = (lower_bounds < 0) & (upper_bounds >= 0)
    edges, roundness = np.where(across_zero, 0, upper_bounds), np.where(across_zero, 2 * _MAX_SIGNIFICANT_DIGITS, 0)
    magnitude = np.floor(np.log10(np.maximum(np.maximum(np.abs(lower_bounds), np.abs(upper_bounds)), 1e-280)))
    for step in range(1, 2 * _MAX_SIGNIFICANT_DIGITS):
        if not len(pending := np.flatnonzero(roundness == 0)):
            break
        units = 10.0 ** (magnitude[pending] + 1 - step // 2) / (1 + step % 2)
        # Through decimal text, so that three tenths is 0.3 and not 0.30000000000000004.
        rounded = np.array([float(f"{edge:.15g}") for edge in np.floor(upper_bounds[pending] / units + 1e-9) * units])
        fits = (rounded > lower_bounds[pending]) & (rounded <= upper_bounds[pending])
        edges[pending[fits]], roundness[pending[fits]] = rounded[fits], 2 * _MAX_SIGNIFICANT_DIGITS - step
    return edges, roundness
