"""Features: the SQL that is sampled of each column, and the axes that are built from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from tsum_spark.analyses.explain.sample_pool import PooledSample
from tsum_spark.analyses.explain.time_predicates import select_baseline_times, select_window_times
from tsum_spark.core.arrays import IntArray
from tsum_spark.core.explain.screening import (
    REASON_CONSTANT,
    REASON_SEPARATES_SIDES,
    find_categorical_skip_reason,
    find_numeric_skip_reason,
)
from tsum_spark.core.explain.time_alignment import WeightedTimes, find_time_alignments
from tsum_spark.core.explain.token_screening import select_changed_tokens
from tsum_spark.core.search.axes import ValueAxis
from tsum_spark.core.search.tokens import ContainsTerm, build_token_axis
from tsum_spark.dataset.decoders import (
    TermDecoder,
    build_prefix_decoder,
    build_range_decoders,
    build_value_decoder,
    decode_numbers,
    encode_non_null,
)
from tsum_spark.dataset.term_predicates import select_token, tokenize_values
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.scales import AddressScale, NumberScale, TimeScale
from tsum_spark.inference.column_roles import is_measurement, is_visitor_name
from tsum_spark.inference.detection import TIME_TYPES

DecodersOrSkipReason = list[TermDecoder] | str

REASON_MEASUREMENT = "it is a measurement; give it the number hierarchy to search its ranges"


@dataclass(frozen=True)
class EncodedColumn:
    column: str
    codes: IntArray
    values: pa.Array  # sorted, with null last
    pool: PooledSample


@dataclass(frozen=True)
class Feature:
    column: str
    sql: tuple[str, ...]  # for the window, and for the baseline
    build_decoders: Callable[[EncodedColumn], DecodersOrSkipReason]
    is_time: bool = False  # its values are wall-clock seconds


def generate_features(window: Graph, baseline: Graph) -> Iterator[Feature]:
    """Yield the features of one column. A scale replaces its fixed levels, since it can be cut anywhere."""
    name, graphs, base_levels = window.attribute.name, (window, baseline), (window.levels[0], baseline.levels[0])
    match window.scale, baseline.scale:
        case TimeScale() as first, TimeScale() as second:
            yield Feature(name, (first.seconds, second.seconds), partial(_build_time_decoders, (first, second)), True)
            yield Feature(name, tuple(map(_build_raw_time_sql, graphs)), partial(_build_null_decoders, base_levels))
        case AddressScale() as first, AddressScale() as second:
            yield Feature(name, (first.v4, second.v4), partial(_build_prefix_decoders, (first, second), 32))
            yield Feature(name, (first.v6, second.v6), partial(_build_prefix_decoders, (first, second), 64))
        case NumberScale() as first, NumberScale() as second:
            yield Feature(name, (first.number, second.number), partial(_build_number_decoders, (first, second)))
    if not (isinstance(window.scale, TimeScale) and isinstance(baseline.scale, TimeScale)):
        yield Feature(name, tuple(level.sql for level in base_levels), partial(_build_raw_decoders, graphs))
    baseline_levels = {level.name: level for level in baseline.levels}
    for level in window.levels[1:]:
        if level.name in baseline_levels and level.name not in window.scale_levels:
            levels = level, baseline_levels[level.name]
            yield Feature(name, (level.sql, levels[1].sql), partial(_build_value_decoders, levels))


def _build_raw_time_sql(graph: Graph) -> str:
    """Return SQL that is null for a null time. Unparsed times are sampled whole, to confirm their inferred format."""
    sql = graph.attribute.sql
    return f"IF({sql} IS NULL, NULL, '')" if isinstance(graph.attribute.type, TIME_TYPES) else sql


def _build_raw_decoders(graphs: tuple[Graph, Graph], encoded: EncodedColumn) -> DecodersOrSkipReason:
    if is_measurement(encoded.column, encoded.values):
        return REASON_MEASUREMENT
    is_host = isinstance(graphs[0].scale, AddressScale)
    values = _build_value_decoders(tuple(graph.levels[0] for graph in graphs), encoded, is_host)
    tokens = _build_token_decoders(graphs, encoded) if values != REASON_SEPARATES_SIDES else []
    return (tokens or values) if isinstance(values, str) else [*values, *tokens]


def _build_token_decoders(graphs: tuple[Graph, Graph], encoded: EncodedColumn) -> list[TermDecoder]:
    """A row has many tokens and an axis has one code for each row, so each changed token gets an axis of its own."""
    columns = tuple(graph.attribute for graph in graphs)
    if type(columns[0]) is not type(columns[1]) or (token_lists := tokenize_values(graphs[0], encoded.values)) is None:
        return []
    axis, tokens = build_token_axis(encoded.column, encoded.codes + 1, token_lists)
    weights = encoded.pool.weights

    def build_decoder(term: ContainsTerm) -> TermDecoder:
        predicates = [select_token(column, tokens[term.codes[0] - 1].as_py()) for column in columns]
        is_match = ValueAxis(encoded.column, term.match_codes(axis.codes).astype(np.int32), 2)
        return TermDecoder(is_match, [lambda _: predicates[0], lambda _: predicates[1]])

    return list(map(build_decoder, select_changed_tokens(axis, weights.window, weights.baseline)))


def _build_value_decoders(
    levels: tuple[Level, ...], encoded: EncodedColumn, is_host: bool = False
) -> DecodersOrSkipReason:
    axis = ValueAxis(
        encoded.column, encoded.codes + 1, len(encoded.values) + 1, is_host, is_visitor_name(encoded.column)
    )
    skip_reason = find_categorical_skip_reason(axis.codes, axis.size, encoded.pool.weights)
    return skip_reason or [build_value_decoder(axis, levels, encoded.values)]


def _build_null_decoders(levels: tuple[Level, ...], encoded: EncodedColumn) -> DecodersOrSkipReason:
    """A null time is in no range, so it gets an axis of its own."""
    is_null = encoded.values.is_null().to_numpy(zero_copy_only=False)
    axis = ValueAxis(encoded.column, is_null[encoded.codes].astype(np.int32), 2)
    skip_reason = find_categorical_skip_reason(axis.codes, axis.size, encoded.pool.weights)
    return skip_reason or [replace(build_value_decoder(axis, levels, pa.nulls(1)), raw_values=None)]


def _build_prefix_decoders(
    scales: tuple[AddressScale, ...], width: int, encoded: EncodedColumn
) -> DecodersOrSkipReason:
    # Null counts as a value: a single IPv6 /64 stands out among rows that have IPv4 addresses.
    if len(encoded.values) < 2:
        return REASON_CONSTANT
    return [build_prefix_decoder(scales, width, encoded.codes, encoded.values)]


def _build_number_decoders(scales: tuple[NumberScale, ...], encoded: EncodedColumn) -> DecodersOrSkipReason:
    numbers, weights = decode_numbers(encoded.codes, encoded.values), encoded.pool.weights
    if skip_reason := find_numeric_skip_reason(numbers, weights):
        return skip_reason
    totals = (weights.window + weights.baseline) * weights.expansion_factors
    return build_range_decoders(encoded.column, numbers, totals, [scale.select_interval for scale in scales])


def _build_time_decoders(scales: tuple[TimeScale, ...], encoded: EncodedColumn) -> DecodersOrSkipReason:
    codes, distinct_seconds = encode_non_null(encoded.codes, encoded.values)
    if len(distinct_seconds) < 2:
        return REASON_CONSTANT
    seconds, is_known, pool = distinct_seconds[codes - 1], codes > 0, encoded.pool
    window, baseline = (
        WeightedTimes(seconds[is_known & (side > 0)], (side * pool.weights.expansion_factors)[is_known & (side > 0)])
        for side in (pool.weights.window, pool.weights.baseline)
    )
    decoders = [
        TermDecoder(
            alignment.build_axis(encoded.column, alignment.encode_times(seconds, pool.in_window) * is_known),
            [partial(select_window_times, scales[0], alignment), partial(select_baseline_times, scales[1], alignment)],
        )
        for alignment in find_time_alignments(window, baseline)
    ]
    return decoders or REASON_SEPARATES_SIDES
