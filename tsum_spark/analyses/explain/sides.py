"""The window and the baseline as two datasets, matched column by column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import types as T

from tsum_spark.analyses.explain.late_conversions import match_conversion_ages
from tsum_spark.analyses.explain.options import ExplainOptions
from tsum_spark.analyses.explain.side_selection import SelectedSides
from tsum_spark.core.explain.screening import REASON_NOT_IN_BASELINE, REASON_NOT_IN_WINDOW
from tsum_spark.core.search.time_bins import from_seconds
from tsum_spark.dataset.aggregations.time_extents import measure_time_extents
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.dataset.time_column import get_time_column
from tsum_spark.errors import InputError
from tsum_spark.inference.column_types import InferredTime
from tsum_spark.inference.detection import TIME_TYPES
from tsum_spark.options import format_option
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.concurrency import map_concurrently


class Sides(NamedTuple):
    """Both have the same attributes, in name order, under the window's names."""

    window: Dataset
    baseline: Dataset


def prepare_sides(selected: SelectedSides, options: ExplainOptions) -> Sides:
    window, baseline = map_concurrently(
        selected.window.sparkSession,
        lambda frame, name: open_dataset(frame, options.hierarchy_options, name),
        (selected.window, selected.baseline),
        ("window", "baseline"),
    )
    if options.window_time and selected.log is not None and not window.head.row_count:
        _refuse_empty_window(open_dataset(selected.log, options.hierarchy_options), options)
    window = _bind_metric(window, options.weight, options.outcome, options)
    baseline = _bind_metric(baseline, options.baseline_weight or options.weight, None, options)
    window, baseline = match_conversion_ages(window, baseline, selected.time_column)

    pairs, left_out = _pair_columns(Sides(window, baseline), options)
    window_attributes, baseline_attributes = zip(*pairs, strict=True)
    return Sides(
        window.select_attributes(window_attributes, left_out), baseline.select_attributes(baseline_attributes, left_out)
    )


def _bind_metric(side: Dataset, weight: str | None, outcome: str | None, options: ExplainOptions) -> Dataset:
    metric = side.build_metric(weight, outcome, options.numerator, options.denominator)
    # The baseline may lack the cost, which the causes need of the window alone.
    if options.cost and (side.name == "window" or options.cost.casefold() in map(str.casefold, side.column_names)):
        metric = replace(metric, cost=side.build_weight(options.cost, "cost column"))
    return replace(side, metric=metric)


def _refuse_empty_window(log: Dataset, options: ExplainOptions) -> None:
    name = get_time_column(log, options.time)
    if extent := measure_time_extents(log, {name: log.get_time_scale(name)}).get(name):
        raise InputError(
            f"The window has no rows. Check {format_option('window_time')}: the column {name!r} runs from "
            f"{from_seconds(extent.first)} to {from_seconds(extent.last)} {options.timezone}."
        )


def _pair_columns(sides: Sides, options: ExplainOptions) -> tuple[list[tuple[ColumnRef, ColumnRef]], Mapping[str, str]]:
    """Pair the selected columns by name, in any letter case, and give the reason for each that is left out."""
    window, baseline = sides
    window_names = {name.casefold() for name in (*window.column_names, *window.columns.left_out)}
    baseline_attributes = {attribute.name.casefold(): attribute for attribute in baseline.columns.usable}
    baseline_only = {key: attribute for key, attribute in baseline_attributes.items() if key not in window_names}
    metric_names = {name.casefold() for side in sides for name in side.metric.column_names}
    excluded = [name for name in options.exclude if name.casefold() not in baseline_only]
    selected = window.columns.select_columns(options.columns, excluded)

    pairs, left_out = [], dict(selected.left_out)
    for attribute in selected.sorted_by_name:
        if attribute.name.casefold() in metric_names:
            continue
        if options.columns is None and attribute.name.casefold() not in baseline_attributes:
            left_out[attribute.name] = REASON_NOT_IN_BASELINE
        else:
            counterpart = baseline.columns.find(attribute.name, "column in the baseline called")
            pairs.append(_cast_to_common_type(sides, attribute, counterpart))
    if not pairs:
        raise InputError(
            "The window and the baseline have no column in common to compare. Columns are matched by name."
        )
    if options.columns is None:
        ignored = metric_names | {name.casefold() for name in options.exclude}
        left_out |= {
            attribute.name: REASON_NOT_IN_WINDOW for key, attribute in baseline_only.items() if key not in ignored
        }
    return pairs, left_out


def _cast_to_common_type(sides: Sides, window: ColumnRef, baseline: ColumnRef) -> tuple[ColumnRef, ColumnRef]:
    """A CSV file holds as text what Parquet holds as numbers. Times need no cast, as they are compared in seconds."""
    inferred_types = sides.window.inferred_types.get(window.name), sides.baseline.inferred_types.get(baseline.name)
    are_times = all(isinstance(inferred, InferredTime) for inferred in inferred_types)
    common_type = None if are_times else _find_common_type(window.type, baseline.type)
    return _cast(window, common_type), _cast(replace(baseline, name=window.name), common_type)


def _find_common_type(*data_types: T.DataType) -> T.DataType | None:
    """Return None if the types can be compared as they are."""
    if len(set(data_types)) == 1 or all(isinstance(data_type, T.IntegralType) for data_type in data_types):
        return None
    typed = [data_type for data_type in data_types if not isinstance(data_type, T.StringType)]
    if all(isinstance(data_type, T.NumericType) for data_type in typed) and any(
        isinstance(data_type, T.FractionalType) for data_type in typed
    ):
        return T.DoubleType()
    return typed[0] if len(typed) == 1 and isinstance(typed[0], (T.BooleanType, *TIME_TYPES)) else T.StringType()


def _cast(attribute: ColumnRef, data_type: T.DataType | None) -> ColumnRef:
    if data_type is None or data_type == attribute.type:
        return attribute
    # Through its text, a FLOAT's 0.1 stays 0.1.
    sql = f"string({attribute.sql})" if isinstance(attribute.type, T.FloatType) else attribute.sql
    return ColumnRef(attribute.name, f"try_cast({sql} AS {data_type.simpleString()})", data_type)
