"""SQL for the calendar periods of a time column, and for the rows in any time range."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from tsum_spark.core.search.time_bins import EPOCH, SECONDS_PER_DAY
from tsum_spark.hierarchy.graph import Level
from tsum_spark.hierarchy.levels import build_parsed_level, disambiguate_level_name
from tsum_spark.hierarchy.time_sql import TimeSql, remove_format_guard
from tsum_spark.results.condition import Condition, Predicate
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import to_sql_literal
from tsum_spark.times import parse_iso_time

SECONDS_PER_HOUR = 3600
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class TimeScale:
    """Wall-clock times in the run's zone, held as naive datetimes. A period's label is its start."""

    column: ColumnRef
    time_sql: TimeSql
    is_canonical: bool = False  # as in `InferredTime`

    @property
    def seconds(self) -> str:
        """SQL for wall-clock seconds since 1970 as a BIGINT; null if the time is missing or malformed."""
        return self.time_sql.seconds

    @property
    def parsing_sql(self) -> tuple[tuple[str, ...], ...]:
        """The costly parts of the scale's SQL, to precompute in a cached frame, each with its shorter forms."""
        timestamp = self.time_sql.timestamp
        if not timestamp or "RLIKE" not in timestamp:
            return ()
        short = remove_format_guard(timestamp)
        return ((timestamp, short),) if short != timestamp and "try_to_timestamp" in short else ((timestamp,),)

    def select_time_range(self, start: datetime, end: datetime, level: str = "period") -> Predicate:
        """Select the rows from `start` up to but excluding `end`."""
        return self._select_range(level, str(start), str(end), self.time_sql.build_range_filter(start, end))

    def select_daily_range(self, start: int, end: int) -> Predicate:
        """Select the seconds from `start` to `end` of every day. An `end` below `start` wraps past midnight."""
        is_whole_hours = start % SECONDS_PER_HOUR == end % SECONDS_PER_HOUR == 0
        position, step = (
            (self.time_sql.hour, SECONDS_PER_HOUR)
            if is_whole_hours
            else (f"pmod({self.seconds}, {SECONDS_PER_DAY})", 1)
        )
        first, stop = start // step, (end or SECONDS_PER_DAY) // step
        if stop - first == 1:
            where = f"{position} = {first}"
        elif first < stop:
            where = f"{position} BETWEEN {first} AND {stop - 1}"
        else:
            where = f"{position} NOT BETWEEN {stop} AND {first - 1}"
        level = "hour of day" if is_whole_hours and stop - first == 1 else "time of day"
        return self._select_range(level, _format_time_of_day(start), _format_time_of_day(end or SECONDS_PER_DAY), where)

    def build_minute_level(self, name: str, length: int) -> Level:
        start = f"{to_sql_literal(EPOCH)} + INTERVAL '{length}' MINUTE * floor({self.seconds} / {length * 60})"
        label_sql = f"substring_index(CAST({start} AS STRING), ':', 2)"
        return self._build_period_level(name, label_sql, "", lambda start: start + timedelta(minutes=length))

    def build_day_level(self, name: str, length: int) -> Level:
        start = self._date_sql if length == 1 else f"trunc({self._date_sql}, 'WEEK')"
        return self._build_period_level(
            name, f"CAST({start} AS STRING)", "", lambda start: start + timedelta(days=length)
        )

    def build_month_level(self, name: str, length: int) -> Level:
        def add_months(start: datetime) -> datetime:
            years, month = divmod(start.month - 1 + length, 12)
            return start.replace(year=start.year + years, month=month + 1)

        label_sql = f"substring_index(CAST({self._date_sql} AS STRING), '-', {2 if length == 1 else 1})"
        return self._build_period_level(name, label_sql, "-01" if length == 1 else "-01-01", add_months)

    def build_hour_of_day_level(self) -> Level:
        label_sql = f"lpad(CAST({self.time_sql.hour} AS STRING), 2, '0') || ':00'"

        def select_hour(group: str) -> Predicate:
            start = int(group[:2]) * SECONDS_PER_HOUR
            return self.select_daily_range(start, start + SECONDS_PER_HOUR)

        return build_parsed_level(self.column, "hour of day", label_sql, select_hour)

    def build_weekday_level(self) -> Level:
        name, number = disambiguate_level_name(self.column, "weekday"), f"weekday({self._date_sql})"

        def select(day: str) -> Predicate:
            where = self._shorten(f"{number} = {WEEKDAYS.index(day)}")
            return Predicate(Condition(self.column.name, name, "=", day), where)

        label_sql = f"elt({number} + 1, {', '.join(map(to_sql_literal, WEEKDAYS))})"
        return build_parsed_level(self.column, name, label_sql, select)

    @property
    def _date_sql(self) -> str:
        return f"date_from_unix_date(CAST(floor({self.seconds} / {SECONDS_PER_DAY}) AS INT))"

    def _shorten(self, where: str) -> str:
        return remove_format_guard(where) if self.is_canonical else where

    def _build_period_level(
        self, name: str, label_sql: str, label_suffix: str, compute_end: Callable[[datetime], datetime]
    ) -> Level:
        def select(value: str) -> Predicate | None:
            try:
                start = parse_iso_time(value + label_suffix)
                return self.select_time_range(start, compute_end(start), name)
            except (ValueError, OverflowError):
                return None  # Python's years end at 9999, which is a common placeholder for "never"

        return build_parsed_level(self.column, name, label_sql, select)

    def _select_range(self, level: str, start: str, end: str, where: str) -> Predicate:
        condition = Condition(self.column.name, disambiguate_level_name(self.column, level), "range", [start, end])
        return Predicate(condition, self._shorten(where))


def _format_time_of_day(seconds: int) -> str:
    return f"{seconds // SECONDS_PER_HOUR:02}:{seconds // 60 % 60:02}" + (f":{seconds % 60:02}" if seconds % 60 else "")
