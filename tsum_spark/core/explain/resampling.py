"""Where a second, denser sample would tell the most: near misses, and causes that rest on few sampled rows."""

from itertools import chain, takewhile

import numpy as np

from tsum_spark.core.arrays import BoolArray
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.search import SearchResult
from tsum_spark.core.search.axes import Conjunction, RangeAxis, RangeTerm, ValueTerm, add_terms, remove_term
from tsum_spark.core.search.traits import round_range_outward

_MAX_COMPOUND_REGIONS = 10
_MAX_RESAMPLE_EVENTS = 1000
_MIN_RESAMPLE_MARGIN_BITS = -20.0
_MAX_REGION_BUDGET_SHARE = 0.15  # of the budget, for one region


def choose_resample_regions(result: SearchResult, share: float) -> tuple[list[Conjunction], BoolArray]:
    """Patterns that together hold at most this share of the rows, and the cells that they hold.

    Single values of one axis are gathered into a set, which costs no more to test than one of them.
    """
    residue, cells = result.residue, result.residue.cells
    sparse = [
        finding.group for finding in result.findings if finding.group.excess < _MAX_RESAMPLE_EVENTS * finding.group.unit
    ]
    near_misses = takewhile(
        lambda group: residue.compute_margin_bits(group) > _MIN_RESAMPLE_MARGIN_BITS, result.near_misses
    )
    values: dict[int, list[int]] = {}
    compound: list[Conjunction] = []
    chosen = np.zeros(len(cells), bool)
    budget = share * cells.total_weight
    for group in chain(sparse, near_misses):
        if chosen[group.rows].all():
            continue
        for region in _list_enclosing_regions(cells, group.pattern):
            named = region[0].codes if len(region) == 1 and isinstance(region[0], ValueTerm) else ()
            added = np.flatnonzero(cells.match_pattern(region, ~chosen))
            weight = float(cells.pooled[added].sum())
            if weight > min(budget, share * cells.total_weight * _MAX_REGION_BUDGET_SHARE) or not (
                named or len(compound) < _MAX_COMPOUND_REGIONS
            ):
                continue
            if named:
                values.setdefault(region[0].axis, []).extend(named)
            else:
                compound.append(region)
            chosen[added] = True
            budget -= weight
            break
    sets: list[Conjunction] = [(ValueTerm(axis, tuple(sorted(set(codes)))),) for axis, codes in values.items()]
    return sets + compound, chosen


def _list_enclosing_regions(cells: CellTable, pattern: Conjunction) -> list[Conjunction]:
    """The pattern with room for its bounds to move, the widest first: a few rows fit them only roughly."""
    ranges = [term for term in pattern if isinstance(term, RangeTerm)]
    named = tuple(term for term in pattern if term not in ranges)
    widened = add_terms(named, *(_widen_range(cells, term) for term in ranges))
    rarest = min(pattern, key=cells.compute_term_share)
    looser: list[Conjunction] = [(rarest,)] if rarest in named else []
    looser += [remove_term(widened, max(named, key=cells.compute_term_share))] if named else []
    return [region for region in (*looser, named, widened, pattern) if region]


def _widen_range(cells: CellTable, term: RangeTerm) -> RangeTerm:
    axis = cells.axes[term.axis]
    if not isinstance(axis, RangeAxis) or term.low > term.high:
        return term
    width = term.high - term.low
    wide = RangeTerm(term.axis, max(term.low - width // 2, 1), min(term.high + width // 2, axis.size))
    return round_range_outward(axis, wide, 0.25)
