"""The samples that `summarize` searches. That of the patterns has a column for each level of each graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from tsum_spark.analyses.anomalies.axes import list_sample_expressions
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.sketch import extrapolate_distinct_count
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import sample_datasets
from tsum_spark.dataset.sample import SamplingOptions, draw_sample
from tsum_spark.progress import log_step

_PATTERN_SAMPLING = SamplingOptions(sample_rows=50_000, max_complete_rows=150_000, max_cells=4_000_000)
_IDENTIFIER_MIN_VALUES = 100
_IDENTIFIER_MIN_VALUES_PER_ROW = 0.9
_IDENTIFIER_MAX_VALUE_SHARE = 0.02
_IDENTIFIER_REASON = "nearly every row has a value of its own"


@dataclass(frozen=True)
class LevelSample:
    dataset: Dataset
    sample: EncodedSample
    distinct_counts: Sequence[int]  # of each attribute's values in the table

    @property
    def level_counts(self) -> list[int]:
        return [len(graph.levels) for graph in self.dataset.graphs]

    @property
    def raw_indexes(self) -> list[int]:
        """The index in the sample of each attribute's own values."""
        return list(map(int, np.cumsum([0, *self.level_counts])[:-1]))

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
            list(compress(self.distinct_counts, is_kept)),
        )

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


def sample_levels(dataset: Dataset, sample_rows: int | None, seed: int) -> LevelSample:
    """Draw the sample of the pattern search, which also confirms the column types."""
    sampling = _PATTERN_SAMPLING.override(sample_rows, seed)
    [drawn] = sample_datasets([dataset], lambda datasets: list(map(list_level_expressions, datasets)), sampling)
    sample, profile = drawn.sample, drawn.dataset.profile
    sampled = LevelSample(drawn.dataset, sample, ())
    share = 1 if sample.is_complete or profile is None else len(sample.weights) / profile.distinct_row_count
    counts = [extrapolate_distinct_count(np.bincount(sample.codes[:, index]), share) for index in sampled.raw_indexes]
    return replace(sampled, distinct_counts=counts)


def draw_anomaly_sample(dataset: Dataset, sample_rows: int | None, seed: int) -> EncodedSample:
    log_step("Sampling for anomalies")
    expressions, sampling = list_sample_expressions(dataset), SamplingOptions().override(sample_rows, seed)
    return draw_sample(dataset.frame_with_lookups, expressions, dataset.metric.weight, dataset.profile, sampling)


def list_level_expressions(dataset: Dataset) -> list[str]:
    return [level.sql for graph in dataset.graphs for level in graph.levels]
