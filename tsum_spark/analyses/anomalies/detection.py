"""Searching a sample of a table for anomalies and dominant values, and the results with their exact counts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from tsum_spark.analyses.anomalies.axes import SearchSpace, build_search_space, list_expressions
from tsum_spark.core.anomalies.search import SampledAnomaly, find_anomalies
from tsum_spark.core.anomalies.timeline import TimeBinAxis
from tsum_spark.core.arrays import BoolArray, sum_by_code
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.search.axes import Conjunction, Term, ValueTerm
from tsum_spark.dataset.aggregations.pattern_counts import PatternFilters
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.sample import SamplingOptions, draw_sample
from tsum_spark.progress import log_step
from tsum_spark.results.base import round_count
from tsum_spark.results.condition import Condition, compute_pattern_id
from tsum_spark.results.pattern import Trait
from tsum_spark.results.summary import Anomaly
from tsum_spark.spark.sql import join_with_and

# An attack of 0.1% of the rows has 300 sampled rows, whatever the size of the table.
DEFAULT_SAMPLING = SamplingOptions(sample_rows=300_000, max_complete_rows=500_000, max_cells=7_000_000)
_MAX_TRAITS = 3
_MIN_DOMINANT_SHARE, _MAX_DOMINANT_VALUES_PER_COLUMN, _MAX_DOMINANT_COLUMNS = 0.1, 3, 12
_MIN_DOMINANT_LIFT = 1.5  # over an even share


@dataclass(frozen=True)
class AnomalyCounts:
    first_match: Sequence[float]  # of each anomaly, in order
    matched: Mapping[PatternFilters, float]  # of each pattern in `AnomalySearch.patterns_to_count`


@dataclass(frozen=True)
class AnomalySearch:
    """What a sample proposes. Only `expected` is reported as the sample estimates it."""

    space: SearchSpace
    sample: EncodedSample
    anomalies: Sequence[SampledAnomaly]

    @cached_property
    def patterns_to_count(self) -> dict[PatternFilters, Conjunction]:
        patterns = [anomaly.terms for anomaly in self.anomalies]
        patterns += [(*anomaly.terms, trait) for anomaly in self.anomalies for trait in anomaly.traits[:_MAX_TRAITS]]
        patterns += [(term,) for term in self._dominant_terms]
        return {self.build_filters(pattern): pattern for pattern in patterns}

    def build_filters(self, pattern: Conjunction) -> PatternFilters:
        return tuple(self.space.decode_term(term).where for term in pattern)

    def find_interval_term(self, anomaly: SampledAnomaly) -> Term | None:
        return next((term for term in anomaly.terms if isinstance(self.space.axes[term.axis].axis, TimeBinAxis)), None)

    def decode_conditions(self, anomaly: SampledAnomaly) -> tuple[Condition, ...]:
        """Return the anomaly's conditions, with its interval last."""
        terms = sorted(anomaly.terms, key=lambda term: term == self.find_interval_term(anomaly))
        return tuple(self.space.decode_term(term).condition for term in terms)

    def count_in_sample(self) -> AnomalyCounts:
        """Return the counts, which are exact if the sample is complete."""
        weights, is_unmatched, first_match = self.sample.weights, np.ones(len(self.sample.weights), bool), []
        for anomaly in self.anomalies:
            is_match = self._match(anomaly.terms)
            first_match.append(float(weights[is_match & is_unmatched].sum()))
            is_unmatched &= ~is_match
        matched = {
            filters: float(weights[self._match(terms)].sum()) for filters, terms in self.patterns_to_count.items()
        }
        return AnomalyCounts(first_match, matched)

    def build_anomalies(self, counts: AnomalyCounts) -> tuple[Anomaly, ...]:
        pairs = zip(self.anomalies, counts.first_match, strict=True)
        return tuple(self._build_anomaly(anomaly, rows, counts.matched) for anomaly, rows in pairs)

    def build_dominant_values(self, counts: AnomalyCounts, total_rows: float) -> tuple[Trait, ...]:
        return tuple(self._build_trait((), term, counts.matched, total_rows) for term in self._dominant_terms)

    def _match(self, pattern: Conjunction) -> BoolArray:
        return reduce(np.logical_and, (term.match_codes(self.space.axes[term.axis].axis.codes) for term in pattern))

    def _build_anomaly(self, anomaly: SampledAnomaly, rows: float, matched: Mapping[PatternFilters, float]) -> Anomaly:
        conditions = self.decode_conditions(anomaly)
        matched_rows, expected = matched[self.build_filters(anomaly.terms)], float(f"{anomaly.expected:.3g}")
        return Anomaly(
            id=compute_pattern_id(conditions),
            conditions=conditions,
            where=join_with_and(self.build_filters(anomaly.terms)),
            matched_rows=round_count(matched_rows),
            rows=round_count(rows),
            expected=expected,
            excess=round_count(matched_rows - expected),
            traits=tuple(
                self._build_trait(anomaly.terms, trait, matched, matched_rows) for trait in anomaly.traits[:_MAX_TRAITS]
            ),
            time_column=conditions[-1].column if self.find_interval_term(anomaly) else None,
        )

    def _build_trait(
        self, pattern: Conjunction, term: Term, matched: Mapping[PatternFilters, float], total_rows: float
    ) -> Trait:
        predicate, rows = self.space.decode_term(term), matched[self.build_filters((*pattern, term))]
        return Trait(predicate.condition, float(f"{rows / total_rows:.9g}"), round_count(rows), predicate.where)

    @cached_property
    def _dominant_terms(self) -> list[Term]:
        """Each column's dominant values, starting with the column whose top value is furthest from an even share."""
        columns = sorted(self._list_dominant_terms(), key=lambda column: -column[0])
        return [term for _, terms in columns[:_MAX_DOMINANT_COLUMNS] for term in terms]

    def _list_dominant_terms(self) -> Iterator[tuple[float, list[Term]]]:
        weights = self.sample.weights
        for index, entry in enumerate(self.space.axes):
            if (values := entry.raw_values) is None or values.null_count == len(values):
                continue
            shares = sum_by_code(entry.axis.codes, weights, entry.axis.size)[1:] / weights.sum()
            min_share = max(_MIN_DOMINANT_SHARE, min(_MIN_DOMINANT_LIFT / len(values), 0.99))
            dominant = np.flatnonzero(shares >= min_share)
            dominant = dominant[np.argsort(-shares[dominant], kind="stable")][:_MAX_DOMINANT_VALUES_PER_COLUMN]
            if len(dominant):
                divergence = shares[dominant[0]] * math.log2(shares[dominant[0]] * len(values))
                yield divergence, [ValueTerm(index, (int(value_index) + 1,)) for value_index in dominant]


