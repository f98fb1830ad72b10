"""The G-test, in bits: for a 2x2 table, for a Poisson count, and for a table whose odds ratio drifts."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tsum_spark.core.arrays import FloatArray

CHANCE_MARGIN_BITS = 7.0  # that a cause must save beyond its description: a false one in about 128 searches
_PEER_COUNT = 40  # a judgement: ten sizes for each quartile
_MIN_PEER_COUNT = 8  # two sizes for each quartile
_TINY = 1e-12  # keeps logarithms finite
Z_95 = 1.959964
# How much of a difference is put down to drift: finely spaced at both ends, where the best choice tends to lie.
_DRIFT_FRACTIONS = np.append(0, 1 / (1 + np.exp(-np.linspace(-9, 12, 85))))[:, None]
_CONTINGENCY_SIGNS = np.array([1, -1, -1, 1])


def compute_g_bits(observed: ArrayLike, expected: ArrayLike) -> FloatArray:
    """Return each cell's term of the G statistic. If the totals agree, their sum is the log-likelihood ratio."""
    counts = np.maximum(observed, _TINY)
    bits: FloatArray = counts * np.log2(counts / np.maximum(expected, _TINY))
    return bits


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
        bits = bits + compute_g_bits(count, count - sign * excess)
    return bits


def compute_drift_evidence(
    inside: tuple[float, float], outside: tuple[float, float], unit: float, drift: float
) -> float:
    """Return the bits saved by two rates in place of one, when their log ratio varies by `drift` with no cause at all.

    Without drift this is the two-sided test of a 2x2 table, in which `unit` is one event. With it, the table may first
    move towards what was observed, at the price that a normal distribution sets, so no volume of rows makes an
    ordinary movement significant.
    """
    first_total, second_total = inside[0] + outside[0], inside[1] + outside[1]
    if not (sum(inside) and sum(outside) and first_total and second_total):
        return 0.0
    observed = np.array([*inside, *outside])
    excess = inside[0] - sum(inside) * first_total / (first_total + second_total)
    fitted = observed - (1 - (_DRIFT_FRACTIONS if drift else _DRIFT_FRACTIONS[:1])) * excess * _CONTINGENCY_SIGNS
    bits = compute_g_bits(observed, fitted).sum(axis=1) / unit
    if drift:
        bits += (np.log(np.maximum(fitted, _TINY)) @ _CONTINGENCY_SIGNS / drift) ** 2 / 2 / np.log(2)
    return float(bits.min())


def compute_poisson_evidence(observed: float, expected: float) -> float:
    """Return the log-likelihood ratio, in bits, against a Poisson mean of at most `expected`."""
    if observed <= expected:
        return 0.0
    return float(compute_g_bits(observed, expected) - (observed - expected) / np.log(2))


def compute_outlier_fence(sizes: FloatArray, spread_count: float, min_ratio: float, max_ratio: float = np.inf) -> float:
    """Return Tukey's upper fence on the logarithms of the `_PEER_COUNT` largest `sizes`; infinity if too few.

    The fence is `spread_count` interquartile ranges above the upper quartile, but from `min_ratio` to `max_ratio` times
    that quartile. In a Pareto tail of any exponent, the largest size is that many ranges above it with a probability
    of about 10 / 3**spread_count.
    """
    largest = np.sort(sizes[sizes > 0])[-_PEER_COUNT:]
    if len(largest) < _MIN_PEER_COUNT:
        return np.inf
    lower, upper = np.quantile(largest, [0.25, 0.75], method="lower")
    return float(upper * np.clip((upper / lower) ** spread_count, min_ratio, max_ratio))


def compute_rate_ratio_interval(observed: float, others: float, exposure: float) -> tuple[float, float]:
    """A 95% interval for the ratio of two Poisson rates, the first observed `exposure` times as long as the other.

    Given the sum of both counts the first is binomial, and this is Wilson's interval for its odds.
    """
    total = observed + others
    middle = observed + Z_95**2 / 2
    spread = Z_95 * math.sqrt(observed * others / total + Z_95**2 / 4)
    low, high = (max(bound, 0) / (total + Z_95**2 - bound) / exposure for bound in (middle - spread, middle + spread))
    return low, high
