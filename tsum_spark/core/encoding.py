"""Dictionary-encoding a sampled table as integer codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray

NEGATIVE_WEIGHT = "negative_weight"  # the amount that holds the part of `weights` that was negative


@dataclass(frozen=True)
class EncodedSample:
    """Distinct rows, in an order that depends on their values alone."""

    codes: IntArray  # [row, column], each an index into that column's `values`
    values: tuple[pa.Array, ...]  # sorted, with null last
    weights: FloatArray  # how many of the table's rows each stands for
    is_complete: bool  # it is the table itself, so that counts on it are exact
    amounts: Mapping[str, FloatArray] = field(default_factory=dict)  # further sums over the rows that each stands for
    row_count: int = 0  # of the collected rows, before equal ones were merged

    def select_columns(self, columns: IntArray) -> "EncodedSample":
        codes = self.codes[:, columns]
        first_rows, [weights, *sums] = merge_equal_rows(codes, self.weights, *self.amounts.values())
        values = tuple(self.values[index] for index in columns)
        amounts = dict(zip(self.amounts, sums, strict=True))
        return replace(self, codes=codes[first_rows], values=values, weights=weights, amounts=amounts)

    def select_rows(self, rows: BoolArray | IntArray) -> "EncodedSample":
        amounts = {name: sums[rows] for name, sums in self.amounts.items()}
        return replace(self, codes=self.codes[rows], weights=self.weights[rows], amounts=amounts)

    def reweight_by(self, name: str) -> "EncodedSample":
        """Make the amount `name` the weight. Weights must be positive, so a row without any gets the lowest."""
        sums = self.amounts[name]
        return replace(self, weights=np.maximum(sums, sums[sums > 0].min()))


def encode_table(
    table: pa.Table, weights: FloatArray, whole: bool, amounts: Mapping[str, FloatArray] | None = None
) -> EncodedSample:
    """Encode each column, and merge equal rows. `whole` says that `table` is complete, and not a sample."""
    amounts = amounts or {}
    encoded_columns = [encode_column(column.combine_chunks()) for column in table.columns]
    codes = np.empty((len(weights), len(encoded_columns)), np.int32)
    for index, (column_codes, _) in enumerate(encoded_columns):
        codes[:, index] = column_codes
    first_rows, [merged_weights, *sums] = merge_equal_rows(codes, weights, *amounts.values())
    values = tuple(values for _, values in encoded_columns)
    merged_amounts = dict(zip(amounts, sums, strict=True))
    return EncodedSample(codes[first_rows], values, merged_weights, whole, merged_amounts, len(weights))


def merge_equal_rows(codes: IntArray, *amounts: FloatArray) -> tuple[IntArray, list[FloatArray]]:
    """Return one row's index for each distinct row, in a fixed but scrambled order, and the sums of each amount."""
    multipliers = np.random.default_rng(0).integers(0, 2**63, codes.shape[1], dtype=np.uint64) * 2 + 1
    keys = codes.astype(np.uint64) @ multipliers
    # Adding in a fixed order keeps even the last digit of a fractional sum the same.
    order = np.lexsort((*amounts, keys))
    _, starts = np.unique(keys[order], return_index=True)
    return order[starts], [np.add.reduceat(amount[order], starts) for amount in amounts]


def encode_column(column: pa.Array) -> tuple[IntArray, pa.Array]:
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    if pa.types.is_floating(column.type):
        # SQL has one zero and one NaN, where Arrow tells them apart by their bits.
        column = pc.if_else(pc.is_nan(column), float("nan"), pc.add(column.cast(pa.float64()), 0.0))
    encoded = column.dictionary_encode(null_encoding="encode")
    order = pc.array_sort_indices(encoded.dictionary).to_numpy()
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return ranks[encoded.indices.to_numpy()], encoded.dictionary.take(order)
