"""What a group's excess rows have in common, besides the conditions that define them."""

import math

import numpy as np

from tsum_spark.core.arrays import IntArray, accumulate
from tsum_spark.core.search.axes import Conjunction, PrefixAxis, RangeAxis, RangeTerm, Term
from tsum_spark.core.search.contrast import Contrast
from tsum_spark.core.search.significance import compute_g_bits
from tsum_spark.core.search.terms import compute_excess_quantiles

# These two define a trait: nearly all of the excess has it, and ordinary rows have it clearly less often.
_MIN_EXCESS_SHARE, _MIN_SHARE_DIFFERENCE = 0.85, 0.2
_MARGIN_BITS = 6.0  # beyond the description: about one false trait in 64 groups
_TAIL_SHARE = 0.02  # of the excess, which a range may leave out at either end
_EDGE_ROUNDING_SHARE = 0.15  # of a range's width, within which a rounder edge is preferred


def find_traits(contrast: Contrast, pattern: Conjunction, rows: IntArray) -> dict[Term, float]:
    """Return the most significant trait of each column that `pattern` does not use, with its share of the excess.

    The strongest trait is first. To describe all of `rows` rather than their excess, pass a control of zeros.
    """
    table, reference, excess = contrast.table, contrast.reference, contrast.sum_excess(rows)
    if excess <= 0:
        return {}
    variance = reference.unit * (contrast.observed[rows].sum() + reference.rate**2 * contrast.control[rows].sum())
    group_share = float(table.weights[rows].sum()) / table.total_weight
    best: dict[str, tuple[float, Term, float]] = {}
    axes = table.list_unused_axes(pattern)
    for term in (term for axis in axes for term in _list_candidate_terms(contrast, rows, excess, axis)):
        share = compute_excess_share(contrast, rows, term)
        ordinary = (table.compute_term_share(term) - group_share * share) / max(1 - group_share, 1e-9)
        ordinary = max(ordinary, 0.5 / len(table))
        if share < max(_MIN_EXCESS_SHARE, ordinary + _MIN_SHARE_DIFFERENCE):
            continue
        divergence = float(compute_g_bits([share, 1 - share], [ordinary, 1 - ordinary]).sum())
        bits = excess**2 / variance * divergence - table.compute_description_bits((term,)) - _MARGIN_BITS
        column = table.axes[term.axis].column
        if bits > best.get(column, (0.0,))[0]:
            best[column] = bits, term, share
    return {term: share for _, term, share in sorted(best.values(), key=lambda entry: -entry[0])}


def compute_excess_share(contrast: Contrast, rows: IntArray, term: Term) -> float:
    """Return the share of the excess of `rows` that matches `term`."""
    matched = contrast.table.filter_rows(term, rows)
    return float(np.clip(contrast.sum_excess(matched) / contrast.sum_excess(rows), 0, 1))


def _round_range_outward(axis: RangeAxis, span: RangeTerm) -> RangeTerm:
    """The span, with each end moved out to the roundest edge within `_EDGE_ROUNDING_SHARE` of its width."""
    max_shift = math.ceil((span.high - span.low) * _EDGE_ROUNDING_SHARE)
    lows = np.arange(span.low, max(span.low - max_shift, 1) - 1, -1)
    highs = np.arange(span.high, min(span.high + max_shift, axis.size) + 1)
    return RangeTerm(span.axis, *(int(edges[np.argmin(axis.edge_bits[edges])]) for edges in (lows, highs)))


def _list_candidate_terms(contrast: Contrast, rows: IntArray, total: float, index: int) -> list[Term]:
    codes, observed, control = contrast.sum_by_axis(index, rows)
    axis, excess = contrast.table.axes[index], contrast.reference.compute_excess(observed, control)
    if not isinstance(axis, PrefixAxis | RangeAxis):
        return [contrast.table.make_value_term(index, code) for code in codes[excess >= _MIN_EXCESS_SHARE * total]]
    if excess.sum() < _MIN_EXCESS_SHARE * total:
        return []
    first, middle, last = compute_excess_quantiles(codes, excess, [_TAIL_SHARE, 0.5, 1 - _TAIL_SHARE])
    if isinstance(axis, RangeAxis):
        return [_round_range_outward(axis, RangeTerm(index, first, last + 1))]
    # A prefix that is wider than one provider's usual allocation, a /16 or an IPv6 /32, says nothing.
    lows, highs = (edges[: axis.width // 2 + 1] for edges in axis.find_enclosing_prefixes(middle))
    cumulative = accumulate(excess)
    held = cumulative[codes.searchsorted(highs)] - cumulative[codes.searchsorted(lows)]
    narrowest = np.argmax(held >= (1 - 2 * _TAIL_SHARE) * held.max())
    return [RangeTerm(index, int(lows[narrowest]), int(highs[narrowest]))]
