"""Selecting the window's and the baseline's rows, from two tables or from one log."""

from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame

from tsum_spark.analyses.anomalies.strongest_interval import AnomalyInterval, find_strongest_interval
from tsum_spark.analyses.explain.options import ExplainOptions
from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.dataset.preparation import open_dataset, prepare_dataset
from tsum_spark.dataset.time_column import get_time_column
from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.results.condition import Condition
from tsum_spark.spark.columns import resolve_columns
from tsum_spark.spark.session import TableLike, to_spark_frame
from tsum_spark.spark.sql import join_with_and
from tsum_spark.spark.sql_validation import apply_filter


@dataclass(frozen=True)
class SelectedSides:
    window: DataFrame
    baseline: DataFrame
    window_filter: str | None = None
    baseline_filter: str | None = None
    log: DataFrame | None = None  # the table that both were selected from, if there is one
    window_anomaly: tuple[Condition, ...] = ()  # the anomaly whose interval is the window, if no window was given
    time_column: str | None = None  # the one that `time` names, or that a time range was applied to


def select_sides(table: TableLike, baseline_table: TableLike | None, options: ExplainOptions) -> SelectedSides:
    frame = to_spark_frame(table)
    baseline_frame = frame if baseline_table is None else to_spark_frame(baseline_table)
    window_filter, window_time = _build_filter(frame, "window", options)
    baseline_filter, baseline_time = _build_filter(baseline_frame, "baseline", options)
    time_column = window_time or baseline_time or options.time
    window_anomaly: tuple[Condition, ...] = ()
    if baseline_table is None:
        if not (options.has_side_filter or options.baseline_weight):
            strongest = _find_default_window(frame, options)
            window_filter, window_anomaly = strongest.interval.where, strongest.conditions
            time_column = strongest.interval.condition.column
        window_filter, baseline_filter = _make_disjoint(window_filter, baseline_filter)
    return SelectedSides(
        window=apply_filter(frame, window_filter, "The window's filter"),
        baseline=apply_filter(baseline_frame, baseline_filter, "The baseline's filter"),
        window_filter=window_filter,
        baseline_filter=baseline_filter,
        log=frame if baseline_table is None else None,
        window_anomaly=window_anomaly,
        time_column=time_column and resolve_columns(frame).find(time_column, "time column").name,
    )


def _find_default_window(log: DataFrame, options: ExplainOptions) -> AnomalyInterval:
    filters = ", ".join(map(format_option, ("window_time", "baseline_time", "window_where", "baseline_where")))
    remedy = f"pass {format_option('baseline')}, or select a side with one of {filters}."
    if options.direction == "down" and options.numerator is None:
        option = format_option("direction", "down")
        raise InputError(f"{option} needs a window, as the default window is the interval of a rise: {remedy}")
    dataset = prepare_dataset(log, options.extract(DatasetOptions))
    if strongest := find_strongest_interval(dataset, options.sample_rows, options.seed):
        return strongest
    raise InputError(f"explain needs a baseline, as the table has no anomaly in time to take as the window: {remedy}")


def _build_filter(
    frame: DataFrame, side: Literal["window", "baseline"], options: ExplainOptions
) -> tuple[str | None, str | None]:
    """Return the side's filter, and the column of its time range."""
    where, time_range = getattr(options, f"{side}_where"), getattr(options, f"{side}_time")
    apply_filter(frame, where, format_option(f"{side}_where"))
    predicates = [f"({where})"] if where else []
    time_column = None
    if time_range:
        zone = ZoneInfo(options.timezone)
        start, end = (time.astimezone(zone).replace(tzinfo=None) if time.tzinfo else time for time in time_range)
        if start >= end:
            raise InputError(f"{format_option(f'{side}_time')} ends at {end}, which is not after its start.")
        dataset = open_dataset(frame, options.hierarchy_options)
        time_column = get_time_column(dataset, options.time)
        predicates.append(dataset.get_time_scale(time_column).select_time_range(start, end).where)
    return join_with_and(predicates) if predicates else None, time_column


def _make_disjoint(window: str | None, baseline: str | None) -> tuple[str | None, str | None]:
    """Within one log, a side without a filter is all the other rows, and no row is on both sides."""
    if window:
        return window, join_with_and([*filter(None, [baseline]), f"({window}) IS NOT TRUE"])
    return baseline and f"({baseline}) IS NOT TRUE", baseline
