"""The best single condition on one axis: a value or a set, any range, or a prefix of any length."""

from collections.abc import Callable

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, accumulate, sum_by_code
from tsum_spark.core.search.axes import PrefixAxis, RangeAxis, RangeTerm, Term, ValueTerm
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.tokens import TokenAxis

_COARSE_EDGE_COUNT = 32  # a budget of work: all pairs are scored, and then each end is refined
_ROTATION_COUNT = 48  # each half hour of a day
_GAIN_TOLERANCE_SHARE, _GAIN_TOLERANCE_BITS = 0.005, 4.0  # a few stray rows; tuned on planted subnets of /16 to /24
_MAX_TRIMMED_GAIN_BITS = 12.0  # an end of a range that saves no more could not be a cause of its own
_MAX_VALUE_SET_SIZE = 200  # a longer list describes nothing to a reader

MemberTest = Callable[[int, int], bool]  # given the code of the strongest value, and that of a candidate


def find_best_terms(
    contrast: Contrast, index: int, context: IntArray, focus: IntArray, is_member: MemberTest | None = None
) -> list[Term]:
    """Return the conditions on one axis that pick out, from the rows of `context`, the excess of the rows of `focus`.

    On an axis of values these are the strongest value and, if `is_member` accepts others, their set.
    """
    table, reference, axis = contrast.table, contrast.reference, contrast.table.axes[index]
    if not isinstance(axis, PrefixAxis | RangeAxis):
        ranked = rank_values(contrast, index, focus)
        terms: list[Term] = [table.make_value_term(index, code) for code in ranked[:1]]
        if len(ranked) > 1 and not isinstance(axis, TokenAxis):
            terms.append(grow_value_set(index, ranked, is_member))
        return list(dict.fromkeys(terms))
    codes, observed, control = contrast.sum_by_axis(index, focus)
    excess = reference.compute_excess(observed, control)
    if excess.sum() <= 0:
        return []
    if isinstance(axis, PrefixAxis):
        [middle] = compute_excess_quantiles(codes, excess, [0.5])
        return [_find_best_prefix(contrast, index, axis, middle, context)]
    hints = compute_excess_quantiles(codes, np.maximum(excess, 0), np.linspace(0, 1, _COARSE_EDGE_COUNT))
    return [_find_best_range(contrast, index, axis, hints, context)]


def rank_values(contrast: Contrast, axis: int, rows: IntArray) -> list[int]:
    """Return the strongest code of `rows` on `axis`, and then each other one that saves more bits than it costs."""
    codes, observed, control = contrast.sum_by_axis(axis, rows)
    net_gains = contrast.reference.compute_gain(observed, control) - contrast.table.compute_value_bits(axis, codes)
    count = np.clip(np.count_nonzero(net_gains > 0), 1, _MAX_VALUE_SET_SIZE)
    return [int(code) for code in codes[np.argsort(-net_gains, kind="stable")[:count]]]


def grow_value_set(axis: int, ranked: list[int], is_member: MemberTest | None = None) -> ValueTerm:
    """Return the set of the first of the `ranked` codes, and those others that `is_member` accepts; by default all."""
    leader, *candidates = ranked
    members = {code for code in candidates if code != leader and (is_member is None or is_member(leader, code))}
    return ValueTerm(axis, tuple(sorted({leader, *members})))


def compute_excess_quantiles(codes: IntArray, excess: FloatArray, shares: FloatArray | list[float]) -> list[int]:
    """Return the first code at which the cumulative excess reaches each of `shares`."""
    cumulative = np.cumsum(excess)
    indexes = np.maximum.accumulate(cumulative).searchsorted(np.multiply(shares, cumulative[-1]))
    return [int(code) for code in codes[np.minimum(indexes, len(codes) - 1)]]


