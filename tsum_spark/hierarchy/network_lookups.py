"""Levels that a network database gives to addresses. The work grows with the database, not with distinct addresses."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from tsum_spark.hierarchy.address_scale import AddressScale
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.levels import MALFORMED, UNLISTED, disambiguate_level_name
from tsum_spark.hierarchy.lookups import make_lookup_prefix
from tsum_spark.hierarchy.network_database import KEY_BITS, LEVEL_NAMES, UNLISTED_CODE, AddressRanges, NetworkDatabase
from tsum_spark.hierarchy.network_regex import AddressRange
from tsum_spark.hierarchy.queries import LookupJoin
from tsum_spark.results.condition import Condition, Predicate
from tsum_spark.spark.session import from_arrow
from tsum_spark.spark.sql import build_equals_sql

# A range join alone is a nested loop. Ranges are therefore copied to each bucket of addresses that they overlap, and
# a hash join on the bucket leaves a few to compare. Longer prefixes mean fewer comparisons, and more copies.
_BUCKET_PREFIX_BITS = {4: 16, 6: 20}
_BUCKET_OFFSETS = {4: 0, 6: 1 << _BUCKET_PREFIX_BITS[4]}
_BUCKET_SHIFTS = {version: KEY_BITS[version] - bits for version, bits in _BUCKET_PREFIX_BITS.items()}
_RANGES_PER_ARRAY = 10_000


def build_database_graph(scale: AddressScale, database: NetworkDatabase, path: str, kind: str) -> Graph:
    """Build a level for each attribute of networks that a database has.

    Args:
        scale: The column's addresses.
        database: The networks.
        path: The database's file, which keeps its joined columns apart from those of another.
        kind: Its name in a result.
    """
    prefix = make_lookup_prefix(scale.column.sql, path)
    default_sql = f"IF({prefix}_key IS NULL, IF({scale.column.sql} IS NULL, NULL, '{MALFORMED}'), '{UNLISTED}')"
    levels = tuple(
        _build_level(scale, database, name, f"coalesce({prefix}_{name}, {default_sql})")
        for name, labels in database.labels.items()
        if labels
    )
    return Graph(scale.column, levels, kinds=(kind,), lookups=(_make_range_join(scale, database, prefix),))


def _make_range_join(scale: AddressScale, database: NetworkDatabase, prefix: str) -> LookupJoin:
    v4, v6, key, bucket = (f"{prefix}_{name}" for name in ("v4", "v6", "key", "key_bucket"))
    buckets = [
        f"shiftrightunsigned({prefix}_v{version}, {shift}) + {_BUCKET_OFFSETS[version]}"
        for version, shift in _BUCKET_SHIFTS.items()
    ]

    def join_ranges(frame: DataFrame) -> DataFrame:
        if key in frame.columns:
            return frame
        # As columns, the addresses are parsed once for a row and not once for each comparison.
        keyed = frame.selectExpr("*", f"{scale.v4} AS {v4}", f"{scale.v6} AS {v6}").selectExpr(
            "*", f"coalesce({v4}, {v6}) AS {key}", f"coalesce({', '.join(buckets)}) AS {bucket}"
        )
        ranges = _load_bucket_table(frame.sparkSession, database)
        ranges = ranges.toDF(*(f"{prefix}_{name}" for name in ranges.columns))
        condition = f"{bucket} = {prefix}_bucket AND {key} >= {prefix}_low AND {key} <= {prefix}_high"
        joined = keyed.join(ranges.hint("broadcast"), F.expr(condition), "left")
        return joined.drop(v4, v6, bucket, *(f"{prefix}_{name}" for name in ("bucket", "low", "high")))

    return join_ranges


@lru_cache(maxsize=4)
def _load_bucket_table(spark: SparkSession, database: NetworkDatabase) -> DataFrame:
    table = pa.concat_tables(_build_bucket_table(database, version) for version in KEY_BITS)
    # The optimizer copies and compares a local table row by row for each query, so the ranges travel in arrays.
    offsets = pa.array([*range(0, len(table), _RANGES_PER_ARRAY), len(table)], pa.int32())
    arrays = {name: pa.ListArray.from_arrays(offsets, table[name].combine_chunks()) for name in table.column_names}
    return from_arrow(spark, pa.table(arrays)).selectExpr(f"inline(arrays_zip({', '.join(arrays)}))")


def _build_bucket_table(database: NetworkDatabase, version: int) -> pa.Table:
    ranges, shift = database.ranges[version], np.uint64(_BUCKET_SHIFTS[version])
    first_buckets, last_buckets = ((bounds >> shift).astype(np.int64) for bounds in (ranges.firsts, ranges.lasts))
    copy_counts = last_buckets - first_buckets + 1
    indexes = np.repeat(np.arange(len(copy_counts)), copy_counts)
    copy_numbers = np.arange(len(indexes)) - (copy_counts.cumsum() - copy_counts)[indexes]
    buckets = (first_buckets[indexes] + copy_numbers).astype(np.uint64)
    # SQL has signed integers. Their order is that of the addresses within a bucket, so each copy is clipped to its own.
    columns = {
        "bucket": buckets.astype(np.int64) + _BUCKET_OFFSETS[version],
        "low": np.maximum(ranges.firsts[indexes], buckets << shift).astype(np.int64),
        "high": np.minimum(ranges.lasts[indexes], ((buckets + np.uint64(1)) << shift) - np.uint64(1)).astype(np.int64),
    }
    labels = {
        name: pa.array(database.labels[name], pa.string()).take(pa.array(codes, mask=codes == UNLISTED_CODE))
        for name, codes in zip(LEVEL_NAMES, ranges.codes[indexes].T, strict=True)
    }
    return pa.table(columns | labels)


def _build_level(scale: AddressScale, database: NetworkDatabase, name: str, sql: str) -> Level:
    level_name = disambiguate_level_name(scale.column, name)
    get_codes = cache(
        lambda: {UNLISTED: UNLISTED_CODE} | {label: code for code, label in enumerate(database.labels[name])}
    )

    def build_union_filter(groups: Sequence[str | None]) -> str:
        filters = [build_equals_sql(scale.column.sql, None)] if None in groups else []
        filters += [scale.build_malformed_filter()] if MALFORMED in groups else []
        if codes := [get_codes()[group] for group in groups if group not in (None, MALFORMED)]:
            v4_ranges, v6_ranges = (
                _list_group_ranges(database.ranges[version], LEVEL_NAMES.index(name), codes, bits)
                for version, bits in KEY_BITS.items()
            )
            filters.append(scale.build_ranges_filter(v4_ranges, v6_ranges))
        return filters[0] if len(filters) == 1 else f"({' OR '.join(filters)})"

    @cache
    def select_group(group: str | None) -> Predicate:
        return Predicate(Condition(scale.column.name, level_name, "=", group), build_union_filter([group]))

    return Level(level_name, sql, select_group, build_union_filter=build_union_filter)


def _list_group_ranges(ranges: AddressRanges, level_index: int, codes: list[int], key_bits: int) -> list[AddressRange]:
    """List the maximal ranges whose code at a level is in `codes`. Unlisted addresses are those of no other code."""
    is_complement = UNLISTED_CODE in codes
    mask = np.isin(ranges.codes[:, level_index], codes, invert=is_complement)
    starts, stops = set(ranges.firsts[mask].tolist()), {last + 1 for last in ranges.lasts[mask].tolist()}
    # A bound that both ends one range and starts the next cancels out. Toggling the outer bounds gives the complement.
    bounds = sorted(starts ^ stops ^ ({0, 1 << key_bits} if is_complement else set()))
    return [(start, stop - 1) for start, stop in zip(bounds[::2], bounds[1::2], strict=True)]
