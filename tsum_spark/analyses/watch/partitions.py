"""Which `key=value` directories can hold rows of a range of time."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from statistics import median_high
from urllib.parse import unquote

from tsum_spark.analyses.watch.periods import ONE_DAY, TimeRange

PartitionValues = Mapping[str, str | None]
Clock = tuple[str, ...]  # the keys that together state a time: a date and an hour, or a year, a month and a day

_HOUR = timedelta(hours=1)
_KEY_NAMES_BY_DATE_PART = {
    "year": ("year", "yr", "yyyy", "y"),
    "month": ("month", "mon", "mm", "m"),
    "day": ("day", "dd", "d"),
    "hour": ("hour", "hr", "hh", "h"),
}
_TIMESTAMP_REGEX = re.compile(r"((?:19|20)\d\d)[-_/]?(\d\d)[-_/]?(\d\d)(?:[-_/T ]?(\d\d)(?:[-:]?\d\d){0,2})?")


def parse_partition(uri: str, columns: Collection[str]) -> PartitionValues:
    # Spark escapes the value for the directory's name, and the name for the URI.
    pairs = (unquote(unquote(directory)).partition("=") for directory in uri.split("/")[:-1])
    return {key: value for key, _, value in pairs if value and key in columns}


def parse_clock_ranges(partition: PartitionValues) -> dict[Clock, TimeRange]:
    """Return the times that each possible clock states for a directory. Only the rows can tell which is right."""
    parts_by_key = {key: parts for key, value in partition.items() if (parts := _parse_date_parts(key, value or ""))}
    dates = [key for key, parts in parts_by_key.items() if len(parts) > 1]
    numbers = tuple(key for key in parts_by_key if key not in dates)
    hours = [key for key in numbers if "hour" in parts_by_key[key]]
    ranges = {}
    for clock in (*((date, *hours) for date in dates), numbers):
        with suppress(ValueError, OverflowError):
            ranges[clock] = _build_time_range(ChainMap(*(parts_by_key[key] for key in clock)))
    return ranges


def may_overlap(
    partition: PartitionValues, ranges: Sequence[TimeRange], tolerance: timedelta, clock: Clock | None = None
) -> bool:
    """Whether the directory is near `ranges` by `clock`; without one, by any of its clocks."""
    stated = [bounds for keys, bounds in parse_clock_ranges(partition).items() if clock in (None, keys)]
    return not stated or any(
        first - end < tolerance and start - last < tolerance for first, last in stated for start, end in ranges
    )


def choose_clock(extents: Sequence[tuple[PartitionValues, datetime, datetime]]) -> tuple[Clock, timedelta] | None:
    """Return the clock that the partitions' first and last times follow best, and how far they stray from it.

    A key that most partitions miss by over a day, such as an install date or a campaign's code, is no clock.
    """
    skews = defaultdict(list)
    for partition, first, last in extents:
        for clock, (start, end) in parse_clock_ranges(partition).items():
            skew = max(start - first, last - end + timedelta(seconds=1), timedelta())
            skews[clock].append(-(-skew // _HOUR) * _HOUR)  # in whole hours: it may be named in another zone
    valid = [(clock, max(values)) for clock, values in skews.items() if median_high(values) <= ONE_DAY]
    return min(valid, key=lambda item: item[1], default=None)


def _parse_date_parts(key: str, value: str) -> dict[str, int]:
    """Return the parts of a date under any key, or the one part that a number's key names."""
    if match := _TIMESTAMP_REGEX.fullmatch(value):
        return {part: int(text) for part, text in zip(_KEY_NAMES_BY_DATE_PART, match.groups(), strict=True) if text}
    suffix, is_number = key.lower().rpartition("_")[2], value.isascii() and value.isdigit()
    return {part: int(value) for part, names in _KEY_NAMES_BY_DATE_PART.items() if suffix in names and is_number}


def _build_time_range(parts: Mapping[str, int]) -> TimeRange:
    match parts:
        case {"year": year, "month": month, "day": day, "hour": hour}:
            start = datetime(year, month, day, hour)
            return start, start + _HOUR
        case {"year": year, "month": month, "day": day}:
            return datetime(year, month, day), datetime(year, month, day) + ONE_DAY
        case {"year": year, "month": month}:
            return datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
    raise ValueError(f"{dict(parts)} lacks a year or a month")
