"""Groups, such as a subnet or an hour, that hold far more rows than the other groups of their level."""

import numpy as np

from tsum_spark.core.summarize.table import MIN_TRAIT_SHARE, TermTable

_MAX_HOT_SPOTS = 2
_MIN_ROW_SHARE = 0.1  # a judgement of what a reader would call concentrated
_MIN_RATIO_TO_MEDIAN = 2.5  # to the median of the level's other groups
_MIN_RATIO_TO_MEAN = 2  # times an even share, which a day's ordinary rhythm does not reach
_MIN_ROWS = 30


def find_hot_spots(table: TermTable) -> list[int]:
    """Return the most concentrated groups. Of nested ones, only that with the highest ratio is returned."""
    total = table.weights.sum()
    is_large = (table.totals >= max(_MIN_ROW_SHARE * total, _MIN_ROWS)) & (table.totals < MIN_TRAIT_SHARE * total)
    ratios = {
        term: ratio
        for term in np.flatnonzero(table.coarse & table.useful & is_large).tolist()
        if (ratio := _compute_ratio_to_median(table, term)) >= _MIN_RATIO_TO_MEDIAN
    }
    spots: list[int] = []
    for term in sorted(ratios, key=ratios.__getitem__, reverse=True):
        rows = table.find_rows((term,))
        if not any(table.column[spot] == table.column[term] and len(table.filter_rows(rows, spot)) for spot in spots):
            spots.append(term)
    return spots[:_MAX_HOT_SPOTS]


def _compute_ratio_to_median(table: TermTable, term: int) -> float:
    first, end = table.starts[table.level[term] : table.level[term] + 2]
    others = np.delete(table.totals[first:end], term - first)
    is_uneven = table.totals[term] >= _MIN_RATIO_TO_MEAN * table.totals[first:end].mean()
    return float(table.totals[term] / np.median(others)) if is_uneven and len(others) else 0
