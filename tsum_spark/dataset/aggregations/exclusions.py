"""The passes behind an exclusion list: sums by source, candidate and minute, and the sizes of ordinary sources."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from tsum_spark.core.visitors.displacement import MinuteCounts
from tsum_spark.core.visitors.source_sizes import SizeDistribution
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.http_requests import find_http_columns
from tsum_spark.dataset.pattern_matching import build_first_match_sql
from tsum_spark.hierarchy.networks import HOST_PREFIX_LENGTHS, Target
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow, from_arrow

MAX_SOURCES = 100_000  # enough for every host of a /16
_MAX_UNMATCHED_SOURCES = 5000  # outside the causes, only the largest sources matter
_MAX_MINUTES = 1_000_000  # two years
_SIZE_BINS_PER_DOUBLING = 64  # sizes are then right to 1%
# The large scanners of five real logs had 80% or more of their requests rejected; a site may redirect some first.
_MAX_SERVED_SHARE, _MIN_REJECTED_SHARE = 0.2, 1 / 3
_SOURCE_COLUMNS = ("v4", "v6", "value")
_HAS_SOURCE_SQL = "coalesce(v4, v6, length(value)) IS NOT NULL"


class SourceSums(NamedTuple):
    """After `conversions`, each field counts the rows of one kind of `HttpColumns.build_predicates`."""

    rows: float = 0.0
    conversions: float = 0.0
    assets: float = 0.0
    served: float = 0.0
    rejected: float = 0.0
    errors: float = 0.0
    unavailable: float = 0.0
    server_errors: float = 0.0

    @property
    def is_mostly_rejected(self) -> bool:
        return self.served < _MAX_SERVED_SHARE * self.rows and self.rejected >= _MIN_REJECTED_SHARE * self.rows


class TargetProfile(NamedTuple):
    sums: SourceSums = SourceSums()
    user_agent: str | None = None  # the most frequent; a tie goes to the largest
    path: str | None = None  # likewise
    path_rows: float = 0.0


@dataclass(frozen=True)
class SourceTable:
    """A table whose rows are attributed to the hosts or values of `column`."""

    dataset: Dataset
    column: str
    is_address: bool
    weight: str | None = None
    outcome: str | None = None

    def select_rows(self, *expressions: str) -> DataFrame:
        """Select `expressions`, the fields of `SourceSums`, and `_SOURCE_COLUMNS`, of which at most one is not null."""
        dataset = self.dataset
        attribute, weight = dataset.columns.find(self.column), dataset.build_weight(self.weight).sql
        value = attribute.sql
        if isinstance(attribute.type, T.DoubleType | T.FloatType):
            # An id is of no use as 4242.0 or 1.2345678E7.
            value = f"IF({value} = try_cast({value} AS BIGINT), string(try_cast({value} AS BIGINT)), string({value}))"
        scale = dataset.get_address_scale(self.column) if self.is_address else None
        v4, v6 = (scale.v4, scale.v6) if scale else ("bigint(NULL)", "bigint(NULL)")
        predicates = find_http_columns(dataset.columns).build_predicates()
        return select_sql(
            dataset.frame,
            *expressions,
            *(f"{v4} AS v4", f"{v6} AS v6", f"IF(coalesce({v4}, {v6}) IS NULL, string({value}), NULL) AS value"),
            f"double({weight}) AS rows",
            f"nanvl({dataset.build_outcome(self.outcome).sql if self.outcome else '0D'}, 0D) AS conversions",
            *(f"IF({predicate}, {weight}, 0D) AS {name}" for name, predicate in predicates.items()),
        )


def sum_by_source(table: SourceTable, predicates: Sequence[str]) -> list[dict[Target, SourceSums]]:
    """Sum the largest sources' rows by their first match in `predicates`. A last mapping has the unmatched rows."""
    rows = table.select_rows(f"{_build_pattern_index_sql(predicates)} AS pattern")
    sums = _sum_groups(rows, "pattern", *_SOURCE_COLUMNS).where(f"{_HAS_SOURCE_SQL} AND rows > 0")
    order = F.col("pattern") == len(predicates), F.desc("rows"), *map(F.col, (*_SOURCE_COLUMNS, "pattern"))
    result = collect_arrow(sums.orderBy(*order).limit(MAX_SOURCES))
    matched_count = np.count_nonzero(result["pattern"].to_numpy() < len(predicates))
    by_pattern: list[dict[Target, SourceSums]] = [{} for _ in range(len(predicates) + 1)]
    for row in result.slice(0, matched_count + _MAX_UNMATCHED_SOURCES).to_pylist():
        pattern, source = row.pop("pattern"), _decode_source(*map(row.pop, _SOURCE_COLUMNS))
        by_pattern[pattern][source] = SourceSums(**row)
    return by_pattern


