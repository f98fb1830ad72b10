"""Transferring a relation and its dictionaries to NumPy: whole to the driver, or in shards to Spark tasks."""

import math
from collections.abc import Sequence

import pyarrow.compute as pc
from pyspark.sql import DataFrame

from tsum_spark.analyses.generalize.level_table import (
    SHARD_COLUMN,
    HierarchicalTable,
    build_shard_sql,
    cast_groups_to_string,
    union_frames,
)
from tsum_spark.core.generalize.encoding import TUPLES_PART_ID, EncodedRelation, ReachableLevels
from tsum_spark.spark.session import collect_arrow

# The driver's heap holds several copies of a task's result while it relays it.
_MAX_TASK_RESULT_BYTES = 16 * 2**20
# With more partitions than shards, few shards collide in one partition.
_PARTITIONS_PER_SHARD = 4


def fetch_source(
    table: HierarchicalTable,
    dictionaries: Sequence[DataFrame],
    reachable_levels: ReachableLevels,
    estimated_bytes: float,
) -> EncodedRelation:
    """Fetch the relation at the finest of `reachable_levels`, with its dictionaries, in one query."""
    tuples = cast_groups_to_string(table.build_relation([levels[0] for levels in reachable_levels]))
    query = _union_parts(tuples, dictionaries, reachable_levels)
    if estimated_bytes > 4 * _MAX_TASK_RESULT_BYTES:
        query = query.repartition(math.ceil(estimated_bytes / _MAX_TASK_RESULT_BYTES))
    return EncodedRelation.encode(collect_arrow(query), reachable_levels)


def build_shard_rows(
    table: HierarchicalTable,
    dictionaries: Sequence[DataFrame],
    reachable_levels: ReachableLevels,
    key: tuple[int, int],
    shard_count: int,
) -> DataFrame:
    """Partition the rows by their group at `key`, an (axis, level). Each shard gets dictionaries of its values."""
    key_axis, key_level = key
    sharded = table.add_shard_column(key_axis, key_level, shard_count)
    shard_dictionaries = [sharded.build_dictionary(axis) for axis in range(len(reachable_levels))]
    key_shard_sql = build_shard_sql(f"groups[{key_level}]", shard_count)
    shard_dictionaries[key_axis] = dictionaries[key_axis].selectExpr("*", key_shard_sql)
    base_rows = cast_groups_to_string(sharded.select_levels([0] * len(reachable_levels)))
    parts = _union_parts(base_rows, shard_dictionaries, reachable_levels, SHARD_COLUMN)
    return parts.repartition(shard_count * _PARTITIONS_PER_SHARD, SHARD_COLUMN).sortWithinPartitions(SHARD_COLUMN)


def count_groups(dictionaries: Sequence[DataFrame]) -> list[list[int]]:
    """Return the number of groups at each level of each column."""
    entries = union_frames(
        dictionary.selectExpr(f"{axis} AS axis", "posexplode(groups) AS (level, text)")
        for axis, dictionary in enumerate(dictionaries)
    )
    groups = entries.where("level = 0").union(entries.where("level > 0").distinct())
    counts = collect_arrow(groups.groupBy("axis", "level").count()).sort_by("level")
    return [counts.filter(pc.field("axis") == axis)["count"].to_pylist() for axis in range(len(dictionaries))]


def _union_parts(
    tuples: DataFrame, dictionaries: Sequence[DataFrame], reachable_levels: ReachableLevels, *extra_columns: str
) -> DataFrame:
    """Build the table that `EncodedRelation.encode` reads."""
    values = ", ".join(tuples.columns[: len(reachable_levels)])
    parts = [tuples.selectExpr(f"{TUPLES_PART_ID} AS part", f"array({values}) AS groups", "count", *extra_columns)]
    for axis, (dictionary, levels) in enumerate(zip(dictionaries, reachable_levels, strict=True)):
        groups = ", ".join(f"groups[{level}]" for level in levels)
        part = dictionary.selectExpr(f"{axis} AS part", f"array({groups}) AS groups", "0L AS count", *extra_columns)
        parts.append(part.distinct() if levels[0] else part)
    return union_frames(parts)
