"""Groups of visitors whose size ordinary visitors do not reach, or reach far less often: a scanner or a botnet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray

# A Pareto tail is fitted to the largest tenth of the reference sizes, within these counts. The body has other modes:
# a crawler's single request, and a page with its assets.
_TAIL_SHARE, _MIN_TAIL_COUNT, _MAX_TAIL_COUNT = 0.1, 6, 32
_MAX_EXTRAPOLATION_RATIO = 10.0  # to the largest reference size; past it, a visitor is an outlier whatever the fit
_MIN_TAIL_SCALE = 0.2  # the inverse of the Pareto index; tied counts would make it 0
_MIN_MEDIAN_RATIO = 2.0  # of any outlier's size to the reference's median
_MIN_THRESHOLD_RATIO = 3.0  # of a lone outlier's size to the tail's threshold
_MAX_FALSE_DISCOVERY_RATE = 0.2
_MAX_SIZE_GAP = 3.0  # the ratio of consecutive sizes above which they belong to different groups
_FENCE_IQRS, _MIN_FENCE_COUNT = 2.0, 16
_BAND_PADDING = 1.25
_MIN_TAIL_RATIO = 2.0
_GROUP_MARGIN_BITS = 9.0
_MAX_EXPECTED_VISITORS = 0.05  # at least as large as one outlier; about the rate of false alarms


class ParetoTail(NamedTuple):
    size_count: int
    threshold: float
    log_sum: float  # of the sizes' ratios to `threshold`


@dataclass(frozen=True)
class SizeDistribution:
    """The sizes of ordinary visitors, as the other side of the comparison shows them."""

    sizes: FloatArray  # positive and ascending
    exposure: float  # the number of visitors under test for each of these

    @cached_property
    def tail(self) -> ParetoTail:
        count = int(np.clip(_TAIL_SHARE * len(self.sizes), _MIN_TAIL_COUNT, _MAX_TAIL_COUNT))
        threshold = float(self.sizes[-count - 1])
        log_sum = float(np.log(self.sizes[-count:] / threshold).sum())
        return ParetoTail(count, threshold, max(log_sum, count * _MIN_TAIL_SCALE))

    def count_at_least(self, sizes: FloatArray) -> FloatArray:
        """Count the reference sizes from each of `sizes` up. In the tail, the count is the fitted one if larger."""
        count, threshold, log_sum = self.tail
        # The predictive distribution of the Hill estimator, which allows for the error in the Pareto index.
        fitted = count * (1 + np.log(np.maximum(sizes / threshold, 1)) / log_sum) ** -count
        fitted[sizes > _MAX_EXTRAPOLATION_RATIO * self.sizes[-1]] = 0
        counts: FloatArray = np.maximum(len(self.sizes) - self.sizes.searchsorted(sizes), fitted)
        return counts

    def count_between(self, low: float, high: float) -> float:
        from_low, from_high = self.count_at_least(np.array([low, high]))
        observed = self.sizes.searchsorted(high) - self.sizes.searchsorted(low)
        return float(max(from_low - from_high, observed))


def find_outlier_groups(sizes: FloatArray, reference: SizeDistribution, total: float) -> list[IntArray]:
    """Find the groups of visitors of similar size that `reference` does not explain, as indexes into `sizes`.

    Args:
        sizes: The weight of each visitor under test.
        reference: The ordinary sizes; more than six.
        total: The weight of all rows on the visitors' side.
    """
    candidates = np.flatnonzero(sizes >= _MIN_MEDIAN_RATIO * np.median(reference.sizes))
    order = candidates[np.argsort(-sizes[candidates], kind="stable")]
    groups = (_trim_group(sizes, group) for band in _find_bands(sizes, order, reference) for group in band)
    return [group for group in groups if _is_significant(sizes[group], sizes, reference, total)]


def _find_bands(sizes: FloatArray, order: IntArray, reference: SizeDistribution) -> Iterator[list[IntArray]]:
    """Yield the runs of `order` in which visitors most exceed their expected number, each split at its gaps."""
    while len(order):
        descending = sizes[order]
        # A boundary never separates equal sizes.
        boundaries = np.append(0, np.flatnonzero(np.diff(descending, append=0)) + 1)
        expected = np.append(0, reference.count_at_least(descending[boundaries[1:] - 1])) * reference.exposure
        surplus = boundaries - expected / _MAX_FALSE_DISCOVERY_RATE
        # Ordinary sizes above a band's largest member are no part of its expected number.
        above = np.append(reference.count_at_least(descending[boundaries[:-1]] * _BAND_PADDING), 0) * reference.exposure
        starts = boundaries - above / _MAX_FALSE_DISCOVERY_RATE
        starts[0] = 0
        gains = surplus[1:] - np.minimum.accumulate(starts[:-1])
        last = int(np.argmax(gains))
        if gains[last] <= 0:
            return
        start, end = boundaries[np.argmin(starts[: last + 1])], boundaries[last + 1]
        band = descending[start:end]
        yield np.split(order[start:end], np.flatnonzero(band[:-1] > _MAX_SIZE_GAP * band[1:]) + 1)
        order = order[:start]


def _trim_group(sizes: FloatArray, group: IntArray) -> IntArray:
    """Drop the members below Tukey's fence: the largest ordinary visitors, which adjoin a botnet's sizes."""
    if len(group) < _MIN_FENCE_COUNT:
        return group
    lower, upper = np.quantile(sizes[group], [0.25, 0.75])
    members: IntArray = group[sizes[group] >= lower / max((upper / lower) ** _FENCE_IQRS, _BAND_PADDING**2)]
    return members


def _is_significant(sizes: FloatArray, all_sizes: FloatArray, reference: SizeDistribution, total: float) -> bool:
    count, smallest = len(sizes), float(sizes.min())
    # An outlier that is much of its side costs more to miss, so it gets the benefit of more doubt.
    allowance = max(_MAX_EXPECTED_VISITORS * math.sqrt(count), (float(sizes.sum()) / total) ** 2 / 2)
    expected_larger = reference.count_at_least(np.array([smallest]))[0] * reference.exposure
    if expected_larger <= allowance and smallest >= _MIN_THRESHOLD_RATIO * reference.tail.threshold:
        return True
    # Visitors that merely shift from one size to another leave the tail as it was.
    if np.count_nonzero(all_sizes >= smallest) < _MIN_TAIL_RATIO * expected_larger:
        return False
    # The Chernoff bound of the negative binomial distribution that predicts this side's count from the other's.
    reference_count = reference.count_between(smallest / _BAND_PADDING, float(sizes.max()) * _BAND_PADDING)
    shape, expected = reference_count + 1, (reference_count + 0.5) * reference.exposure
    ratio = (shape + expected) / (shape + count)
    bits = count * math.log2(count / expected * ratio) + shape * math.log2(ratio)
    return count > expected and bits > _GROUP_MARGIN_BITS
