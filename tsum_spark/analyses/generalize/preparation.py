"""Preparing a table for the roll-up: selecting its columns, binding their graphs, and estimating its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tsum_spark.analyses.generalize.level_table import HierarchicalTable, list_level_names
from tsum_spark.analyses.generalize.options import RelationOptions
from tsum_spark.analyses.generalize.size_estimate import IntegerWeight, SizeEstimate, estimate_size, quantize_weight
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.head import FIXED_WIDTH_BYTES
from tsum_spark.dataset.metric import Metric
from tsum_spark.dataset.preparation import check_has_rows, confirm_types, open_dataset, profile_dataset
from tsum_spark.errors import InputError
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.options import format_option
from tsum_spark.results.base import Count
from tsum_spark.spark.column_ref import resolve_name
from tsum_spark.spark.session import TableLike

_MAX_COLUMNS_IN_MESSAGE = 5


@dataclass(frozen=True)
class RollupInput:
    dataset: Dataset
    total_weight: Count
    size: SizeEstimate
    integer_weight: IntegerWeight

    @property
    def table(self) -> HierarchicalTable:
        return HierarchicalTable(self.dataset.frame, self.dataset.graphs, self.integer_weight.sql)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.dataset.attributes]

    def find_level_indexes(self, state: Sequence[str]) -> list[int]:
        return [
            names.index(resolve_name(str(name), names, f"level of {names[0]!r} called"))
            for name, names in zip(state, map(list_level_names, self.dataset.graphs), strict=True)
        ]


def prepare_rollup_input(table: TableLike, options: RelationOptions) -> RollupInput:
    # Each column at least doubles the states, so a query parameter is a column only if it is named.
    dataset = _select_columns(open_dataset(table, replace(options.hierarchy_options, adds_parameters=False)), options)
    # Each column has at least two levels, so too many columns are refused before any pass.
    _check_state_count({column.name: 2 for column in dataset.attributes}, options.max_states)
    weight, head = dataset.metric.weight, dataset.head
    if weight.attribute or not head.is_complete:
        dataset = profile_dataset(dataset, hash_all_columns=True)
    profile = dataset.profile
    check_has_rows(dataset, profile.row_count if profile else head.row_count)
    dataset = confirm_types(dataset).bind_graphs()
    _check_state_count(_count_levels(dataset.graphs), options.max_states)
    if profile is None:
        return RollupInput(dataset, head.row_count, _bound_size(dataset), IntegerWeight("1L", 1, head.row_count))
    size = estimate_size(dataset, profile)
    return RollupInput(dataset, profile.total_weight, size, quantize_weight(dataset, profile, size))


def _bound_size(dataset: Dataset) -> SizeEstimate:
    """Bound the size of a table whose head is complete, without a pass, by taking all its values as distinct."""
    head = dataset.head
    return SizeEstimate(
        row_count=head.row_count,
        tuple_count=head.row_count,
        distinct_counts=(head.row_count,) * len(dataset.attributes),
        widths=tuple(head.mean_widths[column.name] + FIXED_WIDTH_BYTES for column in dataset.attributes),
        level_counts=tuple(len(graph.levels) for graph in dataset.graphs),
    )


def _select_columns(dataset: Dataset, options: RelationOptions) -> Dataset:
    """Select the columns that are named or have a hierarchy; if there are none, all but the weight."""
    weight = dataset.build_weight(options.weight).require_non_negative()
    names = [*(options.columns or ()), *(options.hierarchies or ())]
    selected = dataset.columns.select_columns(names or None, options.exclude)
    if not names:
        selected = selected.drop_column(weight.attribute)
    if not selected.usable:
        option_names = f"{format_option('hierarchies')} or {format_option('columns')}"
        raise InputError(f"There is no column to generalize. Name some with {option_names}.")
    dataset = replace(dataset, frame=weight.filter_nonzero(dataset.frame), metric=Metric(weight))
    return dataset.select_attributes(selected.usable, selected.left_out)


def _count_levels(graphs: Sequence[Graph]) -> dict[str, int]:
    return {graph.attribute.name: len(graph.levels) + 1 for graph in graphs}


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
