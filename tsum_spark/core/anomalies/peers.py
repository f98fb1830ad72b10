"""The expectation of peers: no session, and no subnet's number of visitors, is far larger than all others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsum_spark.core.anomalies.candidates import DEFAULT_RATIO, Candidate, Seed
from tsum_spark.core.anomalies.cells import find_frequent_cells, sum_by_cell
from tsum_spark.core.anomalies.fitting import MAX_FIT_EVENTS, ContrastScorer
from tsum_spark.core.anomalies.traffic import Traffic
from tsum_spark.core.arrays import FloatArray, sum_by_code
from tsum_spark.core.search.axes import Conjunction, PrefixAxis, Term
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.significance import compute_outlier_fence, compute_poisson_evidence

_SEEDS_PER_GRID = 20  # a budget of work
_FENCE_SPREADS = 6.0  # a Pareto tail reaches that far in about one table of 70


@dataclass(frozen=True, eq=False)
class SourceSeed(Seed):
    term: Term
    ordinary_shares: FloatArray  # of each row's weight: the size of the largest ordinary source over that of its own

    def compute_evidence(self, traffic: Traffic) -> float:
        rows = traffic.select([self.term])
        return float(traffic.weights[rows] @ (1 - self.ordinary_shares[rows]))

    def fit(self, traffic: Traffic) -> Conjunction:
        """Find the visitor or the prefix that holds the oversized sources around the seed, and few other rows."""
        observed = traffic.weights * (self.ordinary_shares < 1)
        unit = observed[traffic.select([self.term])].sum() / MAX_FIT_EVENTS
        contrast = Contrast(traffic.table, observed, traffic.weights - observed, ReferenceRate(1.0, unit, 1))
        axes = traffic.table.columns[traffic.get_column(self.term)]
        return ContrastScorer(traffic, contrast, axes, lambda _rows, _other_rows: False).fit((self.term,))

    def confirm(self, traffic: Traffic, terms: Conjunction) -> Candidate | None:
        rows = traffic.select(terms)
        observed, expected = traffic.weights[rows].sum(), float(traffic.weights[rows] @ self.ordinary_shares[rows])
        return Candidate(terms, "peers", observed, expected) if observed >= DEFAULT_RATIO * expected else None


def generate_source_seeds(traffic: Traffic) -> Iterator[SourceSeed]:
    """Yield the visitors and the subnets that have the most rows beyond the size of their peers."""
    if traffic.visitors is None or (sessions := traffic.sessions) is None:
        return
    weights, visitors = traffic.weights, traffic.visitors
    shares = _compare_with_peers(traffic, sum_by_code(sessions.codes, weights / traffic.unit) / sessions.days)
    shares = np.where(sessions.timer_periods > 0, 0.0, shares[sessions.codes])
    visitor_shares = traffic.table.weights / sum_by_code(visitors, traffic.table.weights)[visitors] * (weights > 0)
    # Longer prefixes come first, so that a subnet does not make the networks around it outliers too. The widest
    # prefixes of an axis are registries' blocks, whose sizes mean nothing.
    widest = {grid.index: grid for grid in reversed(traffic.grids)}
    subnets = [grid for grid in reversed(traffic.grids) if isinstance(grid.axis, PrefixAxis)]
    subnets = [grid for grid in subnets if grid is not widest[grid.index]]
    for grid in subnets:
        visitor_counts = sum_by_cell(grid, visitor_shares * (shares == 1))
        shares = np.minimum(shares, _compare_with_peers(traffic, visitor_counts)[grid.codes])
    for grid in *subnets, *(grid for grid in traffic.grids if grid.index == traffic.visitor_axis):
        cells = find_frequent_cells(grid, weights * (1 - shares), _SEEDS_PER_GRID, traffic.min_rows / 2)
        yield from (SourceSeed(grid.make_term(cell), shares) for cell in cells.cells)


def _compare_with_peers(traffic: Traffic, sizes: FloatArray) -> FloatArray:
    """Return the largest ordinary size over each of `sizes`, at most 1. A significant gap sets the outliers apart."""
    ascending, fence = np.sort(sizes[sizes > 0]), compute_outlier_fence(sizes, _FENCE_SPREADS, DEFAULT_RATIO)
    for index in np.flatnonzero(ascending[1:] >= np.maximum(DEFAULT_RATIO * ascending[:-1], fence)):
        if compute_poisson_evidence(ascending[index + 1], ascending[index]) >= traffic.threshold:
            shares: FloatArray = ascending[index] / np.maximum(sizes, ascending[index])
            return shares
    return np.ones(len(sizes))
