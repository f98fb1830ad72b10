"""Columns that the time determines, such as a weekday, a month or a partition. Each of their values comes and goes."""

from collections.abc import Sequence

import numpy as np

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.search.axes import SearchAxis

_MIN_KAPPA = 0.9  # below 1, as a partition has some late rows
_MIN_PAIR_COUNT = 1000  # over all times, if they have the rows; it measures kappa to about 0.01


def find_clock_columns(axes: Sequence[SearchAxis], times: IntArray, visitors: IntArray | None = None) -> set[str]:
    """Return the columns whose value is nearly always that of another visitor's row at about the same time.

    The measure is Cohen's kappa between such pairs of rows. A column with a value that occurs at all times is no clock.

    Args:
        axes: The coded columns.
        times: Each row's rank in time, from 1; 0 where it is unknown.
        visitors: Each row's visitor, if known.
    """
    # Equal times are shuffled, since rows that are sorted by value agree with their neighbours in any column.
    order = np.random.default_rng(0).permutation(np.flatnonzero(times))
    order = order[np.argsort(times[order], kind="stable")]
    # Times weigh alike, or an attack that is most of the rows would make its own values look like a clock.
    _, starts, counts = np.unique(times[order], return_index=True, return_counts=True)
    ranks = np.arange(len(order)) - np.repeat(starts, counts)
    firsts = np.flatnonzero(ranks[:-1] <= _MIN_PAIR_COUNT // max(len(starts), 1))
    rows, next_rows = order[firsts], order[firsts + 1]
    is_independent = np.ones(len(rows), bool) if visitors is None else visitors[rows] != visitors[next_rows]
    rows, next_rows = rows[is_independent], next_rows[is_independent]
    columns = set()
    for axis in axes if len(rows) else ():
        shares = np.bincount(axis.codes[rows]) / len(rows)
        agrees = np.mean(axis.codes[rows] != axis.codes[next_rows]) < (1 - _MIN_KAPPA) * (1 - shares @ shares - 1e-9)
        if agrees and np.bincount(np.unique([axis.codes[order], times[order]], axis=1)[0]).max() < len(starts):
            columns.add(axis.column)
    return columns
