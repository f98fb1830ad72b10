"""The sample pass: a bounded sample whose weights estimate the table's, in any row order and partitioning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.core.encoding import NEGATIVE_WEIGHT, EncodedSample, encode_table
from tsum_spark.dataset.metric import Amount
from tsum_spark.dataset.profile import ROW_BUCKETS, Profile
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow
from tsum_spark.spark.sql import to_sql_literal

_MAX_BYTES = 64 << 20  # a sixteenth of Spark's default driver heap
# Rows with one key pass the first stage together. At 4, a group of them still has a quarter of its rows sampled at
# most, where one stage would keep all or none.
_KEY_OVERSAMPLING = 4
_MAX_MEAN_COPIES = 1.5  # above it, equal rows are merged before the final thinning


@dataclass(frozen=True)
class SamplingOptions:
    sample_rows: int = 300_000  # an attack of 0.1% then has 300 sampled rows, whatever the size of the table
    max_complete_rows: int = 500_000  # a table with no more distinct rows is collected whole
    max_cells: int = 7_000_000
    seed: int = 0

    def override(self, sample_rows: int | None, seed: int) -> "SamplingOptions":
        """Apply the user's options to a job's defaults."""
        if sample_rows is None:
            return replace(self, seed=seed)
        return replace(self, sample_rows=sample_rows, max_complete_rows=sample_rows, seed=seed)


def draw_sample(
    frame: DataFrame,
    expressions: Sequence[str],
    weight: Amount,
    profile: Profile | None,
    options: SamplingOptions,
    amounts: Mapping[str, Amount] | None = None,
) -> EncodedSample:
    """Sample `expressions`. A table without a `profile` is known to be small, and is collected whole.

    A row is kept by its hash, with a probability in proportion to the magnitude of its weight. That magnitude and
    its `amounts` are then divided by the probability. A hash keeps all copies of a row or none, so the profile's
    heavy rows are always kept and counted. A signed weight adds its negative part as the amount `NEGATIVE_WEIGHT`.
    """
    amounts = amounts or {}
    amount_sql = {name: amount.sql for name, amount in amounts.items()}
    if weight.is_signed:
        amount_sql[NEGATIVE_WEIGHT] = f"greatest(-{weight.sql}, 0D)"
    cells = {f"c{index}": expression for index, expression in enumerate(expressions)}
    rows = _Rows(weight.filter_nonzero(frame), cells, weight.magnitude.sql, amount_sql)
    if profile is None:
        sample = rows.collect(is_complete=True)
        for name, amount in amounts.items():
            amount.check_total(frame, sample.amounts[name].sum())
        weight.check_total(frame, sample.weights.sum())
        return sample

    max_rows = min(options.max_cells / max(len(cells), 1), _MAX_BYTES / max(profile.mean_row_bytes, 1))
    if profile.row_count <= min(options.max_complete_rows, max_rows):
        return rows.collect(is_complete=True)
    if profile.distinct_row_count <= min(options.max_complete_rows, max_rows):
        return rows.merge_equal_rows().collect(is_complete=True)

    stride = profile.total_weight / min(options.sample_rows, max_rows)
    return _sample_rows(rows, profile, stride, options.seed).collect(is_complete=False)


@dataclass(frozen=True)
class _Rows:
    """SQL over `frame`, by output name."""

    frame: DataFrame
    cells: Mapping[str, str]
    weight: str
    amounts: Mapping[str, str]

    def thin(self, uniform: str, stride: str) -> "_Rows":
        """Keep about one row for each `stride` of weight."""
        expansion = f"greatest(1D, {stride} / {self.weight})"
        return _Rows(
            self.frame.where(f"{uniform} * {stride} < {self.weight}"),
            self.cells,
            f"greatest({self.weight}, {stride})",
            {name: f"{sql} * {expansion}" for name, sql in self.amounts.items()},
        )

    def merge_equal_rows(self) -> "_Rows":
        sums = (F.sum(name).alias(name) for name in ("weight", *self.amounts))
        merged = self._select().groupBy(*self.cells).agg(*sums)
        return _Rows(merged, {name: name for name in self.cells}, "weight", {name: name for name in self.amounts})

    def collect(self, is_complete: bool) -> EncodedSample:
        table = collect_arrow(self._select())
        amounts = {name: table[name].to_numpy() for name in self.amounts}
        return encode_table(table.select(list(self.cells)), table["weight"].to_numpy(), is_complete, amounts)

    def _select(self) -> DataFrame:
        outputs = {**self.cells, "weight": self.weight, **self.amounts}
        return select_sql(self.frame, *(f"{sql} AS {name}" for name, sql in outputs.items()))


def _thin_by_row_hash(rows: _Rows, profile: Profile, stride: float, seed: int) -> _Rows:
    """Thin by the key's hash first, so that the other columns are read of few rows. Heavy keys keep all their rows."""
    is_heavy = f"({profile.key_hash_sql} & {ROW_BUCKETS - 1}) IN ({', '.join(map(str, profile.heavy_buckets))})"
    stages = {f"first {seed}": (profile.row_hash_sql, profile.mean_copies if _has_many_copies(profile) else 1)}
    if profile.has_partial_key:
        oversampling = _KEY_OVERSAMPLING * profile.row_count / profile.distinct_key_count
        stages = {f"key {seed}": (profile.key_hash_sql, oversampling), **stages}
    for salt, (hash_sql, oversampling) in stages.items():
        stride_sql = _format_stride(stride / oversampling, profile.max_weight)
        stride_sql = f"IF({is_heavy}, 0, {stride_sql})" if profile.heavy_buckets else stride_sql
        rows = rows.thin(_build_uniform_sql(hash_sql, salt), stride_sql)
    return rows


def _has_many_copies(profile: Profile) -> bool:
    return profile.mean_copies > _MAX_MEAN_COPIES


def _sample_rows(rows: _Rows, profile: Profile, stride: float, seed: int) -> _Rows:
    if not (profile.heavy_buckets or _has_many_copies(profile)):
        return _thin_by_row_hash(rows, profile, stride, seed)
    hashed = replace(rows, cells={**rows.cells, "hash": profile.row_hash_sql})
    merged = _thin_by_row_hash(hashed, profile, stride, seed).merge_equal_rows()
    thinned = merged.thin(_build_uniform_sql("hash", f"second {seed}"), _format_stride(stride, profile.max_weight))
    return replace(thinned, cells={name: name for name in rows.cells})


def _build_uniform_sql(row_hash: str, salt: str) -> str:
    """Build a pseudo-random number from 0 to 1 that depends on the row's values alone."""
    return f"(shiftrightunsigned(xxhash64({row_hash}, {to_sql_literal(salt)}), 11) / {to_sql_literal(2.0**53)})"


def _format_stride(stride: float, unit: float) -> str:
    """Round up to five binary digits of `unit`, so that sums of the stride are exact and scale with the weights."""
    fraction, exponent = math.frexp(stride / unit)
    return to_sql_literal(math.ldexp(math.ceil(fraction * 32) / 32, exponent) * unit)
