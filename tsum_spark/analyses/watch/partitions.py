"""Which `key=value` directories can hold rows of a range of time."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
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


def list_clocks(partition: PartitionValues) -> list[Clock]:
    """Return each set of keys that may say when a directory's rows are from. Only the rows can tell which does."""
    parts = tuple(key for key, value in partition.items() if _get_date_part(key, value))
    dates = [key for key, value in partition.items() if _TIMESTAMP_REGEX.fullmatch(value or "")]
    hours = [key for key in parts if _get_date_part(key, partition[key]) == "hour" and key not in dates]
    clocks = [*((date, *hours) for date in dates), parts]
    return [clock for clock in clocks if parse_partition_range(select_keys(partition, clock))]


def select_keys(partition: PartitionValues, keys: Iterable[str]) -> PartitionValues:
    return {key: partition.get(key) for key in keys}


def parse_partition_range(partition: PartitionValues) -> TimeRange | None:
    """The times that the values of one clock state, or None if they state none."""
    parts: dict[str, int] = {}
    for key, value in partition.items():
        if match := _TIMESTAMP_REGEX.fullmatch(value or ""):
            stated = zip(_KEY_NAMES_BY_DATE_PART, match.groups(), strict=True)
            parts |= {part: int(digits) for part, digits in stated if digits}
        elif part := _get_date_part(key, value):
            parts.setdefault(part, int(value or 0))
    try:
        return _build_time_range(parts)
    except (ValueError, OverflowError):
        return None


def may_overlap(
    partition: PartitionValues, ranges: Sequence[TimeRange], tolerance: timedelta, clock: Clock | None = None
) -> bool:
    """Whether the directory is near `ranges` by `clock`; without one, by any of its clocks."""
    stated = [
        parse_partition_range(select_keys(partition, keys)) for keys in ([clock] if clock else list_clocks(partition))
    ]
    return not stated or any(
        bounds is None or (bounds[0] - end < tolerance and start - bounds[1] < tolerance)
        for bounds in stated
        for start, end in ranges
    )


def choose_clock(
    clocks: Iterable[Clock], extents: Sequence[tuple[PartitionValues, datetime, datetime]]
) -> tuple[Clock, timedelta] | None:
    """Return the clock that the partitions' first and last times follow best, and how far they stray from it.

    A key that most partitions miss by over a day, such as an install date or a campaign's code, is no clock.
    """
    skews = {
        clock: sorted(compute_time_skew(select_keys(values, clock), *times) for values, *times in extents)
        for clock in clocks
    }
    valid = [(clock, skew[-1]) for clock, skew in skews.items() if skew and skew[len(skew) // 2] <= ONE_DAY]
    return min(valid, key=lambda item: item[1], default=None)


def compute_time_skew(partition: PartitionValues, first: datetime, last: datetime) -> timedelta:
    """How far a partition's rows lie outside its name, in whole hours: it may be named in another zone."""
    partition_range = parse_partition_range(partition)
    if partition_range is None:
        return timedelta()
    skew = max(partition_range[0] - first, last - partition_range[1] + timedelta(seconds=1), timedelta())
    return -(-skew // _HOUR) * _HOUR


def _get_date_part(key: str, value: str | None) -> str | None:
    suffix = key.lower().rpartition("_")[2]
    is_number = value is not None and value.isascii() and value.isdigit()
    return next((part for part, names in _KEY_NAMES_BY_DATE_PART.items() if suffix in names and is_number), None)


def _build_time_range(parts: Mapping[str, int]) -> TimeRange | None:
    match parts:
        case {"year": year, "month": month, "day": day, "hour": hour}:
            start = datetime(year, month, day, hour)
            return start, start + _HOUR
        case {"year": year, "month": month, "day": day}:
            return datetime(year, month, day), datetime(year, month, day) + ONE_DAY
        case {"year": year, "month": month}:
            return datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
    return None
