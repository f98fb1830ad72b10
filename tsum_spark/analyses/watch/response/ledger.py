"""What a destination has been told, and which messages would bring it up to date with the history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from tsum_spark.actions.notifications import AlertHandle
from tsum_spark.analyses.watch.cause_matching import is_same_cause
from tsum_spark.analyses.watch.periods import TimeRange
from tsum_spark.errors import InputError
from tsum_spark.readers import storage
from tsum_spark.results.condition import Condition
from tsum_spark.results.index import Incident, IncidentKind
from tsum_spark.times import parse_iso_time


@dataclass(frozen=True)
class Receipt:
    """An incident as the last delivered message described it."""

    id: str  # as in the first message, even if a rerun has since changed the incident's own
    conditions: tuple[Condition, ...]
    start: str
    end: str | None  # None after an opening message
    kind: IncidentKind = "alarm"


@dataclass(frozen=True)
class Update:
    """One message to deliver, and the receipt to store once it is delivered."""

    receipt: Receipt
    incident: Incident | None  # None if the history no longer has it


@dataclass
class Ledger:
    """The delivery state of one destination."""

    examined_ranges: list[TimeRange] = field(default_factory=list)  # by the runs that had this destination
    receipts: dict[str, Receipt] = field(default_factory=dict)  # by id
    alert_handles: dict[str, AlertHandle] = field(default_factory=dict)  # by incident id

    def plan_updates(self, incidents: Sequence[Incident], is_complete: bool) -> list[Update]:
        """Return the undelivered messages for `incidents`, oldest first. If `is_complete`, no other is open."""
        unmatched = dict(self.receipts)
        updates: list[Update] = []
        for incident in incidents:
            if receipt := _find_receipt(incident, list(unmatched.values())):
                del unmatched[receipt.id]
            if receipt or incident.is_open or self._was_examined(incident):
                updates += _plan_incident_updates(incident, receipt)
        # A rerun can remove an incident that was announced, and its alert must not stay open.
        withdrawn = (receipt for receipt in unmatched.values() if receipt.end is None and is_complete)
        return updates + [Update(replace(old, end=old.start), None) for old in withdrawn]

    def _was_examined(self, incident: Incident) -> bool:
        """False for an incident that closed before the destination was added."""
        start, end = _parse_time_range(incident)
        return any(start < range_end and range_start < end for range_start, range_end in self.examined_ranges)


_LEDGER_ADAPTER = TypeAdapter(Ledger)


def read_ledger(path: str) -> Ledger:
    if not storage.exists(path):
        return Ledger()
    try:
        return _LEDGER_ADAPTER.validate_json(storage.read_bytes(path))
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it; open incidents are then announced again.") from None


def write_ledger(path: str, ledger: Ledger) -> None:
    storage.write_bytes(path, _LEDGER_ADAPTER.dump_json(ledger, indent=1) + b"\n")


def _plan_incident_updates(incident: Incident, receipt: Receipt | None) -> Iterator[Update]:
    incident_id = receipt.id if receipt else incident.id
    opening = Receipt(incident_id, incident.conditions, incident.start, None, incident.kind)
    if receipt is None or (incident.is_open and receipt.end is not None):
        yield Update(opening, incident)
    if not incident.is_open and (receipt is None or receipt.end is None):
        yield Update(replace(opening, end=incident.end), incident)


def _find_receipt(incident: Incident, receipts: Sequence[Receipt]) -> Receipt | None:
    """Runs that overlap can each give one incident an id, as can two failed runs, so the cause and times count too."""
    start, end = _parse_time_range(incident)

    def is_match(receipt: Receipt) -> bool:
        receipt_start, receipt_end = _parse_time_range(receipt)
        overlaps = start < receipt_end and receipt_start < end and receipt.kind == incident.kind
        return receipt.id == incident.id or (overlaps and is_same_cause(receipt.conditions, incident.conditions))

    matches = filter(is_match, receipts)
    return max(matches, key=lambda receipt: (receipt.end is None, receipt.id == incident.id), default=None)


def _parse_time_range(incident: Incident | Receipt) -> TimeRange:
    end = parse_iso_time(incident.end) if incident.end else datetime.max
    return parse_iso_time(incident.start), end
