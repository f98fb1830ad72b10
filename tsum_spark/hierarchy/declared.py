"""Binding the hierarchies that a user declares for one column."""

from collections.abc import Sequence
from dataclasses import replace

import networkx as nx

from tsum_spark.errors import InputError
from tsum_spark.hierarchy import expressions, lookups
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.files import drop_top_level, read_path_tables
from tsum_spark.hierarchy.graph import ANY, Graph
from tsum_spark.hierarchy.levels import build_string_sql
from tsum_spark.hierarchy.merge import build_level_dag, index_levels, merge_graphs
from tsum_spark.hierarchy.specs import CsvSpec, FunctionSpec, HierarchySpec, PathTable, list_path_edges
from tsum_spark.readers.small_tables import make_hierarchy_size_error
from tsum_spark.spark.column_ref import ColumnRef, resolve_name
from tsum_spark.spark.sql import build_equals_sql

_LookupSpec = CsvSpec | PathTable | FunctionSpec

_MAX_LEVELS = 200
_MAX_CELLS = 2_000_000


def build_declared_graph(context: BindingContext, specs: Sequence[HierarchySpec]) -> Graph:
    """Merge the paths of `specs` into one graph."""
    column = context.column
    expanded = [item for spec in specs for item in (spec(context) if callable(spec) else [spec])]
    parts = [item for item in expanded if isinstance(item, Graph)]
    lookup_specs = [item for item in expanded if not isinstance(item, Graph)]

    roots = index_levels(context.raw_level, parts)
    listed_paths = _load_path_tables(context, lookup_specs, list(roots))
    function_specs = [spec for spec in lookup_specs if isinstance(spec, FunctionSpec)]
    computed_paths = [path for spec in function_specs for path in lookups.compute_path_tables(context, roots, spec)]
    paths = _normalize_level_names(column, [*computed_paths, *listed_paths], list(roots))
    parts += [
        lookups.build_lookup_levels(context, roots[root], root_paths, is_exhaustive=not listed_paths)
        for root, root_paths in _group_paths_by_root(column, paths, list(roots)).items()
    ]
    parts.append(Graph(column, (), kinds=tuple(path.source for path in paths)))

    if any(level.name.upper() == ANY for part in parts for level in part.levels):
        raise InputError(f"The hierarchy of {column.name!r} has a level called ANY, which is the top level's name.")
    graph = merge_graphs(column, context.raw_level, parts)
    _check_same_name_levels(context, graph, parts)
    return graph


def _load_path_tables(context: BindingContext, specs: Sequence[_LookupSpec], roots: Sequence[str]) -> list[PathTable]:
    def has_value(text: str) -> bool:
        return context.table.has_match(build_equals_sql(build_string_sql(context.column), text))

    inline_paths = [drop_top_level(spec) for spec in specs if isinstance(spec, PathTable)]
    level_names = [*roots, *(name for path in inline_paths for name in path.names[1:])]
    level_names += [name for spec in specs if isinstance(spec, FunctionSpec) for path in spec.paths for name in path]
    files = [spec.path for spec in specs if isinstance(spec, CsvSpec)]
    paths = [*read_path_tables(files, context.column.name, level_names, has_value), *inline_paths]
    _check_size(context.column, paths)
    return paths


def _check_size(column: ColumnRef, paths: Sequence[PathTable]) -> None:
    level_count = len({name for path in paths for name in path.names[1:]})
    cell_count = sum(len(path.rows) * len(path.names) for path in paths)
    for count, limit, unit in ((level_count, _MAX_LEVELS, "levels"), (cell_count, _MAX_CELLS, "cells")):
        if count > limit:
            raise make_hierarchy_size_error(f"The hierarchy of {column.name!r}", count, limit, unit)


def _normalize_level_names(column: ColumnRef, paths: Sequence[PathTable], roots: Sequence[str]) -> list[PathTable]:
    """Give each level name one letter case. A path whose first name is not a level's starts at the base level."""
    names = [*roots, *(name for path in paths for name in path.names[1:])]
    canonical_names = {name.casefold(): name for name in reversed(names)}
    for path in paths:
        if path.starts_at_level:
            resolve_name(path.names[0], list(canonical_names.values()), "level")
    return [
        replace(path, names=tuple(canonical_names.get(name.casefold(), column.name) for name in path.names))
        for path in paths
    ]


def _group_paths_by_root(
    column: ColumnRef, paths: Sequence[PathTable], roots: Sequence[str]
) -> dict[str, list[PathTable]]:
    """Group `paths` by the SQL level that they start from, directly or through other paths."""
    paths = [path for path in paths if len(path.names) > 1]
    dag = build_level_dag(column.name, roots, list_path_edges(paths))
    sorted_names = list(nx.topological_sort(dag))
    root_by_level = {root: root for root in roots}
    paths_by_root: dict[str, list[PathTable]] = {}
    for path in sorted(paths, key=lambda path: sorted_names.index(path.names[0])):
        root = root_by_level[path.names[0]]
        root_by_level = dict.fromkeys(path.names[1:], root) | root_by_level
        paths_by_root.setdefault(root, []).append(path)
    return paths_by_root


def _check_same_name_levels(context: BindingContext, graph: Graph, parts: Sequence[Graph]) -> None:
    merged_levels = {level.name: level for level in graph.levels}
    for level in (level for part in parts for level in part.levels):
        if level.sql != merged_levels[level.name].sql:
            expressions.check_same_partition(context, merged_levels[level.name], level, graph)
