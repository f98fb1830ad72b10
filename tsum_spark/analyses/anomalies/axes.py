"""What the anomaly search samples of each column, and the axes that it builds from the sample."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from tsum_spark.core.anomalies.timeline import TimeBinAxis, build_time_axis
from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.search.axes import PrefixAxis, RangeAxis, RangeTerm, SearchAxis, Term, ValueAxis, ValueTerm
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY
from tsum_spark.core.search.tokens import build_token_axis
from tsum_spark.core.values import convert_scalar
from tsum_spark.dataset.term_predicates import (
    build_prefix_axis,
    encode_non_null,
    select_epoch_range,
    select_prefix,
    select_token,
    select_values,
    tokenize_values,
)
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.scales import AddressScale, NumberScale, TimeScale
from tsum_spark.inference.column_roles import is_measurement, is_visitor_name
from tsum_spark.results.condition import Predicate

_MIN_VISITORS = 50  # with fewer values, an address column holds proxies or servers
# Coarse, so that a small change in a measurement, such as the size of a page, stays within its bin.
_POSITIVE_EDGES = [float(f"{digit}e{exponent}") for exponent in range(-6, 19) for digit in (1, 2, 5)]
_NUMBER_EDGES = np.array([*(-edge for edge in reversed(_POSITIVE_EDGES)), 0.0, *_POSITIVE_EDGES])

_Column = tuple[IntArray, pa.Array]  # each row's index into the sorted values, which have null last


@dataclass(frozen=True)
class DecodableAxis:
    axis: SearchAxis
    decode_term: Callable[[Term], Predicate]
    raw_values: pa.Array | None = None  # if the axis has the column's own values: that of code 1 first


@dataclass(frozen=True)
class SearchSpace:
    axes: Sequence[DecodableAxis]
    visitor_index: int | None

    def decode_term(self, term: Term) -> Predicate:
        return self.axes[term.axis].decode_term(term)


def list_expressions(graphs: Sequence[Graph]) -> list[str]:
    """Return the SQL expressions to sample. A scale replaces its fixed levels, since it can be cut anywhere."""
    expressions = []
    for graph in graphs:
        match graph.scale:
            case TimeScale() as scale:
                expressions += [scale.seconds]
            case AddressScale() as scale:
                expressions += [scale.v4, scale.v6]
            case NumberScale() as scale:
                expressions += [scale.number]
        expressions += [level.sql for level in _list_levels(graph)]
    return list(dict.fromkeys(expressions))


def build_search_space(graphs: Sequence[Graph], sample: EncodedSample) -> SearchSpace:
    """Build the axes of `graphs` from a sample of `list_expressions(graphs)`."""
    columns = {
        expression: (np.ascontiguousarray(sample.codes[:, index]), sample.values[index])
        for index, expression in enumerate(list_expressions(graphs))
    }
    visitor_graph = _choose_visitor_graph(graphs, columns)
    axes, visitor_index = _build_time_axes(graphs, columns), None
    for graph in graphs:
        if graph is visitor_graph:
            visitor_index = len(axes)
        axes += _build_level_axes(graph, columns, graph is visitor_graph)
        axes += _build_scale_axes(graph, columns)
    return SearchSpace(axes, visitor_index)


def _list_levels(graph: Graph) -> list[Level]:
    if isinstance(graph.scale, TimeScale):
        return []
    return [graph.levels[0], *(level for level in graph.levels[1:] if level.name not in graph.scale_levels)]


def _choose_visitor_graph(graphs: Sequence[Graph], columns: Mapping[str, _Column]) -> Graph | None:
    """Prefer addresses to ids, which a bot can make up for each request, and then the most distinct values."""
    ranks = {
        index: (isinstance(graph.scale, AddressScale), len(columns[graph.levels[0].sql][1]))
        for index, graph in enumerate(graphs)
        if isinstance(graph.scale, AddressScale) or (graph.scale is None and is_visitor_name(graph.attribute.name))
    }
    eligible = [index for index, (_, value_count) in ranks.items() if value_count >= _MIN_VISITORS]
    return graphs[max(eligible, key=ranks.__getitem__)] if eligible else None


def _build_time_axes(graphs: Sequence[Graph], columns: Mapping[str, _Column]) -> list[DecodableAxis]:
    """Return at most one axis. Prefer times to dates, and then the fewest missing values."""
    candidates: list[tuple[TimeBinAxis, TimeScale]] = []
    for graph in graphs:
        if isinstance(graph.scale, TimeScale):
            codes, seconds = encode_non_null(*columns[graph.scale.seconds])
            if axis := build_time_axis(graph.attribute.name, np.append(0, seconds).astype(np.int64)[codes], codes > 0):
                candidates.append((axis, graph.scale))
    if not candidates:
        return []
    axis, scale = max(candidates, key=lambda pair: (pair[0].step < SECONDS_PER_DAY, np.count_nonzero(pair[0].codes)))
    return [DecodableAxis(axis, lambda term: select_epoch_range(scale, *axis.get_bounds(_as_range(term))))]


def _build_level_axes(graph: Graph, columns: Mapping[str, _Column], is_visitor: bool) -> Iterator[DecodableAxis]:
    name = graph.attribute.name
    for level in _list_levels(graph):
        (indexes, values), is_raw = columns[level.sql], level is graph.levels[0]
        if is_raw and not is_visitor and is_measurement(name, values):
            continue
        codes = encode_non_null(indexes, values)[0] if is_raw and is_visitor else indexes + 1
        axis = ValueAxis(name, codes, len(values) + 1)
        yield DecodableAxis(axis, partial(_decode_values, level, values), values if is_raw else None)
        if is_raw and not is_visitor and (token_lists := tokenize_values(graph, values)) is not None:
            token_axis, tokens = build_token_axis(name, codes, token_lists)
            yield DecodableAxis(token_axis, partial(_decode_token, graph, tokens))


def _build_scale_axes(graph: Graph, columns: Mapping[str, _Column]) -> Iterator[DecodableAxis]:
    name, scale = graph.attribute.name, graph.scale
    if isinstance(scale, AddressScale):
        for expression, width in (scale.v4, 32), (scale.v6, 64):
            axis = build_prefix_axis(name, *columns[expression], width)
            if axis.size > 1:
                yield DecodableAxis(axis, partial(_decode_prefix, scale, axis))
    elif isinstance(scale, NumberScale):
        codes, numbers = encode_non_null(*columns[scale.number])
        bins = _NUMBER_EDGES.searchsorted(numbers, "right") % len(_NUMBER_EDGES)
        if bins.any():
            first, last = int(bins[bins > 0].min()), int(bins.max())
            edges = _NUMBER_EDGES[first - 1 : last + 1]
            codes = np.append(0, np.where(bins > 0, bins - first + 1, 0)).astype(np.int32)[codes]
            yield DecodableAxis(
                RangeAxis(name, codes, len(edges), np.zeros(len(edges) + 1)), partial(_decode_numbers, scale, edges)
            )


def _decode_values(level: Level, values: pa.Array, term: Term) -> Predicate:
    assert isinstance(term, ValueTerm)
    return select_values(level, [convert_scalar(values[code - 1]) for code in term.codes])


def _decode_token(graph: Graph, tokens: pa.Array, term: Term) -> Predicate:
    assert isinstance(term, ValueTerm)
    return select_token(graph.attribute, tokens[term.codes[0] - 1].as_py())


def _decode_prefix(scale: AddressScale, axis: PrefixAxis, term: Term) -> Predicate:
    return select_prefix(scale, axis, _as_range(term))


def _decode_numbers(scale: NumberScale, edges: FloatArray, term: Term) -> Predicate:
    bounds = _as_range(term)
    return scale.select_interval(edges[bounds.low - 1], edges[bounds.high - 1])


def _as_range(term: Term) -> RangeTerm:
    assert isinstance(term, RangeTerm)
    return term
