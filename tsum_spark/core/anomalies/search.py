"""The anomaly search: one pool of descriptions from every expectation, and one score that chooses among them."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tsum_spark.core.anomalies.candidates import Candidate, Seed
from tsum_spark.core.anomalies.combinations import generate_combination_seeds
from tsum_spark.core.anomalies.conversions import Outcome, generate_conversion_seeds, has_usual_conversions
from tsum_spark.core.anomalies.peers import generate_source_seeds
from tsum_spark.core.anomalies.surge_seeds import fit_terms_to_interval, generate_bursty_terms, generate_surge_seeds
from tsum_spark.core.anomalies.surges import find_surge
from tsum_spark.core.anomalies.traffic import Traffic, build_traffic
from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import (
    Conjunction,
    RangeAxis,
    RangeTerm,
    SearchAxis,
    Term,
    ValueAxis,
    add_terms,
    remove_term,
)
from tsum_spark.core.search.time_bins import infer_resolution
from tsum_spark.core.visitors.identification import VisitorColumn

_MAX_ROUNDS, _MAX_FITS_PER_SOURCE, _MAX_PEAKS = 3, 24, 10  # budgets of work


@dataclass(frozen=True)
class SampledAnomaly:
    candidate: Candidate
    traits: Sequence[Term]
    visitor_count: int | None
    peak_rate: float | None  # rows per minute
    timer_seconds: float | None
    converts_as_usual: bool


def find_anomalies(
    axes: Sequence[SearchAxis],
    weights: FloatArray,
    unit: float,
    visitors: VisitorColumn | None,
    outcome: Outcome | None = None,
    is_exhaustive: bool = True,
) -> list[SampledAnomaly]:
    """Return the anomalies of a table or of a weighted sample: the largest first, and those that convert as usual last.

    Args:
        axes: The coded columns. At most one is a `TimeBinAxis`.
        weights: The table rows that each row represents, all positive.
        unit: The weight of one observation: 1 for a whole table, and the sampling stride for a sample.
        visitors: The visitor of each row; None if all rows are independent.
        outcome: The conversions, if the table has any.
        is_exhaustive: If False, only the largest surges are sought, in one round.
    """
    whole = traffic = build_traffic(axes, weights, unit, visitors)
    chosen: list[Candidate] = []
    for _ in range(_MAX_ROUNDS if is_exhaustive else 1):  # Large actors hide smaller seeds until they are removed.
        candidates, traffic = _choose_candidates(traffic, _build_pool(traffic, outcome, is_exhaustive))
        chosen += candidates
        if not candidates:
            break
    peaks, traffic = _account_for_peaks(traffic)
    anomalies = [_describe(whole, traffic, outcome, candidate) for candidate in chosen + peaks]
    return sorted(
        anomalies, key=lambda item: (item.converts_as_usual, item.candidate.expected - item.candidate.observed)
    )


@dataclass(frozen=True)
class _Description:
    """Terms without an interval, and the seed against whose expectation they may stand out with none."""

    terms: Conjunction
    seed: Seed | None = None

    def evaluate(self, traffic: Traffic) -> Candidate | None:
        """Return the terms as a candidate, with an interval if most of their rows are in one."""
        if traffic.weights[traffic.select(self.terms)].sum() < traffic.min_rows:
            return None
        timeless = self.seed.confirm(traffic, self.terms) if self.seed else None
        surge = find_surge(traffic, self.terms)
        candidate = surge if surge and not (timeless and timeless.observed > 2 * surge.observed) else timeless
        return candidate if candidate and candidate.observed >= traffic.min_rows else None


def _build_pool(traffic: Traffic, outcome: Outcome | None, is_exhaustive: bool) -> list[_Description]:
    if traffic.weights.sum() < traffic.min_rows:
        return []
    sources: list[Iterable[Seed]] = [
        generate_surge_seeds(traffic),
        generate_source_seeds(traffic),
        generate_combination_seeds(traffic) if is_exhaustive else (),
        generate_conversion_seeds(traffic, outcome) if outcome else (),
    ]
    pool = [description for seeds in sources for description in _fit_seeds(traffic, seeds)]
    return pool + [_Description((term,)) for term in generate_bursty_terms(traffic)]


def _fit_seeds(traffic: Traffic, seeds: Iterable[Seed]) -> Iterator[_Description]:
    """Fit the strongest seeds. Each is fitted without the rows of the earlier fits, so an actor is fitted once."""
    remaining, fit_count = traffic, 0
    for evidence, seed in sorted(((seed.compute_evidence(traffic), seed) for seed in seeds), key=lambda pair: -pair[0]):
        if evidence <= 0 or fit_count == _MAX_FITS_PER_SOURCE:
            return
        if fit_count and seed.compute_evidence(remaining) < evidence / 2:
            continue
        fitted, fit_count = seed.fit(remaining), fit_count + 1
        rows = remaining.select(fitted)
        yield from (_Description(terms, seed) for terms in _list_descriptions(traffic, fitted, rows))
        if len(rows) < len(remaining.rows):
            remaining = remaining.remove(rows)


def _list_descriptions(traffic: Traffic, fitted: Conjunction, rows: IntArray) -> list[Conjunction]:
    """Return a fit, its simplifications, its address, and its most telling value, which it may keep as it moves."""
    axes, terms, traits = traffic.table.axes, traffic.drop_interval(fitted), traffic.find_traits((), rows)
    values = [term for term in traits if isinstance(axes[term.axis], ValueAxis) and not traffic.is_source(term)][:1]

    def names_actor(description: Conjunction) -> bool:
        """A range of a measurement says how an actor behaves, but not who it is."""
        return not all(isinstance(axes[term.axis], RangeAxis) for term in description)

    if not names_actor(terms):
        terms = add_terms(terms, *(term for term in values if term.axis in traffic.table.list_unused_axes(terms)))
    simpler = [*combinations(terms, 2), *(remove_term(terms, term) for term in terms)]
    others = [(term,) for term in (*filter(traffic.is_source, traits), *values)]
    return list(filter(names_actor, dict.fromkeys([terms, *simpler, *others])))


def _choose_candidates(traffic: Traffic, pool: Sequence[_Description]) -> tuple[list[Candidate], Traffic]:
    """Take the best candidate, remove its rows, and repeat. Return those taken, and the traffic that they leave.

    Removing rows seldom raises a score, so a description is evaluated again only when it reaches the top.
    """
    pool = list(dict.fromkeys(pool))
    chosen: list[Candidate] = []
    evaluated = (description.evaluate(traffic) for description in pool)
    # The negated score, the index in `pool`, the length of `chosen` when it was evaluated, and the candidate.
    heap = sorted((-item.compute_score(traffic), index, 0, item) for index, item in enumerate(evaluated) if item)
    while heap:
        _, index, version, candidate = heapq.heappop(heap)
        if version == len(chosen):
            chosen.append(candidate)
            traffic = traffic.remove(traffic.select(candidate.terms))
        elif current := pool[index].evaluate(traffic):
            heapq.heappush(heap, (-current.compute_score(traffic), index, len(chosen), current))
    return chosen, traffic


def _account_for_peaks(traffic: Traffic) -> tuple[list[Candidate], Traffic]:
    """Search each peak of the remaining traffic on its own. One that no pattern describes is its interval alone."""
    chosen: list[Candidate] = []
    while len(chosen) < _MAX_PEAKS and traffic.timelines and (peak := find_surge(traffic, ())):
        [interval] = peak.terms
        assert isinstance(interval, RangeTerm)
        terms = fit_terms_to_interval(traffic, traffic.timelines.rows, (), interval, traffic.unit)
        descriptions = _list_descriptions(traffic, terms, traffic.select([interval, *terms]))
        candidates, rest = _choose_candidates(traffic, list(map(_Description, descriptions)))
        chosen += candidates or [peak]
        traffic = rest if candidates else traffic.remove(traffic.select(peak.terms))
    return chosen, traffic


def _describe(whole: Traffic, ordinary: Traffic, outcome: Outcome | None, candidate: Candidate) -> SampledAnomaly:
    rows = np.flatnonzero(whole.match_all_rows(candidate.terms))
    weights, visitor_count, peak_rate, period = whole.table.weights[rows], None, None, 0.0
    if whole.visitor_axis is not None and whole.sessions:
        visitor_count = int(np.count_nonzero(np.unique(whole.table.axes[whole.visitor_axis].codes[rows])))
        period = float(np.quantile(whole.sessions.timer_periods[rows], 0.5, method="lower"))
    if whole.timelines:
        axis = whole.timelines.rows.axis
        step = max(infer_resolution(axis.seconds), 60)
        bins = np.unique(axis.seconds[rows] // step, return_inverse=True)[1]
        peak_rate = float(sum_by_code(bins, weights * (axis.codes[rows] > 0)).max()) * 60 / step
    is_usual = outcome is not None and has_usual_conversions(whole, ordinary, outcome, candidate)
    traits = whole.find_traits(candidate.terms, rows)
    return SampledAnomaly(candidate, traits, visitor_count, peak_rate, period or None, is_usual)
