"""The numerator that each cell would have at the baseline's rates, so that a shift in the mix is no change of rate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.search.axes import AxisGrid

_BACKFITTING_PASSES = 2  # the first gives a correlated column's effect to whichever is fitted first
_HETEROGENEITY_SIGMAS = 2.0  # a column whose values share one rate gets factors in about one table of 40
_MAX_RATE_VARIANCE = 1.0  # relative, so that a value without events is expected to have one at most
_EPSILON = 1e-300


class StandardizedSide(NamedTuple):
    """For each cell. None of the amounts is negative."""

    observed: FloatArray
    expected: FloatArray
    event_sizes: FloatArray  # the variance of `observed` over its mean


@dataclass(frozen=True)
class EventModel:
    """How much of a numerator is one independent event: a purchase's amount, or all clicks of a flagged visitor."""

    min_size: float
    visitors: IntArray | None  # each cell's

    def estimate_sizes(self, observed: FloatArray, expected: FloatArray) -> FloatArray:
        """However far one visitor is from what is expected of it, it counts as about one event."""
        if self.visitors is None:
            return np.full(len(observed), self.min_size)
        cell_size = np.square(observed - expected).sum() / max(observed.sum(), expected.sum(), _EPSILON)
        observed, expected = (sum_by_code(self.visitors, amounts) for amounts in (observed, expected))
        visitor_sizes = np.square(observed - expected) / (observed + expected + _EPSILON)
        sizes: FloatArray = np.maximum(cell_size, visitor_sizes)[self.visitors]
        return sizes


def standardize_sides(
    grids: tuple[AxisGrid, ...], events: EventModel, window: RatioAmounts, baseline: RatioAmounts
) -> list[StandardizedSide]:
    """Model the baseline's rates, and apply them to the denominators of the window and of the baseline."""
    positive_rates, negative_rates = (
        _fit_rates(grids, events, window.select_sign(sign), baseline.select_sign(sign)) for sign in (1, -1)
    )
    sides = []
    for side in (window, baseline):
        # A negative amount that is observed counts as a positive one that was expected, which keeps their difference.
        observed = side.select_sign(1).numerators + negative_rates * side.denominators
        expected = side.select_sign(-1).numerators + positive_rates * side.denominators
        sides.append(StandardizedSide(observed, expected, events.estimate_sizes(observed, expected)))
    return sides


def _fit_rates(
    grids: tuple[AxisGrid, ...], events: EventModel, window: RatioAmounts, baseline: RatioAmounts
) -> FloatArray:
    """Fit a product of shrunken factors: one for each grid and, if cells recur, one for the cell itself."""
    numerators, denominators = baseline.numerators, baseline.denominators
    if not numerators.any():
        # Half of the window's smallest event stands in for none, so that every lift is finite.
        amounts = window.numerators[window.numerators > 0]
        return np.full(len(numerators), amounts.min() / 2 / denominators.sum() if len(amounts) else 0.0)
    rates = np.full(len(numerators), numerators.sum() / denominators.sum())
    for _ in range(_BACKFITTING_PASSES):
        event_sizes = events.estimate_sizes(numerators, rates * denominators)
        for grid in sorted(grids, key=lambda grid: grid.size):
            factors = _estimate_factors(grid.codes, numerators, rates * denominators, event_sizes)
            # A factor for a value that the window lacks would only hide the variance between visitors.
            rates = rates * np.where(sum_by_code(grid.codes, window.denominators) > 0, factors, 1)[grid.codes]
    if events.visitors is None:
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
