"""The sample that `summarize` searches: a column for each level of each graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from tsum_spark.analyses.anomalies.axes import list_sample_expressions
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.sketch import extrapolate_distinct_count
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import sample_datasets
from tsum_spark.dataset.sample import SamplingOptions, draw_sample
from tsum_spark.hierarchy.address_scale import AddressScale
from tsum_spark.inference.canonical_forms import find_canonical_type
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


def sample_table(
    dataset: Dataset, sample_rows: int | None, seed: int
) -> tuple[LevelSample, Callable[[], EncodedSample]]:
    """Return the sample of the pattern search, and a function that draws that of the anomaly search.

    One Spark job collects both for a small table.
    """
    [sampled] = sample_datasets([dataset], _build_expressions, _PATTERN_SAMPLING.override(sample_rows, seed))
    dataset, sample = sampled.dataset, sampled.sample
    if dataset.profile:
        sampling = SamplingOptions().override(sample_rows, seed)
        return _build_level_sample(dataset, sample), partial(_draw_anomaly_sample, dataset, sampling)
    levels, others = np.split(np.arange(len(sample.values)), [len(list_level_expressions(dataset))])
    return _build_level_sample(dataset, sample.select_columns(levels)), partial(sample.select_columns, others)


def _draw_anomaly_sample(dataset: Dataset, sampling: SamplingOptions) -> EncodedSample:
    """This larger sample may hold an address that a short `where` misses. Its counts are then not those of `where`."""
    log_step("Sampling for anomalies")
    expressions = list_sample_expressions(dataset)
    sample = draw_sample(dataset.frame_with_lookups, expressions, dataset.metric.weight, dataset.profile, sampling)
    values_by_sql = dict(zip(expressions, sample.values, strict=True))
    has_exact_counts = sample.is_complete and all(
        find_canonical_type(graph.scale.address_format, values_by_sql[graph.scale.address])
        for graph in dataset.graphs
        if isinstance(graph.scale, AddressScale) and graph.scale.address_format.is_canonical
    )
    return replace(sample, is_complete=has_exact_counts)


def _build_level_sample(dataset: Dataset, sample: EncodedSample) -> LevelSample:
    sampled, profile = LevelSample(dataset, sample, ()), dataset.profile
    share = 1 if sample.is_complete or profile is None else len(sample.weights) / profile.distinct_row_count
    counts = [extrapolate_distinct_count(np.bincount(sample.codes[:, index]), share) for index in sampled.raw_indexes]
    return replace(sampled, distinct_counts=counts)


def _build_expressions(datasets: Sequence[Dataset]) -> list[list[str]]:
    [dataset] = datasets
    anomaly_expressions = list_sample_expressions(dataset) if dataset.profile is None else []
    return [[*list_level_expressions(dataset), *anomaly_expressions]]


def list_level_expressions(dataset: Dataset) -> list[str]:
    return [level.sql for graph in dataset.graphs for level in graph.levels]
