"""Inference of what identifies a visitor: an address, an id, or a combination of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import PrefixAxis, SearchAxis, ValueAxis, hash_rows

_MIN_VISITOR_COUNT = 32  # on each side; with fewer values, an address column holds proxies or servers
_MIN_TURNOVER = 0.5  # the share of each side's weight in values that the other side lacks
_MIN_KEPT_CLUSTERING_SHARE = 0.4  # of the squared changes; a column that varies within a visit leaves less
_MIN_SHARED_VALUE_SHARE = 0.1  # of both sides, from which a value may be a proxy or a placeholder
_MAX_REPEATED_ROW_SHARE = 0.1  # a judgement: a monitor has fewer than ten distinct requests

_Sides = Sequence[FloatArray]


@dataclass(frozen=True, eq=False)
class VisitorColumn:
    """The visitor of each row."""

    axis: int | None  # the axis whose values name the visitors; None if only a combination of columns does
    codes: IntArray
    named_size: int  # the codes below it are those of `axis`; each later one is a row whose visitor is unknown


def find_visitor_column(axes: Sequence[SearchAxis], *sides: FloatArray) -> VisitorColumn | None:
    """Take the addresses, which a bot cannot make up. Without any, take the ids that come and go.

    Args:
        axes: The coded columns.
        *sides: Each row's weight in one table, or in each of two periods. Only two periods show which values come
            and go, so for one table the ids are those of an axis with `is_visitor_id`.
    """
    values = {index: axis for index, axis in enumerate(axes) if isinstance(axis, ValueAxis)}
    declared = [
        index
        for index, axis in values.items()
        if (axis.is_host or (axis.is_visitor_id and len(sides) == 1)) and _has_many_values(sides, axis.codes)
    ]
    if declared:
        return _build_column(axes, sides, max(declared, key=lambda index: (values[index].is_host, axes[index].size)))
    if len(sides) == 1 or not values:
        return None
    clusterings = {index: _sum_squared_changes(sides, axis.codes) for index, axis in values.items()}
    order = sorted(values, key=lambda index: -clusterings[index])
    combined = _combine_axes(sides, [values[index] for index in order])
    # A column that varies within a visit, such as a query, can have turnover too, but has smaller clusters.
    min_clustering = _MIN_KEPT_CLUSTERING_SHARE * _sum_squared_changes(sides, combined)
    for index in order:
        if clusterings[index] >= min_clustering and _has_turnover(sides, axes[index].codes):
            return _build_column(axes, sides, index)
    return VisitorColumn(None, combined, 0) if _has_turnover(sides, combined) else None


def _combine_axes(sides: _Sides, axes: list[ValueAxis]) -> IntArray:
    """Encode the combinations of those `axes` that are constant within a visit. The first axis always counts."""
    kept: list[ValueAxis] = []
    codes, clustering = axes[0].codes, 0.0
    for axis in axes:
        refined = np.unique(hash_rows([*kept, axis]), return_inverse=True)[1] + 1
        refined_clustering = _sum_squared_changes(sides, refined)
        if refined_clustering >= _MIN_KEPT_CLUSTERING_SHARE * clustering:
            kept, codes, clustering = [*kept, axis], refined, refined_clustering
    return codes


def _sum_squared_changes(sides: _Sides, codes: IntArray) -> float:
    """Measure clustering by `codes`. Splitting the codes by another column lowers it only if that splits visits."""
    first, second = sides
    changes = sum_by_code(codes, first - second * first.sum() / second.sum())
    return float(changes @ changes)


def _has_many_values(sides: _Sides, codes: IntArray) -> bool:
    return all(np.count_nonzero(sum_by_code(codes, side)) >= _MIN_VISITOR_COUNT for side in sides)


def _has_turnover(sides: _Sides, codes: IntArray) -> bool:
    first, second = (sum_by_code(codes, side) for side in sides)
    return _has_many_values(sides, codes) and all(
        side @ (other == 0) >= _MIN_TURNOVER * side.sum() for side, other in ((first, second), (second, first))
    )


def _build_column(axes: Sequence[SearchAxis], sides: _Sides, index: int) -> VisitorColumn:
    """A proxy's address, a placeholder or a missing address hides its visitors, so each such row counts as one."""
    axis = axes[index]
    is_unknown = axis.codes == 0
    if prefixes := [other for other in axes if other.column == axis.column and isinstance(other, PrefixAxis)]:
        is_unknown |= np.all([prefix.codes == 0 for prefix in prefixes], axis=0)
    # In one table, a large address with varied rows may as well be a scanner.
    if len(sides) > 1:
        shares = np.min([sum_by_code(axis.codes, side, axis.size) / side.sum() for side in sides], axis=0)
        for code in np.flatnonzero(shares >= _MIN_SHARED_VALUE_SHARE):
            if shares[code] > 0.5 or _has_varied_rows(axes, sides, axis.codes == code):
                is_unknown |= axis.codes == code
    return VisitorColumn(index, np.where(is_unknown, axis.size + np.cumsum(is_unknown), axis.codes), axis.size)


def _has_varied_rows(axes: Sequence[SearchAxis], sides: _Sides, mask: BoolArray) -> bool:
    """A proxy's rows differ from one another, whereas a monitor repeats a few requests."""
    hashes = hash_rows([replace(axis, codes=axis.codes[mask]) for axis in axes if isinstance(axis, ValueAxis)])
    weights = sum_by_code(np.unique(hashes, return_inverse=True)[1], np.sum(sides, axis=0)[mask])
    return bool(weights.max() < _MAX_REPEATED_ROW_SHARE * weights.sum())
