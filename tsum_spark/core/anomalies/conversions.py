"""The expectation of conversions: a pattern converts as other rows do, within the differences between its peers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tsum_spark.core.anomalies.candidates import (
    DEFAULT_RATIO,
    FIT_RATIO,
    Candidate,
    Seed,
    estimate_tolerated_ratio,
)
from tsum_spark.core.anomalies.cells import find_frequent_cells, generate_pairs
from tsum_spark.core.anomalies.fitting import ContrastScorer, have_same_traits
from tsum_spark.core.anomalies.traffic import Traffic
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.axes import Conjunction, add_terms
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.significance import Z_95

_MAX_CELLS, _MAX_PAIRED_CELLS, _SEEDS_PER_GRID = 2000, 50, 3  # budgets of work


@dataclass(frozen=True, eq=False)
class Outcome:
    conversions: FloatArray  # those of the table that each row represents; not all 0
    delay_axis: int | None = None  # the time to convert, which only rows that converted have

    @cached_property
    def unit(self) -> float:
        """The conversions that count as one observation: 1, or the sampling stride."""
        return float(self.conversions[self.conversions > 0].min())


@dataclass(frozen=True, eq=False)
class ConversionSeed(Seed):
    terms: Conjunction
    outcome: Outcome
    sign: int  # 1 if it converts more than other rows, -1 if less

    def compute_evidence(self, traffic: Traffic) -> float:
        contrast, rows = _build_contrast(traffic, self.outcome, self.sign), traffic.select(self.terms)
        bits = float(contrast.reference.compute_gain(contrast.observed[rows].sum(), contrast.control[rows].sum()))
        return bits if bits >= traffic.threshold / 4 else 0.0

    def fit(self, traffic: Traffic) -> Conjunction:
        contrast = _build_contrast(traffic, self.outcome, self.sign)
        axes = [axis for axis in traffic.axes if axis != self.outcome.delay_axis]
        return ContrastScorer(traffic, contrast, axes, partial(have_same_traits, traffic)).fit(self.terms)

    def confirm(self, traffic: Traffic, terms: Conjunction) -> Candidate | None:
        """The difference must be significant whether conversions follow rows or visits."""
        rows, events = traffic.select(terms), self.outcome.conversions * (traffic.weights > 0) / self.outcome.unit
        observed, other_events = events[rows].sum(), events.sum() - events[rows].sum()
        if not other_events or any(term.axis == self.outcome.delay_axis for term in terms):
            return None
        ratio = estimate_tolerated_ratio(traffic, terms, events, traffic.weights / traffic.unit)
        tolerated = max(ratio, DEFAULT_RATIO) ** self.sign
        for amounts in traffic.visits, traffic.weights:
            exposure = amounts[rows].sum() / (amounts.sum() - amounts[rows].sum())
            if (
                ReferenceRate(exposure * tolerated, 1.0, self.sign).compute_gain(observed, other_events)
                < traffic.threshold
            ):
                return None
        row_count, ratio = float(traffic.weights[rows].sum()), observed / (other_events * exposure)
        return Candidate(terms, "conversions", row_count, row_count * float(ratio**-self.sign))


def generate_conversion_seeds(traffic: Traffic, outcome: Outcome) -> Iterator[ConversionSeed]:
    """Yield the frequent cells, and the pairs of them, whose conversions are furthest from those of all rows."""
    conversions, weights = outcome.conversions * (traffic.weights > 0), traffic.weights
    grids = [grid for grid in traffic.grids if grid.index != outcome.delay_axis]
    references = [_build_contrast(traffic, outcome, sign).reference for sign in (-1, 1)]
    for cells in (find_frequent_cells(grid, weights, _MAX_CELLS, traffic.min_rows) for grid in grids):
        for reference in references:
            gains = reference.compute_gain(cells.sum_by_cell(conversions), cells.sum_by_cell(weights))
            for rank in np.argsort(-gains, kind="stable")[:_SEEDS_PER_GRID]:
                yield ConversionSeed((cells.make_term(rank),), outcome, reference.sign)
    frequent = (find_frequent_cells(grid, weights, _MAX_PAIRED_CELLS, traffic.min_rows) for grid in grids)
    for first, second in generate_pairs(frequent):
        tables = [first.cross_tabulate_cells(second, amounts) for amounts in (conversions, weights)]
        for reference in references:
            gains = reference.compute_gain(*tables)
            first_rank, second_rank = divmod(int(gains.argmax()), len(second.cells))
            if gains.max() >= traffic.threshold / 2:
                terms = add_terms((first.make_term(first_rank),), second.make_term(second_rank))
                yield ConversionSeed(terms, outcome, reference.sign)


def has_usual_conversions(whole: Traffic, ordinary: Traffic, outcome: Outcome, candidate: Candidate) -> bool:
    """Return whether the candidate's excess rows convert within `DEFAULT_RATIO` of the rate of the `ordinary` rows.

    It takes 95% confidence. The expected rows are taken to convert as the pattern does at other times.
    """
    events = outcome.conversions / outcome.unit
    rate = events[ordinary.rows].sum() / max(ordinary.weights.sum(), whole.unit)
    if candidate.basis == "conversions" or not rate or any(term.axis == outcome.delay_axis for term in candidate.terms):
        return False
    rows, usual_rows = whole.select(candidate.terms), ordinary.select(ordinary.drop_interval(candidate.terms))
    usual_rate = (events[usual_rows].sum() + 1) / (ordinary.weights[usual_rows].sum() + 1 / rate)
    observed = events[rows].sum()
    excess, error = observed - usual_rate * candidate.expected, Z_95 * np.sqrt(observed)
    predicted = rate * (whole.weights[rows].sum() - candidate.expected)
    return bool(predicted / DEFAULT_RATIO <= excess - error and excess + error <= predicted * DEFAULT_RATIO)


def _build_contrast(traffic: Traffic, outcome: Outcome, sign: int) -> Contrast:
    conversions = outcome.conversions * (traffic.weights > 0)
    rate = conversions.sum() / max(traffic.weights.sum(), traffic.unit) * FIT_RATIO**sign
    return Contrast(traffic.table, conversions, traffic.weights, ReferenceRate(float(rate), outcome.unit, sign))
