"""The periods that a batch needs: read and parsed once, cached, and counted."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import time
from functools import cached_property
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from tsum_spark.analyses.watch.log_reader import LogReader, LogSlice, build_time_ranges_sql
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.periods import TimeInterval, merge_ranges
from tsum_spark.core.search.time_bins import to_seconds
from tsum_spark.core.watch.counts import SLICES_PER_PERIOD, PeriodCounts
from tsum_spark.dataset.aggregations.periods import PeriodSurvey, count_periods, survey_periods
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import confirm_types
from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.progress import log_step
from tsum_spark.spark.precomputed import filter_sql, select_sql
from tsum_spark.spark.session import cache_temporarily

_SLICE_COLUMN = "__tsum_slice"


@dataclass(frozen=True)
class CountedLog:
    log_slice: LogSlice
    options: WatchOptions  # with the columns that the log's layout determines
    sliced_frame: DataFrame  # the rows of the periods, with `_SLICE_COLUMN`
    counts: Mapping[TimeInterval, PeriodCounts]  # of each period that was read, oldest first; the first is period 0
    level_names: Sequence[tuple[str, str]]  # the column and the level for each level index of `counts`
    undated_count: int

    @cached_property
    def dataset(self) -> Dataset:
        return replace(self.log_slice.source, frame=self.sliced_frame.drop(_SLICE_COLUMN))

    @cached_property
    def periods_with_rows(self) -> list[TimeInterval]:
        return [interval for interval, counts in self.counts.items() if counts.record_count]

    def select_periods(self, intervals: Iterable[TimeInterval]) -> Dataset:
        """Filter on the cached slice index, which parses no time and lets Spark skip cached batches."""
        origin = next(iter(self.counts))
        ranges = merge_ranges((interval.start, interval.end) for interval in intervals)
        bounds = ([(edge - origin.start) // origin.length * SLICES_PER_PERIOD for edge in edges] for edges in ranges)
        predicate = " OR ".join(f"({_SLICE_COLUMN} >= {low} AND {_SLICE_COLUMN} < {high})" for low, high in bounds)
        return replace(self.log_slice.source, frame=self.sliced_frame.where(predicate or "FALSE").drop(_SLICE_COLUMN))


def survey_log(reader: LogReader, intervals: Iterable[TimeInterval]) -> dict[TimeInterval, PeriodSurvey]:
    """Survey those of `intervals` that have rows, from the time column alone."""
    ordered, options = sorted(intervals), reader.options
    log_slice = reader.read_ranges(merge_ranges((interval.start, interval.end) for interval in ordered))
    if log_slice is None:
        return {}
    column = log_slice.source.columns.find(options.time, "time column")
    # In any other zone, the periods already follow the clock that the user chose.
    text_sql = column.sql if isinstance(column.type, T.StringType) and options.timezone == "UTC" else None
    surveys = survey_periods(_select_sliced_rows(log_slice.source, column.name, ordered), _SLICE_COLUMN, text_sql)
    return {ordered[0].shift(index): survey for index, survey in surveys.items()}


@contextmanager
def open_counted_log(reader: LogReader, intervals: Iterable[TimeInterval]) -> Iterator[CountedLog | None]:
    """Yield None if the log has no rows."""
    ordered = sorted(set(intervals))
    log_slice = reader.read_ranges(merge_ranges((interval.start, interval.end) for interval in ordered))
    if log_slice is None:
        yield None
        return
    options, source = _bind_columns(reader.options, log_slice), log_slice.source
    with cache_temporarily(_select_sliced_rows(source, options.time, ordered)) as frame:
        log = _count_periods(log_slice, options, ordered, frame)
        _check_time_of_day(log)
        yield log


def _bind_columns(options: WatchOptions, log_slice: LogSlice) -> WatchOptions:
    """Check every column name now, as a run that finds no spike may not use it."""
    columns = log_slice.source.columns
    time_column = columns.find(options.time, "time column").name
    options.check_inputs(columns)
    for acknowledgement in options.acknowledge:
        acknowledgement.check_values(columns)
    bound = {
        "exclude": (*options.exclude, *(key for key in log_slice.time_keys if key != time_column)),
        "hierarchies": {time_column: "time", **(options.hierarchies or {})},
        "time": time_column,
        "timeline": time_column,
        "direction": options.direction,  # if it is unset, a ratio's explanation follows the ratio's own change
    }
    return options.model_copy(update=bound)


def _select_sliced_rows(source: Dataset, name: str, intervals: Sequence[TimeInterval]) -> DataFrame:
    """Rows without a time are kept to be counted. Only a plain test of the column can be pushed down."""
    column, seconds = source.columns.find(name, "time column"), source.get_time_scale(name).seconds
    in_ranges = build_time_ranges_sql(source, column.name, [(interval.start, interval.end) for interval in intervals])
    has_time = seconds if isinstance(column.type, T.StringType) else column.sql
    rows = filter_sql(source.precompute_scales().frame, f"{in_ranges} OR {has_time} IS NULL")
    origin, length = to_seconds(intervals[0].start), int(intervals[0].length.total_seconds())
    return select_sql(rows, "*", f"floor(({seconds} - {origin}L) * {SLICES_PER_PERIOD} / {length}) AS {_SLICE_COLUMN}")


def _count_periods(
    log_slice: LogSlice, options: WatchOptions, intervals: Sequence[TimeInterval], sliced_frame: DataFrame
) -> CountedLog:
    log_step(f"Counting {len(intervals):,} periods")
    source = replace(log_slice.source, frame=sliced_frame.drop(_SLICE_COLUMN))
    metric = source.build_metric(options.weight, options.outcome, options.numerator, options.denominator)
    excluded = [*options.exclude, options.time, *metric.column_names]
    attributes = source.columns.select_columns(options.columns, excluded).usable
    searched = replace(source, options=options.hierarchy_options).select_attributes(attributes, {})
    frame, level_sql, level_names = sliced_frame, [], []
    for graph in confirm_types(searched).bind_graphs().graphs if attributes else ():
        if "time" not in graph.kinds:
            frame = graph.join_lookups(frame)
            level_sql += [level.sql for level in graph.levels]
            level_names += [(graph.attribute.name, level.name) for level in graph.levels]
    volumes, undated_count = count_periods(frame, _SLICE_COLUMN, level_sql, metric.denominator)
    numerators = count_periods(frame, _SLICE_COLUMN, level_sql, metric.numerator)[0] if metric.numerator else {}
    counts, empty = {}, PeriodCounts()
    for interval in intervals:
        index = (interval.start - intervals[0].start) // interval.length
        counts[interval] = replace(
            volumes.get(index, empty),
            duration_ratio=interval.compute_duration_ratio(ZoneInfo(options.timezone)),
            numerator=numerators.get(index, empty) if metric.numerator else None,
        )
    return CountedLog(log_slice, options, sliced_frame, counts, level_names, undated_count)


def _check_time_of_day(log: CountedLog) -> None:
    """Refuse a column of dates, all of whose rows fall in the first slice of each day."""
    counts, name = {interval: log.counts[interval] for interval in log.periods_with_rows}, log.options.time
    is_midnight = [it.start.time() == time.min and not counts[it].record_counts[1:].any() for it in counts]
    if is_midnight and all(is_midnight) and len({interval.start.time() for interval in log.counts}) > 1:
        raise InputError(
            f"The column {name!r} has dates without a time of day, which {format_option('period')} "
            f"{log.options.period} needs. Pass a column with both as {format_option('time')}, or a period of 1d."
        )
