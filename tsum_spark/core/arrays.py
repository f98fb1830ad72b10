"""Array type aliases, and grouped sums."""

from functools import reduce
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

IntArray: TypeAlias = NDArray[np.signedinteger[Any]]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]


def sum_by_code(codes: IntArray, amounts: FloatArray, size: int = 0) -> FloatArray:
    """Sum `amounts` by code, into at least `size` entries. NumPy's stubs type a weighted `bincount` as integer."""
    return cast(FloatArray, np.bincount(codes, amounts, size))


def sum_by_present_code(codes: IntArray, size: int, *amounts: FloatArray) -> tuple[IntArray, list[FloatArray]]:
    """The codes that occur, in order and without code 0, and the sum of each amount for each."""
    if len(codes) * 8 < size:
        present, indexes = np.unique(codes, return_inverse=True)
        sums = [sum_by_code(indexes, amount, len(present)) for amount in amounts]
        kept = present > 0
        return present[kept], [side_sums[kept] for side_sums in sums]
    indexes = codes.astype(np.intp)
    sums = [sum_by_code(indexes, amount, size) for amount in amounts]
    present = np.flatnonzero(reduce(np.logical_or, [side_sums[1:] != 0 for side_sums in sums])) + 1
    return present, [side_sums[present] for side_sums in sums]


def accumulate(amounts: FloatArray) -> FloatArray:
    """Return the sum of the amounts before each index, and then the total."""
    return np.append(0, np.cumsum(amounts))
