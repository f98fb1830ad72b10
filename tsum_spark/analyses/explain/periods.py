"""The relative duration of two sides whose times are only labels of periods, as in a daily report."""

from tsum_spark.analyses.explain.features import Feature
from tsum_spark.analyses.explain.sample_pool import PooledSample
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.hierarchy.scales import TimeScale


def count_baseline_periods(
    window: Dataset, features: list[Feature], pool: PooledSample, time_column: str | None = None
) -> float | None:
    """Return the baseline's number of distinct times for each of the window's, in the first time column with both."""
    time_sql = {graph.scale.seconds for graph in window.graphs if isinstance(graph.scale, TimeScale)}
    for index, feature in enumerate(features):
        if feature.sql[0] not in time_sql or time_column not in (None, feature.column):
            continue
        window_count, baseline_count = (len(stratum.sample.values[index].drop_null()) for stratum in pool.strata[:2])
        if window_count and baseline_count:
            return baseline_count / window_count
    return None
