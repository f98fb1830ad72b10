"""The profile pass: a table's size, and the hashes of its repeated rows.

Reading a string costs several times as much as decoding its column, so this pass and the sample read only the key
columns of most rows. The key is chosen from names and types, which do not depend on the order of the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from tsum_spark.core.sketch import estimate_distinct_count, find_heavy_buckets
from tsum_spark.dataset.metric import Amount
from tsum_spark.inference.column_roles import is_varied_name
from tsum_spark.results.base import round_count
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.session import collect_arrow

# The pass is only as fast as a scan while all buckets fit in the processor's cache.
ROW_BUCKETS = 1 << 12
# With more rows for each value of the key, the sample would read most rows in full anyway, so all columns are the key.
_MAX_KEY_COPIES = 4
_MEASURED_BUCKET_STEP = 16  # a partial key has the size of a row measured in every 16th bucket
_FIXED_WIDTH_BYTES = 8  # of a BIGINT or DOUBLE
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
    key_hash_sql: str
    row_hash_sql: str
    heavy_buckets: Sequence[int]  # values of the key hash modulo ROW_BUCKETS that hold a much repeated key
    amount_totals: Mapping[str, float]  # the sum of each further amount's magnitudes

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
    amounts: Mapping[str, Amount],
    hash_all_columns: bool = False,
) -> Profile:
    """Profile `frame` in one groupBy of a fixed size, or in two if the key's values repeat often.

    A negative weight counts by its magnitude. `amounts` are summed beside the weight.
    """
    key = [column for column in attributes if column.type != T.StringType() or is_varied_name(column.name)]
    if not hash_all_columns and 0 < len(key) < len(attributes):
        profile = _profile_by_key(frame, attributes, key, weight.magnitude, amounts)
        if profile.row_count <= _MAX_KEY_COPIES * profile.distinct_key_count:
            return profile
    return _profile_by_key(frame, attributes, attributes, weight.magnitude, amounts)


def _profile_by_key(
    frame: DataFrame,
    attributes: Sequence[ColumnRef],
    key: Sequence[ColumnRef],
    weight: Amount,
    amounts: Mapping[str, Amount],
) -> Profile:
    key_hash, row_hash = _build_hash_sql(key), _build_hash_sql(attributes)
    bucket_step = 1 if key_hash == row_hash else _MEASURED_BUCKET_STEP
    size = _build_sum_sql(list(map(_build_size_sql, attributes)))
    rows = (
        weight.filter_nonzero(frame)
        .selectExpr("*", f"{key_hash} AS {_HASH_COLUMN}")
        .selectExpr(
            f"{_HASH_COLUMN} AS hash",
            f"IF(({_HASH_COLUMN} & {bucket_step - 1}) = 0, {size}, 0D) AS size",
            *(f"{amount.magnitude.sql} AS {name}" for name, amount in {**amounts, "weight": weight}.items()),
        )
    )
    aggregates = _AGGREGATES | (_WEIGHT_AGGREGATES if weight.attribute else {})
    columns = [F.expr(sql).alias(name) for name, sql in aggregates.items()] + [
        F.sum(name).alias(name) for name in amounts
    ]
    table = collect_arrow(rows.groupBy(F.expr(f"int(hash & {ROW_BUCKETS - 1}) AS id")).agg(*columns))
    buckets = {name: table[name].to_numpy() for name in table.column_names}
    for name, amount in {**amounts, "weight": weight}.items():
        amount.check_total(frame, buckets[name].sum())
    return Profile(
        row_count=int(buckets["row_count"].sum()),
        total_weight=round_count(buckets["weight"].sum()),
        squared_weight=float(buckets.get("squared_weight", buckets["weight"]).sum()),
        max_weight=float(buckets["max_weight"].max(initial=0)) if weight.attribute else 1.0,
        has_integer_weights=not (weight.attribute and buckets["max_fraction"].any()),
        mean_row_bytes=buckets["size"].sum() / max(buckets["row_count"][buckets["id"] % bucket_step == 0].sum(), 1),
        distinct_key_count=estimate_distinct_count(buckets["min_hash"], buckets["max_hash"], ROW_BUCKETS),
        key_hash_sql=key_hash,
        row_hash_sql=row_hash,
        heavy_buckets=find_heavy_buckets(buckets["id"], buckets["row_count"], ROW_BUCKETS),
        amount_totals={name: round_count(buckets[name].sum()) for name in amounts},
    )


def profile_columns(frame: DataFrame, attributes: Sequence[ColumnRef]) -> tuple[Sequence[int], Sequence[float]]:
    """Return each column's distinct count, with a standard error of 5%, and its mean bytes, in one more pass."""
    distinct_counts = [f"approx_count_distinct(xxhash64({column.sql}))" for column in attributes]
    [row] = frame.selectExpr(*distinct_counts, *(f"avg({_build_size_sql(column)})" for column in attributes)).collect()
    return row[: len(attributes)], row[len(attributes) :]


def _build_hash_sql(columns: Sequence[ColumnRef]) -> str:
    # Spark's hash skips nulls, so hashing the cells themselves would confuse (null, a) with (a, null).
    hashes = [f"xxhash64({column.sql})" for column in sorted(columns, key=lambda column: column.name)]
    return f"xxhash64({', '.join([*hashes, '0'])})"


def _build_size_sql(attribute: ColumnRef) -> str:
    """Each addition of integers would have an overflow check, which makes a wide table's code too large to optimize."""
    is_text = isinstance(attribute.type, T.StringType)
    return f"double(coalesce(octet_length({attribute.sql}), 0))" if is_text else f"{_FIXED_WIDTH_BYTES}D"


def _build_sum_sql(terms: Sequence[str]) -> str:
    """Build a balanced sum, since a chain of thousands of additions overflows the parser's stack."""
    half = len(terms) // 2
    return f"({_build_sum_sql(terms[:half])} + {_build_sum_sql(terms[half:])})" if half else "".join(terms) or "0"
