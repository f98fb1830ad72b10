"""Was there a spike in the last period, and have we seen its cause before?"""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from tsum_spark.analyses.watch.log_reader import LogInput
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.periods import get_last_period_end, list_intervals, parse_duration, to_wall_clock
from tsum_spark.analyses.watch.watcher import Watcher
from tsum_spark.options import document_options, parse_options
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.results.period import Period
from tsum_spark.times import UTC


@document_options(WatchOptions)
def watch(log: LogInput, time: str, *, out: PathOrUri | None = None, **options: Any) -> Period:
    """Examine the period that ends at `at`, by default the last whole one, and add it to the history.

    Args:
        log: A table, or paths, of which only the partitions that are needed are read.
        time: The column that says when each row happened.
        out: The directory or URI of the history. Without it, no run remembers another.
        **options: The fields of `WatchOptions`.
    """
    return run_watch(log, out, parse_options(WatchOptions, {"time": time, **options}))[-1]


@document_options(WatchOptions)
def backfill(
    log: LogInput, time: str, since: datetime | str, *, out: PathOrUri | None = None, **options: Any
) -> tuple[Period, ...]:
    """Examine every period from `since` up to `at`, and add them to the history.

    Args:
        log: A table, or paths, of which only the partitions that are needed are read.
        time: The column that says when each row happened.
        since: The start of the first period.
        out: The directory or URI of the history. Without it, no run remembers another.
        **options: The fields of `WatchOptions`.
    """
    return run_watch(log, out, parse_options(WatchOptions, {"time": time, "since": since, **options}))


def run_watch(log: LogInput, out: PathOrUri | None, options: WatchOptions) -> tuple[Period, ...]:
    zone, length = ZoneInfo(options.timezone), parse_duration(options.period)
    now = to_wall_clock(datetime.now(UTC), zone)
    end = to_wall_clock(options.at, zone) if options.at else get_last_period_end(now, length)
    intervals = list_intervals(end, length, to_wall_clock(options.since, zone) if options.since else None, zone)
    watcher = Watcher(log, out, options, now)
    try:
        periods = list(watcher.process_periods(intervals))
    except Exception as error:
        watcher.notifier.notify_failure(error)
        raise
    return watcher.notifier.send_notifications(periods)
