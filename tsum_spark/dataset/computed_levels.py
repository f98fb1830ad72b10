"""Applying a result's conditions to another table.

A stored `where` fits the table that the result came from. It lists that table's values for the levels that are computed
in Python, `domain` and `user-agent`, and it omits the tests for forms of addresses and times that the table lacks.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame

from tsum_spark.hierarchy.address_scale import AddressScale
from tsum_spark.hierarchy.build import build_graphs
from tsum_spark.hierarchy.graph import Level
from tsum_spark.hierarchy.networks import get_networks
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.queries import TableQueries
from tsum_spark.hierarchy.registry import BUILT_IN_HIERARCHIES
from tsum_spark.hierarchy.time_sql import restore_format_guard
from tsum_spark.inference.column_types import InferredAddress
from tsum_spark.results.base import HierarchyInfo
from tsum_spark.results.condition import Condition
from tsum_spark.results.pattern import Pattern
from tsum_spark.spark.columns import resolve_columns
from tsum_spark.spark.sql import join_with_and
from tsum_spark.spark.sql_validation import UntrustedSql, check_expression

_STRING_REGEX = r"'[^'\\]*(?:\\.[^'\\]*)*'"
_VALUE_REGEX = rf"(?:{_STRING_REGEX}|CAST\(X'\w*' AS STRING\))"
_QUOTED_REGEX = rf"\br'[^']*'|{_STRING_REGEX}|`[^`]*`"


def rebind_filters(patterns: Sequence[Pattern], hierarchies: Sequence[HierarchyInfo], frame: DataFrame) -> list[str]:
    """Return each pattern's `where`, with its conditions at computed levels listing the values of `frame`.

    Args:
        patterns: The patterns or anomalies of a result.
        hierarchies: That result's hierarchies.
        frame: The table to match. It is scanned once for each column with such a condition, unless it is a stream.
    """
    filters = [_restore_general_filter(pattern, hierarchies, frame) for pattern in patterns]
    computed_kinds = [name for name, built_in in BUILT_IN_HIERARCHIES.items() if built_in.is_computed]
    conditions = [condition for pattern in patterns for condition in pattern.conditions]
    for hierarchy in hierarchies:
        kinds = [kind for kind in computed_kinds if kind in hierarchy.kinds]
        used_levels = {condition.level for condition in conditions if condition.column == hierarchy.column}
        if kinds and used_levels - {hierarchy.column} and not frame.isStreaming:
            levels = _bind_lookup_levels(frame, hierarchy.column, kinds)
            filters = [
                _rebind_filter(where, pattern.conditions, hierarchy.column, levels)
                for where, pattern in zip(filters, patterns, strict=True)
            ]
    return filters


def _restore_general_filter(pattern: Pattern, hierarchies: Sequence[HierarchyInfo], frame: DataFrame) -> str:
    where = restore_format_guard(pattern.where)
    address_columns = {hierarchy.column for hierarchy in hierarchies if hierarchy.kinds == ("ip",)}
    for condition in pattern.conditions:
        if condition.column in address_columns and condition.level != condition.column:
            column = resolve_columns(frame).find(condition.column)
            short, general = AddressScale(column, InferredAddress(is_canonical=True)), AddressScale(column)
            for network in get_networks(condition):
                where = where.replace(short.select_network(network).where, general.select_network(network).where)
    if isinstance(pattern.where, UntrustedSql):
        check_expression(where, "A `where` in its general form")
        return UntrustedSql(where)
    return where


def _bind_lookup_levels(frame: DataFrame, column_name: str, kinds: Sequence[str]) -> dict[str, Level]:
    column = replace(resolve_columns(frame).find(column_name), name=column_name)
    [graph] = build_graphs(TableQueries(frame), [column], {}, HierarchyOptions({column_name: list(kinds)}))
    return {level.name: level for level in graph.levels if level.key}


def _rebind_filter(where: str, conditions: Sequence[Condition], column_name: str, levels: Mapping[str, Level]) -> str:
    equalities = [condition for condition in conditions if condition.op in ("=", "in")]
    targets = [condition for condition in equalities if condition.column == column_name]
    # A condition on the raw value, or at a file's level, has the same form in SQL and must keep its list.
    is_listed = any(condition.level == column_name for condition in equalities)
    if is_listed or not targets or any(condition.level not in levels for condition in targets):
        return where
    keys = {key.sql for condition in targets if (key := levels[condition.level].key)}
    remainder = _remove_value_lists(where, sorted(keys))
    if isinstance(where, UntrustedSql):
        check_expression(remainder, "A `where` without its lists of values")
    return join_with_and([f"({remainder})", *(_build_filter(levels[target.level], target) for target in targets)])


def _remove_value_lists(where: str, key_sqls: Sequence[str]) -> str:
    """Replace each comparison of one of `key_sqls` with literals by TRUE. Quoted text is skipped."""
    key = f"(?i:{'|'.join(map(re.escape, key_sqls))})"
    comparison = rf"(?<!\.){key}(?: = {_VALUE_REGEX}| IN \({_VALUE_REGEX}(?:, {_VALUE_REGEX})*\))"
    return re.sub(f"({comparison})|{_QUOTED_REGEX}", lambda match: "TRUE" if match[1] else match[0], where)


def _build_filter(level: Level, condition: Condition) -> str:
    groups = condition.value if isinstance(condition.value, list) else [condition.value]
    return f"({' OR '.join(level.select(group).where for group in groups)})"
