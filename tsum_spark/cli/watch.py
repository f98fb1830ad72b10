"""The `watch` job."""

import json
from collections.abc import Sequence

from pydantic import Field
from pyspark.sql import SparkSession

from tsum_spark.actions.notifications import check_no_urls_among_inputs
from tsum_spark.analyses.watch.history import INDEX_PAGE
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.pipeline import run_watch
from tsum_spark.analyses.watch.view import build_backfill_view
from tsum_spark.cli.console import print_view, stop_progress
from tsum_spark.cli.options import InputOptions, OutputOptions
from tsum_spark.cli.outputs import print_result
from tsum_spark.readers import storage
from tsum_spark.results.period import Period

EXIT_SPIKE, EXIT_INCOMPLETE, EXIT_UNDELIVERED = 3, 4, 5


class WatchArguments(OutputOptions, WatchOptions, InputOptions):
    """Was there a spike in the last period, and have we seen its cause before? Exits 4 if rows are missing."""

    usual_options = ("time", "period", "at", "since", "out", "notify", "block", "weight", "fail_on_spike")

    fail_on_spike: bool = Field(False, description=f"exit {EXIT_SPIKE} on a spike")


def run(options: WatchArguments, spark: SparkSession) -> int:
    check_no_urls_among_inputs(options.inputs, options.notify)
    periods = run_watch(options.inputs, options.out, options)
    if options.since is None:
        [period] = periods
        directory = storage.join_path(options.out, period.name) if options.out else None
        print_result(period, options, directory)
    elif options.as_json:
        stop_progress()
        print(json.dumps([period.to_dict() for period in periods]))
    else:
        footer = f"History: {storage.join_path(options.out, INDEX_PAGE)}" if options.out else ""
        print_view(build_backfill_view(periods), options.verbose, footer)
    return _choose_exit_code(periods, options.fail_on_spike)


def _choose_exit_code(periods: Sequence[Period], fail_on_spike: bool) -> int:
    if any(period.undelivered for period in periods):
        return EXIT_UNDELIVERED
    statuses = {period.status for period in periods}
    if fail_on_spike and "spike" in statuses:
        return EXIT_SPIKE
    return EXIT_INCOMPLETE if statuses & {"missing", "partial"} else 0
