"""The passes that gather a report's evidence: each pattern's extent, its timeline and example rows, and its costs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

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
_DECIMAL_COST_SQL = "try_cast(cost AS DECIMAL(28, 8))"  # a sum of decimals is the same in any order
_MAX_CELL_CHARS = 200
# From 1971 to 2100. Other times are placeholders, such as epoch 0 or 9999-12-31, and would squeeze a timeline.
_PLAUSIBLE_SECONDS_SQL = "IF(seconds BETWEEN 31536000 AND 4102444800, seconds, NULL)"
_GROUP_COLUMNS = ("pattern_group", "anomaly_group")


@dataclass(frozen=True)
class EvidenceQuery:
    """The window or the baseline, and SQL over it.

    Each row is in the group of its first matching pattern, or else in the next group, which is the rest. It is also in
    the group of its first matching anomaly, if any: those groups follow the rest.
    """

    frame: DataFrame
    wheres: Sequence[str]
    amounts: Sequence[str]  # to sum in each timeline; the first is the weight
    seconds: str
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

    def select_with_groups(self, *expressions: str) -> DataFrame:
        """Select `expressions` and `_GROUP_COLUMNS`."""
        pattern = build_first_match_sql(zip(self.wheres, count(), strict=False), len(self.wheres))
        anomaly = build_first_match_sql(zip(self.anomaly_wheres, self.anomaly_groups, strict=True), None)
        return select_sql(self.frame, f"{pattern} AS pattern_group", f"int({anomaly}) AS anomaly_group", *expressions)


@dataclass(frozen=True)
class GroupStatistics:
    first: int | None = None
    last: int | None = None
    extent: tuple[int, int] = (0, 0)  # `first` and `last` without placeholders, unless all times are such
    is_daily: bool = False  # the times differ but have the same time of day, as dates do
    addresses: int = 0
    cost: float | None = 0.0
    invalid_cost_count: int = 0
    example_hashes: Sequence[int] = ()


def aggregate_group_statistics(query: EvidenceQuery) -> dict[int, GroupStatistics]:
    """Aggregate by group, and for `ALL_ROWS_GROUP`."""
    rows = query.select_with_groups(
        f"{query.row_hash_sql} AS row_hash",
        f"{query.address or 'NULL'} AS address",
        f"{query.cost or '0D'} AS cost",
        f"{query.seconds} AS seconds",
    )
    # Merging each address's rows first leaves few to copy into each of their groups.
    by_address = [
        # A sum of decimals is slow, even over a constant.
        f"{f'sum({_DECIMAL_COST_SQL})' if query.cost else '0'} AS cost",
        f"{f'count(cost) - count({_DECIMAL_COST_SQL})' if query.cost else '0'} AS invalid_costs",
        *(f"min(row_hash ^ {mask}L) AS hash{index}" for index, mask in enumerate(_EXAMPLE_MASKS)),
        *(f"{name}(seconds) AS {name}_seconds" for name in ("min", "max")),
        *(f"{name}({_PLAUSIBLE_SECONDS_SQL}) AS {name}_plausible" for name in ("min", "max")),
        *(f"{name}(pmod(seconds, {SECONDS_PER_DAY})) AS {name}_clock" for name in ("min", "max")),
    ]
    example_hashes = (f"min(hash{index}) ^ {mask}L" for index, mask in enumerate(_EXAMPLE_MASKS))
    by_group = [
        "min(min_seconds) AS first",
        "max(max_seconds) AS last",
        "array(nvl(min(min_plausible), min(min_seconds)), nvl(max(max_plausible), max(max_seconds))) AS extent",
        "min(min_clock) = max(max_clock) AND min(min_seconds) < max(max_seconds) AS is_daily",
        f"{'count(DISTINCT address)' if query.address else 0} AS addresses",
        "IF(sum(invalid_costs) = 0, double(coalesce(sum(cost), 0)), NULL) AS cost",
        "sum(invalid_costs) AS invalid_cost_count",
        f"array({', '.join(example_hashes)}) AS example_hashes",
    ]
    merged = rows.groupBy(*_GROUP_COLUMNS, "address").agg(*map(F.expr, by_address))
    copies = merged.withColumn("grp", F.explode(F.array(*_GROUP_COLUMNS, F.lit(ALL_ROWS_GROUP))))
    grouped = copies.where("grp IS NOT NULL").groupBy("grp").agg(*map(F.expr, by_group))
    return {row.pop("grp"): GroupStatistics(**row) for row in collect_arrow(grouped).to_pylist()}


def aggregate_timelines(
    query: EvidenceQuery, bins: TimeBins, period: int = 0, hashes: Sequence[int] = (), zone: str = "UTC"
) -> tuple[FloatArray, dict[int, list[tuple[JsonScalar, ...]]]]:
    """Return the sums as [amount, group, bin], and by group the rows with `hashes`.

    With a `period` in seconds, times that are a whole number of periods apart share a bin.
    """
    offset = f"{query.seconds} - {bins.start}L"
    example = (
        f"IF({query.row_hash_sql} IN ({', '.join(map(str, hashes))}), "
        f"{_build_example_json_sql(query.example_columns, zone)}, NULL)"
    )
    names = [f"amount{index}" for index in range(len(query.amounts))]
    rows = query.select_with_groups(
        f"{f'pmod({offset}, {period}L)' if period else offset} AS seconds",
        f"{example if hashes else 'string(NULL)'} AS example",
        *(f"{amount} AS {name}" for amount, name in zip(query.amounts, names, strict=True)),
    )
    bin_index = F.expr(f"IF(seconds BETWEEN 0 AND {bins.end - bins.start - 1}, seconds DIV {bins.size}, -1)")
    grouped = rows.groupBy(*_GROUP_COLUMNS, bin_index.alias("bin"), "example")
    sums = np.zeros((len(names), query.anomaly_groups.stop, bins.count))
    examples: dict[int, set[str]] = {}
    for cell in collect_arrow(grouped.agg(F.array(*map(F.sum, names)).alias("sums"))).to_pylist():
        for group in {cell[name] for name in _GROUP_COLUMNS} - {None}:
            if cell["bin"] >= 0:
                sums[:, group, cell["bin"]] += cell["sums"]
            if cell["example"]:
                examples.setdefault(group, set()).add(cell["example"])
    limit = len(_EXAMPLE_MASKS)
    return sums, {group: list(map(_parse_example_row, sorted(rows)[:limit])) for group, rows in examples.items()}


def aggregate_value_costs(query: EvidenceQuery, where: str, value_sql: str, limit: int) -> list[ValueCost]:
    """Return the `limit` values of `value_sql` whose rows in `where` cost most."""
    cells = {"value": f"string({value_sql})", "is_match": where, "weight": query.amounts[0], "cost": query.cost}
    rows = select_sql(query.frame, *(f"{sql} AS {name}" for name, sql in cells.items()))
    aggregates = []
    for prefix, condition in ("", "is_match"), ("total_", "TRUE"):
        is_valid = f"count_if({condition} AND cost IS NOT NULL AND {_DECIMAL_COST_SQL} IS NULL) = 0"
        cost = f"double(coalesce(sum(IF({condition}, {_DECIMAL_COST_SQL}, NULL)), 0))"
        aggregates += [
            f"sum(IF({condition}, weight, NULL)) AS {prefix}rows",
            f"IF({is_valid}, {cost}, NULL) AS {prefix}cost",
        ]
    values = rows.groupBy("value").agg(*map(F.expr, aggregates)).where("rows IS NOT NULL")
    return [
        ValueCost(value and mask_secrets(value), round_count(matches), cost, round_count(total), total_cost)
        for value, matches, cost, total, total_cost in map(
            dict.values, collect_arrow(values.orderBy(F.desc_nulls_first("cost"), "value").limit(limit)).to_pylist()
        )
    ]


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