def draw_anomaly_sample(dataset: Dataset, sample_rows: int | None, seed: int) -> EncodedSample:
    """Sample a dataset whose graphs are bound and, unless it is small, whose profile is known."""
    log_step("Sampling for anomalies")
    expressions, sampling = list_expressions(dataset.graphs), DEFAULT_SAMPLING.override(sample_rows, seed)
    return draw_sample(dataset.frame_with_lookups, expressions, dataset.metric.weight, dataset.profile, sampling)


def search_anomalies(dataset: Dataset, sample: EncodedSample, max_count: int) -> AnomalySearch:
    """Search `sample`, which has the columns `list_expressions(dataset.graphs)`, for at most `max_count` anomalies."""
    log_step("Searching for anomalies")
    space = build_search_space(dataset.graphs, sample)
    axes, unit = [entry.axis for entry in space.axes], _estimate_unit_weight(sample)
    anomalies = find_anomalies(axes, sample.weights, unit, space.visitor_index, max_count) if max_count else []
    return AnomalySearch(space, sample, anomalies)


def _estimate_unit_weight(sample: EncodedSample) -> float:
    """Return the weight of one observation: the sampling stride, 1 for counts, or else the median weight."""
    if not sample.is_complete:
        return float(sample.weights.min())
    return 1.0 if np.array_equal(sample.weights, np.rint(sample.weights)) else float(np.median(sample.weights))
