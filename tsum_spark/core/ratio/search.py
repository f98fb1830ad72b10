"""The causes of a change in a ratio: first the groups whose own rate changed, then shifts in the mix of the others."""

import numpy as np

from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.search import FittedCause, search_causes
from tsum_spark.core.explain.totals import add_large_moves
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.mix_search import select_mix_causes
from tsum_spark.core.ratio.rate_search import search_rate_causes
from tsum_spark.core.ratio.rate_table import build_rate_table
from tsum_spark.core.ratio.standardization import EventModel, standardize_sides
from tsum_spark.core.visitors.identification import find_visitor_column
from tsum_spark.core.visitors.weight_units import find_quantum

_CONTINUOUS_QUANTUM_SHARE = 1e-5  # as for a sum; the cells' scatter then gives the event size
_MAX_UNMEASURED_CELLS = 32  # the scatter takes 16 cells on each side to measure


def search_ratio_causes(
    cells: CellTable, window: RatioAmounts, baseline: RatioAmounts, max_causes: int, mean_row_denominator: float | None
) -> list[FittedCause]:
    """Return the causes in the order in which they were found, so each has only the rows that those before it leave.

    Args:
        cells: Both sides, weighted by the denominator.
        window: The amounts of the rows that `cells` merged.
        baseline: The same for the baseline.
        max_causes: The number of causes at which the search stops.
        mean_row_denominator: That of a log, in which a row is at most one event. None for a table of totals.
    """
    window, baseline = (side.sum_by_cell(cells.cell_index_by_row) for side in (window, baseline))
    if not (window.numerators.any() or baseline.numerators.any()):
        return []
    column = find_visitor_column(cells.axes, window.denominators, baseline.denominators)
    visitors = column.codes if column else None
    events = EventModel(_estimate_min_event_size(window, baseline, mean_row_denominator), visitors)
    sides = standardize_sides(cells.grids, events, window, baseline)
    causes, table = search_rate_causes(build_rate_table(cells, sides[0], sides[1], column is not None), max_causes)
    volume = search_causes(cells, max_causes, thorough=False)
    volume = add_large_moves(volume) if mean_row_denominator is None else volume
    event_sizes = [float(np.median(side.event_sizes)) for side in sides]
    return (causes + select_mix_causes(volume, (window, baseline), event_sizes, table.unexplained))[:max_causes]


def _estimate_min_event_size(window: RatioAmounts, baseline: RatioAmounts, mean_row_denominator: float | None) -> float:
    """Return the amounts' quantum or, in a small log, their size if a cell's rows share its amount equally."""
    amounts = np.abs(np.append(window.numerators, baseline.numerators))
    # Round counts, such as 100 and 250, are still counts of single events.
    quantum = min(find_quantum(amounts[amounts > 0]) or _CONTINUOUS_QUANTUM_SHARE * float(amounts.max()), 1)
    if mean_row_denominator is None or np.count_nonzero(amounts) > _MAX_UNMEASURED_CELLS:
        return quantum
    row_counts = np.append(window.denominators, baseline.denominators) / mean_row_denominator
    return max(quantum, float(amounts @ (amounts / np.maximum(row_counts, 1)) / amounts.sum()))
