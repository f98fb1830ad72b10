"""Estimates of distinct counts and repeated rows, from per-bucket aggregates of hashed rows or from a sample."""

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray

_HASH_SPACE_SIZE = 2.0**64
_MIN_HEAVY_BUCKET_SIGMAS = 6  # chance alone then makes no bucket of 4,096 heavy
_MAX_HEAVY_BUCKET_SHARE = 1 / 16  # bounds the other rows that are shuffled along with the repeated ones
_SIGMAS_PER_MAD = 1.4826  # of a normal distribution
# Fitted to 7 Zipf columns sampled at 1% and 18 columns of real logs at 3%: 23 of the 25 are within a factor of 2.
_MAX_SHLOSSER_WEIGHT = 2 / 3


def estimate_distinct_count(min_hashes: IntArray, max_hashes: IntArray, bucket_count: int) -> int:
    """Estimate the number of distinct values from the minimum and maximum hash of each non-empty bucket.

    Those hashes are observed values. Unobserved values lie between them, at the density that the observed ones have in
    the rest of the hash space.
    """
    observed_count = len(min_hashes) + int(np.count_nonzero(min_hashes != max_hashes))
    covered_buckets = float(((max_hashes.astype(float) - min_hashes.astype(float)) / _HASH_SPACE_SIZE).sum())
    return round(observed_count * bucket_count / (bucket_count - covered_buckets))


def extrapolate_distinct_count(value_counts: IntArray, sampled_share: float) -> int:
    """Estimate a column's distinct values from the number of sampled rows that have each value.

    Chao and Lin's estimate is exact for equally frequent values, and too low for skewed ones, for which Shlosser's is
    too high. The skew of the rarest values says how far to move from the first to the second.
    """
    frequencies = np.bincount(value_counts, minlength=4)[1:].astype(float)
    once, twice, thrice = frequencies[:3]
    if not once or sampled_share >= 1:
        return len(value_counts)
    odds, counts = sampled_share / (1 - sampled_share), np.arange(1, len(frequencies) + 1)
    # Chao's bias correction adds 1 to `twice`, so that one rare value does not imply 1 / `odds` unseen ones. It is
    # scaled by the Good-Turing coverage, which keeps the estimate exact for a column of unique values.
    coverage = 1 - once / value_counts.sum()
    chao = once**2 / (2 * (twice + coverage) + once * odds)
    missed = frequencies * (1 - sampled_share) ** counts
    shlosser = once * missed.sum() / (odds * counts @ missed)
    skew = max(1 - 2 * twice**2 / (3 * once * thrice), 0) if thrice else 0  # 0 for Poisson counts
    return len(value_counts) + round(float(chao * (shlosser / chao) ** (_MAX_SHLOSSER_WEIGHT * skew)))


def find_heavy_buckets(bucket_ids: IntArray, row_counts: FloatArray, bucket_count: int) -> list[int]:
    """Return the buckets whose row count is so far above the median that they must hold many copies of one row."""
    loads = np.zeros(bucket_count)
    loads[bucket_ids] = row_counts
    median_load = np.median(loads)
    heaviest = np.argsort(-loads, kind="stable")[: int(bucket_count * _MAX_HEAVY_BUCKET_SHARE)]
    # Where most rows have a few copies, the loads vary more than Poisson counts do.
    deviation = max(np.sqrt(median_load + 1), _SIGMAS_PER_MAD * np.median(np.abs(loads - median_load)))
    threshold = median_load + _MIN_HEAVY_BUCKET_SIGMAS * deviation
    return sorted(heaviest[loads[heaviest] > threshold].tolist())
