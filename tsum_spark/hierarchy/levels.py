"""Constructors and functions that all hierarchies build their levels with."""

from collections.abc import Callable, Sequence
from datetime import MAXYEAR, MINYEAR, datetime
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import types as T

from tsum_spark.hierarchy.graph import Level
from tsum_spark.results.condition import Condition, Predicate, to_json_scalar
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import build_equals_sql

MALFORMED = "(malformed)"
UNLISTED = "(unlisted)"


def build_sql_level(column: ColumnRef, name: str, sql: str, timezone: str = "UTC") -> Level:
    """Build the level `name` of `column`, whose groups are the values of `sql`. Instants are shown in `timezone`."""

    def select_group(value: Any) -> Predicate:
        # Converting a time in the first or last year could leave Python's range.
        is_instant = isinstance(value, datetime) and value.tzinfo is not None and MINYEAR < value.year < MAXYEAR
        label = value.astimezone(ZoneInfo(timezone)) if is_instant else value
        return Predicate(Condition(column.name, name, "=", to_json_scalar(label)), build_equals_sql(sql, value))

    return Level(name, sql, select_group)


def build_parsed_level(
    column: ColumnRef, name: str, label_sql: str, select: Callable[[str], Predicate | None] = lambda _: None
) -> Level:
    """Build a level that groups the values that it cannot parse as malformed.

    Args:
        column: The column that the level belongs to.
        name: The level's name, which gets a suffix if it is the column's.
        label_sql: SQL for the group, which is null for a missing or malformed value.
        select: Takes a group to a predicate that is cheaper than comparing labels, or to None.
    """
    name = disambiguate_level_name(column, name)
    sql = f"coalesce({label_sql}, IF({column.sql} IS NULL, NULL, '{MALFORMED}'))"

    def select_group(group: str | None) -> Predicate:
        if group is None:
            return Predicate(Condition(column.name, name, "=", None), build_equals_sql(column.sql, None))
        predicate = None if group == MALFORMED else select(group)
        return predicate or Predicate(Condition(column.name, name, "=", group), build_equals_sql(sql, group))

    return Level(name, sql, select_group)


def disambiguate_level_name(column: ColumnRef, name: str) -> str:
    """Return `name`, with a suffix if it is that of `column`, which the base level has."""
    return f"{name} level" if name.casefold() == column.name.casefold() else name


def build_chain_edges(levels: Sequence[Level]) -> tuple[tuple[str, str], ...]:
    """Return the edges of one path through `levels`, which are ordered finest first."""
    return tuple(pairwise(level.name for level in levels))


def build_string_sql(column: ColumnRef) -> str:
    """Build SQL for the value of `column` as text."""
    return column.sql if isinstance(column.type, T.StringType) else f"CAST({column.sql} AS STRING)"
