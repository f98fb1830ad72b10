"""Groups, such as a subnet or an hour, that hold far more rows than the other groups of their level."""

import numpy as np

from tsum_spark.core.summarize.table import MIN_TRAIT_SHARE, TermTable

_MAX_HOT_SPOTS = 2
_MIN_ROW_SHARE = 0.1  # a judgement of what a reader would call concentrated
_MIN_RATIO_TO_MEDIAN = 2.5  # to the median of the level's other groups
_MIN_RATIO_TO_MEAN = 2  # times an even share, which a day's ordinary rhythm does not reach
_MIN_ROWS = 30
_MIN_COARSER_RATIO_SHARE = 0.7  # a coarser group with this much of a finer one's ratio says the same of more rows


def find_hot_spots(table: TermTable) -> list[int]:
    total = table.weights.sum()
    is_large = (table.totals >= max(_MIN_ROW_SHARE * total, _MIN_ROWS)) & (table.totals < MIN_TRAIT_SHARE * total)
    ratios = {
        term: ratio
        for term in np.flatnonzero(table.coarse & table.useful & is_large).tolist()
        if (ratio := _compute_ratio_to_median(table, term)) >= _MIN_RATIO_TO_MEDIAN
        and _has_no_dominant_value(table, term)
    }
    spots: list[int] = []
    for term in sorted(ratios, key=lambda term: -table.totals[term] * np.log2(ratios[term])):
        rows = table.find_rows((term,))
        overlapping = {
            other
            for other in ratios
            if table.column[other] == table.column[term] and len(table.filter_rows(rows, other))
        }
        max_ratio = max(ratios[other] for other in overlapping)
        if ratios[term] >= _MIN_COARSER_RATIO_SHARE * max_ratio and overlapping.isdisjoint(spots):
            spots.append(term)
    return spots[:_MAX_HOT_SPOTS]


def _compute_ratio_to_median(table: TermTable, term: int) -> float:
    first, end = table.starts[table.level[term] : table.level[term] + 2]
    others = np.delete(table.totals[first:end], term - first)
    is_uneven = table.totals[term] >= _MIN_RATIO_TO_MEAN * table.totals[first:end].mean()
    return float(table.totals[term] / np.median(others)) if is_uneven and len(others) else 0


def _has_no_dominant_value(table: TermTable, term: int) -> bool:
    """A group that is mostly one value is reported as that dominant value instead."""
    rows = table.find_rows((term,))
    values = table.by_level[table.base_levels[table.column[term]]][rows]
    return bool(np.bincount(values, table.weights[rows]).max() < table.totals[term] / 2)
