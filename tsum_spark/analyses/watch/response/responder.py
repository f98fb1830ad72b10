"""The steps that one run of `watch` takes to act on its periods."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from tsum_spark.actions.notifications import resolve_destinations
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.analyses.watch.incidents import compute_incident_id
from tsum_spark.analyses.watch.log_reader import build_time_ranges_sql
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.periods import TimeRange, format_time
from tsum_spark.analyses.watch.response.block_effect import measure_block_effect
from tsum_spark.analyses.watch.response.list_tracker import ListTracker
from tsum_spark.analyses.watch.response.notifier import Notifier
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.errors import InputError
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.report.block_formats import request_formats
from tsum_spark.report.formatting import format_count_with_noun
from tsum_spark.report.view import Section
from tsum_spark.results.index import Incident, IndexEntry
from tsum_spark.results.period import Period
from tsum_spark.times import UTC, parse_iso_time


class Responder:
    """Constructing one validates the `notify` option, so that a bad URL fails before any row is read."""

    def __init__(self, options: WatchOptions, history: WatchHistory, out: PathOrUri | None, now: datetime) -> None:
        self._options, self._history, self._out, self._now = options, history, out, now
        self._notifier = Notifier(resolve_destinations(options.notify), out, options.history_url, options.timezone)
        self._tracker = ListTracker(history, out, options) if out and options.block else None

    def prepare_period(self, period: Period, log: Dataset | None) -> Period:
        """Return `period` with its incident ids, list formats and block effects. Call this just before storing it.

        Args:
            period: The finished result.
            log: Rows that include the period's, or None if there are none.
        """
        time_range: TimeRange = parse_iso_time(period.start), parse_iso_time(period.end)
        self._notifier.record_examined_range(time_range)
        period = self._history.add_incident_ids(period)
        period = replace(period, exclusions=request_formats(period.exclusions, self._options.block_format))
        # In an incomplete period, missing rows would pass for a block that worked.
        if not (self._tracker and log) or period.status not in ("spike", "quiet"):
            return period
        lists = self._tracker.build_lists(self._history.list_entries_before(period.start), time_range[0])
        window = log.where(build_time_ranges_sql(log, self._options.time, [time_range]))
        effects = (measure_block_effect(current, period, window) for current in lists if current.entries)
        return replace(period, block_effects=tuple(effects))

    def write_current_lists(self, entries: Sequence[IndexEntry]) -> list[Section]:
        """Write the lists as of the last finished period of `entries`, and return their sections of the index page."""
        if not self._tracker:
            return []
        end_times = (parse_iso_time(entry.end) for entry in entries)
        time = max((end for end in end_times if end <= self._now), default=self._now)
        return self._tracker.write_lists(self._tracker.build_lists(entries, time))

    def notify_failure(self, error: Exception) -> None:
        """Announce that this run failed, unless a failure is still open. The next run that ends closes it."""
        # Another exception's text may quote a row, or a path with credentials.
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}. See the run's own output."
        finding = f"The run failed, so the log is not being watched: {reason}"
        new_id = compute_incident_id("failure", datetime.now(UTC).isoformat())
        failure = Incident(id=new_id, kind="failure", key="failure", start=format_time(self._now), finding=finding)
        # The run's own error is the one to raise, even if the history cannot be reached either.
        with suppress(InputError, OSError):
            self._notifier.deliver_updates(lambda: [failure], is_complete=False)

    def send_notifications(self, periods: Sequence[Period]) -> tuple[Period, ...]:
        """Deliver what is pending once `periods` are stored, and return them with any failures on the last."""
        failure_counts = self._notifier.deliver_updates(
            # Another run may have added periods since this one read the history.
            lambda: (WatchHistory(self._out) if self._out else self._history).list_incidents()
        )
        retry = " The next run tries again." if self._out else ""
        warnings = [
            f"{format_count_with_noun(count, 'notification')} could not be delivered to {label}: "
            f"it refused, redirected or did not answer.{retry}"
            for label, count in failure_counts.items()
        ]
        *earlier, last = periods
        last = replace(last, warnings=(*last.warnings, *warnings), undelivered=sum(failure_counts.values()))
        return (*earlier, last)
