"""A job's input: read, filtered, and accounted for in the result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession

from tsum_spark.actions.selection import Side, build_selection_sql, describe_selection
from tsum_spark.cli.options import SelectionOptions
from tsum_spark.dataset.caching import cache_parsed_text, mark_for_caching
from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.options import format_option
from tsum_spark.progress import log_step
from tsum_spark.readers.options import ReadOptions
from tsum_spark.readers.path_overlap import check_outside_input
from tsum_spark.readers.tables import ReadResult, read_input
from tsum_spark.results.base import REPORT_FILE, Result
from tsum_spark.spark.sql_validation import apply_filter

ResultT = TypeVar("ResultT", bound=Result)

_OUTPUT_FILE_NAMES = ("result.json", "patterns.csv", REPORT_FILE)
_job_caches: ContextVar[ExitStack | None] = ContextVar("job_caches", default=None)


@contextmanager
def cache_text_inputs() -> Iterator[None]:
    """Within the block, `open_input` caches the parsed columns of text files. They are released on exit."""
    with ExitStack() as caches:
        caches.callback(_job_caches.reset, _job_caches.set(caches))
        yield


@dataclass(frozen=True)
class JobInput(ReadResult):
    input_filter: str | None = None  # the SQL that `frame` was filtered by
    selection: str | None = None


def open_input(
    spark: SparkSession, options: SelectionOptions, paths: Sequence[str] | None = None, side: Side = "window"
) -> JobInput:
    """The job's INPUT, or other `paths` read in the same way, with `--where`, `--within` and `--without` applied."""
    paths = paths or options.inputs
    if output_directory := getattr(options, "out", None):
        check_outside_input(output_directory, _OUTPUT_FILE_NAMES, paths)
    log_step(f"Reading {paths[0]}" + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""))
    caches = _job_caches.get() if isinstance(options, DatasetOptions) else None

    def cache_lines(frame: DataFrame) -> DataFrame:
        assert caches
        assert isinstance(options, DatasetOptions)
        return caches.enter_context(mark_for_caching(frame, options.hierarchy_options))

    # With a filter, the cache is filled after the check, and holds only the rows that pass.
    is_filtered = options.where or options.within or options.without
    read = read_input(
        spark, paths, options.extract(ReadOptions), cache=cache_lines if caches and not is_filtered else None
    )
    frame = apply_filter(read.frame, options.where, format_option("where"))
    filters, descriptions = [f"({options.where})"] if options.where else [], []
    for name, negation, references in (("within", "", options.within), ("without", "NOT ", options.without)):
        if references:
            filters.append(negation + build_selection_sql(references, frame, side))
            descriptions.append(f"{name} {describe_selection(references)}")
            frame = apply_filter(frame, filters[-1], f"The filter of {format_option(name)}")
    if read.is_text and isinstance(options, DatasetOptions) and caches:
        frame = caches.enter_context(cache_parsed_text(frame, options.hierarchy_options))
    return JobInput(
        **vars(replace(read, frame=frame)),
        input_filter=" AND ".join(filters) or None,
        selection=", ".join(descriptions) or None,
    )


def add_input_details(result: ResultT, *inputs: JobInput) -> ResultT:
    warnings = dict.fromkeys(warning for read in inputs for warning in read.warnings)
    skipped = sum(read.skipped_rows for read in inputs)
    return replace(
        result,
        skipped_rows=skipped,
        input_filter=inputs[0].input_filter,
        selection=inputs[0].selection,
        warnings=(*warnings, *result.warnings),
    )
