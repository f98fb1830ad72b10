"""The distribution of rows per source (a host or a value), and the sizes that ordinary traffic does not explain."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TypeVar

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
