"""Levels from other columns and from SQL expressions, which are validated against the table."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from pyspark.errors import AnalysisException
from pyspark.sql import types as T

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.levels import build_chain_edges, build_sql_level
from tsum_spark.hierarchy.partitions import make_multiple_parents_error
from tsum_spark.hierarchy.queries import TableQueries
from tsum_spark.progress import log_step
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.columns import resolve_columns
from tsum_spark.spark.exceptions import SPARK_ERRORS, format_root_cause


def build_column_levels(context: BindingContext, names: Sequence[str]) -> list[Graph]:
    """Build a path with a level for each column in `names`."""
    columns = list(map(resolve_columns(context.table.frame).find, names))
    parents = columns[1:] if columns[:1] == [context.column] else columns
    levels = [build_sql_level(context.column, parent.name, parent.sql, context.options.timezone) for parent in parents]
    return [_build_validated_graph(context, "columns", levels)]


def build_expression_levels(context: BindingContext, expressions: Mapping[str, str]) -> list[Graph]:
    """Build a path with a level for each of `expressions`, which are by level name."""
    column, timezone = context.column, context.options.timezone
    levels = [build_sql_level(column, name, f"({sql})", timezone) for name, sql in expressions.items()]
    for level in levels:
        if level.name == column.name:
            raise _make_sql_error(column, level, "The name of the column is that of its base level: choose another.")
        try:
            # The filter makes Spark reject an aggregate.
            data_type = context.table.frame.where(f"{level.sql} IS NULL").selectExpr(level.sql).schema[0].dataType
        except AnalysisException as error:
            raise _make_sql_error(column, level, format_root_cause(error)) from None
        if not isinstance(data_type, T.AtomicType) or isinstance(data_type, T.BinaryType):
            raise _make_sql_error(column, level, f"It gives {data_type.simpleString()}, not a text, number or time.")
    return [_build_validated_graph(context, "sql", levels)]


def check_same_partition(context: BindingContext, first: Level, second: Level, graph: Graph) -> None:
    """Raise InputError unless `first` and `second`, levels of `graph` with one name, group the rows alike."""
    for finer, coarser in ((first, second), (second, first)):
        if split := TableQueries(graph.join_lookups(context.table.frame)).find_split_group(finer.sql, coarser.sql):
            raise InputError(
                f"The level {first.name!r} of {context.column.name!r} names two different partitions: the group "
                f"{split.group!r} of one has rows of both {split.first_parent!r} and {split.second_parent!r} of the "
                "other. Rename one of the two levels."
            )


def _build_validated_graph(context: BindingContext, kind: str, levels: Sequence[Level]) -> Graph:
    column = context.column
    log_step(f"Checking the levels of {column.name}")
    for finer, coarser in pairwise([context.raw_level, *levels]):
        try:
            split = context.table.find_split_group(finer.sql, coarser.sql)
        except SPARK_ERRORS as error:
            if kind != "sql":
                raise
            raise _make_sql_error(column, coarser, format_root_cause(error)) from None
        if split:
            raise make_multiple_parents_error(column.name, finer.name, split.group, coarser.name, split[1:])
    return Graph(column, tuple(levels), build_chain_edges(levels), (kind,))


def _make_sql_error(column: ColumnRef, level: Level, reason: str) -> InputError:
    return InputError(f"The SQL for the level {level.name!r} of {column.name!r}, {level.sql}, cannot be used. {reason}")
