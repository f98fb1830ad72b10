"""Keeping a history's current exclusion lists: writing their files, and measuring their effect on each period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tsum_spark.actions.exclusions.gate import count_held_back
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.analyses.watch.log_reader import build_time_ranges_sql
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.response.block_effect import measure_block_effect
from tsum_spark.analyses.watch.response.current_list import CurrentList, build_current_list
from tsum_spark.analyses.watch.response.view import build_current_list_section
from tsum_spark.analyses.watch.suppression import list_suppressions
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.readers import storage
from tsum_spark.report.block_formats import build_format_warnings, build_list_files, list_written_formats
from tsum_spark.report.exports import build_exclusion_file_names
from tsum_spark.report.spreadsheet import format_csv
from tsum_spark.report.view import Section
from tsum_spark.results.exclusions import ExclusionList
from tsum_spark.results.index import IndexEntry
from tsum_spark.results.period import Period
from tsum_spark.times import parse_iso_time


@dataclass(frozen=True)
class ListTracker:
    history: WatchHistory
    options: WatchOptions
    now: datetime

    def add_block_effects(self, period: Period, log: Dataset | None) -> Period:
        """Measure the lists that were current when `period` started. `log` includes its rows, if it has any."""
        # In an incomplete period, missing rows would pass for a block that worked.
        if not (self.history.directory and self.options.block and log and period.status in ("spike", "quiet")):
            return period
        start, end = parse_iso_time(period.start), parse_iso_time(period.end)
        lists = self._build_lists(self.history.list_entries_before(period.start), start)
        window = log.where(build_time_ranges_sql(log, self.options.time, [(start, end)]))
        effects = (measure_block_effect(current, period, window) for current in lists if current.entries)
        return replace(period, block_effects=tuple(effects))

    def _build_lists(self, entries: Sequence[IndexEntry], time: datetime) -> list[CurrentList]:
        """Return each blocked column's list as of `time`, given the history's `entries` up to then."""
        options, ttl = self.options, timedelta(hours=self.options.block_ttl_hours)
        accepted = [record for entry in entries for record in entry.accepted]
        suppressions = list_suppressions(options.acknowledge, accepted, entries, time, options.timezone)
        spikes = (entry for entry in entries if entry.status == "spike" and parse_iso_time(entry.end) + ttl > time)
        listings = [period for entry in spikes if (period := self.history.load_spike(entry.folder))]
        columns = {column.casefold(): column for column in options.block}.values()
        return [build_current_list(column, listings, options, suppressions) for column in columns]

    def write_lists(self, entries: Sequence[IndexEntry]) -> list[Section]:
        """Write the lists as of the last finished period of `entries`, and return their sections of the index page."""
        if not ((directory := self.history.directory) and self.options.block):
            return []
        end_times = (parse_iso_time(entry.end) for entry in entries)
        lists = self._build_lists(entries, max((end for end in end_times if end <= self.now), default=self.now))
        existing_names = storage.list_directory(directory)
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
                storage.write_text(storage.join_path(directory, name), text)
            warnings = [*count_held_back(current.held_back), *build_format_warnings(current.values, formats)]
            sections.append(build_current_list_section(current, stem, warnings))
        return sections


def _format_list_csv(current: CurrentList) -> str:
    fields = "evidence", "rows", "user_agent", "url", "errors", "window_conversions"
    rows = []
    for entry in current.entries:
        listed, cause_keys = entry.candidate.entry, " ".join(cause.key for cause in entry.causes)
        times = entry.effect.listed_at, f"{entry.expires:%Y-%m-%d %H:%M}"
        rows.append([listed.value, *times, listed.excess, cause_keys, *(getattr(listed, name) for name in fields)])
    return format_csv(["value", "listed_at", "expires", "excess", "causes", *fields], rows)
