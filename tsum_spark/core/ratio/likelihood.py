"""How well one lift fits a group of cells, when each cell's rate also moves by a random factor of its own."""

import math

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code

# The gamma shape of a cell's own factor: a standard deviation of 0.2. On RobustSpot, 10 does as well and 60 worse.
_CELL_SHAPE = 25.0
_NEWTON_ITERATIONS = 6  # a budget of work: the lift need not be exact, as the gain is flat at its maximum
_MIN_LIFT = 1e-6  # keeps the logarithm finite


def classify_sizes(expected: FloatArray) -> IntArray:
    """Number the cells' size classes, within each of which `expected` varies by a factor of 2 at most."""
    exponents = np.frexp(expected / expected.max())[1]
    classes: IntArray = np.where(expected > 0, np.minimum(-exponents + 1, 60), 61).astype(np.intp)
    return classes


def compute_lift_gain(
    size_classes: IntArray, observed: FloatArray, expected: FloatArray, unit: float, sign: int
) -> float:
    """Return the negative binomial log-likelihood ratio, in bits, of the best lift in the direction of `sign`.

    A Poisson likelihood would follow the few largest cells, and cut a cause down to where it is strongest. Here a
    cell's weight stops growing at about `_CELL_SHAPE` expected events, each of size `unit`.
    """
    events, means = (sum_by_code(size_classes, amounts) / unit for amounts in (observed, expected))
    shapes = np.bincount(size_classes) * _CELL_SHAPE
    events, means, shapes = (amounts[shapes > 0] for amounts in (events, means, shapes))
    if not means.any():
        return float(events.sum()) * (sign > 0)
    lift = 1.0
    for _ in range(_NEWTON_ITERATIONS):
        weights = shapes / (shapes + lift * means)
        lift = max(float(events @ weights / (means @ weights)), _MIN_LIFT)
    if sign * (lift - 1) <= 0:
        return 0.0
    nats = events.sum() * math.log(lift) - (events + shapes) @ np.log1p((lift - 1) * means / (shapes + means))
    return float(nats) / math.log(2)
