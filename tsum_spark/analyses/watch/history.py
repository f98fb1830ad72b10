"""The history under a directory. Its state is the periods' result files; the index only saves reading them all."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from pydantic import TypeAdapter, ValidationError

from tsum_spark.analyses.watch.cause_tracking import drop_time_conditions, track_causes
from tsum_spark.analyses.watch.incidents import CAUSELESS_KEY, SILENCE_KEY, derive_incidents, find_incident_ids
from tsum_spark.analyses.watch.index_page import render_index_page
from tsum_spark.errors import InputError
from tsum_spark.readers import storage
from tsum_spark.readers.saved_results import is_local_time, load
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.report.view import Section
from tsum_spark.results.base import FORMAT_VERSION, RESULT_FILE
from tsum_spark.results.index import CauseOccurrence, Incident, IndexEntry
from tsum_spark.results.period import Period

INDEX_FILE, INDEX_PAGE = "index.json", "index.html"

_PERIOD_NAME_REGEX = r"\d{4}-\d\d-\d\dT\d{4}_\d+[dhm]"
_RESULT_PATH_REGEX = re.compile(rf"({_PERIOD_NAME_REGEX})/{re.escape(RESULT_FILE)}")
_TEMPORARY_FILE_REGEX = re.compile(rf"({_PERIOD_NAME_REGEX}/)?\.[0-9a-f]{{32}}\.tmp")
_MIN_TRAIT_SHARE = 0.8  # of a cause's rows, for a trait to describe the same rows
_ENTRIES_ADAPTER = TypeAdapter(list[IndexEntry])


class WatchHistory:
    """Without a directory, it lasts for one run."""

    def __init__(self, directory: PathOrUri | None) -> None:
        self.directory = directory
        self._entries: dict[str, IndexEntry] = {}
        self._spikes: dict[str, Period] = {}  # the results that were recorded or loaded, until their files change
        self._temporary_files: set[str] = set()
        self.warnings: list[str] = []
        if directory:
            files = storage.list_file_versions(directory)
            self._temporary_files = set(filter(_TEMPORARY_FILE_REGEX.fullmatch, files))
            self._entries = _read_index(directory)
            self._refresh_entries(directory, _extract_result_versions(files))

    def list_entries_before(self, start: str) -> list[IndexEntry]:
        return [entry for entry in self.list_entries() if entry.end <= start]

    def list_entries(self) -> list[IndexEntry]:
        return [entry for _, entry in sorted(self._entries.items())]

    def find_entry(self, name: str) -> IndexEntry | None:
        return self._entries.get(name)

    def list_incidents(self) -> list[Incident]:
        return derive_incidents(self.list_entries())

    def load_spike(self, name: str) -> Period | None:
        """Return the result of the period `name` if it is a readable spike."""
        if self.directory and name not in self._spikes:
            with suppress(InputError):
                result = load(storage.join_path(self.directory, name, RESULT_FILE))
                if isinstance(result, Period) and result.status == "spike":
                    self._spikes[name] = result
        return self._spikes.get(name)

    def add_incident_ids(self, period: Period) -> Period:
        """Return `period` with the ids of its incidents, which periods before or after it may already have."""
        if period.status not in ("spike", "missing"):
            return period
        entry = build_index_entry(period.name, "", replace(period, incident=""))
        # The result that a rerun replaces passes on its ids.
        entries = [old for old in self.list_entries() if old.folder != period.name or old.status == period.status]
        ids = find_incident_ids(sorted([*entries, entry], key=lambda entry: entry.folder), entry)
        causes = (replace(cause, incident=ids[cause.key]) if cause.alarm else cause for cause in period.patterns)
        return replace(period, patterns=tuple(causes), incident=ids.get(SILENCE_KEY) or ids.get(CAUSELESS_KEY))

    def record_period(self, period: Period) -> None:
        if self.directory:
            period.export(storage.join_path(self.directory, period.name))
        self._spikes.pop(period.name, None)
        if period.status == "spike":
            self._spikes[period.name] = period
        self._entries[period.name] = build_index_entry(period.name, "", period)

    def record_unless_degraded(self, period: Period) -> Period:
        """Record and return `period`, or return the stored result if that was computed from a more complete log."""
        directory = storage.join_path(self.directory, period.name) if self.directory else None
        stored = load(directory) if directory and period.name in self._entries else None
        if not (isinstance(stored, Period) and _is_degraded(period, stored)):
            self.record_period(period)
            return period
        warning = (
            f"This is the stored result: the log now lacks rows that it was computed from, and gives the status "
            f"{period.status!r} with {period.rows:,} rows. To replace it, delete {directory} and run again."
        )
        return replace(stored, warnings=(*stored.warnings, warning))

    def write_index(self, write_lists: Callable[[Sequence[IndexEntry]], Sequence[Section]] = lambda _: ()) -> None:
        """Runs take no lock. Each looks again after it has written, so the last to finish leaves the index whole."""
        if not (directory := self.directory):
            return
        indexed = None
        while (results := _extract_result_versions(storage.list_file_versions(directory))) != indexed:
            self._refresh_entries(directory, indexed := results)
            entries = self.list_entries()
            causes, incidents = track_causes(entries), derive_incidents(entries)
            page = render_index_page(entries, causes, incidents, self.warnings, write_lists(entries))
            storage.write_text(storage.join_path(directory, INDEX_PAGE), page)
            index = {"format": FORMAT_VERSION, "kind": "index", "periods": entries, "causes": causes}
            index["incidents"] = incidents
            storage.write_text(storage.join_path(directory, INDEX_FILE), json.dumps(index, default=asdict) + "\n")
        # A temporary file that predates this whole run was left by a killed run.
        for name in self._temporary_files:
            storage.delete_path(storage.join_path(directory, name))

    def _refresh_entries(self, directory: PathOrUri, results: Mapping[str, str]) -> None:
        """Load each of `results`, the versions of the result files by period name, whose entry is not current."""
        self.warnings = []
        self._entries = {name: entry for name, entry in self._entries.items() if entry.version == results.get(name)}
        self._spikes = {name: spike for name, spike in self._spikes.items() if name in self._entries}
        for name in sorted(results.keys() - self._entries.keys()):
            try:
                if isinstance(period := load(storage.join_path(directory, name, RESULT_FILE)), Period):
                    self._entries[name] = build_index_entry(name, results[name], period)
            except InputError as error:
                self.warnings.append(f"Left out of the history until it is run again: {error}")


def build_index_entry(name: str, version: str, period: Period) -> IndexEntry:
    """Return what the index holds of `period`, stored in the directory `name`."""
    costs = dict(enumerate(group.cost for group in period.evidence.patterns)) if period.evidence else {}
    causes = tuple(
        CauseOccurrence(
            cause.key,
            drop_time_conditions(cause, period),
            cause.excess,
            cause.material,
            cause.alarm,
            costs.get(index),
            tuple(trait.condition for trait in cause.traits if cause.alarm and trait.share >= _MIN_TRAIT_SHARE),
            cause.incident,
        )
        for index, cause in enumerate(period.patterns)
    )
    entry = IndexEntry(
        name, version, period.start, period.end, period.status, period.finding, period.rows, causes, period.rows
    )
    if normal := period.normal:
        entry = replace(entry, expected_total=normal.rows, baseline_kind=normal.kind)
        if normal.numerator is not None:
            entry = replace(entry, metric_total=normal.observed_numerator or 0.0, expected_total=normal.numerator)
    return replace(entry, accepted=period.accepted, incident=period.incident)


def _is_degraded(rerun: Period, stored: Period) -> bool:
    """Whether the rerun lacks any of the period's rows or all earlier days, as after log rotation, or its search."""
    if (rerun.input_filter, rerun.weight, rerun.timezone) != (stored.input_filter, stored.weight, stored.timezone):
        return False
    had_days, has_days = (bool(period.normal and period.normal.kind != "neighbours") for period in (stored, rerun))
    lacks_search = stored.status == "spike" and stored.searched and rerun.status != "quiet" and not rerun.searched
    return rerun.rows < stored.rows or (had_days and not has_days) or lacks_search


def _extract_result_versions(files: Mapping[str, str]) -> dict[str, str]:
    return {match[1]: version for path, version in files.items() if (match := _RESULT_PATH_REGEX.fullmatch(path))}


def _read_index(directory: PathOrUri) -> dict[str, IndexEntry]:
    with suppress(InputError, ValueError, ValidationError, KeyError, TypeError):
        index = json.loads(storage.read_text(storage.join_path(directory, INDEX_FILE)))
        # An entry of release 0.1.0 lacks the fields that incidents need, so its result is read again.
        entries = _ENTRIES_ADAPTER.validate_python([entry for entry in index["periods"] if "metric_total" in entry])
        return {entry.folder: entry for entry in entries if is_local_time(entry.start) and is_local_time(entry.end)}
    return {}
