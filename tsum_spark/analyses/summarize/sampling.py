"""The sample that `summarize` searches: a column for each level of each graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tsum_spark.analyses.anomalies.axes import list_expressions
from tsum_spark.analyses.anomalies.detection import DEFAULT_SAMPLING, draw_anomaly_sample
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.dataset.caching import cache_sample_candidates
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import is_small, profile_dataset, sample_datasets
from tsum_spark.dataset.sample import SamplingOptions

_DEFAULT_SAMPLING = SamplingOptions(sample_rows=50_000, max_complete_rows=150_000, max_cells=4_000_000)
_ESTIMATE_TOLERANCE = 1.05  # about two standard errors of the profile's distinct counts
_IDENTIFIER_MIN_VALUES = 100
_IDENTIFIER_MIN_VALUES_PER_ROW = 0.9
_IDENTIFIER_MAX_VALUE_SHARE = 0.02
_IDENTIFIER_REASON = "nearly every row has a value of its own"


@dataclass(frozen=True)
class LevelSample:
    dataset: Dataset
    sample: EncodedSample

    @property
    def level_counts(self) -> list[int]:
        return [len(graph.levels) for graph in self.dataset.graphs]

    @property
    def raw_indexes(self) -> list[int]:
        """The index in the sample of each attribute's own values."""
        return list(map(int, np.cumsum([0, *self.level_counts])[:-1]))

    @property
    def distinct_counts(self) -> list[int]:
        sampled_counts = [len(self.sample.values[index]) for index in self.raw_indexes]
        profile = self.dataset.profile
        if self.sample.is_complete or profile is None:
            return sampled_counts
        names = [column.name for column in self.dataset.attributes]
        estimates = [min(profile.distinct_counts.get(name, 0), profile.row_count) for name in names]
        return [
            count if estimate <= _ESTIMATE_TOLERANCE * count and self._has_no_singleton(index) else max(count, estimate)
            for index, count, estimate in zip(self.raw_indexes, sampled_counts, estimates, strict=True)
        ]

    def drop_identifiers(self) -> "LevelSample":
        """Leave out the columns in which nearly every row has a value of its own, unless levels group them."""
        dataset, identifiers = self.dataset, self._find_identifiers()
        if not identifiers:
            return self
        is_kept = [attribute.name not in identifiers for attribute in dataset.attributes]
        graphs = tuple(graph for graph in dataset.graphs if graph.attribute.name not in identifiers)
        left_out = {**dataset.left_out, **dict.fromkeys(identifiers, _IDENTIFIER_REASON)}
        return LevelSample(
            replace(dataset, attributes=tuple(graph.attribute for graph in graphs), graphs=graphs, left_out=left_out),
            self.sample.select_columns(np.flatnonzero(np.repeat(is_kept, self.level_counts))),
        )

    def _has_no_singleton(self, index: int) -> bool:
        """A sample in which no value occurs only once has seldom missed any."""
        return bool(np.bincount(self.sample.codes[:, index]).min() > 1)

    def _find_identifiers(self) -> list[str]:
        sample, profile = self.sample, self.dataset.profile
        total = sample.weights.sum()
        row_count = max(profile.total_weight if profile else total, len(sample.weights))
        return [
            graph.attribute.name
            for graph, index, distinct in zip(self.dataset.graphs, self.raw_indexes, self.distinct_counts, strict=True)
            if len(graph.levels) == 1
            and distinct >= max(_IDENTIFIER_MIN_VALUES, _IDENTIFIER_MIN_VALUES_PER_ROW * row_count)
            and np.bincount(sample.codes[:, index], sample.weights).max() <= _IDENTIFIER_MAX_VALUE_SHARE * total
        ]


@contextmanager
def sample_table(
    dataset: Dataset, sample_rows: int | None, seed: int
) -> Iterator[tuple[LevelSample, Callable[[], EncodedSample]]]:
    """Yield the sample of the pattern search, and a function that draws that of the anomaly search.

    One Spark job collects both for a small table.
    """
    sampling = _DEFAULT_SAMPLING.override(sample_rows, seed)
    if not is_small(dataset, sampling):
        dataset = profile_dataset(dataset, count_distinct=True)
    with cache_sample_candidates(dataset, DEFAULT_SAMPLING.override(sample_rows, seed)) as dataset:
        [sampled] = sample_datasets([dataset], _build_expressions, sampling)
        dataset, sample = replace(sampled.dataset, sample_candidates=None), sampled.sample
        if dataset.profile is None:
            levels, others = np.split(np.arange(len(sample.values)), [len(_list_level_expressions(dataset))])
            yield LevelSample(dataset, sample.select_columns(levels)), partial(sample.select_columns, others)
        else:
            yield LevelSample(dataset, sample), partial(draw_anomaly_sample, sampled.dataset, sample_rows, seed)


def _build_expressions(datasets: Sequence[Dataset]) -> list[list[str]]:
    [dataset] = datasets
    anomaly_expressions = list_expressions(dataset.graphs) if dataset.profile is None else []
    return [[*_list_level_expressions(dataset), *anomaly_expressions]]


def _list_level_expressions(dataset: Dataset) -> list[str]:
    return [level.sql for graph in dataset.graphs for level in graph.levels]
