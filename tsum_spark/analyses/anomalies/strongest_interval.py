"""The interval of a log's strongest anomaly, which is the default window of `explain`."""

from dataclasses import dataclass

from tsum_spark.analyses.anomalies.axes import list_sample_expressions
from tsum_spark.analyses.anomalies.detection import search_anomalies
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import sample_datasets
from tsum_spark.dataset.sample import SamplingOptions
from tsum_spark.results.condition import Condition, Predicate

_MAX_ANOMALIES = 10


@dataclass(frozen=True)
class AnomalyInterval:
    interval: Predicate
    conditions: tuple[Condition, ...]  # of the anomaly, with the interval last


def find_strongest_interval(dataset: Dataset, sample_rows: int | None, seed: int) -> AnomalyInterval | None:
    """Return the interval of the strongest anomaly that has one."""
    sampling = SamplingOptions().override(sample_rows, seed)
    [sampled] = sample_datasets([dataset], lambda datasets: list(map(list_sample_expressions, datasets)), sampling)
    search = search_anomalies(sampled.dataset, sampled.sample, _MAX_ANOMALIES, is_exhaustive=False)
    for anomaly in search.anomalies:
        if term := search.find_interval_term(anomaly):
            return AnomalyInterval(search.space.decode_term(term), search.decode_conditions(anomaly))
    return None