def measure_source_sizes(table: SourceTable, period_sql: str) -> tuple[SizeDistribution, float]:
    """Return the rows per source and value of `period_sql`, without mostly rejected sources, and all conversions."""
    sums = _sum_groups(table.select_rows(f"{period_sql} AS period"), "period", *_SOURCE_COLUMNS)
    is_mostly_rejected = f"served < {_MAX_SERVED_SHARE} * rows AND rejected >= {_MIN_REJECTED_SHARE} * rows"
    is_ordinary = f"{_HAS_SOURCE_SQL} AND NOT ({is_mostly_rejected})"
    size_bin = F.expr(f"IF({is_ordinary} AND rows > 0, floor({_SIZE_BINS_PER_DOUBLING} * log2(rows) + 0.5), NULL)")
    aggregates = F.max("rows").alias("size"), F.count("*").alias("count"), F.sum("conversions").alias("conversions")
    bins = collect_arrow(sums.groupBy(size_bin.alias("bin")).agg(*aggregates)).sort_by("bin")
    sizes = bins.drop_null()
    return SizeDistribution(sizes["size"].to_numpy(), sizes["count"].to_numpy()), sum(bins["conversions"].to_pylist())


def profile_targets(table: SourceTable, targets: Collection[Target]) -> dict[Target, TargetProfile]:
    """Sum and describe the rows that each of `targets` matches, in one pass. Nested networks each count in full."""
    http = find_http_columns(table.dataset.columns)
    rows = table.select_rows(f"array(string({http.user_agent or 'NULL'}), {http.path or 'NULL'}) AS texts")
    prefixes = sorted({(target.version, target.prefixlen) for target in targets if not isinstance(target, str)})
    keys = ", ".join([*(_build_prefix_key_sql(*prefix) for prefix in prefixes), "concat('=', value)"])
    lookup = from_arrow(rows.sparkSession, pa.table({"key": list(map(_encode_target, targets))}))
    matched = rows.selectExpr("*", f"explode(array({keys})) AS key").join(F.broadcast(lookup), "key")
    by_text = _sum_groups(matched.selectExpr("*", "posexplode(texts) AS (index, text)"), "key", "index", "text")
    mode = F.expr("max(struct(IF(text IS NULL, 0D, rows) AS rows, text)) AS mode")
    result = (
        collect_arrow(_sum_groups(by_text, "key", "index", extra=[mode])).sort_by("key").sort_by("index").to_pylist()
    )
    by_key = {}
    for agent, path in zip(result[: len(result) // 2], result[len(result) // 2 :], strict=True):
        sums = SourceSums(*(agent[name] for name in SourceSums._fields))
        by_key[agent["key"]] = TargetProfile(sums, agent["mode"]["text"], path["mode"]["text"], path["mode"]["rows"])
    return {target: by_key.get(_encode_target(target), TargetProfile()) for target in targets}


def count_by_minute(dataset: Dataset, minute_sql: str, weight: str | None, predicates: Sequence[str]) -> MinuteCounts:
    """Count rows by minute, and by their first match in `predicates`. Rows without a time are left out."""
    rows = select_sql(
        dataset.frame,
        f"{minute_sql} AS minute",
        f"{_build_pattern_index_sql(predicates)} AS pattern",
        f"double({dataset.build_weight(weight).sql}) AS rows",
    )
    counts = rows.dropna().groupBy("minute", "pattern").agg(F.sum("rows"))
    result = collect_arrow(counts.orderBy(F.desc("minute"), "pattern").limit(_MAX_MINUTES))
    return MinuteCounts(*(column.to_numpy() for column in result.columns))


def _sum_groups(rows: DataFrame, *keys: str, extra: Sequence[Column] = ()) -> DataFrame:
    return rows.groupBy(*keys).agg(
        *(F.expr(f"coalesce(sum({name}), 0D) AS {name}") for name in SourceSums._fields), *extra
    )


def _build_pattern_index_sql(predicates: Sequence[str]) -> str:
    return build_first_match_sql(((predicate, index) for index, predicate in enumerate(predicates)), len(predicates))


def _build_prefix_key_sql(version: int, length: int) -> str:
    # The JVM takes a shift by 64 bits for a shift by none.
    prefix = f"shiftrightunsigned(v{version}, {HOST_PREFIX_LENGTHS[version] - length})" if length else f"v{version} * 0"
    return f"concat('{version}:{length}:', hex({prefix}))"


def _encode_target(target: Target) -> str:
    """A key is "=VALUE" or "VERSION:LENGTH:HEX_PREFIX"."""
    if isinstance(target, str):
        return f"={target}"
    prefix = int(target.network_address) >> (target.max_prefixlen - target.prefixlen)
    return f"{target.version}:{target.prefixlen}:{prefix:X}"


def _decode_source(v4: int | None, v6: int | None, value: str) -> Target:
    """`v6` is the first 64 bits of an address, as a signed integer."""
    if v6 is not None:
        return IPv6Network((v6 % 2**64 << 64, 64))
    return value if v4 is None else IPv4Network(v4)
