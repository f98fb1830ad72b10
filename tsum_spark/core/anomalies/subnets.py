"""Subnets that are far larger than their neighbours and than all other subnets of the same length."""

from collections.abc import Iterator

import numpy as np

from tsum_spark.core.anomalies.timeline import accumulate
from tsum_spark.core.anomalies.traffic import Candidate, Traffic, sum_by_cell
from tsum_spark.core.arrays import FloatArray, sum_by_code
from tsum_spark.core.search.axes import AxisGrid, PrefixAxis, RangeTerm
from tsum_spark.core.search.significance import MIN_LIFT, compute_outlier_fence, compute_poisson_evidence

_FENCE_SPREADS = 6.0
_NEIGHBOURHOOD_BITS = 4
_MIN_SIBLING_RATIO = 0.3
_MIN_RETAINED_SHARE = 0.95


def find_subnets(traffic: Traffic, amounts: FloatArray) -> Iterator[Candidate]:
    """Yield disjoint subnets that are outliers in `amounts`, which holds each row's count of independent events."""
    amounts = amounts.copy()
    for grid in reversed(traffic.grids):
        if not isinstance(grid.axis, PrefixAxis):
            continue
        sums = sum_by_cell(grid, amounts)
        fence = compute_outlier_fence(sums, _FENCE_SPREADS, MIN_LIFT)
        typical = float(np.median(sums[sums > 0])) if sums.any() else 0.0
        outliers = np.flatnonzero(sums > fence)
        for cell in outliers[np.argsort(-sums[outliers], kind="stable")]:
            if candidate := _fit_subnet(traffic, grid, int(cell), amounts, fence, typical):
                amounts[traffic.select(candidate.terms)] = 0
                yield candidate


def _fit_subnet(
    traffic: Traffic, grid: AxisGrid, cell: int, amounts: FloatArray, fence: float, typical: float
) -> Candidate | None:
    axis, span = grid.axis, grid.make_term(cell)
    assert isinstance(axis, PrefixAxis)
    assert isinstance(span, RangeTerm)
    cumulative = accumulate(sum_by_code(axis.codes, amounts, axis.size))
    size = cumulative[span.high] - cumulative[span.low]
    if compute_poisson_evidence(size, fence) < traffic.threshold:
        return None
    lows, highs = axis.find_enclosing_prefixes(int(cumulative.searchsorted(cumulative[span.low] + size / 2)) - 1)
    sizes = cumulative[highs] - cumulative[lows]
    # The index into `sizes` is the number of host bits.
    host_bits = int(np.argmax(sizes >= _MIN_RETAINED_SHARE * (size - typical)))
    while host_bits + 1 < len(sizes) and sizes[host_bits + 1] >= (1 + _MIN_SIBLING_RATIO) * sizes[host_bits]:
        host_bits += 1
    if np.diff(cumulative[lows[host_bits] : highs[host_bits] + 1]).max() > sizes[host_bits] / 2:
        return None  # mostly one address, which is compared with other visitors instead
    outer_bits = min(host_bits + _NEIGHBOURHOOD_BITS, len(sizes) - 1)
    subnet, outer = (RangeTerm(grid.index, int(lows[bits]), int(highs[bits])) for bits in (host_bits, outer_bits))
    observed, total = (float(traffic.weights[traffic.select([term])].sum()) for term in (subnet, outer))
    expected = (total - observed) / max(2 ** (outer_bits - host_bits) - 1, 1)
    return (
        Candidate((subnet,), observed, expected) if outer_bits > host_bits and observed > MIN_LIFT * expected else None
    )
