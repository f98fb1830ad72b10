"""Validating path tables against one another, and merging them into one group for each value at each level."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import networkx as nx

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.levels import UNLISTED
from tsum_spark.hierarchy.merge import build_level_dag
from tsum_spark.hierarchy.specs import PathTable, list_path_edges

GroupByValue: TypeAlias = dict[Hashable, str]


def build_level_partitions(
    column_name: str, root: str, paths: Sequence[PathTable], parse_key: Callable[[Any], Hashable]
) -> dict[str, GroupByValue]:
    """Merge paths into a partition for each level, which has a group for every value that any path lists.

    Args:
        column_name: The column that the paths are for.
        root: The level that they start from, directly or through one another.
        paths: The path tables.
        parse_key: Converts a cell to a value of `root`, or to None if it is not one.
    """
    dag = build_level_dag(root, (), list_path_edges(paths))
    depth = {name: index for index, name in enumerate(nx.topological_sort(dag))}
    levels = _collect_listed_groups(column_name, root, sorted(paths, key=lambda path: depth[path.names[0]]), parse_key)
    dag.remove_node(root)
    values = {value: None for groups in levels.values() for value in groups}

    def count_unlisted() -> int:
        return sum(len(values) - len(groups) for groups in levels.values())

    # A group must have one ancestor even across an unlisted level. Propagation repeats until it adds no group.
    ancestor_edges = sorted(
        (nx.transitive_closure_dag(dag) if count_unlisted() else dag).edges, key=lambda edge: depth[edge[1]]
    )
    while True:
        unlisted_count = count_unlisted()
        for finer, coarser in ancestor_edges:
            _propagate_parents(column_name, (finer, levels[finer]), (coarser, levels[coarser]))
        if count_unlisted() == unlisted_count:
            break
    for name in sorted(levels, key=depth.__getitem__, reverse=True):
        parents = {parent: levels[parent] for parent in dag.successors(name)}
        levels[name] |= {value: _format_unlisted_label(value, parents) for value in values if value not in levels[name]}
    return levels


def make_multiple_parents_error(
    column_name: str, level: str, value: object, coarser: str, parents: Sequence[object]
) -> InputError:
    """Make the error for a `value` of `level` that has two `parents` at the level `coarser`."""
    return InputError(
        f"In the hierarchy of {column_name!r}, {value!r} at the level {level!r} has two parents at the level "
        f"{coarser!r}: {parents[0]!r} and {parents[1]!r}. Give it one, or put the two levels on separate paths."
    )


def _collect_listed_groups(
    column_name: str, root: str, paths: Sequence[PathTable], parse_key: Callable[[Any], Hashable]
) -> dict[str, GroupByValue]:
    levels: dict[str, GroupByValue] = {}
    sources: dict[str, str] = {}
    for path in paths:
        start = path.names[0]
        for name, groups in _read_path_groups(column_name, path, parse_key if start == root else str).items():
            if start != root:
                groups = {value: groups[group] for value, group in levels[start].items() if group in groups}
            if name in levels:
                groups = _merge_groups(
                    f"{name!r} of {column_name!r}", (sources[name], levels[name]), (path.source, groups)
                )
            levels[name] = groups
            sources.setdefault(name, path.source)
    return levels


def _read_path_groups(
    column_name: str, path: PathTable, parse_key: Callable[[Any], Hashable]
) -> dict[str, GroupByValue]:
    levels: dict[str, GroupByValue] = {name: {} for name in path.names[1:]}
    for first, *cells in path.rows:
        if first is None or (value := parse_key(first)) is None:
            continue
        for (name, groups), cell in zip(levels.items(), cells, strict=True):
            if cell is not None and groups.setdefault(value, str(cell)) != str(cell):
                raise make_multiple_parents_error(column_name, path.names[0], first, name, (groups[value], str(cell)))
    return levels


def _merge_groups(level: str, first: tuple[str, GroupByValue], second: tuple[str, GroupByValue]) -> GroupByValue:
    """Merge two paths' groups at `level`. Where they label one group differently, the first one's label is kept."""
    known, added = first[1], second[1]
    renamed = {group: known[value] for value, group in added.items() if value in known}
    merged = {value: renamed.get(group, group) for value, group in added.items()} | known
    for (joining_source, joined), (splitting_source, split) in (
        ((second[0], added), (first[0], merged)),
        ((first[0], merged), second),
    ):
        first_members: dict[str, Hashable] = {}
        for value in added:
            first_member = first_members.setdefault(joined[value], value)
            if split[first_member] != split[value]:
                raise InputError(
                    f"The level {level} names two different partitions: {joining_source} has {first_member!r} and "
                    f"{value!r} together in {joined[value]!r}, but {splitting_source} has them apart. "
                    "Rename one of the two levels."
                )
    return merged


def _propagate_parents(column_name: str, finer: tuple[str, GroupByValue], coarser: tuple[str, GroupByValue]) -> None:
    """Check that each group has one parent, and assign it to the values that only the finer level lists."""
    (name, groups), (coarser_name, coarser_groups) = finer, coarser
    parents: dict[str, str] = {}
    for value, group in groups.items():
        parent = coarser_groups.get(value)
        if parent is not None and parents.setdefault(group, parent) != parent:
            raise make_multiple_parents_error(column_name, name, group, coarser_name, (parents[group], parent))
    coarser_groups |= {value: parents[group] for value, group in groups.items() if group in parents}


def _format_unlisted_label(value: Hashable, parents: Mapping[str, GroupByValue]) -> str:
    """Name the known parents in the label, because one group of all unlisted values would have several."""
    known = [f"{name} {groups[value]}" for name, groups in parents.items() if groups[value] != UNLISTED]
    return f"(unlisted in {', '.join(known)})" if known else UNLISTED
