"""Levels that are looked up value by value: from path tables, and from Python functions."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.levels import UNLISTED, disambiguate_level_name
from tsum_spark.hierarchy.partitions import GroupByValue, build_level_partitions
from tsum_spark.hierarchy.queries import LookupJoin
from tsum_spark.hierarchy.specs import FunctionSpec, PathTable, list_path_edges
from tsum_spark.progress import log_step
from tsum_spark.results.condition import Condition, Predicate
from tsum_spark.spark.column_ref import ColumnRef, resolve_name
from tsum_spark.spark.session import from_arrow
from tsum_spark.spark.sql import build_in_sql, to_sql_literal

MAX_COMPUTED_VALUES = 200_000


def compute_path_tables(context: BindingContext, roots: Mapping[str, Level], spec: FunctionSpec) -> list[PathTable]:
    """Compute the paths of `spec` for each value that the table has at its first level, one of `roots`."""
    column = context.column
    root = roots[resolve_name(spec.above or column.name, list(roots), "level")]
    log_step(f"Computing the levels of {column.name}")
    values = context.table.fetch_distinct_values(root.sql, MAX_COMPUTED_VALUES)
    if values is None:
        raise InputError(
            f"{column.name!r} has more distinct values than the limit of {MAX_COMPUTED_VALUES:,} for levels that are "
            f"computed in Python ({spec.source}). Use fewer rows, or give the levels as SQL or as other columns."
        )
    groups_by_value = [(value, spec.compute_groups(value)) for value in values]
    return [
        PathTable(
            spec.source,
            (root.name, *(disambiguate_level_name(column, name) for name in path)),
            [(value, *(groups[name] for name in path)) for value, groups in groups_by_value],
        )
        for path in spec.paths
    ]


def build_lookup_levels(context: BindingContext, root: Level, paths: Sequence[PathTable], is_exhaustive: bool) -> Graph:
    """Build the levels of path tables.

    Args:
        context: The column.
        root: The level that the paths start from.
        paths: The path tables.
        is_exhaustive: Whether they have a row for every value in the table.
    """
    column = context.column
    key_type = to_arrow_type(context.table.frame.selectExpr(root.sql).schema[0].dataType)
    partitions = build_level_partitions(column.name, root.name, paths, partial(_cast_cell, key_type))
    prefix = make_lookup_prefix(column.sql, root.name)
    labels = [f"{prefix}_{index}" for index in range(len(partitions))]
    join = _make_lookup_join(root.sql, _build_lookup_table(key_type, partitions, [f"{prefix}_value", *labels]))
    default_sql = f"IF({root.sql} IS NULL, NULL, {to_sql_literal(UNLISTED)})"
    levels = tuple(
        Level(name, f"coalesce({label}, {default_sql})", _make_group_selector(column, root.sql, name, groups), key=root)
        for label, (name, groups) in zip(labels, partitions.items(), strict=True)
    )
    is_unlisted = " OR ".join(f"startswith({level.sql}, {to_sql_literal(UNLISTED[:-1])})" for level in levels)
    is_fully_listed = is_exhaustive and all(cell is not None for path in paths for row in path.rows for cell in row)
    unlisted_sql = () if is_fully_listed else (f"IF({is_unlisted}, CAST({root.sql} AS STRING), NULL)",)
    kinds = tuple(path.source for path in paths)
    return Graph(column, levels, list_path_edges(paths), kinds, lookups=(join,), unlisted_sql=unlisted_sql)


def make_lookup_prefix(*identity: str) -> str:
    """Return a prefix for the names of joined columns that is unique to `identity`."""
    return "_level_" + hashlib.sha256("\n".join(identity).encode()).hexdigest()[:8]


def _cast_cell(key_type: pa.DataType, cell: Any) -> Hashable:
    """Cast a file's text to the column's type. A cell that cannot be cast matches no row."""
    if pa.types.is_string(key_type):
        return str(cell)
    try:
        value: Hashable = pa.scalar(cell).cast(key_type).as_py()
    except (pa.ArrowException, OverflowError):
        return None
    return value


def _invert_groups(groups: GroupByValue) -> dict[str, list[Hashable]]:
    members = defaultdict(list)
    for value, group in groups.items():
        members[group].append(value)
    return members


def _build_lookup_table(key_type: pa.DataType, partitions: Mapping[str, GroupByValue], names: list[str]) -> pa.Table:
    values = list(next(iter(partitions.values())))
    columns = [pa.array([groups[value] for value in values], pa.string()) for groups in partitions.values()]
    return pa.table([pa.array(values, key_type), *columns], names)


def _make_lookup_join(key_sql: str, table: pa.Table) -> LookupJoin:
    load_table = cache(lambda spark: from_arrow(spark, table).hint("broadcast"))
    value_column = table.column_names[0]

    def join_lookup(frame: DataFrame) -> DataFrame:
        if table.column_names[1] in frame.columns:
            return frame
        joined = frame.join(load_table(frame.sparkSession), F.expr(f"{key_sql} = {value_column}"), "left")
        return joined.drop(value_column)

    return join_lookup


def _make_group_selector(
    column: ColumnRef, key_sql: str, name: str, groups: GroupByValue
) -> Callable[[str | None], Predicate]:
    get_members = cache(lambda: _invert_groups(groups))

    def select(group: str | None) -> Predicate:
        if group == UNLISTED:
            listed = [value for value in groups if groups[value] != UNLISTED]
            where = f"NOT ({build_in_sql(key_sql, listed)})" if listed else f"{key_sql} IS NOT NULL"
        else:
            where = build_in_sql(key_sql, [None] if group is None else get_members()[group])
        return Predicate(Condition(column.name, name, "=", group), where)

    return select
