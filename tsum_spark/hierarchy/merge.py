"""Merging a column's paths, by level name, into one graph."""

from collections.abc import Sequence

import networkx as nx

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.graph import ANY, Graph, Level
from tsum_spark.spark.column_ref import ColumnRef


def merge_graphs(column: ColumnRef, raw_level: Level, parts: Sequence[Graph]) -> Graph:
    """Merge the partial graphs `parts` of `column`. The base level is `raw_level`, unless a part has one."""
    levels = index_levels(raw_level, parts)
    dag = build_level_dag(column.name, list(levels), [edge for part in parts for edge in part.edges])
    dag.add_edges_from((name, ANY) for name in levels)
    ranks = {name: rank for rank, name in enumerate(nx.lexicographical_topological_sort(dag, list(dag).index))}
    return Graph(
        column,
        levels=tuple(levels[name] for name in ranks if name != ANY),
        edges=tuple(sorted(nx.transitive_reduction(dag).edges, key=lambda edge: (ranks[edge[0]], ranks[edge[1]]))),
        kinds=tuple(dict.fromkeys(kind for part in parts for kind in part.kinds)),
        scale=next((part.scale for part in parts if part.scale), None),
        scale_levels=frozenset(level.name for part in parts if part.scale for level in part.levels) - {column.name},
        lookups=tuple(lookup for part in parts for lookup in part.lookups),
        unlisted_sql=tuple(sql for part in parts for sql in part.unlisted_sql),
        warnings=tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
    )


def index_levels(raw_level: Level, parts: Sequence[Graph]) -> dict[str, Level]:
    """Return the base level and the levels of `parts` by name. Of several with one name, the first is kept."""
    levels: dict[str, Level] = {}
    for level in (level for part in parts for level in part.levels):
        levels.setdefault(level.name, level)
    return {raw_level.name: raw_level} | levels


def build_level_dag(column_name: str, names: Sequence[str], edges: Sequence[tuple[str, str]]) -> nx.DiGraph:
    """Build the directed graph of the levels `names` and `edges`, rooted at `column_name`. A cycle is an InputError."""
    dag = nx.DiGraph()
    dag.add_nodes_from([column_name, *names])
    dag.add_edges_from(edges)
    dag.add_edges_from([(column_name, name) for name in dag if name != column_name])
    if not nx.is_directed_acyclic_graph(dag):
        cycle = [finer for finer, _ in nx.find_cycle(dag)]
        raise InputError(
            f"The hierarchy of {column_name!r} has a cycle of levels: {' → '.join(map(repr, [*cycle, cycle[0]]))}. "
            "List the levels of every path from the finest to the coarsest, each once."
        )
    return dag
