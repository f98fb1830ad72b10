"""The distribution of rows per source (a host or a value), and the sizes that ordinary traffic does not explain."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.search.significance import compute_g_bits

_MAX_FALSE_DISCOVERY_RATE = 0.2  # a judgement: a group is five times its expected number of sources
_CUT_TOLERANCE = 1.33  # a group reaches this ratio below its cut, which in simulations splits off the smallest bots
_MAX_NEIGHBOR_RATIO = 1.5  # between the sizes of sources that are evidence against each other
# A Pareto tail is fitted to the largest tenth of the reference sizes, within these counts. The body has other modes:
# a crawler's single request, and a page with its assets.
_TAIL_SHARE, _MIN_TAIL_COUNT, _MAX_TAIL_COUNT = 0.1, 6, 32
_MIN_TAIL_SCALE = 0.2  # the inverse of the Pareto index; tied counts would make it 0
_MAX_EXTRAPOLATION_RATIO = 10.0  # to the largest reference size; past it, no ordinary source is expected


@dataclass(frozen=True)
class SizeDistribution:
    """The sizes of ordinary sources, with a fitted tail for sizes that a finite reference does not reach."""

    sizes: FloatArray  # positive and ascending
    counts: IntArray | None = None  # the number of sources of each size; by default 1

    @cached_property
    def _counts_below(self) -> IntArray:
        return np.append(0, np.cumsum(np.ones(len(self.sizes), int) if self.counts is None else self.counts))

    @property
    def source_count(self) -> int:
        return int(self._counts_below[-1])

    @property
    def mean(self) -> float:
        return float(np.average(self.sizes, weights=self.counts))

    def get_quantile(self, share: float) -> float:
        return float(self._get_sizes_by_rank(np.array([int(share * (self.source_count - 1))]))[0])

    def compute_share_at_least(self, sizes: FloatArray) -> FloatArray:
        """Return the share of ordinary sources from each of `sizes` up: the observed one, or the fitted if larger."""
        total = self.source_count
        count = int(np.clip(_TAIL_SHARE * total, _MIN_TAIL_COUNT, _MAX_TAIL_COUNT))
        tail = self._get_sizes_by_rank(np.maximum(np.arange(total - count - 1, total), 0))
        log_sum = max(float(np.log(tail / tail[0]).sum()), count * _MIN_TAIL_SCALE)
        # The predictive distribution of the Hill estimator, which allows for the error in the Pareto index.
        fitted = count * (1 + np.log(np.maximum(sizes / tail[0], 1)) / log_sum) ** -count
        fitted[sizes > _MAX_EXTRAPOLATION_RATIO * tail[-1]] = 0
        observed = total - self._counts_below[self.sizes.searchsorted(sizes)]
        shares: FloatArray = np.minimum(np.maximum(observed, fitted) / total, 1)
        return shares

    def _get_sizes_by_rank(self, ranks: IntArray) -> FloatArray:
        return self.sizes[self._counts_below.searchsorted(ranks, side="right") - 1]


def find_oversized_groups(
    sizes: FloatArray,
    reference: SizeDistribution,
    population: float,
    margin: float = 1.0,
    min_bits: float = 4.0,
) -> list[IntArray]:
    """Find the groups of sources, as indexes into `sizes`, that ordinary sources seldom match in size.

    A group is the largest remaining sources, down to the size at which they most exceed their expected number. It is
    one scanner beyond the tail, or a botnet whose hosts would each pass for a large visitor.

    Args:
        sizes: The size of each source under test.
        reference: The sizes of ordinary sources.
        population: The number of sources that those under test are the largest of; at least `len(sizes)`.
        margin: The factor by which a group may shrink and still be oversized.
        min_bits: The evidence that a group needs. 4 bits is one source where 0.024 are expected.
    """
    order = np.argsort(-sizes, kind="stable")
    descending = sizes[order]
    expected = population * reference.compute_share_at_least(descending / margin)
    # A large ordinary visitor may be larger than a botnet's hosts, but it has few neighbors of its own size.
    lower, upper = (np.searchsorted(-descending, -descending * _MAX_NEIGHBOR_RATIO**power) for power in (-1, 1))
    is_member = expected <= _MAX_FALSE_DISCOVERY_RATE * (lower - upper)
    ends = np.flatnonzero(np.diff(descending, append=0)) + 1  # a group never separates equal sizes
    groups, start = [], 0
    while len(ends := ends[ends > start]):
        counts, means = ends - start, expected[ends - 1]
        bits = compute_g_bits(counts, means) - (counts - means) / math.log(2)
        bits[means > _MAX_FALSE_DISCOVERY_RATE * counts] = 0
        if bits.max() < min_bits:
            break
        end = int(np.count_nonzero(descending >= descending[ends[np.argmax(bits)] - 1] / _CUT_TOLERANCE))
        groups.append(order[start:end][is_member[start:end]])
        start = end
    return groups
