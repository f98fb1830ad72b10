"""The `watch` job."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import Field
from pyspark.sql import SparkSession

from tsum_spark.actions.notifications import check_no_urls_among_inputs
from tsum_spark.analyses.watch.history import INDEX_PAGE, WatchHistory
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.pipeline import run_watch
from tsum_spark.analyses.watch.response.notifier import Notifier
from tsum_spark.analyses.watch.view import build_backfill_view, build_period_view
from tsum_spark.cli.console import print_view, stop_progress
from tsum_spark.cli.options import InputOptions, OutputOptions
from tsum_spark.readers import storage
from tsum_spark.report.exports import build_exclusion_file_names
from tsum_spark.results.base import REPORT_FILE
from tsum_spark.results.period import Period

EXIT_SPIKE, EXIT_INCOMPLETE, EXIT_UNDELIVERED = 3, 4, 5


class WatchArguments(OutputOptions, WatchOptions, InputOptions):
    """Was there a spike in the last period, and have we seen its cause before? Exits 4 if rows are missing."""

    usual_options = ("time", "period", "at", "since", "out", "notify", "block", "weight", "fail_on_spike")

    fail_on_spike: bool = Field(False, description=f"exit {EXIT_SPIKE} on a spike")


@contextmanager
def notify_on_failure(options: WatchArguments) -> Iterator[None]:
    """Announce an error that precedes `run`, such as a failure to start Spark."""
    try:
        yield
    except Exception as error:
        Notifier(WatchHistory(options.out), options).notify_failure(error)
        raise


def run(options: WatchArguments, spark: SparkSession) -> int:
    check_no_urls_among_inputs(options.inputs, options.notify)
    periods = run_watch(options.inputs, options.out, options)
    if options.as_json:
        stop_progress()
        print(json.dumps([period.to_dict() for period in periods]) if options.since else periods[0].to_json())
    else:
        view = build_backfill_view(periods) if options.since else build_period_view(periods[0])
        print_view(view, options.verbose, _format_written_files(periods[-1], options))
    return _choose_exit_code(periods, options.fail_on_spike)


def _format_written_files(last: Period, options: WatchArguments) -> str:
    if not options.out:
        return ""
    pages = [("History", INDEX_PAGE) if options.since else ("Report", f"{last.name}/{REPORT_FILE}")]
    lists = [("Block list", f"{stem}.txt") for stem in build_exclusion_file_names(last.exclusions) if options.block]
    return "  ".join(f"{label}: {storage.join_path(options.out, name)}" for label, name in pages + lists)


def _choose_exit_code(periods: Sequence[Period], fail_on_spike: bool) -> int:
    if any(period.undelivered for period in periods):
        return EXIT_UNDELIVERED
    statuses = {period.status for period in periods}
    if fail_on_spike and "spike" in statuses:
        return EXIT_SPIKE
    return EXIT_INCOMPLETE if statuses & {"missing", "partial"} else 0
