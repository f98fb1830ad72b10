"""What the anomaly search samples of each column, and the axes that it builds from the sample."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from tsum_spark.core.anomalies.conversions import Outcome
from tsum_spark.core.anomalies.timeline import TimeBinAxis, build_time_axis
from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.search.axes import Term, ValueAxis, ValueTerm
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY
from tsum_spark.core.search.tokens import build_token_axis
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.decoders import (
    TermDecoder,
    build_prefix_decoder,
    build_range_decoders,
    build_value_decoder,
    decode_numbers,
    encode_non_null,
)
from tsum_spark.dataset.http_requests import find_http_columns
from tsum_spark.dataset.term_predicates import select_epoch_range, select_token, tokenize_values
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.scales import AddressScale, NumberScale, TimeScale
from tsum_spark.inference.column_roles import is_measurement, is_visitor_name
from tsum_spark.inference.column_types import InferredTime
from tsum_spark.results.condition import Condition, Predicate
from tsum_spark.spark.columns import ParameterColumnRef
from tsum_spark.spark.sql import to_sql_literal

_DELAY_COLUMN = "seconds to convert"

Column = tuple[IntArray, pa.Array]  # each row's index into the sorted values, which have null last


@dataclass(frozen=True)
class SearchSpace:
    axes: Sequence[TermDecoder]
    weights: FloatArray
    user_agents: Column | None
    outcome: Outcome | None  # None if no sampled row converted

    def decode_term(self, term: Term) -> Predicate:
        return self.axes[term.axis].selectors[0](term)

    def build_filters(self, terms: Sequence[Term]) -> tuple[str, ...]:
        return tuple(self.decode_term(term).where for term in terms)


def list_sample_expressions(dataset: Dataset) -> list[str]:
    """Return the SQL expressions to sample. A scale replaces its fixed levels, since it can be cut anywhere."""
    expressions = []
    for graph in dataset.graphs:
        match graph.scale:
            case TimeScale() as scale:
                expressions += [scale.seconds]
            case AddressScale() as scale:
                expressions += [scale.v4, scale.v6]
            case NumberScale() as scale:
                expressions += [scale.number]
        expressions += [level.sql for level in _list_levels(graph)]
    if outcome_scale := _find_outcome_scale(dataset):
        expressions += [outcome_scale.seconds]
    return list(dict.fromkeys([*expressions, _build_conversion_rate_sql(dataset)]))


def build_search_space(dataset: Dataset, sample: EncodedSample) -> SearchSpace:
    """Build the axes of a dataset from a sample of `list_sample_expressions(dataset)`."""
    columns = {
        expression: (np.ascontiguousarray(sample.codes[:, index]), sample.values[index])
        for index, expression in enumerate(list_sample_expressions(dataset))
    }
    conversions = decode_numbers(*columns[_build_conversion_rate_sql(dataset)]) * sample.weights
    axes = [axis for graph in dataset.graphs for axis in _build_graph_axes(graph, columns)]
    delay_axis = None
    if times := _choose_time_axis(dataset.graphs, columns):
        time_axis, scale = times
        axes.insert(0, TermDecoder(time_axis, [lambda term: select_epoch_range(scale, *time_axis.get_bounds(term))]))
        if outcome_scale := _find_outcome_scale(dataset):
            delays = decode_numbers(*columns[outcome_scale.seconds]) - decode_numbers(*columns[scale.seconds])
            select_delays = partial(_select_delays, f"({outcome_scale.seconds}) - ({scale.seconds})")
            delays = np.where(conversions, delays, np.nan)
            if decoders := build_range_decoders(_DELAY_COLUMN, delays, np.ones(len(delays)), [select_delays]):
                delay_axis, axes = len(axes), [*axes, *decoders]
    user_agent = find_http_columns(dataset.columns).user_agent
    user_agents = (
        columns.get(graph.levels[0].sql) for graph in dataset.graphs if f"string({graph.attribute.sql})" == user_agent
    )
    outcome = Outcome(conversions, delay_axis) if conversions.sum() > 0 else None
    return SearchSpace(axes, sample.weights, next(user_agents, None), outcome)


def _build_conversion_rate_sql(dataset: Dataset) -> str:
    """Return the conversions for each unit of weight, which merging and thinning the sampled rows do not change."""
    weight, outcome = dataset.metric.weight.sql, dataset.metric.outcome
    return f"try_divide(IF({weight} > 0, {outcome.sql}, 0D), {weight})" if outcome else "0D"


def _find_outcome_scale(dataset: Dataset) -> TimeScale | None:
    name = dataset.metric.outcome and dataset.metric.outcome.name
    is_time = name and isinstance(dataset.inferred_types.get(name), InferredTime)
    return dataset.find_time_scale(name) if name and is_time else None


def _list_levels(graph: Graph) -> list[Level]:
    if isinstance(graph.scale, TimeScale):
        return []
    return [graph.levels[0], *(level for level in graph.levels[1:] if level.name not in graph.scale_levels)]


def _choose_time_axis(graphs: Sequence[Graph], columns: Mapping[str, Column]) -> tuple[TimeBinAxis, TimeScale] | None:
    """Prefer times to dates, and then the fewest missing values."""
    axes: list[tuple[TimeBinAxis, TimeScale]] = []
    for graph in graphs:
        if isinstance(graph.scale, TimeScale):
            codes, seconds = encode_non_null(*columns[graph.scale.seconds])
            if axis := build_time_axis(graph.attribute.name, np.append(0, seconds).astype(np.int64)[codes], codes > 0):
                axes.append((axis, graph.scale))
    return max(axes, key=lambda pair: (pair[0].step < SECONDS_PER_DAY, np.count_nonzero(pair[0].codes)), default=None)


def _build_graph_axes(graph: Graph, columns: Mapping[str, Column]) -> Iterator[TermDecoder]:
    name, scale = graph.attribute.name, graph.scale
    for level in _list_levels(graph):
        (indexes, values), is_raw = columns[level.sql], level is graph.levels[0]
        is_host, is_id = is_raw and isinstance(scale, AddressScale), is_raw and not scale and is_visitor_name(name)
        if is_raw and not is_id and is_measurement(name, values):
            continue
        # A missing visitor or query parameter describes nobody.
        has_null = not (is_host or is_id or isinstance(graph.attribute, ParameterColumnRef))
        codes = indexes + 1 if has_null else encode_non_null(indexes, values)[0]
        axis = ValueAxis(name, codes, len(values) + 1, is_host, is_id)
        yield build_value_decoder(axis, [level], values)
        if is_raw and not is_id and (token_lists := tokenize_values(graph, values)) is not None:
            token_axis, tokens = build_token_axis(name, codes, token_lists)
            yield TermDecoder(token_axis, [partial(_select_token, graph, tokens)])
    if isinstance(scale, AddressScale):
        for expression, width in (scale.v4, 32), (scale.v6, 64):
            if (decoder := build_prefix_decoder([scale], width, *columns[expression])).axis.size > 1:
                yield decoder
    elif isinstance(scale, NumberScale):
        numbers = decode_numbers(*columns[scale.number])
        yield from build_range_decoders(name, numbers, np.ones(len(numbers)), [scale.select_interval])


def _select_delays(delay_sql: str, low: float, high: float) -> Predicate:
    where = f"{delay_sql} >= {to_sql_literal(low)} AND {delay_sql} < {to_sql_literal(high)}"
    return Predicate(Condition(_DELAY_COLUMN, _DELAY_COLUMN, "range", [low, high]), where)


def _select_token(graph: Graph, tokens: pa.Array, term: ValueTerm) -> Predicate:
    return select_token(graph.attribute, tokens[term.codes[0] - 1].as_py())
