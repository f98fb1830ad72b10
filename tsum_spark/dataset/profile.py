"""The profile pass: a table's size, and the hashes of its repeated rows.

Reading a string costs several times as much as decoding its column, so this pass and the sample read only the key
columns of most rows. The key is chosen from names and types, which do not depend on the order of the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from tsum_spark.core.sketch import estimate_distinct_count, find_heavy_buckets
from tsum_spark.dataset.head import FIXED_WIDTH_BYTES
from tsum_spark.dataset.metric import Amount
from tsum_spark.inference.column_roles import is_varied_name
from tsum_spark.results.base import round_count
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.session import collect_arrow, end_codegen_stage

# The pass is only as fast as a scan while all buckets fit in the processor's cache.
ROW_BUCKETS = 1 << 12
_COLUMN_BUCKETS = 1 << 14
# With more rows for each value of the key, the sample would read most rows in full anyway, so all columns are the key.
_MAX_KEY_COPIES = 4
_MEASURED_BUCKET_STEP = 16  # a partial key has the size of a row measured in every 16th bucket
_HASH_COLUMN = "__tsum_hash"
_AGGREGATES = {
    "min_hash": "min(hash)",
    "max_hash": "max(hash)",
    "row_count": "count(*)",
    "weight": "sum(weight)",
    "size": "sum(size)",
}
_WEIGHT_AGGREGATES = {
    "squared_weight": "sum(weight * weight)",
    "max_weight": "max(weight)",
    "max_fraction": "max(abs(weight - rint(weight)))",
}


@dataclass(frozen=True)
class Profile:
    row_count: int
    total_weight: float
    squared_weight: float  # the sum of each row's
    max_weight: float
    has_integer_weights: bool
    mean_row_bytes: float
    distinct_key_count: int
    distinct_counts: Mapping[str, int]  # estimates by column, with a standard error of 2% to 3%
    key_hash_sql: str
    row_hash_sql: str
    heavy_buckets: Sequence[int]  # values of the key hash modulo ROW_BUCKETS that hold a much repeated key
    amount_totals: Mapping[str, float] = field(default_factory=dict)  # the sum of each further amount's magnitudes

    @property
    def has_partial_key(self) -> bool:
        return self.key_hash_sql != self.row_hash_sql

    @property
    def distinct_row_count(self) -> int:
        """An estimate, or an upper bound if the key is partial."""
        return self.row_count if self.has_partial_key else self.distinct_key_count

    @property
    def mean_copies(self) -> float:
        return self.row_count / self.distinct_row_count


def profile_table(
    frame: DataFrame,
    attributes: Sequence[ColumnRef],
    weight: Amount,
    count_distinct: bool,
    amounts: Mapping[str, Amount] | None = None,
) -> Profile:
    """Profile `frame` in one groupBy of a fixed size, or in two if the key's values repeat often.

    Without `count_distinct` it is cheaper, and `distinct_counts` is empty. A negative weight counts by its magnitude.
    `amounts` are summed beside the weight.
    """
    attributes = sorted(attributes, key=lambda attribute: attribute.name)
    key = [column for column in attributes if column.type != T.StringType() or is_varied_name(column.name)]
    run_pass = partial(_run_pass, frame, attributes, weight.magnitude, amounts or {}, count_distinct)
    if not count_distinct and 0 < len(key) < len(attributes):
        profile = run_pass(key)
        if profile.row_count <= _MAX_KEY_COPIES * profile.distinct_key_count:
            return profile
    return run_pass(attributes)


def _run_pass(
    frame: DataFrame,
    attributes: Sequence[ColumnRef],
    weight: Amount,
    amounts: Mapping[str, Amount],
    count_distinct: bool,
    key: Sequence[ColumnRef],
) -> Profile:
    sketched = attributes if count_distinct else []
    bucket_count = 1 << int(np.clip(np.log2(_COLUMN_BUCKETS / max(len(sketched), 1)), 9, 10))
    key_hash, row_hash = (_build_row_hash_sql(list(map(_build_hash_sql, columns))) for columns in (key, attributes))
    bucket_step = 1 if key_hash == row_hash else _MEASURED_BUCKET_STEP
    size = _build_sum_sql(list(map(_build_size_sql, attributes)))
    buckets = collect_arrow(
        _aggregate_hash_buckets(frame, key, weight, amounts, bucket_count if count_distinct else 0, size, bucket_step)
    )
    slots, bucket_ids = np.divmod(buckets["key"].to_numpy(), ROW_BUCKETS)
    min_hashes, max_hashes = buckets["min_hash"].to_numpy(), buckets["max_hash"].to_numpy()
    by_row = {name: buckets[name].to_numpy()[slots == 0] for name in buckets.column_names}
    row_count = int(by_row["row_count"].sum())
    measured_count = by_row["row_count"][bucket_ids[slots == 0] % bucket_step == 0].sum()
    for name, amount in {**amounts, "weight": weight}.items():
        amount.check_total(frame, by_row[name].sum())
    return Profile(
        row_count=row_count,
        total_weight=round_count(by_row["weight"].sum()),
        squared_weight=float(by_row.get("squared_weight", by_row["weight"]).sum()),
        max_weight=float(by_row["max_weight"].max(initial=0)) if weight.attribute else 1.0,
        has_integer_weights=not (weight.attribute and by_row["max_fraction"].any()),
        mean_row_bytes=by_row["size"].sum() / max(measured_count, 1),
        distinct_key_count=estimate_distinct_count(by_row["min_hash"], by_row["max_hash"], ROW_BUCKETS),
        distinct_counts={
            attribute.name: estimate_distinct_count(min_hashes[slots == slot], max_hashes[slots == slot], bucket_count)
            for slot, attribute in enumerate(sketched, 1)
        },
        key_hash_sql=key_hash,
        row_hash_sql=row_hash,
        heavy_buckets=find_heavy_buckets(bucket_ids[slots == 0], by_row["row_count"], ROW_BUCKETS),
        amount_totals={name: round_count(by_row[name].sum()) for name in amounts},
    )


def _aggregate_hash_buckets(
    frame: DataFrame,
    key: Sequence[ColumnRef],
    weight: Amount,
    amounts: Mapping[str, Amount],
    bucket_count: int,
    size_sql: str,
    bucket_step: int,
) -> DataFrame:
    """Slot 0 holds the hashes of the whole key. With a `bucket_count`, each later slot holds those of one column."""
    sums = [f"{weight.sql} AS weight", *(f"{amount.magnitude.sql} AS {name}" for name, amount in amounts.items())]
    rows, hashes = weight.filter_nonzero(frame), list(map(_build_hash_sql, key))
    if bucket_count:
        hashed = rows.selectExpr(
            f"array({', '.join([_build_row_hash_sql(hashes), *hashes])}) AS hashes", *sums, f"{size_sql} AS size"
        )
        slotted = end_codegen_stage(hashed).selectExpr(
            "posexplode_outer(hashes) AS (slot, hash)", "weight", "size", *amounts
        )
        bucket = f"slot * {ROW_BUCKETS} + int(hash & IF(slot = 0, {ROW_BUCKETS - 1}, {bucket_count - 1}))"
    else:
        hashed = rows.selectExpr("*", f"{_build_row_hash_sql(hashes)} AS {_HASH_COLUMN}")
        size = f"IF(({_HASH_COLUMN} & {bucket_step - 1}) = 0, {size_sql}, 0D) AS size"
        slotted, bucket = hashed.selectExpr(f"{_HASH_COLUMN} AS hash", *sums, size), f"int(hash & {ROW_BUCKETS - 1})"
    aggregates = (
        _AGGREGATES | (_WEIGHT_AGGREGATES if weight.attribute else {}) | {name: f"sum({name})" for name in amounts}
    )
    return slotted.groupBy(F.expr(bucket).alias("key")).agg(
        *(F.expr(sql).alias(name) for name, sql in aggregates.items())
    )


def _build_hash_sql(attribute: ColumnRef) -> str:
    return f"xxhash64({attribute.sql})"


def _build_row_hash_sql(hashes: Sequence[str]) -> str:
    # Spark's hash skips nulls, so hashing the cells themselves would confuse (null, a) with (a, null).
    return f"xxhash64({', '.join([*hashes, '0'])})"


def _build_size_sql(attribute: ColumnRef) -> str:
    """Each addition of integers would have an overflow check, which makes a wide table's code too large to optimize."""
    is_text = isinstance(attribute.type, T.StringType)
    return f"double(coalesce(octet_length({attribute.sql}), 0))" if is_text else f"{FIXED_WIDTH_BYTES}D"


def _build_sum_sql(terms: Sequence[str]) -> str:
    """Build a balanced sum, since a chain of thousands of additions overflows the parser's stack."""
    half = len(terms) // 2
    return f"({_build_sum_sql(terms[:half])} + {_build_sum_sql(terms[half:])})" if half else "".join(terms) or "0"
