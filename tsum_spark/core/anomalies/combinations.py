"""Values that occur together far more often than the ordinary dependence of their columns gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from tsum_spark.core.anomalies.fitting import AnchorFit
from tsum_spark.core.anomalies.traffic import Candidate, TokenGrid, Traffic, list_cells, rank_cells, sum_by_cell
from tsum_spark.core.anomalies.traits import compute_share, list_shared_terms
from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import AxisGrid, Conjunction, Term, add_terms
from tsum_spark.core.search.significance import compute_evidence

_MIN_ODDS_RATIO = 5.0
_FIT_ODDS_RATIO = 1.5
_MAX_GRIDS = 40
_MAX_CELLS = 400
_MIN_CELL_VISITS = 5.0
_SEEDS_PER_PAIR = 3
_MIN_DEPENDENCE_CELLS, _MAX_DEPENDENCE_CELLS, _DEPENDENCE_COVERAGE = 3, 40, 0.8
_DEPENDENCE_SPREAD = 2.5  # the multiple of the median dependence that a single value may reach
_MAX_FIT_DEPENDENCE = 0.1
_MAX_SHARE = 1 - 1e-6

Dependence = dict[tuple[str, str], float]


@dataclass(frozen=True, eq=False)
class CombinationSeed:
    """`dependence[a, b]` is the share of a typical value of column `a` that is tied to one value of `b`."""

    terms: tuple[Term, Term]
    dependence: Dependence

    def compute_evidence(self, traffic: Traffic) -> float:
        return self._test_combination(traffic, self.terms[:1], self.terms[1], 1.0)[0]

    def fit(self, traffic: Traffic) -> Candidate | None:
        fits = [self._fit_anchor(traffic, term, anchor) for term, anchor in (self.terms, self.terms[::-1])]
        tests = [
            (*self._test_combination(traffic, terms, anchor, _MIN_ODDS_RATIO), terms, anchor) for terms, anchor in fits
        ]
        evidence, expected_share, terms, anchor = max(tests, key=lambda test: test[0])
        if evidence < traffic.threshold:
            return None
        observed = float(traffic.weights[traffic.select([*terms, anchor])].sum())
        return Candidate(add_terms(terms, anchor), observed, observed * expected_share)

    def _fit_anchor(self, traffic: Traffic, term: Term, anchor: Term) -> tuple[Conjunction, Term]:
        column = traffic.get_column(anchor)
        independent = {
            other
            for other in (axis.column for axis in traffic.axes)
            if max(self.dependence.get(pair, 0) for pair in [(column, other), (other, column)]) <= _MAX_FIT_DEPENDENCE
        }
        columns = independent - {column} | {traffic.get_column(term)}
        total_inside = float(traffic.visits[traffic.select([anchor])].sum())
        anchor_fit = AnchorFit(
            traffic,
            anchor,
            total_inside=total_inside,
            total_outside=traffic.total_visits - total_inside,
            odds_ratio=_FIT_ODDS_RATIO,
            dispersion=traffic.estimate_dispersion(traffic.select([term, anchor])),
            axes=sorted({grid.index for grid in traffic.grids if grid.axis.column in columns}),
            is_same_actor=partial(_have_same_traits, traffic, anchor, traffic.get_column(term)),
        )
        return anchor_fit.fit((term,)), anchor

    def _test_combination(
        self, traffic: Traffic, terms: Conjunction, anchor: Term, odds_ratio: float
    ) -> tuple[float, float]:
        """Return the evidence that `terms` and `anchor` exceed `odds_ratio`, and expected over observed rows."""
        rows = traffic.select(terms)
        both = traffic.select([anchor], rows)
        inside, group, column = (traffic.visits[part].sum() for part in (both, rows, traffic.select([anchor])))
        anchor_column, columns = traffic.get_column(anchor), list(map(traffic.get_column, terms))
        forward = max(self.dependence.get((other, anchor_column), 0) for other in columns)
        backward = max(self.dependence.get((anchor_column, other), 0) for other in columns)
        total = traffic.total_visits
        if not inside or min(total - group, total - column) <= 0:
            return 0.0, 1.0
        ordinary = _compute_ordinary_odds_ratio(inside, group, column, total, forward, backward)
        evidence = compute_evidence(inside, group - inside, column, total - column, ordinary * odds_ratio)
        expected = ordinary * (group - inside) * (column - inside) / max(total - group - column + inside, 1)
        return float(evidence) / traffic.estimate_dispersion(both), min(float(expected / inside), 1.0)


@dataclass(frozen=True, eq=False)
class _FrequentCells:
    grid: AxisGrid
    cells: IntArray  # in descending order of visits
    visits: FloatArray  # of each of `cells`
    rows: IntArray  # with `ranks`, one entry for each cell that each row is in
    ranks: IntArray  # from 1; 0 for an infrequent cell


def find_combination_seeds(traffic: Traffic) -> Iterator[CombinationSeed]:
    """Cross-tabulate the frequent cells of each pair of columns."""
    grids = [grid for grid in traffic.grids if grid.index != traffic.visitor_axis]
    frequent = [_find_frequent_cells(traffic, grid) for grid in grids]
    frequent = sorted((entry for entry in frequent if len(entry.cells) > 1), key=lambda entry: -len(entry.cells))
    dependence: Dependence = {}
    tables = []
    for first, second in combinations(frequent[:_MAX_GRIDS], 2):
        columns = first.grid.axis.column, second.grid.axis.column
        if columns[0] == columns[1] or (table := _cross_tabulate(traffic, first, second)) is None:
            continue
        for pair, counts, rows, cells in (columns, table, first, second), (columns[::-1], table.T, second, first):
            estimate = _estimate_dependence(counts, rows, cells, traffic.total_visits)
            dependence[pair] = max(dependence.get(pair, 0), estimate)
        expected = np.outer(first.visits, second.visits / traffic.total_visits)
        indices = np.nonzero(table > expected * 1.2 + _MIN_CELL_VISITS)
        tables.append((first, second, indices, table[indices]))
    for first, second, (first_ranks, second_ranks), inside in tables:
        columns, total = (first.grid.axis.column, second.grid.axis.column), traffic.total_visits
        group, column = first.visits[first_ranks], second.visits[second_ranks]
        ordinary = _compute_ordinary_odds_ratio(
            inside, group, column, total, dependence[columns], dependence[columns[::-1]]
        )
        bits = compute_evidence(inside, group - inside, column, total - column, ordinary * _FIT_ODDS_RATIO)
        for best in np.argsort(-bits, kind="stable")[:_SEEDS_PER_PAIR]:
            if bits[best] > traffic.threshold / 4:
                terms = (
                    first.grid.make_term(first.cells[first_ranks[best]]),
                    second.grid.make_term(second.cells[second_ranks[best]]),
                )
                yield CombinationSeed(terms, dependence)


def _find_frequent_cells(traffic: Traffic, grid: AxisGrid) -> _FrequentCells:
    sums = sum_by_cell(grid, traffic.visits)
    cells, ranks = rank_cells(sums, _MAX_CELLS, _MIN_CELL_VISITS)
    rows, row_cells = list_cells(grid, np.arange(len(traffic.visits)))
    row_ranks = ranks[row_cells].astype(np.int32)
    if isinstance(grid, TokenGrid):
        rows, row_ranks = rows[row_ranks > 0], row_ranks[row_ranks > 0]
    return _FrequentCells(grid, cells, sums[cells], rows, row_ranks)


def _cross_tabulate(traffic: Traffic, first: _FrequentCells, second: _FrequentCells) -> FloatArray | None:
    """Return the visits of each pair of cells; None for two token grids, whose pairs are too many."""
    if isinstance(second.grid, TokenGrid):
        table = None if isinstance(first.grid, TokenGrid) else _cross_tabulate(traffic, second, first)
        return None if table is None else table.T
    rows = first.rows if isinstance(first.grid, TokenGrid) else slice(None)
    shape = len(first.cells) + 1, len(second.cells) + 1
    keys = first.ranks * shape[1] + second.ranks[rows]
    return sum_by_code(keys, traffic.visits[rows], shape[0] * shape[1]).reshape(shape)[1:, 1:]


def _estimate_dependence(table: FloatArray, source: _FrequentCells, target: _FrequentCells, total: float) -> float:
    """Return the median, over frequent source cells, of the share of visits that are tied to one target cell."""
    cell_count = np.cumsum(source.visits).searchsorted(_DEPENDENCE_COVERAGE * source.visits.sum()) + 1
    cell_count = cell_count.clip(_MIN_DEPENDENCE_CELLS, _MAX_DEPENDENCE_CELLS)
    table, visits = table[:cell_count], source.visits[:cell_count, None]
    shares = np.minimum((target.visits - table) / np.maximum(total - visits, 1e-9), _MAX_SHARE)
    # Two standard errors are subtracted, since the maximum over target cells selects for noise.
    tied = (table - visits * shares - 2 * np.sqrt(table * (1 - table / visits).clip(0) + 1)) / (visits * (1 - shares))
    # Many source cells with one target are a single fact, as when an attack makes up its own frequent queries.
    targets, tied_shares = tied.argmax(axis=1), tied.max(axis=1).clip(0, 1)
    repeats = np.flatnonzero(targets == np.bincount(targets, tied_shares).argmax())[1:]
    tied_shares = np.delete(tied_shares, repeats)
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


def _have_same_traits(traffic: Traffic, anchor: Term, column: str, rows: IntArray, other_rows: IntArray) -> bool:
    """Return whether, within `anchor`, each group's traits outside `column` are common in the other group."""
    groups = traffic.select([anchor], rows), traffic.select([anchor], other_rows)
    return all(
        traffic.get_column(term) == column or compute_share(traffic, term, other, traffic.visits) >= 0.5
        for group, other in (groups, groups[::-1])
        for term, _ in list_shared_terms(traffic, group, traffic.visits)
    )
