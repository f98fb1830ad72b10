"""Reading only the part of a log that some ranges of time need."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeAlias

from pyspark.sql import DataFrame

from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.partitions import (
    Clock,
    PartitionValues,
    choose_clock,
    may_overlap,
    parse_clock_ranges,
    parse_partition,
)
from tsum_spark.analyses.watch.periods import ONE_DAY, TimeRange, merge_ranges
from tsum_spark.dataset.aggregations.time_extents import measure_partition_extents
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.options import format_option
from tsum_spark.readers.options import ReadOptions
from tsum_spark.readers.path_overlap import check_no_path_overlap
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.readers.tables import EmptyInputError, read_input
from tsum_spark.spark.session import TableLike, get_session, to_spark_frame
from tsum_spark.spark.session_checks import check_settings
from tsum_spark.spark.sql import quote_identifier, to_sql_literal
from tsum_spark.spark.sql_validation import apply_filter

LogInput: TypeAlias = TableLike | PathOrUri | Sequence[PathOrUri]

_MAX_BAD_ROW_SHARE = 0.001  # a scheduled run must outlast a few cut or garbled lines, but not a changed format


@dataclass(frozen=True)
class LogSlice:
    """The partitions that hold the requested rows, and other rows too."""

    source: Dataset
    clocks: Sequence[Clock] = ()  # of its partitions; once they are checked, only the one that the rows follow
    skipped_rows: int = 0
    warnings: tuple[str, ...] = ()
    pruned: bool = False

    @property
    def time_keys(self) -> list[str]:
        return list(dict.fromkeys(key for clock in self.clocks for key in clock))


@dataclass
class LogReader:
    log_input: LogInput
    options: WatchOptions
    out: PathOrUri | None
    _whole_log: LogSlice | None = None  # once a read has pruned nothing, it serves every later one

    def read_ranges(self, ranges: Sequence[TimeRange]) -> LogSlice | None:
        """None if the log has no rows. Partition names are checked against their rows."""
        if (log_slice := self._whole_log or self._read_checked_partitions(ranges)) is None:
            return None
        self._whole_log = None if log_slice.pruned else log_slice
        frame = apply_filter(log_slice.source.frame, self.options.where, format_option("where"))
        return replace(log_slice, source=replace(log_slice.source, frame=frame))

    def _read_checked_partitions(self, ranges: Sequence[TimeRange]) -> LogSlice | None:
        """Read the whole log if no partition is near `ranges`, or if no key turns out to be a clock."""
        log_slice = self._read_partitions(ranges, timedelta()) or self._read_partitions(ranges, ONE_DAY)
        if log_slice and not (log_slice.pruned or len(log_slice.clocks) > 1):
            return log_slice
        time = self.options.time
        extents = measure_partition_extents(log_slice.source, time, log_slice.time_keys) if log_slice else []
        if not (log_slice and (choice := choose_clock(extents))):
            whole_log = self._read_partitions(ranges, timedelta.max)
            return whole_log and replace(whole_log, clocks=())
        clock, skew = choice
        if skew or len(log_slice.clocks) > 1:
            log_slice = self._read_partitions(ranges, skew, clock) or log_slice
        return replace(log_slice, clocks=[clock])

    def _read_partitions(
        self, ranges: Sequence[TimeRange], tolerance: timedelta, clock: Clock | None = None
    ) -> LogSlice | None:
        paths = [self.log_input] if isinstance(self.log_input, str | os.PathLike) else self.log_input
        if not isinstance(paths, list | tuple):
            return LogSlice(open_dataset(to_spark_frame(paths), self.options.hierarchy_options))
        check_settings(get_session())
        names = [os.fspath(path) for path in paths]
        seen: list[tuple[PartitionValues, bool]] = []

        def should_read(partition: PartitionValues) -> bool:
            seen.append((partition, may_overlap(partition, ranges, tolerance, clock)))
            return seen[-1][1]

        read_options = self.options.extract(ReadOptions)
        try:
            read = read_input(get_session(), names, read_options, should_read, max_bad_row_share=_MAX_BAD_ROW_SHARE)
        except EmptyInputError:
            return None
        if self.out:
            check_no_path_overlap(os.fspath(self.out), names, read.frame)
        if (frame := read.frame if seen else _prune_catalog_table(read.frame, should_read)) is None:
            return None
        clocks = list(dict.fromkeys(keys for values, kept in seen if kept for keys in parse_clock_ranges(values)))
        source, pruned = open_dataset(frame, self.options.hierarchy_options), not all(kept for _, kept in seen)
        return LogSlice(source, clocks, read.skipped_rows, read.warnings, pruned)


def build_time_ranges_sql(source: Dataset, time: str, ranges: Sequence[TimeRange]) -> str:
    scale = source.get_time_scale(time)
    return " OR ".join(f"({scale.select_time_range(*bounds).where})" for bounds in merge_ranges(ranges)) or "FALSE"


def _prune_catalog_table(frame: DataFrame, keep: Callable[[PartitionValues], bool]) -> DataFrame | None:
    """Spark prunes a catalog table itself, given a filter on the columns that its partitions are named for."""
    types = dict(frame.dtypes)
    partitions = [parse_partition(uri, types) for uri in frame.inputFiles()]
    if not partitions or not all(partitions):
        return frame
    kept = list(filter(keep, partitions))
    for key in {key for partition in kept for clock in parse_clock_ranges(partition) for key in clock}:
        values = ", ".join({f"try_cast({to_sql_literal(partition.get(key))} AS {types[key]})" for partition in kept})
        frame = frame.where(f"{quote_identifier(key)} IN ({values}) OR {quote_identifier(key)} IS NULL")
    return frame if kept else None
