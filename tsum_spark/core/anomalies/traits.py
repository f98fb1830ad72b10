"""Terms that most rows of a group share and most other rows do not."""

from collections.abc import Collection, Iterator

import numpy as np

from tsum_spark.core.anomalies.traffic import Traffic, list_cells
from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import Term

_MIN_SHARE = 0.8
_MIN_SHARE_DIFFERENCE = 0.3
_SPECIFICITY_MARGIN = 0.05  # by which a later axis of a column must be better than an earlier one


def list_shared_terms(traffic: Traffic, rows: IntArray, amounts: FloatArray) -> Iterator[tuple[Term, float]]:
    """Yield each grid cell that holds most of the `amounts` of `rows`, as a term with its share."""
    total = amounts[rows].sum()
    for grid in traffic.grids:
        cell_rows, cells = list_cells(grid, rows)
        sums = sum_by_code(cells, amounts[cell_rows], 1)
        for cell in np.flatnonzero(sums[1:] >= _MIN_SHARE * total) + 1:
            yield grid.make_term(int(cell)), float(sums[cell] / total)


def compute_share(traffic: Traffic, term: Term, rows: IntArray, amounts: FloatArray) -> float:
    total = amounts[rows].sum()
    return float(amounts[traffic.select([term], rows)].sum() / total) if total else 0.0


def find_traits(traffic: Traffic, rows: IntArray, other_rows: IntArray, excluded: Collection[str]) -> list[Term]:
    """Return the term of each column not in `excluded` that best separates `rows` from `other_rows`, best first."""
    best: dict[str, tuple[float, Term]] = {}
    for term, share in list_shared_terms(traffic, rows, traffic.weights):
        column = traffic.get_column(term)
        if column in excluded:
            continue
        difference = share - compute_share(traffic, term, other_rows, traffic.weights)
        if difference >= (best[column][0] + _SPECIFICITY_MARGIN if column in best else _MIN_SHARE_DIFFERENCE):
            best[column] = difference, term
    return [term for _, term in sorted(best.values(), key=lambda entry: -entry[0])]
