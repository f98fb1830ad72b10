"""Predicates for the values, words, prefixes and times that `explain` and the anomaly search name."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from ipaddress import IPv4Network, IPv6Network
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsum_spark.core.search.axes import PrefixAxis, RangeTerm
from tsum_spark.core.search.time_bins import from_seconds
from tsum_spark.core.search.tokens import WORD_CHARACTER, split_words
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.scales import AddressScale, TimeScale
from tsum_spark.masking import MASK
from tsum_spark.results.condition import Condition, Predicate, to_json_scalar
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.columns import ArrayColumnRef
from tsum_spark.spark.sql import build_equals_sql, build_in_sql, to_regex_literal, to_sql_literal

_MIN_TEXT_VALUES = 20  # a set of values describes any word of fewer
_MIN_MULTI_WORD_SHARE = 0.1
_TEXT_PROBE_VALUES = 500


def tokenize_values(graph: Graph, values: pa.Array) -> pa.Array | None:
    """Return the elements or words of each of a column's distinct `values`; None unless they are arrays or text."""
    if isinstance(graph.attribute, ArrayColumnRef) and not graph.scale:
        arrays = json.loads(f"[{','.join(text or '[]' for text in values.to_pylist())}]")
        return pa.array(arrays) if any(element is not None for array in arrays for element in array) else None
    is_plain_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    if graph.scale or not is_plain_text or len(values) < _MIN_TEXT_VALUES:
        return None
    probe = split_words(values[:: -(-len(values) // _TEXT_PROBE_VALUES)])
    word_counts = np.bincount(pc.list_parent_indices(probe).filter(probe.values.is_valid()), minlength=len(probe))
    if np.mean(word_counts > 1) < _MIN_MULTI_WORD_SHARE:
        return None
    return split_words(pc.replace_substring(values, f"={MASK}", "="))


def select_token(column: ColumnRef, token: str | int) -> Predicate:
    """Select the rows whose array has the element `token`, or whose text has the word `token`."""
    literal = to_sql_literal(token)
    if isinstance(column, ArrayColumnRef):
        where = f"array_contains({column.array_sql}, {literal})"
    else:
        # Starting with the word lets Java search for it, and the substring test spares most rows even that.
        word = re.escape(str(token))
        regex = f"{word}(?<!{WORD_CHARACTER}{word})(?!{WORD_CHARACTER})"
        where = f"(contains({column.sql}, {literal}) AND {column.sql} RLIKE {to_regex_literal(regex)})"
    return Predicate(Condition(column.name, column.name, "contains", to_json_scalar(token)), where)


def select_values(level: Level, values: Sequence[Any]) -> Predicate:
    """Select the rows whose group at `level` is one of `values`."""
    members = [level.select(value) for value in values]
    if len(members) == 1:
        return members[0]
    labels: list[Any] = [member.condition.value for member in members]
    if level.build_union_filter:
        return Predicate(replace(members[0].condition, op="in", value=labels), level.build_union_filter(values))
    is_equality = all(
        member.where == build_equals_sql(level.sql, value) for member, value in zip(members, values, strict=True)
    )
    where = build_in_sql(level.sql, values) if is_equality else f"({' OR '.join(member.where for member in members)})"
    return Predicate(replace(members[0].condition, op="in", value=labels), where)


def select_prefix(scale: AddressScale, axis: PrefixAxis, term: RangeTerm) -> Predicate:
    """Select the longest prefix that holds the addresses of `term`."""
    first, length = axis.find_common_prefix(term.low, term.high)
    return scale.select_network(
        IPv4Network((first, length)) if axis.width == 32 else IPv6Network((first << 64, length))
    )


def select_epoch_range(scale: TimeScale, start: int, end: int) -> Predicate:
    """Select wall-clock seconds from `start` up to but excluding `end`."""
    return scale.select_time_range(from_seconds(start), from_seconds(end))
