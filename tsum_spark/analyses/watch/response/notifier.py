"""Delivering one message when an incident opens, and one when it closes, to each destination."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from tsum_spark.actions.notifications import Destination, resolve_destinations
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.analyses.watch.incidents import compute_incident_id
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.periods import merge_ranges
from tsum_spark.analyses.watch.response.ledger import Ledger, Update, read_ledger, write_ledger
from tsum_spark.analyses.watch.response.view import build_update_view
from tsum_spark.errors import InputError
from tsum_spark.progress import log_step
from tsum_spark.readers import storage
from tsum_spark.report.formatting import format_count_with_noun
from tsum_spark.report.message import Message, render_message_body
from tsum_spark.results.base import REPORT_FILE
from tsum_spark.results.index import Incident
from tsum_spark.results.period import Period
from tsum_spark.times import parse_iso_time

LEDGER_DIRECTORY = "notifications"

# A storage URI may hold a key before its host, or in its query.
_URI_CREDENTIALS_REGEX = re.compile(r"(?<=://)[^/@]*:[^@]*@|\?.*")


class Notifier:
    """Constructing one validates the `notify` option, so that a bad URL fails before any row is read."""

    def __init__(self, history: WatchHistory, options: WatchOptions) -> None:
        self._history, self._directory, self._options = history, history.directory, options
        self._destinations = resolve_destinations(options.notify)

    def record_examined_period(self, period: Period) -> None:
        """Call this before storing `period`, so that the next run sends what a killed one did not."""
        time_range = parse_iso_time(period.start), parse_iso_time(period.end)
        with self._lock_ledgers():
            for path in filter(None, map(self._get_ledger_path, self._destinations)):
                ledger = read_ledger(path)
                ledger.examined_ranges = merge_ranges([*ledger.examined_ranges, time_range])
                write_ledger(path, ledger)

    def notify_failure(self, error: Exception) -> None:
        """Announce that this run failed, unless a failure is still open. The next run that ends closes it."""
        # Another exception's text may quote a row, or a path with credentials.
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}. See the run's own output."
        finding = f"The run failed, so the log is not being watched: {reason}"
        now = datetime.now(ZoneInfo(self._options.timezone))
        new_id, start = compute_incident_id("failure", now.isoformat()), f"{now:%Y-%m-%d %H:%M}"
        failure = Incident(id=new_id, kind="failure", key="failure", start=start, finding=finding)
        # The run's own error is the one to raise, even if the history cannot be reached either.
        with suppress(InputError, OSError), self._lock_ledgers():
            for destination in self._destinations:
                self._deliver_updates(destination, [failure], is_complete=False)

    def send_notifications(self, periods: Sequence[Period]) -> tuple[Period, ...]:
        """Deliver what is pending once `periods` are stored, and return them with any failures on the last."""
        failure_counts: Counter[str] = Counter()
        with self._lock_ledgers():
            # Another run may have added periods since this one read the history.
            history = WatchHistory(self._directory) if self._directory and self._destinations else self._history
            for destination in self._destinations:
                failure_counts[destination.label] += self._deliver_updates(destination, history.list_incidents(), True)
        retry = " The next run tries again." if self._directory else ""
        warnings = [
            f"{format_count_with_noun(count, 'notification')} could not be delivered to {label}: "
            f"it refused, redirected or did not answer.{retry}"
            for label, count in failure_counts.items()
            if count
        ]
        *earlier, last = periods
        return (*earlier, replace(last, warnings=(*last.warnings, *warnings), undelivered=failure_counts.total()))

    def _deliver_updates(self, destination: Destination, incidents: Sequence[Incident], is_complete: bool) -> int:
        """Return the number of undelivered messages. If `is_complete`, any incident not in `incidents` is closed."""
        path = self._get_ledger_path(destination)
        # Without a directory, every incident is from this run.
        ledger = read_ledger(path) if path else Ledger(examined_ranges=[(datetime.min, datetime.max)])
        failed_ids: list[str] = []
        for update in ledger.plan_updates(incidents, is_complete):
            log_step(f"Sending a message to {destination.label}")
            message, incident_id = self._build_message(update), update.receipt.id
            handle = ledger.alert_handles.get(incident_id, {})
            # A closing message waits for its opening message.
            if incident_id in failed_ids or (new_handle := destination.send_message(message, handle)) is None:
                failed_ids.append(incident_id)
                continue
            ledger.receipts[incident_id] = update.receipt
            ledger.alert_handles |= {incident_id: new_handle} if new_handle else {}
            if path:
                write_ledger(path, ledger)
        return len(failed_ids)

    def _build_message(self, update: Update) -> Message:
        receipt, incident = update.receipt, update.incident
        is_resolved = receipt.end is not None
        directory = incident.directories[-1 if is_resolved else 0] if incident and incident.directories else None
        view = build_update_view(update, self._options.timezone)
        return Message(
            incident_id=receipt.id,
            is_resolved=is_resolved,
            title=f"tsum-spark: incident {receipt.id} {'closed' if is_resolved else 'opened'}",
            body=render_message_body(view, self._format_report_location(directory)),
        )

    def _format_report_location(self, period_directory: str | None) -> str | None:
        if not (self._directory and period_directory):
            return None
        local_path = storage.to_local_path(self._directory)
        base = local_path.absolute() if local_path else _URI_CREDENTIALS_REGEX.sub("", str(self._directory))
        return storage.join_path(self._options.history_url or base, period_directory, REPORT_FILE)

    def _get_ledger_path(self, destination: Destination) -> str | None:
        name = f"{destination.fingerprint}.json"
        return storage.join_path(self._directory, LEDGER_DIRECTORY, name) if self._directory else None

    @contextmanager
    def _lock_ledgers(self) -> Iterator[None]:
        """Keep overlapping runs from sending the same message. Object stores have no lock to take."""
        local_path = storage.to_local_path(self._directory) if self._directory else None
        with ExitStack() as stack:
            # Not every platform and file system has this lock. It ends with its process.
            with suppress(ImportError, OSError):
                import fcntl

                if local_path and self._destinations:
                    (local_path / LEDGER_DIRECTORY).mkdir(parents=True, exist_ok=True)
                    fcntl.flock(stack.enter_context((local_path / LEDGER_DIRECTORY / ".lock").open("a")), fcntl.LOCK_EX)
            yield