def _find_best_prefix(contrast: Contrast, index: int, axis: PrefixAxis, code: int, context: IntArray) -> RangeTerm:
    """The longest prefix around `code` that gains about as much as any: a wider one can always add a stray row."""
    lows, highs = axis.find_enclosing_prefixes(code)
    codes, observed, control = contrast.sum_by_axis(index, context)
    starts, ends = codes.searchsorted(lows), codes.searchsorted(highs)
    sums = (cumulative[ends] - cumulative[starts] for cumulative in map(accumulate, (observed, control)))
    gains = contrast.reference.compute_gain(*sums)
    best = int(np.argmax(gains >= gains.max() * (1 - _GAIN_TOLERANCE_SHARE) - _GAIN_TOLERANCE_BITS))
    return RangeTerm(index, int(lows[best]), int(highs[best]))


def _find_best_range(contrast: Contrast, index: int, axis: RangeAxis, hints: list[int], context: IntArray) -> RangeTerm:
    """All pairs of some rough edges, then each end in turn among all edges. Round edges cost less to name."""
    reference, bins = contrast.reference, axis.size - 1
    codes, *sums = contrast.sum_by_axis(index, context)
    observed, control = (sum_by_code(codes - 1, side, bins) for side in sums)
    rotation = _choose_rotation(reference.compute_excess(observed, control)) if axis.circular else 0
    cumulative = [accumulate(np.roll(side, -rotation)) for side in (observed, control)]
    bits = axis.edge_bits[(np.arange(bins + 1) + rotation) % bins + 1] if rotation else axis.edge_bits[1:]

    def select_best_bounds(lows: IntArray, highs: IntArray) -> tuple[int, int]:
        lows, highs = np.broadcast_arrays(lows, highs)
        gains = reference.compute_gain(*(side[highs] - side[lows] for side in cumulative))
        best = np.argmax(gains - bits[lows] - bits[highs])
        return int(lows[best]), int(highs[best])

    near = (np.array(hints) - 1 - rotation) % bins
    rough = np.unique(np.concatenate([near, near + 1, np.linspace(0, bins, _COARSE_EDGE_COUNT).astype(np.intp)]))
    low, high = select_best_bounds(*(rough[ends] for ends in np.triu_indices(len(rough), 1)))
    low, high = select_best_bounds(np.arange(high), np.array(high))
    low, high = select_best_bounds(np.array(low), np.arange(low + 1, bins + 1))
    if high - low == bins:
        return RangeTerm(index, 1, axis.size)
    low, high = _trim_range(cumulative, bits, low, high, reference)
    return RangeTerm(index, (low + rotation) % bins + 1, (high + rotation - 1) % bins + 2)


def _trim_range(
    cumulative: list[FloatArray], bits: FloatArray, low: int, high: int, reference: ReferenceRate
) -> tuple[int, int]:
    """Where ordinary rows are few, empty bins cost a range nothing, so trim it by the rate of its rows."""
    observed, control = (side[low : high + 1] - side[low] for side in cumulative)
    counts, expected = (
        (observed, control[-1] * reference.rate) if reference.sign > 0 else (control, observed[-1] / reference.rate)
    )
    expected = max(expected, reference.unit)
    if counts[-1] <= expected:
        return low, high
    # The bits by which each start of the range is likelier at the cause's rate than at the expected one.
    rate_nats = counts * np.log(counts[-1] / expected) - np.linspace(0, counts[-1] - expected, len(counts))
    rate_bits = rate_nats / reference.unit / np.log(2)
    idle_before = reference.compute_gain(observed, control) < _MAX_TRIMMED_GAIN_BITS
    idle_after = reference.compute_gain(observed[-1] - observed, control[-1] - control) < _MAX_TRIMMED_GAIN_BITS
    first = int(np.argmax(np.where(idle_before, -rate_bits - bits[low : high + 1], -np.inf)))
    last = int(np.argmax(np.where(idle_after, rate_bits - bits[low : high + 1], -np.inf)))
    return (low + first, low + last) if first < last else (low, high)


def _choose_rotation(excess: FloatArray) -> int:
    """Choose the bin at which a circular axis starts, so that the cause does not wrap."""
    starts = np.unique(np.linspace(0, len(excess), _ROTATION_COUNT, endpoint=False).astype(np.intp))
    parts = np.add.reduceat(excess, starts)
    return int(starts[np.argmin(sum(np.roll(parts, shift) for shift in range(-3, 5)))])
