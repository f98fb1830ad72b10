"""Binding each column's hierarchies, declared or automatic, to a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.declared import build_declared_graph
from tsum_spark.hierarchy.definition import Hierarchy
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.hierarchy.levels import UNLISTED
from tsum_spark.hierarchy.merge import merge_graphs
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.queries import TableQueries
from tsum_spark.hierarchy.registry import BUILT_IN_HIERARCHIES
from tsum_spark.hierarchy.scales import AddressScale
from tsum_spark.inference.column_types import InferredText, InferredType
from tsum_spark.inference.query_parameters import build_masked_sql
from tsum_spark.progress import log_step
from tsum_spark.results.base import HierarchyInfo
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.columns import resolve_columns


def build_graphs(
    table: TableQueries,
    columns: Sequence[ColumnRef],
    inferred_types: Mapping[str, InferredType | None],
    options: HierarchyOptions,
) -> tuple[Graph, ...]:
    """Build a graph for each column. A declared hierarchy replaces the column's automatic one.

    Args:
        table: The table that the levels are checked against, and that lookups are built for.
        columns: The columns to bind, in the order of the result.
        inferred_types: The columns' types, by name.
        options: The declared hierarchies, and how values are read.
    """
    hierarchies = _resolve_declared_hierarchies(table, columns, options.hierarchies or {})
    graphs = []
    for column in columns:
        context = BindingContext(table, column, inferred_types.get(column.name), options)
        declared = hierarchies.get(column.name)
        graph = _build_automatic_graph(context) if declared is None else build_declared_graph(context, declared.specs)
        graphs.append(_add_unlisted_warning(table, _mask_secrets(context, graph)))
    return tuple(graphs)


def describe_hierarchies(graphs: Sequence[Graph]) -> tuple[HierarchyInfo, ...]:
    """Return what a result stores about each of `graphs` that has a hierarchy."""
    return tuple(
        HierarchyInfo(
            graph.attribute.name,
            graph.kinds,
            tuple(level.name for level in graph.levels),
            graph.automatic,
            tuple(map(str, graph.scale.trusted_proxies)) if isinstance(graph.scale, AddressScale) else (),
        )
        for graph in graphs
        if graph.kinds
    )


def _resolve_declared_hierarchies(
    table: TableQueries, columns: Sequence[ColumnRef], specs: Mapping[str, object]
) -> dict[str, Hierarchy]:
    """A spec may be for a column of the table that is not among `columns`, so that one config serves many runs."""
    hierarchies: dict[str, Hierarchy] = {}
    column_names = {column.name for column in columns}
    for key, spec in specs.items():
        name = key if key in column_names else resolve_columns(table.frame).find(str(key)).name
        hierarchies[name] = hierarchies.get(name, Hierarchy()) | spec
    return hierarchies


def _build_automatic_graph(context: BindingContext) -> Graph:
    built_ins = BUILT_IN_HIERARCHIES.values() if context.options.auto else ()
    parts = [part for built_in in built_ins if built_in.build_automatic and (part := built_in.build_automatic(context))]
    return replace(merge_graphs(context.column, context.raw_level, parts), automatic=bool(parts))


def _mask_secrets(context: BindingContext, graph: Graph) -> Graph:
    """Mask the column's values in SQL, so that no sample holds a secret and each `where` is still exact."""
    column, inferred = context.column, context.inferred_type
    if not isinstance(inferred, InferredText) or not inferred.secret_names or graph.levels[0].sql != column.sql:
        return graph
    masked = replace(context, column=replace(column, sql=build_masked_sql(column.sql, inferred.secret_names)))
    return replace(graph, attribute=masked.column, levels=(masked.raw_level, *graph.levels[1:]))


def _add_unlisted_warning(table: TableQueries, graph: Graph) -> Graph:
    """Count the values that the lookups of `graph` lack."""
    if not graph.unlisted_sql:
        return graph
    log_step(f"Counting the values that the hierarchy of {graph.attribute.name} does not list")
    row_count, distinct_count, example = TableQueries(graph.join_lookups(table.frame)).fetch_aggregates(
        {"value": f"coalesce({', '.join(graph.unlisted_sql)})"}, ["count(value)", "count(DISTINCT value)", "min(value)"]
    )
    values = f"the value {example!r}" if distinct_count == 1 else f"{distinct_count:,} values, such as {example!r}"
    warning = (
        f"The hierarchy of {graph.attribute.name!r} does not list {values}, in {row_count:,} of the rows. "
        f"Its levels show such values as {UNLISTED}."
    )
    return replace(graph, warnings=(*graph.warnings, warning)) if row_count else graph
