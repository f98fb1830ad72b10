"""How much of a numerator arrives as one independent event: a purchase's amount, or all clicks of a flagged visitor."""

from dataclasses import dataclass

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.explain.cells import hash_rows
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.search.axes import SearchAxis, ValueAxis

_MIN_TRANSIENT_SHARE = 0.25  # of the baseline's denominator, in clusters that the window lacks
_MIN_TRANSIENT_CLUSTERS = 30
_EPSILON = 1e-300


@dataclass(frozen=True)
class Clusters:
    """A partition of the cells into visitors, or the nearest thing to them that the columns show."""

    codes: IntArray
    is_transient: BoolArray  # for each cluster: the baseline has it and the window does not

    def sum_by_cluster(self, amounts: FloatArray) -> FloatArray:
        return sum_by_code(self.codes, amounts, len(self.is_transient))


def find_clusters(axes: tuple[SearchAxis, ...], window: RatioAmounts, baseline: RatioAmounts) -> Clusters | None:
    """Find the partition whose parts come and go, and vary the most. An aggregated table has none."""
    value_axes = [axis for axis in axes if isinstance(axis, ValueAxis)]
    partitions = [np.arange(len(window.numerators)), *(axis.codes for axis in value_axes)]
    if 1 < len(value_axes) < len(axes):
        # Where no column names the visitor, its rows still agree in everything but their time.
        partitions.append(np.unique(hash_rows(value_axes), return_inverse=True)[1])
    residuals = baseline.numerators - baseline.denominators * baseline.numerators.sum() / baseline.denominators.sum()
    best_clusters, max_variance = None, -1.0
    for codes in partitions:
        denominators = sum_by_code(codes, baseline.denominators)
        is_transient = (denominators > 0) & (sum_by_code(codes, window.denominators) == 0)
        transient_total = denominators[is_transient].sum()
        if is_transient.sum() < _MIN_TRANSIENT_CLUSTERS or transient_total < _MIN_TRANSIENT_SHARE * denominators.sum():
            continue
        variance = np.square(sum_by_code(codes, residuals)[is_transient]).sum() / transient_total
        if variance > max_variance:
            best_clusters, max_variance = Clusters(codes, is_transient), variance
    return best_clusters


def estimate_cluster_variance(clusters: Clusters, observed: FloatArray, expected: FloatArray) -> float:
    """Estimate the relative variance of a cluster's own rate from the baseline's amounts; 0 for independent cells."""
    cell_squares = clusters.sum_by_cluster(np.square(observed - expected))
    squares = np.square(clusters.sum_by_cluster(observed - expected))
    products = np.square(clusters.sum_by_cluster(expected)) - clusters.sum_by_cluster(np.square(expected))
    covariance, scale = ((amounts[clusters.is_transient]).sum() for amounts in (squares - cell_squares, products))
    return max(float(covariance / scale), 0.0) if scale > 0 else 0.0


def estimate_event_sizes(
    clusters: Clusters, cluster_variance: float, observed: FloatArray, expected: FloatArray
) -> FloatArray:
    """Estimate, for each cell of one side, the variance of its numerator over the mean.

    However far one cluster is from what is expected of it, it counts as about one event.
    """
    cluster_observed, cluster_expected = clusters.sum_by_cluster(observed), clusters.sum_by_cluster(expected)
    cell_size = np.square(observed - expected).sum() / max(observed.sum(), expected.sum(), _EPSILON)
    typical_sizes = cell_size + cluster_variance * cluster_expected
    observed_sizes = np.square(cluster_observed - cluster_expected) / (cluster_observed + cluster_expected + _EPSILON)
    sizes: FloatArray = np.maximum(typical_sizes, observed_sizes)[clusters.codes]
    return sizes
