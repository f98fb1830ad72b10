"""Searching a sample of a table for anomalies, dominant values and the largest visitors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tsum_spark.analyses.anomalies.axes import SearchSpace, build_search_space
from tsum_spark.core.anomalies.search import SampledAnomaly, find_anomalies
from tsum_spark.core.anomalies.timeline import TimeBinAxis
from tsum_spark.core.arrays import sum_by_code
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.search.axes import Term, ValueAxis, ValueTerm
from tsum_spark.core.visitors.identification import find_visitor_column
from tsum_spark.core.visitors.weight_units import infer_observation_weights
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.progress import log_step
from tsum_spark.results.condition import Condition

_MAX_SOURCES = 10
_MIN_DOMINANT_SHARE, _MAX_DOMINANT_VALUES_PER_COLUMN, _MAX_DOMINANT_COLUMNS = 0.1, 3, 12
_MIN_DOMINANT_LIFT = 1.5  # over an even share


@dataclass(frozen=True)
class AnomalySearch:
    """What a sample proposes."""

    space: SearchSpace
    is_complete: bool  # the sample is the whole table
    anomalies: Sequence[SampledAnomaly]
    unlisted_count: int
    visitor_column: str | None
    sources: Sequence[ValueTerm]
    dominant_terms: Sequence[Term]

    def find_interval_term(self, anomaly: SampledAnomaly) -> Term | None:
        terms = anomaly.candidate.terms
        return next((term for term in terms if isinstance(self.space.axes[term.axis].axis, TimeBinAxis)), None)

    def decode_conditions(self, anomaly: SampledAnomaly) -> tuple[Condition, ...]:
        """Return the anomaly's conditions, with its interval last."""
        terms = sorted(anomaly.candidate.terms, key=lambda term: term == self.find_interval_term(anomaly))
        return tuple(self.space.decode_term(term).condition for term in terms)


def search_anomalies(
    dataset: Dataset, sample: EncodedSample, max_count: int, is_exhaustive: bool = True
) -> AnomalySearch:
    """Search `sample`, which has the columns `list_sample_expressions(dataset)`, for at most `max_count` anomalies."""
    log_step("Searching for anomalies")
    space, weights = build_search_space(dataset, sample), sample.weights
    axes = [entry.axis for entry in space.axes]
    visitors = find_visitor_column(axes, weights)
    [unit] = infer_observation_weights([sample], sample.row_count, bool(dataset.metric.weight.attribute)).units
    if unit < 1:  # The weights are amounts such as costs, of which a row, and not a cent, is one observation.
        unit = float(np.median(weights))
    anomalies = (
        find_anomalies(axes, weights, unit, visitors, space.outcome, is_exhaustive) if max_count and axes else []
    )
    visitor_axis = visitors.axis if visitors else None
    columns = sorted(_list_dominant_terms(space), key=lambda column: -column[0])[:_MAX_DOMINANT_COLUMNS]
    return AnomalySearch(
        space,
        sample.is_complete,
        anomalies[:max_count],
        len(anomalies[max_count:]),
        None if visitor_axis is None else axes[visitor_axis].column,
        _list_largest_sources(space, visitor_axis),
        [term for _, terms in columns for term in terms],
    )


def _list_largest_sources(space: SearchSpace, visitor_axis: int | None) -> list[ValueTerm]:
    """Addresses or ids that are too few to count visitors by are still the table's sources."""
    axes = {index: entry.axis for index, entry in enumerate(space.axes) if isinstance(entry.axis, ValueAxis)}
    index = next((index for index, axis in axes.items() if axis.is_host or axis.is_visitor_id), None)
    if (index := index if visitor_axis is None else visitor_axis) is None:
        return []
    sums = sum_by_code(axes[index].codes, space.weights)[1:]
    codes = np.argsort(-sums, kind="stable")[: min(np.count_nonzero(sums), _MAX_SOURCES)] + 1
    return [ValueTerm(index, (int(code),)) for code in codes]


def _list_dominant_terms(space: SearchSpace) -> Iterator[tuple[float, list[Term]]]:
    """Yield each column's dominant values, after the divergence of its top value from an even share."""
    weights = space.weights
    for index, entry in enumerate(space.axes):
        if (values := entry.raw_values) is None or values.null_count == len(values):
            continue
        shares = sum_by_code(entry.axis.codes, weights, entry.axis.size)[1:] / weights.sum()
        min_share = max(_MIN_DOMINANT_SHARE, min(_MIN_DOMINANT_LIFT / len(values), 0.99))
        dominant = np.flatnonzero(shares >= min_share)
        dominant = dominant[np.argsort(-shares[dominant], kind="stable")][:_MAX_DOMINANT_VALUES_PER_COLUMN]
        if len(dominant):
            divergence = shares[dominant[0]] * math.log2(shares[dominant[0]] * len(values))
            yield divergence, [ValueTerm(index, (int(value_index) + 1,)) for value_index in dominant]
