"""The anomaly search. Each detector runs on the rows that earlier anomalies leave, so an actor is reported once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tsum_spark.core.anomalies.combinations import find_combination_seeds
from tsum_spark.core.anomalies.subnets import find_subnets
from tsum_spark.core.anomalies.surges import find_surge, find_surge_seeds
from tsum_spark.core.anomalies.traffic import Candidate, Traffic, build_traffic
from tsum_spark.core.anomalies.traits import find_traits
from tsum_spark.core.anomalies.visitors import (
    find_heavy_visitors,
    find_polling_rows,
    find_visitor_bursts,
    generalize_visitor,
)
from tsum_spark.core.arrays import FloatArray, sum_by_code
from tsum_spark.core.search.axes import Conjunction, SearchAxis, Term
from tsum_spark.core.search.significance import compute_poisson_evidence
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY

_MIN_ROWS = 30
_MAX_SCANS = 3
_MAX_FITS = 40
_MAX_LIFT = 100.0  # in ranking; beyond it, `expected` is too small to be estimated well
_MAX_SHORT_LOG_SECONDS = 2 * SECONDS_PER_DAY


class Seed(Protocol):
    def compute_evidence(self, traffic: Traffic) -> float: ...

    def fit(self, traffic: Traffic) -> Candidate | None: ...


@dataclass(frozen=True)
class SampledAnomaly:
    terms: Conjunction
    expected: float  # the table rows that the rest of the table predicts for `terms`
    traits: tuple[Term, ...]


def find_anomalies(
    axes: Sequence[SearchAxis], weights: FloatArray, unit: float, visitor_axis: int | None, max_count: int
) -> list[SampledAnomaly]:
    """Return the anomalies of a table or of a weighted sample, strongest first.

    Args:
        axes: The coded columns. At most one is a `TimeBinAxis`.
        weights: The table rows that each row represents, all positive.
        unit: The weight of one observation: 1 for a whole table, and the sampling stride for a sample.
        visitor_axis: The index of the axis that identifies visitors, with code 0 for unknown; None if there is none.
        max_count: The maximum number of anomalies to return.
    """
    if not axes or weights.sum() < _MIN_ROWS * unit:
        return []
    whole = build_traffic(axes, weights, unit, visitor_axis)
    search = _Search(whole.remove(find_polling_rows(whole)))
    if whole.visitors is not None:
        traffic, visitor_sizes = search.traffic, sum_by_code(whole.visitors, weights)[whole.visitors]
        for subnet in find_subnets(traffic, traffic.weights / visitor_sizes):
            search.accept([find_surge(search.traffic, subnet.terms) or subnet])
    search.fit_seeds(find_surge_seeds)
    search.accept_visitors(find_visitor_bursts)
    search.accept([find_surge(search.traffic, ())])
    # In a long log, a large visitor with no burst is ordinary: a proxy, a crawler or an office.
    if whole.timeline is None or whole.timeline.axis.durations.sum() <= _MAX_SHORT_LOG_SECONDS:
        search.accept_visitors(find_heavy_visitors)
        search.accept(find_subnets(search.traffic, search.traffic.weights / unit))
    search.fit_seeds(find_combination_seeds)
    ranked = _drop_repeated_actors(whole, sorted(search.candidates, key=_compute_strength, reverse=True))
    return [_describe(whole, search.traffic, candidate) for candidate in ranked[:max_count]]


class _Search:
    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        self.candidates: list[Candidate] = []

    def accept(self, candidates: Iterable[Candidate | None]) -> None:
        for candidate in candidates:
            if candidate is None or candidate.observed - candidate.expected < self.traffic.min_excess:
                continue
            self.candidates.append(candidate)
            self.traffic = self.traffic.remove(self.traffic.select(candidate.terms))

    def accept_visitors(self, find_outliers: Callable[[Traffic], list[Candidate]]) -> None:
        """Outliers raise the fence that they are measured by, hence the further scans without them."""
        for _ in range(_MAX_SCANS):
            if not (outliers := find_outliers(self.traffic)):
                return
            for outlier in outliers:
                if self.traffic.weights[self.traffic.select(outlier.terms)].sum() > outlier.observed / 2:
                    self.accept([generalize_visitor(self.traffic, outlier, outliers)])

    def fit_seeds(self, find_seeds: Callable[[Traffic], Iterable[Seed]]) -> None:
        """Fit seeds in descending order of evidence. Large anomalies crowd out other seeds, hence the further scans."""
        fit_count = 0
        for _ in range(_MAX_SCANS):
            if not len(self.traffic.rows):
                return
            initial_count, min_evidence = len(self.candidates), self.traffic.threshold * 0.75
            seeds = [(seed.compute_evidence(self.traffic), seed) for seed in find_seeds(self.traffic)]
            for evidence, seed in sorted(seeds, key=lambda entry: -entry[0]):
                if evidence < min_evidence or fit_count >= _MAX_FITS:
                    break
                if seed.compute_evidence(self.traffic) >= max(min_evidence, evidence / 2):
                    fit_count += 1
                    self.accept([seed.fit(self.traffic)])
            if len(self.candidates) == initial_count or fit_count >= _MAX_FITS:
                return


def _compute_strength(candidate: Candidate) -> float:
    return compute_poisson_evidence(candidate.observed, max(candidate.expected, candidate.observed / _MAX_LIFT))


def _drop_repeated_actors(whole: Traffic, ranked: list[Candidate]) -> list[Candidate]:
    """Drop each candidate that mostly matches the rows of stronger ones, or only narrows one at another time."""
    kept: dict[Candidate, set[Term]] = {}
    is_covered = np.zeros(len(whole.weights), bool)
    for candidate in ranked:
        rows, terms = whole.select(candidate.terms), {term for term in candidate.terms if term.axis != whole.time_axis}
        is_narrower = any(other and other < terms for other in kept.values())
        if not is_narrower and np.average(is_covered[rows], weights=whole.weights[rows]) < 0.5:
            kept[candidate] = terms
            is_covered[rows] = True
    return list(kept)


def _describe(whole: Traffic, ordinary: Traffic, candidate: Candidate) -> SampledAnomaly:
    columns = set(map(whole.get_column, candidate.terms))
    traits = find_traits(whole, whole.select(candidate.terms), ordinary.rows, columns)
    return SampledAnomaly(candidate.terms, candidate.expected, tuple(traits))
