"""Columns that only repeat a ratio's numerator, as the time of an install repeats the flag `installed`."""

import numpy as np

from tsum_spark.core.arrays import IntArray, sum_by_code
from tsum_spark.core.ratio.amounts import RatioAmounts

REASON_RESTATES_NUMERATOR = "it only tells which rows have a numerator"

_MAX_ERROR_SHARE = 0.01  # not measured: it allows a few rows in which the two columns disagree


def restates_numerator(codes: IntArray, side: RatioAmounts) -> bool:
    """Return whether one value, usually null, marks most rows, and exactly those that have no numerator."""
    magnitudes = np.abs(side.numerators)
    empty_sums = sum_by_code(codes, side.denominators * (magnitudes == 0))
    code = empty_sums.argmax()
    return bool(
        empty_sums[code] > max((1 - _MAX_ERROR_SHARE) * empty_sums.sum(), side.denominators.sum() / 2)
        and magnitudes[codes == code].sum() < _MAX_ERROR_SHARE * magnitudes.sum()
    )
