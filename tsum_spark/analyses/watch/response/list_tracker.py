"""Keeping a history's current exclusion lists: reading the periods that they come from, and writing their files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tsum_spark.actions.exclusions.gate import count_held_back
from tsum_spark.actions.exclusions.protection import Protection
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.response.current_list import CurrentList, ListPolicy, build_current_list
from tsum_spark.analyses.watch.response.view import build_current_list_section
from tsum_spark.analyses.watch.suppression import compute_level, list_suppressions
from tsum_spark.readers import storage
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.report.block_formats import build_format_warnings, build_list_files, list_written_formats
from tsum_spark.report.exports import build_exclusion_file_names
from tsum_spark.report.spreadsheet import format_csv
from tsum_spark.report.view import Section
from tsum_spark.results.exclusions import ExclusionList
from tsum_spark.results.index import IndexEntry
from tsum_spark.results.period import Period, WatchedCause
from tsum_spark.times import parse_iso_time


@dataclass
class ListTracker:
    history: WatchHistory
    history_directory: PathOrUri
    options: WatchOptions
    _period_cache: dict[tuple[str, str], Period] = field(default_factory=dict)  # by directory and version

    def build_lists(self, entries: Sequence[IndexEntry], time: datetime) -> list[CurrentList]:
        """Return each blocked column's list as of `time`, given the history's `entries` up to then."""
        options = self.options
        accepted = [record for entry in entries for record in entry.accepted]
        suppressions = list_suppressions(options.acknowledge, accepted, entries, time, options.timezone)

        def is_exempt(cause: WatchedCause, period: Period) -> bool:
            names, level = (cause.id, cause.key, cause.incident), compute_level(cause.excess, period.rows)
            return any(known.covers(names, cause.conditions, period.start, level) for known in suppressions)

        policy = ListPolicy(options, Protection(options, options.hierarchy_options.proxy_networks), is_exempt)
        listings = self._load_unexpired_periods(entries, time)
        columns = {column.casefold(): column for column in options.block}.values()
        return [build_current_list(column, listings, policy) for column in columns]

    def write_lists(self, lists: Sequence[CurrentList]) -> list[Section]:
        """Replace the files of `lists`, and return their sections of the index page."""
        existing_names = storage.list_directory(self.history_directory)
        stems = build_exclusion_file_names([ExclusionList(column=current.column) for current in lists])
        proxies = list(map(str, self.options.hierarchy_options.proxy_networks))
        sections = []
        for current, stem in zip(lists, stems, strict=True):
            # A server may still load the file of a format that this run was not asked for.
            formats = list(dict.fromkeys([*self.options.block_format, *list_written_formats(stem, existing_names)]))
            files = {
                **build_list_files(stem, current.values, formats, proxies),
                f"{stem}.csv": _format_list_csv(current),
            }
            for name, text in files.items():
                storage.write_text(storage.join_path(self.history_directory, name), text)
            warnings = [*count_held_back(current.held_back), *build_format_warnings(current.values, formats)]
            sections.append(build_current_list_section(current, stem, warnings))
        return sections

    def _load_unexpired_periods(self, entries: Sequence[IndexEntry], time: datetime) -> list[tuple[Period, datetime]]:
        ttl = timedelta(hours=self.options.block_ttl_hours)
        listings, cache = [], {}
        for entry in (entry for entry in entries if entry.status == "spike"):
            expires = parse_iso_time(entry.end) + ttl
            key = entry.folder, entry.version
            if expires > time and (period := self._period_cache.get(key) or self.history.load_spike(entry.folder)):
                cache[key] = period
                listings.append((period, expires))
        self._period_cache = cache
        return listings


def _format_list_csv(current: CurrentList) -> str:
    fields = "evidence", "rows", "user_agent", "url", "errors", "window_conversions"
    rows = []
    for entry in current.entries:
        listed, cause_keys = entry.candidate.entry, " ".join(cause.key for cause in entry.causes)
        times = entry.effect.listed_at, f"{entry.expires:%Y-%m-%d %H:%M}"
        rows.append([listed.value, *times, listed.excess, cause_keys, *(getattr(listed, name) for name in fields)])
    return format_csv(["value", "listed_at", "expires", "excess", "causes", *fields], rows)
