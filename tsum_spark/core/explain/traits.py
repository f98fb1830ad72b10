"""What a cause's excess rows have in common, besides the conditions that define them."""

import math
from collections.abc import Iterator

import numpy as np

from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.terms import compute_excess_quantiles
from tsum_spark.core.search.axes import PrefixAxis, RangeAxis, RangeTerm, Term, ValueTerm

_MIN_TRAIT_EXCESS_SHARE = 0.85
_MIN_SHARE_DIFFERENCE = 0.2  # from the share of ordinary rows
_TRAIT_MARGIN_BITS = 6.0
_TAIL_SHARE = 0.02
_EDGE_ROUNDING_SHARE = 0.15  # of a range's width, within which a rounder edge is preferred


def find_traits(residue: Residue, group: Subgroup) -> dict[Term, float]:
    """The most significant trait of each other column that has one, with the share of the excess that it holds."""
    if group.excess <= 0:
        return {}
    cells, rate = residue.cells, group.reference.rate
    events = group.excess**2 / (group.unit * (group.inside.window + rate**2 * group.inside.baseline))
    group_share = float(cells.pooled[group.rows] @ cells.expansion_factors[group.rows]) / cells.total_weight
    best: dict[str, tuple[float, Term, float]] = {}
    for term in _generate_candidate_terms(residue, group):
        share = compute_excess_share(residue, group, term)
        if share < _MIN_TRAIT_EXCESS_SHARE:
            continue
        ordinary = max(
            (cells.compute_term_share(term) - group_share * share) / max(1 - group_share, 1e-9),
            1 / cells.pooled.size / 2,
        )
        if share - ordinary < _MIN_SHARE_DIFFERENCE:
            continue
        bits = (
            events * _compute_kl_divergence(share, ordinary)
            - cells.compute_description_bits((term,))
            - _TRAIT_MARGIN_BITS
        )
        column = cells.axes[term.axis].column
        if bits > best.get(column, (0.0,))[0]:
            best[column] = bits, term, share
    return {term: share for _, term, share in best.values()}


def compute_excess_share(residue: Residue, group: Subgroup, term: Term) -> float:
    cells = residue.cells
    rows = group.rows[term.match_codes(cells.axes[term.axis].codes[group.rows])]
    excess = group.reference.compute_excess(cells.window[rows].sum(), cells.baseline[rows].sum())
    return float(np.clip(excess / group.excess, 0, 1))


def _generate_candidate_terms(residue: Residue, group: Subgroup) -> Iterator[Term]:
    for index in residue.cells.list_unused_axes(group.pattern):
        codes, window, baseline = residue.sum_by_axis(index, group.rows)
        excess = group.reference.compute_excess(window, baseline)
        if excess.sum() < group.excess * _MIN_TRAIT_EXCESS_SHARE:
            continue
        axis = residue.cells.axes[index]
        first, middle, last = compute_excess_quantiles(codes, excess, [_TAIL_SHARE, 0.5, 1 - _TAIL_SHARE])
        if isinstance(axis, PrefixAxis):
            lows, highs = axis.find_enclosing_prefixes(middle)
            for length_index in np.flatnonzero((lows <= first) & (highs > last))[:1]:
                yield RangeTerm(index, int(lows[length_index]), int(highs[length_index]))
        elif isinstance(axis, RangeAxis):
            yield round_range_outward(axis, RangeTerm(index, first, last + 1), _EDGE_ROUNDING_SHARE)
        else:
            yield ValueTerm(index, (int(codes[np.argmax(excess)]),))


def round_range_outward(axis: RangeAxis, span: RangeTerm, slack: float) -> RangeTerm:
    """The span, with each end moved out to the roundest edge within `slack` of its width."""
    max_shift = math.ceil((span.high - span.low) * slack)
    lows = np.arange(span.low, max(span.low - max_shift, 1) - 1, -1)
    highs = np.arange(span.high, min(span.high + max_shift, axis.size) + 1)
    return RangeTerm(span.axis, *(int(edges[np.argmin(axis.edge_bits[edges])]) for edges in (lows, highs)))


def _compute_kl_divergence(share: float, ordinary: float) -> float:
    others = (1 - share) * math.log2((1 - share) / (1 - ordinary)) if share < 1 else 0.0
    return share * math.log2(share / ordinary) + others
