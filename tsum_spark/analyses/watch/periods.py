"""Periods of a log. Times are wall-clock times in the run's zone, held as naive datetimes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from dateutil.tz import datetime_ambiguous, datetime_exists

from tsum_spark.errors import InputError
from tsum_spark.options import format_option

ONE_DAY = timedelta(days=1)
ONE_WEEK = timedelta(weeks=1)
MAX_PERIODS = 20_000
BASELINE_WEEKS = 4  # the earlier weeks whose same weekday is in the default baseline

_MAX_NEIGHBOURS_PER_SIDE = 12  # a whole daily cycle of hours

_DURATION_BY_UNIT = {"d": ONE_DAY, "h": timedelta(hours=1), "m": timedelta(minutes=1)}

TimeRange = tuple[datetime, datetime]


@dataclass(frozen=True, order=True)
class TimeInterval:
    start: datetime
    length: timedelta

    @property
    def end(self) -> datetime:
        return self.start + self.length

    @property
    def is_weekend(self) -> bool:
        return self.start.isoweekday() > 5

    @property
    def name(self) -> str:
        """Sorts by time, and is a valid directory name on every file system."""
        return f"{self.start:%Y-%m-%dT%H%M}_{format_duration(self.length)}"

    def list_earlier_days(self, days: int) -> list["TimeInterval"]:
        """The same time of day on each of the days before, oldest first."""
        return [TimeInterval(self.start - back * ONE_DAY, self.length) for back in range(days, 0, -1)]

    def list_baseline_candidates(self, day_count: int | None) -> list["TimeInterval"]:
        """Return the last `day_count` days; by default the last week, and this weekday in the weeks before it."""
        if day_count is not None:
            return self.list_earlier_days(day_count)
        return [*self.list_earlier_days(7 * BASELINE_WEEKS)[:-7:7], *self.list_earlier_days(7)]

    def list_neighbours(self) -> list["TimeInterval"]:
        """Return the nearest periods on both sides that are less than a day away."""
        count = min(_MAX_NEIGHBOURS_PER_SIDE, ONE_DAY // self.length - 1)
        return [self.shift(offset) for offset in range(-count, count + 1) if offset]

    def shift(self, period_count: int) -> "TimeInterval":
        return TimeInterval(self.start + period_count * self.length, self.length)

    def compute_duration_ratio(self, zone: ZoneInfo) -> float:
        """0 for the hour that clocks skip in spring, 2 for the one that they repeat in autumn, and otherwise 1."""
        if len({zone.utcoffset(time) for time in (self.start - ONE_DAY, self.end + ONE_DAY)}) == 1:
            return 1.0
        minute = _DURATION_BY_UNIT["m"]
        times = [self.start + index * minute for index in range(self.length // minute)]
        return sum(datetime_exists(time, zone) * (1 + datetime_ambiguous(time, zone)) for time in times) / len(times)


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,4})\s*(d|h|m)(?:ays?|ours?|in|inutes?)?", text.strip().lower())
    length = int(match[1]) * _DURATION_BY_UNIT[match[2]] if match else None
    if not length or ONE_DAY % length:
        raise ValueError(f"a period is a length that divides a day, such as 15m, 1h, 6h or 1d, and {text!r} is not")
    return length


def format_duration(length: timedelta) -> str:
    return next(f"{length // size}{unit}" for unit, size in _DURATION_BY_UNIT.items() if not length % size)


def format_time(time: datetime) -> str:
    return time.isoformat(" ", "minutes")


def to_wall_clock(time: datetime, zone: ZoneInfo) -> datetime:
    """A time without a zone is already in the run's zone."""
    local = time.astimezone(zone) if time.tzinfo else time
    return local.replace(tzinfo=None, second=0, microsecond=0, fold=0)


def get_last_period_end(now: datetime, length: timedelta) -> datetime:
    return now - (now - datetime.min) % length


def list_intervals(end: datetime, length: timedelta, since: datetime | None, zone: ZoneInfo) -> list[TimeInterval]:
    """The period that ends at `end`, after all those before it that start at `since` or later."""
    count = 1 if since is None else (end - since) // length
    if count < 1:
        start_option, end_option = format_option("since", str(since)), format_option("at", str(end))
        raise InputError(f"No whole period lies between {start_option} and {end_option}.")
    if count > MAX_PERIODS:
        raise InputError(
            f"{count:,} periods are past the limit of {MAX_PERIODS:,} for one run. Move {format_option('since')}."
        )
    intervals = (TimeInterval(end - back * length, length) for back in range(count, 0, -1))
    # When clocks go forward, the period that has just ended is the one before the skipped hour.
    return [interval for interval in intervals if interval.compute_duration_ratio(zone)] or list_intervals(
        end - count * length, length, None, zone
    )


def merge_ranges(ranges: Iterable[TimeRange]) -> list[TimeRange]:
    joined: list[TimeRange] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined
