"""The expectation of independence: values occur together as often as the ordinary dependence of their columns gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from tsum_spark.core.anomalies.candidates import FIT_RATIO, Candidate, Seed
from tsum_spark.core.anomalies.cells import find_frequent_cells, generate_pairs
from tsum_spark.core.anomalies.fitting import MAX_FIT_EVENTS, ContrastScorer, have_same_traits
from tsum_spark.core.anomalies.traffic import Traffic
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.axes import Conjunction, Term, add_terms, remove_term
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.significance import compute_evidence

_MAX_CELLS, _SEEDS_PER_PAIR = 400, 3  # budgets of work
_MIN_CELL_VISITS = 5.0  # the usual least count for a test of a contingency table
# The rest were set on planted combinations in TalkingData and in generated clicks with dependent columns.
_MIN_ODDS_RATIO = 5.0  # beyond what the dependence of the columns explains
_MIN_DEPENDENCE_CELLS, _MAX_DEPENDENCE_CELLS, _DEPENDENCE_COVERAGE = 3, 40, 0.8
_DEPENDENCE_SPREAD = 2.5  # the multiple of the median dependence that a single value may reach
_MAX_MEDIAN_SHARE = 0.9  # so that a column still counts as dependent if most of its values imply the same one
_MAX_SHARE = 1 - 1e-6

Dependence = dict[tuple[str, str], float]


@dataclass(frozen=True, eq=False)
class CombinationSeed(Seed):
    """`dependence[a, b]` is the share of a typical value of column `a` that is tied to one value of `b`."""

    terms: tuple[Term, Term]
    dependence: Dependence

    def compute_evidence(self, traffic: Traffic) -> float:
        bits = self._test_combination(traffic, self.terms[:1], self.terms[1], 1.0)[0]
        return bits if bits >= traffic.threshold else 0.0

    def fit(self, traffic: Traffic) -> Conjunction:
        """Hold each term fixed in turn as the anchor, and fit the other terms to it."""
        fits = [(self._fit_anchor(traffic, term, anchor), anchor) for term, anchor in (self.terms, self.terms[::-1])]
        terms, anchor = max(fits, key=lambda fit: self._test_combination(traffic, fit[0], fit[1], _MIN_ODDS_RATIO))
        return add_terms(terms, anchor)

    def confirm(self, traffic: Traffic, terms: Conjunction) -> Candidate | None:
        tests = [
            self._test_combination(traffic, remove_term(terms, anchor), anchor, _MIN_ODDS_RATIO)
            for anchor in terms
            if anchor in self.terms and len(terms) > 1
        ]
        bits, expected_share = max(tests, default=(0.0, 1.0))
        observed = float(traffic.weights[traffic.select(terms)].sum())
        return (
            Candidate(terms, "independence", observed, observed * expected_share) if bits >= traffic.threshold else None
        )

    def _fit_anchor(self, traffic: Traffic, term: Term, anchor: Term) -> Conjunction:
        axes = traffic.axes.intersection(traffic.table.list_unused_axes((anchor,)))
        visits = _mask_unknown(traffic, term.axis, anchor.axis)
        inside = visits * anchor.match_codes(traffic.table.axes[anchor.axis].codes)
        rate = FIT_RATIO * inside.sum() / max(visits.sum() - inside.sum(), 1.0)
        rows = traffic.select([term, anchor])
        unit = max(traffic.estimate_dispersion(rows), visits[rows].sum() / MAX_FIT_EVENTS)
        reference = ReferenceRate(float(rate), unit, 1)
        contrast = Contrast(traffic.table, inside, visits - inside, reference)
        return ContrastScorer(traffic, contrast, axes, partial(have_same_traits, traffic, within=(anchor,))).fit(
            (term,)
        )

    def _test_combination(
        self, traffic: Traffic, terms: Conjunction, anchor: Term, odds_ratio: float
    ) -> tuple[float, float]:
        """Return the evidence that `terms` and `anchor` exceed `odds_ratio`, and expected over observed rows."""
        rows, visits = traffic.select(terms), _mask_unknown(traffic, *(term.axis for term in (*terms, anchor)))
        both, total = traffic.select([anchor], rows), float(visits.sum())
        inside, group, column = (visits[part].sum() for part in (both, rows, traffic.select([anchor])))
        anchor_column, columns = traffic.get_column(anchor), list(map(traffic.get_column, terms))
        forward = max(self.dependence.get((other, anchor_column), 0) for other in columns)
        backward = max(self.dependence.get((anchor_column, other), 0) for other in columns)
        if not inside or min(total - group, total - column) <= 0:
            return 0.0, 1.0
        ordinary = _compute_ordinary_odds_ratio(inside, group, column, total, forward, backward)
        evidence = compute_evidence(inside, group - inside, column, total - column, ordinary * odds_ratio)
        expected = ordinary * (group - inside) * (column - inside) / max(total - group - column + inside, 1)
        return float(evidence) / traffic.estimate_dispersion(both), min(float(expected / inside), 1.0)


def generate_combination_seeds(traffic: Traffic) -> Iterator[CombinationSeed]:
    """Cross-tabulate the frequent cells of each pair of columns."""
    grids = (grid for grid in traffic.grids if grid.index != traffic.visitor_axis)
    frequent = [find_frequent_cells(grid, traffic.visits, _MAX_CELLS, _MIN_CELL_VISITS) for grid in grids]
    margins = {cells: cells.sum_by_cell(traffic.visits) for cells in frequent}
    dependence: Dependence = {}
    tables = []
    for first, second in generate_pairs(frequent):
        visits = _mask_unknown(traffic, first.grid.index, second.grid.index)
        table, total = first.cross_tabulate_cells(second, visits), float(visits.sum())
        groups, others = (
            margins[cells] if visits is traffic.visits else cells.sum_by_cell(visits) for cells in (first, second)
        )
        if not total:
            continue
        columns = first.grid.axis.column, second.grid.axis.column
        for pair, counts, source, target in (columns, table, groups, others), (columns[::-1], table.T, others, groups):
            dependence[pair] = max(dependence.get(pair, 0), _estimate_dependence(counts, source, target, total))
        ranks = np.nonzero(table > np.outer(groups, others / total) + _MIN_CELL_VISITS)
        tables.append((first, second, ranks, (table[ranks], groups[ranks[0]], others[ranks[1]], total)))
    for first, second, ranks, (inside, group, column, total) in tables:
        columns = first.grid.axis.column, second.grid.axis.column
        ordinary = _compute_ordinary_odds_ratio(
            inside, group, column, total, dependence[columns], dependence[columns[::-1]]
        )
        bits = compute_evidence(inside, group - inside, column, total - column, ordinary * FIT_RATIO)
        for best in np.argsort(-bits, kind="stable")[:_SEEDS_PER_PAIR]:
            if bits[best] > traffic.threshold / 4:
                yield CombinationSeed((first.make_term(ranks[0][best]), second.make_term(ranks[1][best])), dependence)


def _mask_unknown(traffic: Traffic, *axes: int) -> FloatArray:
    """Return the visits of the rows that have a value on all `axes`: only a click that converted has a delay."""
    visits = traffic.visits
    for codes in (traffic.table.axes[index].codes for index in axes):
        visits = visits if codes.all() else visits * (codes > 0)
    return visits


def _estimate_dependence(table: FloatArray, source: FloatArray, target: FloatArray, total: float) -> float:
    """Return the median, over frequent source cells, of the share of visits that are tied to one target cell.

    `source` and `target` have the visits of each cell, which are the margins of `table` with the infrequent cells.
    """
    cell_count = np.cumsum(source).searchsorted(_DEPENDENCE_COVERAGE * source.sum()) + 1
    cell_count = cell_count.clip(_MIN_DEPENDENCE_CELLS, _MAX_DEPENDENCE_CELLS)
    table, visits = table[:cell_count], np.maximum(source[:cell_count, None], 1.0)
    # One large attack lowers the share that all other cells seem to have, but not that of the median cell.
    median_shares = np.minimum(np.median(table / visits, axis=0), _MAX_MEDIAN_SHARE)
    shares = np.clip((target - table) / np.maximum(total - visits, 1e-9), median_shares, _MAX_SHARE)
    # Two standard errors are subtracted, since the maximum over target cells selects for noise.
    tied = (table - visits * shares - 2 * np.sqrt(table * (1 - table / visits).clip(0) + 1)) / (visits * (1 - shares))
    # Many source cells with one target are a single fact, as when an attack makes up its own frequent queries.
    tied_shares = tied.max(axis=1).clip(0, 1)[np.unique(tied.argmax(axis=1), return_index=True)[1]]
    return float(np.quantile(tied_shares, 0.5, method="lower")) if len(tied_shares) > 1 else 0.0


def _compute_ordinary_odds_ratio(
    inside: ArrayLike, group: ArrayLike, column: ArrayLike, total: float, forward: float, backward: float
) -> FloatArray:
    """Return the largest odds ratio of two cells that their columns' dependence, in either direction, explains."""

    def compute_direction(source: ArrayLike, target: ArrayLike, dependence: float) -> FloatArray:
        share = (np.subtract(target, inside) + 0.5) / (np.subtract(total, source) + 1)
        tied = min(dependence * _DEPENDENCE_SPREAD, _MAX_SHARE)
        odds_ratio: FloatArray = 1 + tied / ((1 - tied) * share)
        return odds_ratio

    return np.maximum(compute_direction(group, column, forward), compute_direction(column, group, backward))
