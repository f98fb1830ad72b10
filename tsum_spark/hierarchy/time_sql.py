"""SQL for the wall-clock time of each row, whatever the column's type or format and the session's zone."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import partial
from typing import TypeAlias

from pyspark.sql import types as T

from tsum_spark.core.search.time_bins import EPOCH, SECONDS_PER_DAY
from tsum_spark.hierarchy.levels import build_string_sql
from tsum_spark.inference import time_patterns as patterns
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import to_regex_literal, to_sql_literal
from tsum_spark.times import UTC

# Seconds, milliseconds and so on since 1970 do not overlap between these bounds, which are in 1973 and 5138.
_MIN_EPOCH_SECONDS, _MAX_EPOCH_SECONDS = 10**8, 10**11
_SERIAL_EPOCH_DAYS, _MAX_SERIAL_DAYS = 25_569, 2_958_465  # a spreadsheet's 1970-01-01 and 9999-12-31

_COLUMN_REGEX = r"`[^`'\"]*`(?:\.`[^`'\"]*`)*"
_PATTERN_PARSE_REGEX = rf"try_to_timestamp\((?P<text>{_COLUMN_REGEX})(?P<zone> \|\| ' Z')?, '(?P<pattern>[^'\\]+)'\)"
_ISO_PARSE_REGEX = rf"try_cast\({_COLUMN_REGEX} AS TIMESTAMP_.TZ\)"
_GUARDED_PARSE_REGEX = rf"IF\({_COLUMN_REGEX} RLIKE r'[^']*', ({_PATTERN_PARSE_REGEX}|{_ISO_PARSE_REGEX}), NULL\)"

_FilterBuilder: TypeAlias = Callable[[str, datetime, datetime], str]


@dataclass(frozen=True)
class TimeSql:
    seconds: str  # on the wall clock since 1970, as a BIGINT; null if the time is missing or malformed
    build_range_filter: Callable[[datetime, datetime], str]
    hour: str
    has_time_of_day: bool = True
    timestamp: str | None = None  # what the other fields are computed from


def build_time_sql(column: ColumnRef, formats: Sequence[str], timezone: str) -> TimeSql:
    """Build the SQL for `column`, whose text or numbers are in `formats`. Times with a zone move to `timezone`."""
    match column.type:
        case T.TimestampNTZType():
            return _wrap_naive_timestamp(column.sql, _build_half_open_filter)
        case T.TimestampType():
            return _wrap_utc_timestamp(_convert_to_timezone(column.sql, timezone), _build_half_open_filter)
        case T.DateType():
            return _wrap_date(column.sql)
    parsers = [_parse_with_format(column, time_format, timezone) for time_format in formats]
    first_match = f"timestamp_seconds(coalesce({', '.join(parser.seconds for parser in parsers)}))"
    time_sql = parsers[0] if len(parsers) == 1 else _wrap_utc_timestamp(first_match)
    return replace(time_sql, has_time_of_day=any(map(patterns.has_time_of_day, formats)))


def build_time_string_sql(column: ColumnRef) -> str:
    """Build SQL for `column` as text to parse. A fraction is dropped: Spark would write an epoch as 1.7731512E9."""
    is_fraction = isinstance(column.type, T.FractionalType)
    return f"CAST(try_cast({column.sql} AS BIGINT) AS STRING)" if is_fraction else build_string_sql(column)


def remove_format_guard(sql: str) -> str:
    """Shorten `sql` for a column whose values all have its format, so that no regex need test them."""
    return re.sub(_GUARDED_PARSE_REGEX, r"\1", sql)


def restore_format_guard(sql: str) -> str:
    """Undo `remove_format_guard` for other rows: Spark 3.5 raises an error for a value that nearly fits a pattern."""

    def guard_match(match: re.Match[str]) -> str:
        time_format = match["pattern"].removesuffix(" X") if match["zone"] else match["pattern"]
        return _guard_with_regex(match["text"], time_format, match[0])

    # A guard ends in a literal and a comma.
    return re.sub(f"(?<!', ){_PATTERN_PARSE_REGEX}", guard_match, sql)


def _guard_with_regex(text: str, time_format: str, parsed: str) -> str:
    return f"IF({text} RLIKE {to_regex_literal(patterns.build_time_regex(time_format))}, {parsed}, NULL)"


def _parse_with_format(column: ColumnRef, time_format: str, timezone: str) -> TimeSql:
    if time_format in patterns.EPOCH_UNITS:
        return _parse_epoch(column, patterns.EPOCH_UNITS[time_format], timezone)
    if time_format in (patterns.SERIAL, patterns.SERIAL_DATE):
        return _parse_serial(column)
    text = build_time_string_sql(column)
    guard_with_regex = partial(_guard_with_regex, text, time_format)
    if time_format == patterns.ISO:
        return _wrap_naive_timestamp(guard_with_regex(f"try_cast({text} AS TIMESTAMP_NTZ)"))
    pattern = patterns.strip_weekday(time_format)
    if pattern != time_format:
        text = f"regexp_replace({text}, {to_regex_literal(patterns.LEADING_WEEKDAY_REGEX)}, '')"
    if time_format == patterns.ISO_OFFSET:
        instant = f"try_cast({text} AS TIMESTAMP_LTZ)"
    elif patterns.has_zone(pattern):
        instant = f"try_to_timestamp({text}, {to_sql_literal(pattern)})"
    else:
        # Read in the session's zone, the hour that daylight saving skips would move.
        instant, timezone = f"try_to_timestamp({text} || ' Z', {to_sql_literal(pattern + ' X')})", "UTC"
    return _wrap_utc_timestamp(_convert_to_timezone(guard_with_regex(instant), timezone))


def _convert_to_timezone(instant: str, timezone: str) -> str:
    return instant if timezone == "UTC" else f"from_utc_timestamp({instant}, {to_sql_literal(timezone)})"


def _build_half_open_filter(timestamp: str, start: datetime, end: datetime) -> str:
    return f"{timestamp} >= {to_sql_literal(start)} AND {timestamp} < {to_sql_literal(end)}"


def _build_between_filter(timestamp: str, start: datetime, end: datetime) -> str:
    """Unlike the half-open filter, this contains `timestamp` once, for when it is a long expression."""
    pattern = re.search(_PATTERN_PARSE_REGEX, timestamp)
    has_whole_seconds = pattern and "S" not in pattern["pattern"] and not end.microsecond
    last = end - (timedelta(seconds=1) if has_whole_seconds else timedelta(microseconds=1))
    return f"{timestamp} BETWEEN {to_sql_literal(start)} AND {to_sql_literal(last)}"


def _wrap_naive_timestamp(timestamp: str, build_filter: _FilterBuilder = _build_between_filter) -> TimeSql:
    # The cast rounds towards zero, so count from a time that is before any in the data.
    offset = (EPOCH - datetime.min) // timedelta(seconds=1)
    seconds = f"(CAST({timestamp} - {to_sql_literal(datetime.min)} AS BIGINT) - {offset})"
    return TimeSql(
        seconds, lambda start, end: build_filter(timestamp, start, end), f"hour({timestamp})", timestamp=timestamp
    )


def _wrap_utc_timestamp(timestamp: str, build_filter: _FilterBuilder = _build_between_filter) -> TimeSql:
    """`timestamp` shows the wall-clock time when it is read in UTC."""
    seconds = f"unix_seconds({timestamp})"
    return TimeSql(
        seconds,
        lambda start, end: build_filter(timestamp, start.replace(tzinfo=UTC), end.replace(tzinfo=UTC)),
        f"pmod({seconds}, {SECONDS_PER_DAY}) DIV 3600",
        timestamp=timestamp,
    )


def _wrap_date(day: str) -> TimeSql:
    def build_range_filter(start: datetime, end: datetime) -> str:
        first, stop = (bound.date() + timedelta(days=bound.time() > time.min) for bound in (start, end))
        return f"{day} >= {to_sql_literal(first)} AND {day} < {to_sql_literal(stop)}"

    seconds = f"(unix_date({day}) * {SECONDS_PER_DAY}L)"
    return TimeSql(seconds, build_range_filter, f"IF({day} IS NULL, NULL, 0)", has_time_of_day=False)


def _parse_serial(column: ColumnRef) -> TimeSql:
    number = f"replace({column.sql}, ',', '.')" if isinstance(column.type, T.StringType) else column.sql
    days = f"try_cast({number} AS DOUBLE)"
    # Rounding to the millisecond undoes the binary fraction's error, which could move a time into the previous second.
    seconds = f"bigint(rint(({days} - {_SERIAL_EPOCH_DAYS}) * {SECONDS_PER_DAY * 1000})) DIV 1000"
    is_valid = f"{days} BETWEEN {_SERIAL_EPOCH_DAYS} AND {_MAX_SERIAL_DAYS}"
    return _wrap_utc_timestamp(f"timestamp_seconds(IF({is_valid}, {seconds}, NULL))")


def _parse_epoch(column: ColumnRef, unit: int, timezone: str) -> TimeSql:
    count = column.sql
    if not isinstance(column.type, T.IntegralType):
        integer_part = f"substring_index({count}, '.', 1)" if isinstance(column.type, T.StringType) else count
        count = f"try_cast({integer_part} AS BIGINT)"
    low, high = _MIN_EPOCH_SECONDS * unit if unit > 1 else 0, min(_MAX_EPOCH_SECONDS * unit, 2**63 - 1)
    seconds = f"IF({count} >= {low} AND {count} < {high}, {count} DIV {unit}, NULL)"
    time_sql = _wrap_utc_timestamp(_convert_to_timezone(f"timestamp_seconds({seconds})", timezone))

    def build_range_filter(start: datetime, end: datetime) -> str:
        first, stop = ((bound - EPOCH) // timedelta(seconds=1) * unit for bound in (start, end))
        return f"{count} >= {max(first, low)} AND {count} < {min(stop, high)}"

    return replace(time_sql, build_range_filter=build_range_filter) if timezone == "UTC" else time_sql
