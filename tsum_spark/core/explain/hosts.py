"""Sets of addresses, and prefixes that implicate far more addresses than a group has."""

from collections.abc import Sequence

import numpy as np

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.search.axes import (
    Conjunction,
    PrefixAxis,
    RangeTerm,
    SearchAxis,
    Term,
    ValueAxis,
    ValueTerm,
)

_MAX_READABLE_HOSTS = 16  # a list this short is more useful than any prefix
_MIN_DENSITY = 1 / 1024  # hosts per address, below which an IPv4 prefix does not describe them: 64 in a /16


def has_host_set(axes: Sequence[SearchAxis], pattern: Conjunction) -> bool:
    """Whether `pattern`, whose terms index `axes`, has a set of several addresses."""
    sets = (axes[term.axis] for term in pattern if isinstance(term, ValueTerm) and len(term.codes) > 1)
    return any(isinstance(axis, ValueAxis) and axis.is_host for axis in sets)


def is_sparse_prefix(axis: SearchAxis, term: Term, rows: IntArray) -> bool:
    """Whether `term` is a prefix that describes the hosts of `rows` worse than a list does."""
    if not (isinstance(axis, PrefixAxis) and isinstance(term, RangeTerm)):
        return False
    host_count = int(np.count_nonzero(np.bincount(axis.codes[rows])))
    length = axis.find_common_prefix(term.low, term.high)[1]
    return axis.width == 32 and host_count <= max(_MAX_READABLE_HOSTS, _MIN_DENSITY * 2 ** (32 - length))
