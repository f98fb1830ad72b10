"""The numerator that each cell would have at the baseline's rates, so that a shift in the mix is no change of rate."""

from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.clustering import Visitors
from tsum_spark.core.search.axes import AxisGrid

_BACKFITTING_PASSES = 2
_HETEROGENEITY_SIGMAS = 2.0
_MAX_RATE_VARIANCE = 1.0  # relative, so that a value without events is expected to have one at most
_EPSILON = 1e-300


@dataclass(frozen=True)
class StandardizedSide:
    """For each cell. None of the amounts is negative."""

    observed: FloatArray
    expected: FloatArray
    event_sizes: FloatArray  # the variance of `observed` over its mean


def standardize_sides(
    grids: tuple[AxisGrid, ...],
    visitors: Visitors | None,
    window: RatioAmounts,
    baseline: RatioAmounts,
    min_event_size: float,
) -> tuple[StandardizedSide, StandardizedSide]:
    """Model the baseline's rates, and apply them to the denominators of the window and of the baseline."""
    sides = window, baseline
    positives, negatives = ([np.maximum(sign * side.numerators, 0) for side in sides] for sign in (1, -1))
    positive_rates, negative_rates = (
        _fit_rates(
            grids,
            visitors,
            *(replace(side, numerators=part) for side, part in zip(sides, parts, strict=True)),
            min_event_size,
        )
        for parts in (positives, negatives)
    )
    # A negative amount that is observed counts as a positive one that was expected, which keeps their difference.
    observed = [part + negative_rates * side.denominators for part, side in zip(positives, sides, strict=True)]
    expected = [part + positive_rates * side.denominators for part, side in zip(negatives, sides, strict=True)]
    if visitors is None:
        sizes = [np.full(len(positive_rates), min_event_size)] * 2
    else:
        variance = visitors.estimate_rate_variance(observed[1], expected[1])
        sizes = [visitors.estimate_event_sizes(variance, *amounts) for amounts in zip(observed, expected, strict=True)]
    return StandardizedSide(observed[0], expected[0], sizes[0]), StandardizedSide(observed[1], expected[1], sizes[1])


def _fit_rates(
    grids: tuple[AxisGrid, ...],
    visitors: Visitors | None,
    window: RatioAmounts,
    baseline: RatioAmounts,
    min_event_size: float,
) -> FloatArray:
    """Fit a product of factors, one for each grid and one for the cell itself, each shrunk by empirical Bayes."""
    numerators, denominators = baseline.numerators, baseline.denominators
    if not numerators.any():
        # Half of the window's smallest event stands in for none, so that every lift is finite.
        events = window.numerators[window.numerators > 0]
        return np.full(len(numerators), events.min() / 2 / denominators.sum() if len(events) else 0.0)
    rates = np.full(len(numerators), numerators.sum() / denominators.sum())
    partitions = [grid.codes for grid in sorted(grids, key=lambda grid: grid.size)]
    # A factor for a value that the window lacks would only hide the variance between visitors.
    is_shared = [sum_by_code(codes, window.denominators) > 0 for codes in partitions]
    for _ in range(_BACKFITTING_PASSES):
        if visitors is None:
            event_sizes = np.full(len(rates), min_event_size)
        else:
            variance = visitors.estimate_rate_variance(numerators, rates * denominators)
            event_sizes = visitors.estimate_event_sizes(variance, numerators, rates * denominators)
        for codes, shared in zip(partitions, is_shared, strict=True):
            factors = _estimate_factors(codes, numerators, rates * denominators, event_sizes)
            rates = rates * np.where(shared, factors, 1)[codes]
    if visitors is None:
        rates = rates * _estimate_factors(np.arange(len(rates)), numerators, rates * denominators, event_sizes)
    return rates


def _estimate_factors(
    codes: IntArray, observed: FloatArray, expected: FloatArray, event_sizes: FloatArray
) -> FloatArray:
    """Return each code's posterior mean of observed over expected, under a gamma prior fitted by moments."""
    observed_sums, expected_sums = sum_by_code(codes, observed), sum_by_code(codes, expected)
    pooled = observed + expected
    sizes = (sum_by_code(codes, pooled * event_sizes) + _EPSILON) / (observed_sums + expected_sums + _EPSILON)
    observed_events, expected_events = observed_sums / sizes, expected_sums / sizes
    # Codes that expect less than one event say little about the spread, and are weighted down.
    weights = 1 / (1 + expected_events)
    surplus = (np.square(observed_events - expected_events) - expected_events) * weights
    standard_error = np.sqrt(np.square(weights) @ (expected_events + 2 * np.square(expected_events)))
    variance = (surplus.sum() - _HETEROGENEITY_SIGMAS * standard_error) / (np.square(expected_events) @ weights)
    if not variance > 0:
        return np.ones(len(sizes))
    prior_events = 1 / min(variance, _MAX_RATE_VARIANCE)
    factors: FloatArray = (observed_events + prior_events) / (expected_events + prior_events)
    return factors
