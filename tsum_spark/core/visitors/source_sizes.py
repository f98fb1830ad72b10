"""The distribution of rows per source (a host or a value), and the sizes that ordinary traffic does not explain."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.search.significance import compute_poisson_evidence

Key = TypeVar("Key", bound=Hashable)

BINS_PER_DOUBLING = 8

_BIN_RADIUS = 5  # row counts within a factor of about 1.5 are compared
_MAX_FALSE_DISCOVERY_RATE = 0.2
_MIN_EVIDENCE_BITS = 5  # one source of a size needs fewer than about 0.01 to be expected


def get_size_bin(row_count: float) -> int:
    """Return the logarithmic histogram bin of a positive `row_count`."""
    return math.floor(BINS_PER_DOUBLING * math.log2(row_count) + 0.5)


def find_overrepresented(row_counts: Mapping[Key, float], expected_histogram: Mapping[int, float]) -> set[Key]:
    """Find the sources whose size is far more frequent in a cause than ordinary traffic predicts.

    A cause also matches ordinary visitors, most of whom are absent from the baseline too, so only size separates
    them from attackers. Expected over observed sources of about one size is the local false discovery rate.

    Args:
        row_counts: The positive row count of each source within the cause.
        expected_histogram: The number of ordinary sources expected within the cause, by `get_size_bin`.
    """
    size_bins = {key: get_size_bin(row_count) for key, row_count in row_counts.items()}
    histogram = Counter(size_bins.values())

    def is_overrepresented(size_bin: int) -> bool:
        band = range(size_bin - _BIN_RADIUS, size_bin + _BIN_RADIUS + 1)
        expected = sum(expected_histogram.get(index, 0) for index in band)
        observed = sum(histogram[index] for index in band)
        is_significant = compute_poisson_evidence(observed, expected) >= _MIN_EVIDENCE_BITS
        return is_significant and expected <= _MAX_FALSE_DISCOVERY_RATE * observed

    selected_bins = set(filter(is_overrepresented, histogram))
    return {key for key, size_bin in size_bins.items() if size_bin in selected_bins}


# A Pareto tail is fitted to the largest tenth of the reference sizes, within these counts. The body has other modes:
# a crawler's single request, and a page with its assets.
_TAIL_SHARE, _MIN_TAIL_COUNT, _MAX_TAIL_COUNT = 0.1, 6, 32
_MIN_TAIL_SCALE = 0.2  # the inverse of the Pareto index; tied counts would make it 0
_MAX_EXTRAPOLATION_RATIO = 10.0  # to the largest reference size; past it, no ordinary source is expected
_MIN_EXPECTED = 1e-9  # keeps the logarithm finite


@dataclass(frozen=True)
class SizeDistribution:
    """The sizes of ordinary sources, with a fitted tail for sizes that a finite reference does not reach."""

    sizes: FloatArray  # positive and ascending; at least one
    counts: IntArray | None = None  # the number of sources of each size; by default 1

    @cached_property
    def _counts_below(self) -> IntArray:
        return np.append(0, np.cumsum(np.ones(len(self.sizes), int) if self.counts is None else self.counts))

    @property
    def source_count(self) -> int:
        return int(self._counts_below[-1])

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
    sizes: FloatArray, reference: SizeDistribution, population: float, margin: float = 1.0, min_bits: float = 4.0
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
    ends = np.flatnonzero(np.diff(sizes[order], append=0)) + 1  # a group never separates equal sizes
    expected = np.maximum(population * reference.compute_share_at_least(sizes[order[ends - 1]] / margin), _MIN_EXPECTED)
    groups, start = [], 0
    while len(ends):
        counts = ends - start
        bits = (counts * np.log(counts / expected) - counts + expected) / math.log(2)
        bits[expected > _MAX_FALSE_DISCOVERY_RATE * counts] = 0
        best = int(np.argmax(bits))
        if bits[best] < min_bits:
            break
        groups.append(order[start : ends[best]])
        start, ends, expected = int(ends[best]), ends[best + 1 :], expected[best + 1 :]
    return groups
