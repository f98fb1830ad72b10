"""The weight of one event, inferred from the weights themselves, so that no result depends on their unit."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.encoding import EncodedSample

_MAX_MULTIPLE = 100_000  # of the quantum, for the smallest weight; past it, the weights are continuous
_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 1e-7, 1e-11  # the rounding error of sums of decimal fractions
_MAX_ROUNDED_ROWS = 64  # a table that is short enough to have been typed
_ROUNDED_EVENTS_PER_QUANTUM = 100  # such tables are usually rounded to hundreds


class ObservationWeights(NamedTuple):
    units: list[float]  # for each sample, the table's weight that counts as one observation
    are_event_counts: bool  # those observations vary by chance at least as a Poisson process does


def infer_observation_weights(
    samples: Sequence[EncodedSample], row_count: int, is_weighted: bool
) -> ObservationWeights:
    """Return the weight of one sampled row or, if all `samples` are complete, of one event.

    Args:
        samples: One table, or the sides of a comparison.
        row_count: The number of rows of all the tables before equal rows were merged.
        is_weighted: Whether the weights are sums of a column, rather than numbers of rows.
    """
    if is_weighted and all(sample.is_complete for sample in samples):
        first, *others = (sample.weights for sample in samples)
        event_weight = infer_event_weight(first, np.concatenate([first[:0], *others]), row_count)
        return ObservationWeights([event_weight or float(first.mean())] * len(samples), event_weight is not None)
    # Sampled rows all have the same weight, except those heavy enough to be kept for certain.
    units = [
        (float(sample.weights.mean()) if is_weighted else 1.0) if sample.is_complete else float(sample.weights.min())
        for sample in samples
    ]
    return ObservationWeights(units, True)


def find_quantum(weights: FloatArray) -> float | None:
    """Return the greatest common divisor of positive `weights`, such as one click or one cent, or None."""
    smallest = float(weights.min())
    ratios, multiple = np.unique(weights) / smallest, 1
    while multiple <= _MAX_MULTIPLE:
        scaled = ratios * multiple
        is_fractional = np.abs(scaled - np.rint(scaled)) > _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * scaled
        if not is_fractional.any():
            return smallest / multiple
        multiple *= max(Fraction(scaled[is_fractional][0]).limit_denominator(_MAX_MULTIPLE).denominator, 2)
    return None


def infer_event_weight(window: FloatArray, baseline: FloatArray, row_count: int) -> float | None:
    """Return the least weight that one event can have, or None if the weights are continuous.

    Args:
        window: The weight of each distinct row of the window.
        baseline: The same for the baseline.
        row_count: The number of rows of both sides before equal rows were merged. Each is at least one event.
    """
    weights = np.concatenate([window, baseline])
    quantum = find_quantum(weights)
    if quantum and (mean_weight := float(weights.sum()) / row_count) < quantum * (1 - _ABSOLUTE_TOLERANCE):
        return mean_weight
    if quantum is None or max(len(window), len(baseline)) > _MAX_ROUNDED_ROWS:
        return quantum
    # The counts of a short table seldom recur on the other side, unless they are rounded: 100 and 500, not 1 and 5.
    window_counts, baseline_counts = (Counter(np.rint(side / quantum).tolist()) for side in (window, baseline))
    is_rounded = 2 * (window_counts & baseline_counts).total() >= len(window) and weights.max() > 1.5 * quantum
    return quantum / _ROUNDED_EVENTS_PER_QUANTUM if is_rounded else quantum
