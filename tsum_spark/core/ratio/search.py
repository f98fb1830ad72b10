"""The causes of a change in a ratio: first the groups whose own rate changed, then shifts in the mix of the others."""

import numpy as np

from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.clustering import find_clusters
from tsum_spark.core.ratio.mix_search import MixSearch
from tsum_spark.core.ratio.rate_search import search_rate_causes
from tsum_spark.core.ratio.rate_table import build_rate_table
from tsum_spark.core.ratio.standardization import standardize_sides


def search_ratio_causes(
    cells: CellTable, window: RatioAmounts, baseline: RatioAmounts, max_causes: int, is_totals: bool = False
) -> list[FittedCause]:
    """`cells` is weighted by the denominator. `window` and `baseline` have the amounts of the rows that it merged."""
    window, baseline = (side.sum_by_cell(cells.cell_index_by_row) for side in (window, baseline))
    if not (window.numerators.any() or baseline.numerators.any()):
        return []
    clusters = find_clusters(cells.axes, window, baseline)
    standardized = standardize_sides(cells.grids, clusters, window, baseline)
    causes = search_rate_causes(build_rate_table(cells, *standardized, clusters is None), max_causes)
    unexplained = np.ones(len(cells), bool)
    for cause in causes:
        unexplained = unexplained & ~cells.match_pattern(cause.group.pattern, unexplained)
    mix_search = MixSearch(cells, window, baseline, (standardized[0].event_sizes, standardized[1].event_sizes))
    return causes + mix_search.find_causes(unexplained, max_causes - len(causes), is_totals)
