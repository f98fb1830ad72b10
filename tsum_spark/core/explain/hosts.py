"""Replacing a prefix with the hosts that its excess comes from.

The search prefers a prefix because it is cheaper to encode than a set. As a description, it implicates every other
address in it.
"""

from collections.abc import Sequence

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.terms import MAX_VALUE_SET_SIZE
from tsum_spark.core.search.axes import (
    Conjunction,
    PrefixAxis,
    RangeTerm,
    SearchAxis,
    Term,
    ValueAxis,
    ValueTerm,
    add_terms,
    remove_term,
)

_MIN_COVERAGE = 0.9  # of the prefix's excess
_MIN_HOST_EXCESS = 5.0  # in sampled rows; below it, a sample would miss some of the hosts
_MIN_RELATIVE_EXCESS = 0.05  # of the mean excess of the hosts that reach `_MIN_COVERAGE`
_MIN_GAP = 2.0  # ratio of the excess of the last host in the set to that of the next
_MAX_READABLE_HOSTS = 16
_MIN_DENSITY = 1 / 1024  # hosts per address, below which an IPv4 prefix does not describe them: 64 in a /16
_MIN_IPV6_PREFIX_LENGTH = 24  # a shorter prefix spans several providers
_MIN_BYSTANDER_SHARE = 0.01  # of all rows: the other traffic in a prefix that justifies a longer set


def narrow_to_hosts(residue: Residue, group: Subgroup) -> Conjunction:
    """The pattern of `group`, with each prefix replaced by a set of addresses where those hold its excess."""
    pattern = group.pattern
    for term in group.pattern:
        if isinstance(term, RangeTerm) and (hosts := _find_hosts(residue, group, term)):
            pattern = add_terms(remove_term(pattern, term), hosts)
    return pattern


def has_host_set(axes: Sequence[SearchAxis], pattern: Conjunction) -> bool:
    """Whether `pattern`, whose terms index `axes`, has a set of several addresses."""
    return any(
        isinstance(term, ValueTerm) and len(term.codes) > 1 and _is_host_axis(axes[term.axis]) for term in pattern
    )


def is_sparse_prefix(axis: PrefixAxis, prefix: RangeTerm, host_count: int) -> bool:
    """Whether `prefix` is too wide to describe `host_count` hosts. For IPv6, only its length decides."""
    length = axis.find_common_prefix(prefix.low, prefix.high)[1]
    return host_count < _MIN_DENSITY * 2 ** (32 - length) if axis.width == 32 else length < _MIN_IPV6_PREFIX_LENGTH


def _is_host_axis(axis: SearchAxis) -> bool:
    return isinstance(axis, ValueAxis) and axis.is_host


def _find_hosts(residue: Residue, group: Subgroup, prefix: RangeTerm) -> Term | None:
    cells = residue.cells
    axis = cells.axes[prefix.axis]
    host_index = next((index for index in cells.columns[axis.column] if _is_host_axis(cells.axes[index])), None)
    if not isinstance(axis, PrefixAxis) or host_index is None or group.excess <= 0:
        return None
    codes, window, baseline = residue.sum_by_axis(host_index, group.rows)
    selected = _select_outliers(group.reference.compute_excess(window, baseline), group.excess)
    if not len(selected):
        return None
    hosts = ValueTerm(host_index, tuple(sorted(codes[selected].tolist())))
    if len(selected) <= _MAX_READABLE_HOSTS:
        address_count = 2 ** (32 - axis.find_common_prefix(prefix.low, prefix.high)[1])
        fills_prefix = axis.width == 32 and len(selected) > max(address_count / 2, 4)
        return None if fills_prefix else hosts
    bystander_share = cells.compute_term_share(prefix) - cells.compute_term_share(hosts)
    return hosts if is_sparse_prefix(axis, prefix, len(selected)) or bystander_share >= _MIN_BYSTANDER_SHARE else None


def _select_outliers(excess: FloatArray, total_excess: float) -> IntArray:
    """Indexes of the hosts that hold nearly all of `total_excess` and stand apart from the others; empty if none do."""
    order = np.argsort(-excess, kind="stable")
    descending = np.append(excess[order], 0)
    min_count = int(np.argmax(np.cumsum(descending) >= _MIN_COVERAGE * total_excess)) + 1
    floor = max(_MIN_HOST_EXCESS, _MIN_RELATIVE_EXCESS * descending[:min_count].mean())
    counts = np.arange(min_count, min(int(np.count_nonzero(descending >= floor)), MAX_VALUE_SET_SIZE) + 1)
    if not len(counts):
        return order[:0]
    gaps = descending[counts - 1] / np.maximum(descending[counts], floor / _MIN_GAP)
    count = counts[np.argmax(gaps)]
    # Where visitors change daily, the largest change in the opposite direction shows what an ordinary host can do.
    stands_apart = descending[count - 1] >= _MIN_GAP * min(descending[count], -descending.min())
    return order[: count if stands_apart else 0]
