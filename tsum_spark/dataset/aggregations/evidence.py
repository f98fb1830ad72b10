"""The passes that gather a report's evidence: each pattern's extent, its timeline and example rows, and its costs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY, TimeBins
from tsum_spark.dataset.pattern_matching import build_first_match_sql
from tsum_spark.masking import MASK, is_secret_name, mask_secrets
from tsum_spark.results.base import round_count
from tsum_spark.results.condition import JsonScalar, to_json_scalar
from tsum_spark.results.evidence import ValueCost
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow
from tsum_spark.spark.sql import to_sql_literal

ALL_ROWS_GROUP = -1

# A group's examples are the rows whose hash is least under each XOR mask. Each mask puts another quarter first.
_EXAMPLE_MASKS = (0, -1, 1 << 62)
_DECIMAL_COST_SQL = "try_cast(cost AS DECIMAL(28, 8))"
_MAX_CELL_CHARS = 200
_GROUP_COLUMNS = ("pattern_group", "anomaly_group")


@dataclass(frozen=True)
class EvidenceQuery:
    """The window or the baseline, and SQL over it.

    Each row is in the group of its first matching pattern, or else in the next group, which is the rest. It is also in
    the group of its first matching anomaly, if any: those groups follow the rest.
    """

    frame: DataFrame
    wheres: Sequence[str]
    weight: str
    seconds: Mapping[str, str]  # of each column that may be the timeline's
    address: str | None = None
    cost: str | None = None  # NaN where the cell is not a number
    example_columns: Sequence[ColumnRef] = ()
    anomaly_wheres: Sequence[str] = ()

    @property
    def anomaly_groups(self) -> range:
        return range(len(self.wheres) + 1, len(self.wheres) + 1 + len(self.anomaly_wheres))

    @property
    def row_hash_sql(self) -> str:
        columns = sorted(self.example_columns, key=lambda column: column.name)
        return f"xxhash64({', '.join(column.sql for column in columns) or 0})"

    def select_with_groups(self, expressions: Sequence[str]) -> DataFrame:
        """Select `expressions` and `_GROUP_COLUMNS`."""
        pattern = build_first_match_sql(zip(self.wheres, count(), strict=False), len(self.wheres))
        anomaly = build_first_match_sql(zip(self.anomaly_wheres, self.anomaly_groups, strict=True), None)
        return select_sql(self.frame, f"{pattern} AS pattern_group", f"int({anomaly}) AS anomaly_group", *expressions)


@dataclass(frozen=True)
class GroupTimeRange:
    rows: int
    first: int
    last: int
    is_daily: bool  # all rows have the same time of day, as dates do


@dataclass(frozen=True)
class GroupStatistics:
    times: Mapping[str, GroupTimeRange] = field(default_factory=dict)
    addresses: int = 0
    cost: float = 0.0
    invalid_cost_count: int = 0
    example_hashes: Sequence[int] = ()


@dataclass(frozen=True)
class GroupTimelines:
    rows: FloatArray  # [pattern or rest, bin]
    anomaly_rows: FloatArray  # [anomaly, bin]
    examples: Mapping[int, list[tuple[JsonScalar, ...]]]


def aggregate_group_statistics(query: EvidenceQuery) -> dict[int, GroupStatistics]:
    """Aggregate by group, and for `ALL_ROWS_GROUP`. Examples are the rows of least hash, whatever the row order."""
    aliases = {name: f"t{index}" for index, name in enumerate(query.seconds)}
    expressions = [
        f"{query.row_hash_sql} AS row_hash",
        f"{query.address or 'NULL'} AS address",
        f"{query.cost or '0D'} AS cost",
        *(f"{query.seconds[name]} AS {alias}" for name, alias in aliases.items()),
    ]
    # Merging each address's rows first leaves few to copy into each of their groups.
    by_address = [
        # A sum of decimals is the same in any order, but slow even over a constant.
        f"{f'sum({_DECIMAL_COST_SQL})' if query.cost else '0'} AS cost",
        f"{f'count(cost) - count({_DECIMAL_COST_SQL})' if query.cost else '0'} AS invalid_costs",
        *(f"min(row_hash ^ {mask}L) AS hash{index}" for index, mask in enumerate(_EXAMPLE_MASKS)),
        *(f"{name}({alias}) AS {name}_{alias}" for alias in aliases.values() for name in ("count", "min", "max")),
        *(
            f"{name}(pmod({alias}, {SECONDS_PER_DAY})) AS {name}_clock_{alias}"
            for alias in aliases.values()
            for name in ("min", "max")
        ),
    ]
    merged = query.select_with_groups(expressions).groupBy(*_GROUP_COLUMNS, "address").agg(*map(F.expr, by_address))
    example_hashes = (f"min(hash{index}) ^ {mask}L" for index, mask in enumerate(_EXAMPLE_MASKS))
    aggregates = [
        "count(DISTINCT address) AS addresses" if query.address else "0 AS addresses",
        "double(sum(cost)) AS cost",
        "sum(invalid_costs) AS invalid_costs",
        f"array({', '.join(example_hashes)}) AS hashes",
        *(
            f"struct(sum(count_{alias}) AS rows, min(min_{alias}) AS first, max(max_{alias}) AS last, "
            f"min(min_clock_{alias}) = max(max_clock_{alias}) AS is_daily) AS {alias}"
            for alias in aliases.values()
        ),
    ]
    copies = merged.withColumn("grp", F.explode(F.array(*_GROUP_COLUMNS, F.lit(ALL_ROWS_GROUP))))
    grouped = copies.where("grp IS NOT NULL").groupBy("grp").agg(*map(F.expr, aggregates))
    return {row["grp"]: _parse_group_statistics(row, aliases) for row in collect_arrow(grouped).to_pylist()}


def aggregate_timelines(
    query: EvidenceQuery, offset_sql: str, bins: TimeBins, hashes: Sequence[int] = (), zone: str = "UTC"
) -> GroupTimelines:
    """Sum each group by bin, and fetch the rows with `hashes`. `offset_sql` gives the seconds since `bins.start`."""
    example = (
        f"IF({query.row_hash_sql} IN ({', '.join(map(str, hashes))}), "
        f"{_build_example_json_sql(query.example_columns, zone)}, NULL)"
    )
    rows = query.select_with_groups(
        [f"{offset_sql} AS seconds", f"{example if hashes else 'string(NULL)'} AS example", f"{query.weight} AS weight"]
    )
    bin_index = F.expr(f"IF(seconds BETWEEN 0 AND {bins.end - bins.start - 1}, seconds DIV {bins.size}, -1)")
    grouped = rows.groupBy(*_GROUP_COLUMNS, bin_index.alias("bin"), "example").agg(F.sum("weight").alias("rows"))
    counts = np.zeros((query.anomaly_groups.stop, bins.count))
    examples: dict[int, set[str]] = {}
    for cell in collect_arrow(grouped).to_pylist():
        for group in {cell[name] for name in _GROUP_COLUMNS} - {None}:
            if cell["bin"] >= 0:
                counts[group, cell["bin"]] += cell["rows"]
            if cell["example"]:
                examples.setdefault(group, set()).add(cell["example"])
    parsed = {
        group: list(map(_parse_example_row, sorted(rows)[: len(_EXAMPLE_MASKS)])) for group, rows in examples.items()
    }
    return GroupTimelines(counts[: query.anomaly_groups.start], counts[query.anomaly_groups.start :], parsed)


def aggregate_value_costs(
    frame: DataFrame, wheres: Sequence[str], value_sql: str, weight_sql: str, cost_sql: str, limit: int
) -> list[ValueCost]:
    """Return the `limit` values whose rows in `wheres` cost most. `cost_sql` is NaN where a cell is not a number."""
    rows = select_sql(
        frame,
        f"string({value_sql}) AS value",
        f"{build_first_match_sql(zip(wheres, count(), strict=False), -1)} AS finding",
        f"{weight_sql} AS weight",
        f"{cost_sql} AS cost",
    )
    finding_costs = ", ".join(_build_cost_sum_sql(f"finding = {index}") for index in range(len(wheres)))
    aggregates = [
        "sum(IF(finding >= 0, weight, 0)) AS rows",
        f"{_build_cost_sum_sql('finding >= 0')} AS cost",
        "sum(weight) AS total_rows",
        f"{_build_cost_sum_sql('TRUE')} AS total_cost",
        f"array({finding_costs}) AS finding_costs",
        "max(finding) AS last_finding",
    ]
    values = rows.groupBy("value").agg(*map(F.expr, aggregates)).where("last_finding >= 0")
    largest = collect_arrow(values.orderBy(F.desc_nulls_first("cost"), "value").limit(limit))
    return [
        ValueCost(
            value=row["value"],
            rows=round_count(row["rows"]),
            cost=row["cost"],
            total_rows=round_count(row["total_rows"]),
            total_cost=row["total_cost"],
            finding_costs=tuple(row["finding_costs"]),
        )
        for row in largest.to_pylist()
    ]


def _build_cost_sum_sql(condition: str) -> str:
    """Null if a cell that it needs is not a number."""
    is_valid = f"count_if({condition} AND cost IS NOT NULL AND {_DECIMAL_COST_SQL} IS NULL) = 0"
    return f"IF({is_valid}, double(coalesce(sum(IF({condition}, {_DECIMAL_COST_SQL}, NULL)), 0)), NULL)"


def _parse_group_statistics(row: Mapping[str, Any], aliases: Mapping[str, str]) -> GroupStatistics:
    extents = {name: GroupTimeRange(**row[alias]) for name, alias in aliases.items() if row[alias]["rows"]}
    return GroupStatistics(extents, row["addresses"], row["cost"] or 0.0, row["invalid_costs"], row["hashes"])


def _build_example_json_sql(columns: Sequence[ColumnRef], zone: str) -> str:
    cells = map(_build_example_cell_sql, columns)
    time_format = to_sql_literal("yyyy-MM-dd HH:mm:ss")
    options = (
        f"'timeZone', {to_sql_literal(zone)}, 'timestampFormat', {time_format}, 'timestampNTZFormat', {time_format}"
    )
    fields = ", ".join(f"'c{index}', {cell}" for index, cell in enumerate(cells))
    return f"to_json(named_struct({fields}), map({options}, 'ignoreNullFields', 'false'))"


def _build_example_cell_sql(column: ColumnRef) -> str:
    if is_secret_name(column.name):
        return to_sql_literal(MASK)
    return f"substring({column.sql}, 1, {_MAX_CELL_CHARS})" if isinstance(column.type, T.StringType) else column.sql


def _parse_example_row(row: str) -> tuple[JsonScalar, ...]:
    cells = map(to_json_scalar, json.loads(row).values())
    return tuple(mask_secrets(cell) if isinstance(cell, str) else cell for cell in cells)
