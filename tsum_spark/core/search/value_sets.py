"""Growing a set of values that act as one, such as a ring of publishers."""

from collections.abc import Callable

import numpy as np

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.search.axes import ValueTerm
from tsum_spark.core.search.contrast import Contrast

MAX_VALUE_SET_SIZE = 200  # a longer list describes nothing to a reader

MemberTest = Callable[[int, int], bool]  # given the code of the strongest value, and that of a candidate


def rank_values(contrast: Contrast, axis: int, rows: IntArray) -> list[int]:
    """Return the strongest code of `rows` on `axis`, and then each other one that saves more bits than it costs."""
    codes, observed, control = contrast.sum_by_axis(axis, rows)
    net_gains = contrast.reference.compute_gain(observed, control) - contrast.table.compute_value_bits(axis, codes)
    count = np.clip(np.count_nonzero(net_gains > 0), 1, MAX_VALUE_SET_SIZE)
    return [int(code) for code in codes[np.argsort(-net_gains, kind="stable")[:count]]]


def grow_value_set(axis: int, ranked: list[int], is_member: MemberTest | None = None) -> ValueTerm:
    """Return the set of the first of the `ranked` codes, and those others that `is_member` accepts; by default all."""
    leader, *candidates = ranked
    members = {code for code in candidates if code != leader and (is_member is None or is_member(leader, code))}
    return ValueTerm(axis, tuple(sorted({leader, *members})))
