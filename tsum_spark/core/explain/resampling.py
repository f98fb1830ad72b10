"""Where a second, denser sample can change the answer: causes and near misses that rest on few sampled rows."""

import numpy as np

from tsum_spark.core.arrays import BoolArray
from tsum_spark.core.explain.search import SearchResult
from tsum_spark.core.search.axes import Conjunction, ValueTerm
from tsum_spark.core.search.significance import CHANCE_MARGIN_BITS

_MAX_REGIONS = 10  # bounds the length of the second pass's filter
_MAX_SPARSE_EVENTS = 200  # planted causes of about this many rows are already fitted with their right bounds


def choose_resample_regions(result: SearchResult, share: float) -> tuple[list[Conjunction], BoolArray]:
    """Return patterns that together hold at most `share` of the rows, and the cells that they hold.

    A near miss counts if it pays for its description, which a pattern seldom does by chance.
    """
    residue, cells = result.residue, result.residue.cells
    near_misses = [group for group in result.near_misses if residue.compute_margin_bits(group) > -CHANCE_MARGIN_BITS]
    groups = [*(finding.group for finding in result.findings), *near_misses]
    sparse = [group for group in groups if group.excess < _MAX_SPARSE_EVENTS * group.unit][:_MAX_REGIONS]
    regions: list[Conjunction] = []
    chosen = np.zeros(len(cells), bool)
    for group in sparse:
        # A few rows fit a pattern only roughly, so take the widest region around it that the budget allows.
        values = sorted((term for term in group.pattern if isinstance(term, ValueTerm)), key=cells.compute_term_share)
        for region in filter(None, (tuple(values[:1]), tuple(values), group.pattern)):
            added = cells.match_pattern(region, ~chosen)
            if cells.weights @ added <= share * cells.total_weight / len(sparse):
                regions.append(region)
                chosen = chosen | added
                break
    return regions, chosen
