"""Inference of what identifies a visitor: an address, an id, or a combination of columns."""

from dataclasses import replace

import numpy as np

from tsum_spark.core.arrays import BoolArray, IntArray, sum_by_code
from tsum_spark.core.explain.cells import CellTable, hash_rows
from tsum_spark.core.explain.visitors import VisitorColumn
from tsum_spark.core.search.axes import PrefixAxis, ValueAxis

_MIN_VISITOR_COUNT = 32  # on each side
_MIN_TURNOVER = 0.5  # the share of each side's weight in values that the other side lacks
_MIN_KEPT_CLUSTERING_SHARE = 0.4  # of the squared changes; a column that varies within a visit leaves less
_MIN_SHARED_VALUE_SHARE = 0.1  # of both sides, from which a value may be a proxy or a placeholder
_MAX_REPEATED_ROW_SHARE = 0.1


def infer_visitor_column(cells: CellTable) -> VisitorColumn | None:
    """Take the addresses or, without any, the values that are mostly new on each side and by which rows cluster."""
    axes = {index: axis for index, axis in enumerate(cells.axes) if isinstance(axis, ValueAxis)}
    if hosts := [index for index, axis in axes.items() if axis.is_host and _has_many_values(cells, axis.codes)]:
        return _build_column(cells, max(hosts, key=lambda index: axes[index].size))
    clusterings = {index: _sum_squared_changes(cells, axis.codes) for index, axis in axes.items()}
    order = sorted(axes, key=lambda index: -clusterings[index])
    combined = _combine_axes(cells, [axes[index] for index in order])
    # A column that varies within a visit, such as a query, can have turnover too, but has smaller clusters.
    min_clustering = _MIN_KEPT_CLUSTERING_SHARE * _sum_squared_changes(cells, combined)
    for index in order:
        if clusterings[index] >= min_clustering and _has_turnover(cells, axes[index].codes):
            return _build_column(cells, index)
    return VisitorColumn(None, combined, 0) if _has_turnover(cells, combined) else None


def _combine_axes(cells: CellTable, axes: list[ValueAxis]) -> IntArray:
    """Encode the combinations of those `axes` that are constant within a visit. The first axis always counts."""
    kept: list[ValueAxis] = []
    codes, clustering = np.ones(len(cells), np.intp), 0.0
    for axis in axes:
        refined = np.unique(hash_rows([*kept, axis]), return_inverse=True)[1] + 1
        refined_clustering = _sum_squared_changes(cells, refined)
        if refined_clustering >= _MIN_KEPT_CLUSTERING_SHARE * clustering:
            kept, codes, clustering = [*kept, axis], refined, refined_clustering
    return codes


def _sum_squared_changes(cells: CellTable, codes: IntArray) -> float:
    """Measure clustering by `codes`. Splitting the codes by another column lowers it only if that splits visits."""
    changes = sum_by_code(codes, cells.window - cells.baseline * cells.window.sum() / cells.baseline.sum())
    return float(changes @ changes)


def _has_many_values(cells: CellTable, codes: IntArray) -> bool:
    sides = (cells.window, cells.baseline)
    return all(np.count_nonzero(sum_by_code(codes, side)) >= _MIN_VISITOR_COUNT for side in sides)


def _has_turnover(cells: CellTable, codes: IntArray) -> bool:
    window, baseline = (sum_by_code(codes, side) for side in (cells.window, cells.baseline))
    return _has_many_values(cells, codes) and all(
        side @ (other == 0) >= _MIN_TURNOVER * side.sum() for side, other in ((window, baseline), (baseline, window))
    )


def _build_column(cells: CellTable, index: int) -> VisitorColumn:
    """A proxy's address, a placeholder or a missing address hides its visitors, so each such cell counts as one."""
    axis = cells.axes[index]
    window, baseline = (sum_by_code(axis.codes, side, axis.size) for side in (cells.window, cells.baseline))
    shares = np.minimum(window / window.sum(), baseline / baseline.sum())
    large_codes = np.flatnonzero(shares >= _MIN_SHARED_VALUE_SHARE)
    shared_codes = [code for code in large_codes if shares[code] > 0.5 or _has_varied_rows(cells, axis.codes == code)]
    is_unknown = np.isin(axis.codes, shared_codes)
    siblings = (cells.axes[other] for other in cells.columns[axis.column])
    if prefixes := [sibling for sibling in siblings if isinstance(sibling, PrefixAxis)]:
        is_unknown |= np.all([prefix.codes == 0 for prefix in prefixes], axis=0)
    return VisitorColumn(index, np.where(is_unknown, axis.size + np.cumsum(is_unknown), axis.codes), axis.size)


def _has_varied_rows(cells: CellTable, mask: BoolArray) -> bool:
    """A proxy's rows differ from one another, whereas a monitor repeats a few requests."""
    hashes = hash_rows([replace(axis, codes=axis.codes[mask]) for axis in cells.axes if isinstance(axis, ValueAxis)])
    weights = sum_by_code(np.unique(hashes, return_inverse=True)[1], cells.pooled[mask])
    return bool(weights.max() < _MAX_REPEATED_ROW_SHARE * weights.sum())
