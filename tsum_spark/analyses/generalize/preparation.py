"""Preparing a table for the roll-up: selecting its columns, binding their graphs, and estimating its size."""

import math
from dataclasses import dataclass, replace

from tsum_spark.analyses.generalize.level_table import HierarchicalTable
from tsum_spark.analyses.generalize.options import RelationOptions
from tsum_spark.analyses.generalize.size_estimate import IntegerWeight, SizeEstimate, estimate_size, quantize_weight
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.metric import Metric
from tsum_spark.dataset.named_parameters import check_named_parameters
from tsum_spark.dataset.preparation import check_has_rows, confirm_types, open_dataset, profile_dataset
from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.spark.session import TableLike

_MAX_COLUMNS_IN_MESSAGE = 5


@dataclass(frozen=True)
class RollupInput:
    dataset: Dataset
    options: RelationOptions
    size: SizeEstimate
    integer_weight: IntegerWeight

    @property
    def table(self) -> HierarchicalTable:
        return HierarchicalTable(self.dataset.frame, self.dataset.graphs, self.integer_weight.sql)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.dataset.attributes]


def prepare_rollup_input(table: TableLike, options: RelationOptions) -> RollupInput:
    # Each column at least doubles the states, so a query parameter is a column only if it is named.
    dataset = _select_columns(open_dataset(table, replace(options.hierarchy_options, adds_parameters=False)), options)
    # Each column has at least two levels, so too many columns are refused before any pass.
    _check_state_count({column.name: 2 for column in dataset.attributes}, options.max_states)
    check_named_parameters(options, dataset.frame)
    weight, head = dataset.metric.weight, dataset.head
    if weight.attribute or not head.is_complete:
        dataset = profile_dataset(dataset, hash_all_columns=True)
    check_has_rows(dataset, (dataset.profile or head).row_count)
    dataset = confirm_types(dataset).bind_graphs()
    _check_state_count({graph.attribute.name: len(graph.levels) + 1 for graph in dataset.graphs}, options.max_states)
    size = estimate_size(dataset)
    return RollupInput(dataset, options, size, quantize_weight(dataset, size))


def _select_columns(dataset: Dataset, options: RelationOptions) -> Dataset:
    """Select the columns that are named or have a hierarchy; if there are none, all but the weight."""
    weight = dataset.build_weight(options.weight).require_non_negative()
    names = [*(options.columns or ()), *(options.hierarchies or ())]
    selected = dataset.columns.select_columns(names or None, options.exclude)
    if not names:
        selected = selected.drop_columns(weight.source_columns)
    if not selected.usable:
        option_names = f"{format_option('hierarchies')} or {format_option('columns')}"
        raise InputError(f"There is no column to generalize. Name some with {option_names}.")
    dataset = replace(dataset, frame=weight.filter_nonzero(dataset.frame), metric=Metric(weight))
    return dataset.select_attributes(selected.usable, selected.left_out)


def _check_state_count(level_counts: dict[str, int], max_states: int) -> None:
    state_count = math.prod(level_counts.values())
    if state_count > max_states:
        deepest = sorted(level_counts, key=level_counts.__getitem__, reverse=True)[:_MAX_COLUMNS_IN_MESSAGE]
        level_summary = ", ".join(f"{name} {level_counts[name]}" for name in deepest)
        raise InputError(
            f"The {len(level_counts)} columns have {state_count:,} combinations of levels or more, above the limit of "
            f"{max_states:,} states (levels: {level_summary}{', …' * (len(level_counts) > len(deepest))}). "
            f"Use fewer columns or levels, or raise {format_option('max_states')}."
        )
