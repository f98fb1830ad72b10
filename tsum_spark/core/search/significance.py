"""The two tests of the anomaly search: association in a 2x2 table, and outliers in a heavy tail."""

import numpy as np
from numpy.typing import ArrayLike

from tsum_spark.core.arrays import FloatArray

# In real ad traffic, a third of the large channels move by over 25% from one day to the next, and some double.
MIN_LIFT = 3.0
PEER_COUNT = 40
_MIN_PEER_COUNT = 8
_TINY = 1e-12


def compute_evidence(
    inside: ArrayLike, outside: ArrayLike, total_inside: ArrayLike, total_outside: ArrayLike, odds_ratio: ArrayLike = 1
) -> FloatArray:
    """Return the log-likelihood ratio, in bits, against a group's odds ratio being at most `odds_ratio`.

    The group has the counts `inside` and `outside`, which the totals include. With `odds_ratio` above 1, no volume of
    rows makes a small difference significant.
    """
    group, column = np.add(inside, outside), np.asarray(total_inside)
    remainder = np.subtract(total_outside, group)
    linear = np.multiply(odds_ratio, group + column) + remainder
    constant = np.multiply(odds_ratio, group * column)
    discriminant = np.maximum(linear**2 - 4 * np.subtract(odds_ratio, 1) * constant, 0)
    fitted = 2 * constant / np.maximum(linear + np.sqrt(discriminant), _TINY)
    excess = np.maximum(inside - fitted, 0)
    cells = (inside, 1), (outside, -1), (column - inside, -1), (np.subtract(total_outside, outside), 1)
    bits: FloatArray = np.zeros_like(excess)
    for count, sign in cells:
        observed = np.maximum(count, _TINY)
        bits = bits + observed * np.log2(observed / np.maximum(observed - sign * excess, _TINY))
    return bits


def compute_poisson_evidence(observed: float, expected: float) -> float:
    """Return the log-likelihood ratio, in bits, against a Poisson mean of at most `expected`."""
    if observed <= expected:
        return 0.0
    return float((observed * np.log(observed / max(expected, _TINY)) - observed + expected) / np.log(2))


def compute_outlier_fence(sizes: FloatArray, spread_count: float, min_ratio: float, max_ratio: float = np.inf) -> float:
    """Return Tukey's upper fence on the logarithms of the `PEER_COUNT` largest `sizes`; infinity if there are too few.

    The fence is `spread_count` interquartile ranges above the upper quartile, but from `min_ratio` to `max_ratio` times
    that quartile. In a Pareto tail of any exponent, the largest size is that many ranges above it with a probability
    of about 10 / 3**spread_count.
    """
    largest = np.sort(sizes[sizes > 0])[-PEER_COUNT:]
    if len(largest) < _MIN_PEER_COUNT:
        return np.inf
    lower, upper = np.quantile(largest, [0.25, 0.75], method="lower")
    return float(upper * np.clip((upper / lower) ** spread_count, min_ratio, max_ratio))
