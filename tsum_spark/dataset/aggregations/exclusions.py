"""The passes behind an exclusion list: the sources of the causes' rows, and all rows that each candidate matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from tsum_spark.core.visitors.source_sizes import BINS_PER_DOUBLING
from tsum_spark.dataset.pattern_matching import build_first_match_sql
from tsum_spark.hierarchy.networks import HOST_PREFIX_LENGTHS, Target
from tsum_spark.hierarchy.scales import AddressScale
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow, from_arrow

# A key is "=VALUE", "VERSION:LENGTH:HEX_PREFIX", or one of these two.
_TOTAL_KEY = "*"
_SIZE_BIN_PREFIX = "#"
_SIZE_BIN_SQL = f"concat('{_SIZE_BIN_PREFIX}', floor({BINS_PER_DOUBLING} * log2(rows) + 0.5))"


@dataclass(frozen=True)
class BlockedColumn:
    attribute: ColumnRef
    scale: AddressScale | None = None  # None unless the column holds addresses

    def build_source_sql(self) -> list[str]:
        """SQL for the columns `v4`, `v6` and `value`, of which at most one is not null."""
        value = self.attribute.sql
        if isinstance(self.attribute.type, T.DoubleType | T.FloatType):
            # An id is of no use as 4242.0 or 1.2345678E7.
            value = f"IF({value} = try_cast({value} AS BIGINT), string(try_cast({value} AS BIGINT)), string({value}))"
        v4, v6 = (self.scale.v4, self.scale.v6) if self.scale else ("bigint(NULL)", "bigint(NULL)")
        return [f"{v4} AS v4", f"{v6} AS v6", f"IF(coalesce({v4}, {v6}) IS NULL, string({value}), NULL) AS value"]


@dataclass(frozen=True)
class EntrySums:
    rows: float = 0.0
    amount: float = 0.0


@dataclass(frozen=True)
class TargetSums:
    by_target: dict[Target, EntrySums]
    total: EntrySums
    size_histogram: dict[int, int]  # the number of hosts or values in the table, by `get_size_bin` of their rows


def count_rows_by_source(
    frame: DataFrame, column: BlockedColumn, predicates: Sequence[str], weight: str, limit: int
) -> list[dict[Target, float]]:
    """Count each predicate's rows by host or value, in one pass. A row counts under its first match.

    Args:
        frame: The window.
        column: The column whose hosts or values are counted.
        predicates: Spark SQL filters; the result has one mapping for each.
        weight: SQL for a row's weight.
        limit: The number of counts to return in all, largest first.
    """
    index = build_first_match_sql(((predicate, index) for index, predicate in enumerate(predicates)), -1)
    rows = select_sql(frame, f"{index} AS pattern", *column.build_source_sql(), f"{weight} AS weight")
    keyed = rows.where("pattern >= 0").selectExpr("pattern", f"{_build_source_key_sql()} AS key", "weight")
    counts = keyed.groupBy("pattern", "key").agg(F.sum("weight").alias("rows")).where("key IS NOT NULL AND rows > 0")
    row_counts: list[dict[Target, float]] = [{} for _ in predicates]
    for row in collect_arrow(counts.orderBy(F.desc("rows"), "key", "pattern").limit(limit)).to_pylist():
        row_counts[row["pattern"]][_decode_source(row["key"])] = row["rows"]
    return row_counts


def sum_by_target(
    frame: DataFrame, column: BlockedColumn, targets: Sequence[Target], weight: str, amount: str = "0"
) -> TargetSums:
    """Sum the rows that each target matches, in one pass. Nested networks are each counted in full.

    Args:
        frame: One side of the comparison.
        column: The column that the targets are matched against.
        targets: Values and networks.
        weight: SQL for a row's weight.
        amount: SQL for a second number to sum.
    """
    rows = select_sql(frame, *column.build_source_sql(), f"{weight} AS rows", f"double({amount}) AS amount")
    sums = F.sum("rows").alias("rows"), F.sum("amount").alias("amount")
    sources = rows.groupBy("v4", "v6", "value").agg(*sums)
    prefixes = sorted({(target.version, target.prefixlen) for target in targets if not isinstance(target, str)})
    size_bin = f"IF(rows > 0 AND coalesce(v4, v6, length(value)) IS NOT NULL, {_SIZE_BIN_SQL}, NULL)"
    keys = [*(_build_prefix_key_sql(*prefix) for prefix in prefixes), "concat('=', value)", f"'{_TOTAL_KEY}'", size_bin]
    keyed = sources.selectExpr(f"explode(array({', '.join(keys)})) AS key", "rows", "amount")

    target_keys = {target: _encode_target(target) for target in targets}
    lookup = from_arrow(
        frame.sparkSession,
        pa.table({"key": [*target_keys.values(), _TOTAL_KEY], "selected": [True] * (len(targets) + 1)}),
    )
    selected = keyed.join(F.broadcast(lookup), "key", "left").where(f"selected OR key LIKE '{_SIZE_BIN_PREFIX}%'")
    result = collect_arrow(selected.groupBy("key").agg(*sums, F.count("*").alias("sources"))).to_pylist()
    by_key = {row["key"]: EntrySums(row["rows"], row["amount"] or 0.0) for row in result}
    return TargetSums(
        by_target={target: by_key.get(key, EntrySums()) for target, key in target_keys.items()},
        total=by_key.get(_TOTAL_KEY, EntrySums()),
        size_histogram={int(row["key"][1:]): row["sources"] for row in result if row["key"][0] == _SIZE_BIN_PREFIX},
    )


def _build_source_key_sql() -> str:
    host_keys = ", ".join(_build_prefix_key_sql(*prefix) for prefix in HOST_PREFIX_LENGTHS.items())
    return f"coalesce({host_keys}, concat('=', value))"


def _build_prefix_key_sql(version: int, length: int) -> str:
    # The JVM takes a shift by 64 bits for a shift by none.
    prefix = f"shiftrightunsigned(v{version}, {HOST_PREFIX_LENGTHS[version] - length})" if length else f"v{version} * 0"
    return f"concat('{version}:{length}:', hex({prefix}))"


def _encode_target(target: Target) -> str:
    if isinstance(target, str):
        return f"={target}"
    prefix = int(target.network_address) >> (target.max_prefixlen - target.prefixlen)
    return f"{target.version}:{target.prefixlen}:{prefix:X}"


def _decode_source(key: str) -> Target:
    if key.startswith("="):
        return key[1:]
    version, length, prefix = key.split(":")
    return IPv4Network(int(prefix, 16)) if version == "4" else IPv6Network((int(prefix, 16) << 64, int(length)))
