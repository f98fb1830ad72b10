"""A job's input: read, filtered and cached."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession

from tsum_spark.actions.selection import Side, build_selection_sql, describe_reference
from tsum_spark.cli.options import SelectionOptions
from tsum_spark.dataset.caching import cache_parsed_text, mark_for_caching
from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.options import format_option
from tsum_spark.progress import log_step
from tsum_spark.readers.options import ReadOptions
from tsum_spark.readers.path_overlap import check_outside_input
from tsum_spark.readers.tables import ReadResult, read_input
from tsum_spark.results.base import REPORT_FILE, RESULT_FILE
from tsum_spark.spark.sql_validation import apply_filter

_OUTPUT_FILE_NAMES = (RESULT_FILE, "patterns.csv", REPORT_FILE)


@dataclass(frozen=True, kw_only=True)
class JobInput(ReadResult):
    unfiltered_frame: DataFrame
    input_filter: str | None = None  # the SQL that `frame` was filtered by
    selection: str | None = None


@contextmanager
def open_input(
    spark: SparkSession, options: SelectionOptions, paths: Sequence[str] | None = None, side: Side = "window"
) -> Iterator[JobInput]:
    """Yield the job's INPUT, or other `paths` read in the same way, with `--where`, `--within` and `--without` applied.

    For a job that makes several passes, the parsed columns of text files are cached until the block ends.
    """
    paths = paths or options.inputs
    if output_directory := getattr(options, "out", None):
        check_outside_input(output_directory, _OUTPUT_FILE_NAMES, paths)
    log_step(f"Reading {paths[0]}" + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""))
    with ExitStack() as caches:

        def cache_lines(frame: DataFrame) -> DataFrame:
            assert isinstance(options, DatasetOptions)
            return caches.enter_context(mark_for_caching(frame, options.hierarchy_options))

        # With a filter, the cache is filled after the check, and holds only the rows that pass.
        is_filtered = options.where or options.within or options.without
        cache = cache_lines if isinstance(options, DatasetOptions) and not is_filtered else None
        read = read_input(spark, paths, options.extract(ReadOptions), cache=cache)
        frame = apply_filter(read.frame, options.where, format_option("where"))
        filters, descriptions = [f"({options.where})"] if options.where else [], []
        for name, negation, references in (("within", "", options.within), ("without", "NOT ", options.without)):
            if references:
                filters.append(negation + build_selection_sql(references, frame, side))
                descriptions.append(f"{name} {' and '.join(map(describe_reference, references))}")
                frame = apply_filter(frame, filters[-1], f"The filter of {format_option(name)}")
        if read.is_text and isinstance(options, DatasetOptions):
            frame = caches.enter_context(cache_parsed_text(frame, options.hierarchy_options))
        yield JobInput(
            **vars(replace(read, frame=frame)),
            unfiltered_frame=read.frame,
            input_filter=" AND ".join(filters) or None,
            selection=", ".join(descriptions) or None,
        )
