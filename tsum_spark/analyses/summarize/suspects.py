"""Extension of the sample by the values that a caller's patterns name, so that each pattern can be counted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tsum_spark.analyses.summarize.sampling import LevelSample, list_level_expressions
from tsum_spark.analyses.summarize.strategies import CustomStrategy, parse_conditions
from tsum_spark.analyses.summarize.term_mapping import TermDictionary, build_value_filter
from tsum_spark.core.encoding import encode_table
from tsum_spark.core.summarize.framework import Strategy
from tsum_spark.dataset.aggregations.example_rows import fetch_example_rows
from tsum_spark.progress import log_step

_EXAMPLE_WEIGHT_SHARE = 2.0**-20  # of a sampled row's weight: the row supplies values, and changes no estimate


def add_suspected_values(sampled: LevelSample, strategies: Sequence[Strategy | CustomStrategy]) -> LevelSample:
    """Add one row of the table for each value that a given pattern has and the sample lacks. It takes one pass."""
    sample, dataset = sampled.sample, sampled.dataset
    conditions = [
        condition
        for strategy in strategies
        if isinstance(strategy, CustomStrategy) and not callable(strategy.source)
        for pattern in strategy.source
        for condition in parse_conditions(pattern)
    ]
    if sample.is_complete or not conditions:
        return sampled
    dictionary = TermDictionary(sampled)
    filters = [
        build_value_filter(dictionary.get_graph(column), value, level)
        for column, value, level in conditions
        if dictionary.find_term(column, value, level) is None
    ]
    if not filters:
        return sampled
    log_step("Looking up suspected values")
    rows = dataset.metric.weight.filter_nonzero(dataset.frame_with_lookups)
    examples = fetch_example_rows(rows, list_level_expressions(dataset), filters)
    columns = [
        pa.concat_arrays([values.take(sample.codes[:, index]), examples[index].combine_chunks().cast(values.type)])
        for index, values in enumerate(sample.values)
    ]
    weights = np.append(sample.weights, np.full(len(examples), sample.weights.min() * _EXAMPLE_WEIGHT_SHARE))
    return replace(sampled, sample=encode_table(pa.table(columns, examples.column_names), weights, False))
