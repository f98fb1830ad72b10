"""Axes from sampled values, each with the means to convert its terms to conditions and SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import (
    PrefixAxis,
    RangeAxis,
    RangeTerm,
    SearchAxis,
    ValueAxis,
    ValueTerm,
    compute_edge_bits,
)
from tsum_spark.core.search.binning import choose_bin_edges
from tsum_spark.core.values import convert_scalar
from tsum_spark.dataset.term_predicates import select_prefix, select_values
from tsum_spark.hierarchy.address_scale import AddressScale
from tsum_spark.hierarchy.graph import Level
from tsum_spark.results.condition import Predicate


@dataclass(frozen=True)
class TermDecoder:
    axis: SearchAxis
    selectors: Sequence[Callable[[Any], Predicate]]  # from a term on `axis`, for each table that was sampled
    raw_values: pa.Array | None = None  # if the axis has the column's own values: that of code 1 first


def encode_non_null(codes: IntArray, values: pa.Array) -> tuple[IntArray, np.ndarray]:
    """Convert indexes into `values` (null last) to codes from 1, with 0 for null. Also return the non-null values."""
    non_null = values.drop_null().to_numpy(zero_copy_only=False)
    return np.where(codes < len(non_null), codes + 1, 0).astype(np.int32), non_null


def decode_numbers(codes: IntArray, values: pa.Array) -> FloatArray:
    """Return each row's number, with NaN for null."""
    numbers: FloatArray = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)[codes]
    return numbers


def build_value_decoder(axis: ValueAxis, levels: Sequence[Level], values: pa.Array) -> TermDecoder:
    """`values` are the groups of each table's level, that of code 1 first."""

    def select_term(level: Level, term: ValueTerm) -> Predicate:
        return select_values(level, [convert_scalar(values[code - 1]) for code in term.codes])

    is_raw = levels[0].name == axis.column
    return TermDecoder(axis, [partial(select_term, level) for level in levels], values if is_raw else None)


def build_prefix_decoder(scales: Sequence[AddressScale], width: int, codes: IntArray, values: pa.Array) -> TermDecoder:
    """Build the axis of sampled `AddressScale.v4` (`width` 32) or `AddressScale.v6` (`width` 64) values."""
    codes, signed = encode_non_null(codes, values)
    # IPv6 comes as a signed BIGINT, whose order is not that of the addresses.
    addresses, indexes = np.unique(signed.astype(np.uint64), return_inverse=True)
    codes = np.append(0, indexes + 1).astype(np.int32)[codes]
    axis = PrefixAxis(scales[0].column.name, codes, len(addresses) + 1, addresses, width)
    return TermDecoder(axis, [partial(select_prefix, scale, axis) for scale in scales])


def build_range_decoders(
    column: str, numbers: FloatArray, weights: FloatArray, selectors: Sequence[Callable[[float, float], Predicate]]
) -> list[TermDecoder]:
    """Bin each row's number, unless all are equal or NaN. Each of `selectors` takes the bounds of an interval."""
    is_known = ~np.isnan(numbers)
    distinct, indexes = np.unique(numbers[is_known], return_inverse=True)
    if len(distinct) < 2:
        return []
    edges, roundness = choose_bin_edges(distinct, sum_by_code(indexes, weights[is_known]))

    def select_term(select_interval: Callable[[float, float], Predicate], term: RangeTerm) -> Predicate:
        return select_interval(float(edges[term.low - 1]), float(edges[term.high - 1]))

    codes = (edges.searchsorted(numbers, "right") % len(edges)).astype(np.int32)  # NaN sorts last, and so gets 0
    axis = RangeAxis(column, codes, len(edges), compute_edge_bits(roundness))
    return [TermDecoder(axis, [partial(select_term, selector) for selector in selectors])]
