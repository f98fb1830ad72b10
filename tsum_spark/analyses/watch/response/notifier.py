"""Delivering one message when an incident opens, and one when it closes, to each destination."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from tsum_spark.actions.notifications import Destination
from tsum_spark.analyses.watch.periods import TimeRange, merge_ranges
from tsum_spark.analyses.watch.response.ledger import Ledger, Update, read_ledger, write_ledger
from tsum_spark.analyses.watch.response.view import build_update_view
from tsum_spark.progress import log_step
from tsum_spark.readers import storage
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.report.message import Message, render_message_body
from tsum_spark.results.base import REPORT_FILE
from tsum_spark.results.index import Incident

LEDGER_DIRECTORY = "notifications"

# A storage URI may hold a key before its host, or in its query.
_URI_CREDENTIALS_REGEX = re.compile(r"(?<=://)[^/@]*:[^@]*@|\?.*")


@dataclass
class Notifier:
    destinations: Sequence[Destination]
    history_directory: PathOrUri | None
    history_url: str | None = None
    timezone: str = "UTC"
    _unstored_ledgers: dict[str, Ledger] = field(default_factory=dict)  # without a history, for this run

    def record_examined_range(self, time_range: TimeRange) -> None:
        """Call this before storing a period of `time_range`, so that the next run sends what a killed one did not."""
        with self._lock_ledgers():
            for destination in self.destinations:
                ledger = self._load_ledger(destination)
                ledger.examined_ranges = merge_ranges([*ledger.examined_ranges, time_range])
                self._save_ledger(destination, ledger)

    def deliver_updates(
        self, list_incidents: Callable[[], Sequence[Incident]], is_complete: bool = True
    ) -> dict[str, int]:
        """Send what each destination lacks, and return the number of undelivered messages by destination label.

        Args:
            list_incidents: Returns the history's current incidents. It is called once no other run is sending.
            is_complete: Whether those are all incidents, so that any other is closed.
        """
        failure_counts: dict[str, int] = {}
        with self._lock_ledgers():
            incidents = list_incidents() if self.destinations else []
            for destination in self.destinations:
                if count := self._deliver_to_destination(destination, incidents, is_complete):
                    failure_counts[destination.label] = failure_counts.get(destination.label, 0) + count
        return failure_counts

    def _deliver_to_destination(
        self, destination: Destination, incidents: Sequence[Incident], is_complete: bool
    ) -> int:
        ledger = self._load_ledger(destination)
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
            self._save_ledger(destination, ledger)
        return len(failed_ids)

    def _build_message(self, update: Update) -> Message:
        receipt, incident = update.receipt, update.incident
        is_resolved = receipt.end is not None
        directory = incident.directories[-1 if is_resolved else 0] if incident and incident.directories else None
        return Message(
            incident_id=receipt.id,
            is_resolved=is_resolved,
            title=f"tsum-spark: incident {receipt.id} {'closed' if is_resolved else 'opened'}",
            body=render_message_body(build_update_view(update, self.timezone), self._format_report_location(directory)),
        )

    def _format_report_location(self, period_directory: str | None) -> str | None:
        if not (self.history_directory and period_directory):
            return None
        local_path = storage.to_local_path(self.history_directory)
        base = local_path.absolute() if local_path else _URI_CREDENTIALS_REGEX.sub("", str(self.history_directory))
        return storage.join_path(self.history_url or base, period_directory, REPORT_FILE)

    def _load_ledger(self, destination: Destination) -> Ledger:
        if path := self._get_ledger_path(destination):
            return read_ledger(path)
        return self._unstored_ledgers.setdefault(destination.fingerprint, Ledger())

    def _save_ledger(self, destination: Destination, ledger: Ledger) -> None:
        if path := self._get_ledger_path(destination):
            write_ledger(path, ledger)

    def _get_ledger_path(self, destination: Destination) -> str | None:
        name = f"{destination.fingerprint}.json"
        return storage.join_path(self.history_directory, LEDGER_DIRECTORY, name) if self.history_directory else None

    @contextmanager
    def _lock_ledgers(self) -> Iterator[None]:
        """Keep overlapping runs from sending the same message. Object stores have no lock to take."""
        local_path = storage.to_local_path(self.history_directory) if self.history_directory else None
        with ExitStack() as stack:
            # Not every platform and file system has this lock. It ends with its process.
            with suppress(ImportError, OSError):
                import fcntl

                if local_path and self.destinations:
                    (local_path / LEDGER_DIRECTORY).mkdir(parents=True, exist_ok=True)
                    fcntl.flock(stack.enter_context((local_path / LEDGER_DIRECTORY / ".lock").open("a")), fcntl.LOCK_EX)
            yield
