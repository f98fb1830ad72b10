"""The best single condition on one axis: a value or a set, any range, or a prefix of any length."""

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.explain.residual import Residue
from tsum_spark.core.explain.scoring import ReferenceRate
from tsum_spark.core.search.axes import PrefixAxis, RangeAxis, RangeTerm, Term, ValueTerm

MAX_VALUE_SET_SIZE = 200
_COARSE_EDGE_COUNT = 32
_ROTATION_COUNT = 48
_GAIN_TOLERANCE_SHARE, _GAIN_TOLERANCE_BITS = 0.005, 4.0
_MAX_TRIMMED_GAIN_BITS = 12.0  # an end of a range that saves no more could not be a cause of its own


def find_best_terms(
    residue: Residue, index: int, context: IntArray, focus: IntArray, reference: ReferenceRate
) -> list[Term]:
    """Conditions that pick out, from the rows of `context`, the excess that the rows of `focus` have."""
    codes, window, baseline = residue.sum_by_axis(index, focus)
    excess = reference.compute_excess(window, baseline)
    if excess.sum() <= 0:
        return []
    axis = residue.cells.axes[index]
    if isinstance(axis, PrefixAxis):
        [middle] = compute_excess_quantiles(codes, excess, [0.5])
        return [_find_best_prefix(residue, index, axis.find_enclosing_prefixes(middle), context, reference)]
    if isinstance(axis, RangeAxis):
        hints = compute_excess_quantiles(codes, np.maximum(excess, 0), np.linspace(0, 1, _COARSE_EDGE_COUNT))
        return [_find_best_range(axis, index, residue.sum_by_axis(index, context), hints, reference)]
    net_gains = reference.compute_gain(window, baseline) - residue.cells.compute_value_bits(index, codes)
    best = np.argsort(-net_gains, kind="stable")[: np.clip(np.count_nonzero(net_gains > 0), 1, MAX_VALUE_SET_SIZE)]
    choices = dict.fromkeys([(int(codes[best[0]]),), tuple(sorted(codes[best].tolist()))])
    return [ValueTerm(index, members) for members in choices]


def compute_excess_quantiles(codes: IntArray, excess: FloatArray, shares: FloatArray | list[float]) -> list[int]:
    """Return the first code at which the cumulative excess reaches each of `shares`."""
    cumulative = np.cumsum(excess)
    indexes = np.maximum.accumulate(cumulative).searchsorted(np.multiply(shares, cumulative[-1]))
    return [int(code) for code in codes[np.minimum(indexes, len(codes) - 1)]]


def _find_best_prefix(
    residue: Residue, index: int, nested: tuple[IntArray, IntArray], context: IntArray, reference: ReferenceRate
) -> RangeTerm:
    """The longest prefix that gains about as much as any: a wider one can always take in a stray row or two."""
    lows, highs = nested
    codes, window, baseline = residue.sum_by_axis(index, context)
    starts, ends = codes.searchsorted(lows), codes.searchsorted(highs)
    sums = (cumulative[ends] - cumulative[starts] for cumulative in map(_compute_prefix_sums, (window, baseline)))
    gains = reference.compute_gain(*sums)
    best = int(np.argmax(gains >= gains.max() * (1 - _GAIN_TOLERANCE_SHARE) - _GAIN_TOLERANCE_BITS))
    return RangeTerm(index, int(lows[best]), int(highs[best]))


def _find_best_range(
    axis: RangeAxis,
    index: int,
    split: tuple[IntArray, FloatArray, FloatArray],
    hints: list[int],
    reference: ReferenceRate,
) -> RangeTerm:
    """All pairs of some rough edges, then each end in turn among all edges. Round edges cost less to name."""
    bins = axis.size - 1
    window, baseline = (np.bincount(split[0] - 1, side, bins) for side in split[1:])
    rotation = _choose_rotation(reference.compute_excess(window, baseline)) if axis.circular else 0
    cumulative = [_compute_prefix_sums(np.roll(side, -rotation)) for side in (window, baseline)]
    bits = axis.edge_bits[(np.arange(bins + 1) + rotation) % bins + 1] if rotation else axis.edge_bits[1:]

    def select_best_bounds(lows: IntArray, highs: IntArray) -> tuple[int, int]:
        lows, highs = np.broadcast_arrays(lows, highs)
        net_gains = (
            reference.compute_gain(*(side[highs] - side[lows] for side in cumulative)) - bits[lows] - bits[highs]
        )
        return int(lows[np.argmax(net_gains)]), int(highs[np.argmax(net_gains)])

    near = (np.array(hints) - 1 - rotation) % bins
    rough = np.unique(np.concatenate([near, near + 1, np.linspace(0, bins, _COARSE_EDGE_COUNT).astype(np.intp)]))
    low, high = select_best_bounds(*(rough[ends] for ends in np.triu_indices(len(rough), 1)))
    low, high = select_best_bounds(np.arange(high), np.array(high))
    low, high = select_best_bounds(np.array(low), np.arange(low + 1, bins + 1))
    if high - low < bins:
        low, high = _trim_range(cumulative, bits, low, high, reference)
    if high - low == bins:
        return RangeTerm(index, 1, axis.size)
    return RangeTerm(index, (low + rotation) % bins + 1, (high + rotation - 1) % bins + 2)


def _trim_range(
    cumulative: list[FloatArray], bits: FloatArray, low: int, high: int, reference: ReferenceRate
) -> tuple[int, int]:
    """Where ordinary rows are few, empty bins cost a range nothing, so trim it by the rate of its rows."""
    window, baseline = (side[low : high + 1] - side[low] for side in cumulative)
    observed, expected = (
        (window, baseline[-1] * reference.rate) if reference.sign > 0 else (baseline, window[-1] / reference.rate)
    )
    expected = max(expected, reference.unit)
    if observed[-1] <= expected:
        return low, high
    # The bits by which each start of the range is likelier at the cause's rate than at the expected one.
    rate_bits = (
        (observed * np.log(observed[-1] / expected) - np.linspace(0, observed[-1] - expected, len(observed)))
        / reference.unit
        / np.log(2)
    )
    idle_before = reference.compute_gain(window, baseline) < _MAX_TRIMMED_GAIN_BITS
    idle_after = reference.compute_gain(window[-1] - window, baseline[-1] - baseline) < _MAX_TRIMMED_GAIN_BITS
    first = int(np.argmax(np.where(idle_before, -rate_bits - bits[low : high + 1], -np.inf)))
    last = int(np.argmax(np.where(idle_after, rate_bits - bits[low : high + 1], -np.inf)))
    return (low + first, low + last) if first < last else (low, high)


def _choose_rotation(excess: FloatArray) -> int:
    """Choose the bin at which a circular axis starts, so that the cause does not wrap."""
    starts = np.unique(np.linspace(0, len(excess), _ROTATION_COUNT, endpoint=False).astype(np.intp))
    parts = np.add.reduceat(excess, starts)
    return int(starts[np.argmin(sum(np.roll(parts, shift) for shift in range(-3, 5)))])


def _compute_prefix_sums(amounts: FloatArray) -> FloatArray:
    return np.append(0, np.cumsum(amounts))
