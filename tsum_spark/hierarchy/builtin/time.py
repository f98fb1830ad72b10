"""The `time` hierarchy: calendar paths from the minute to the year, and the cycles of the day and the week."""

from pyspark.sql import types as T

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.hierarchy.levels import build_chain_edges
from tsum_spark.hierarchy.time_scale import TimeScale
from tsum_spark.hierarchy.time_sql import build_time_sql, build_time_string_sql
from tsum_spark.inference.column_types import DateOrder, InferredTime
from tsum_spark.inference.detection import TIME_TYPES
from tsum_spark.inference.time_formats import (
    FIRST_FIELD,
    SECOND_FIELD,
    apply_date_order,
    apply_time_format,
    choose_date_order,
    combine_time_formats,
    infer_time_formats,
    parse_serial,
)
from tsum_spark.inference.time_patterns import ISO, SERIAL
from tsum_spark.options import format_option
from tsum_spark.progress import log_step
from tsum_spark.spark.sql import to_regex_literal

_MINUTES_BY_LEVEL = {"minute": 1, "15 minutes": 15, "hour": 60, "2 hours": 120, "6 hours": 360}
_DAY_AND_MONTH_REGEX = r"^\D*(\d\d?)[-/.](\d\d?)[-/.]\d\d"


def build_automatic(context: BindingContext) -> Graph | None:
    inferred = context.inferred_type
    return _bind_formats(context, inferred, is_declared=False) if isinstance(inferred, InferredTime) else None


def build_declared(context: BindingContext, _argument: str) -> list[Graph]:
    inferred = context.inferred_type
    if not isinstance(inferred, InferredTime):
        inferred = _infer_declared_time(context)
    return [_bind_formats(context, inferred, is_declared=True)]


def _infer_declared_time(context: BindingContext) -> InferredTime:
    """Infer the formats of a column whose name, or share of valid values, kept it from being recognized."""
    column, time_format = context.column, context.options.normalized_time_format
    if isinstance(column.type, TIME_TYPES):
        return InferredTime()
    if not isinstance(column.type, T.StringType | T.NumericType):
        raise InputError(f"The column {column.name!r} holds no times: it is {column.type.simpleString()}.")
    if not (texts := context.table.sample_strings(build_time_string_sql(column))):
        return InferredTime((ISO,))
    if time_format and (inferred := apply_time_format(texts, None, time_format)):
        return inferred
    if formats := infer_time_formats(texts):
        return combine_time_formats(formats)
    # A counter, such as seconds since the start of a capture, also passes through the range of serial numbers.
    if all(parse_serial(text) for text in texts if text[:1].isdigit()) and any(map(parse_serial, texts)):
        return InferredTime((SERIAL,))
    tried = f"the format {time_format!r}" if time_format else "any known format"
    raise InputError(
        f"The values of {column.name!r}, such as {texts[0][:100]!r}, are not times in {tried}. Give theirs with "
        f"{format_option('time_format')}, as in 'dd/MM/yyyy HH:mm:ss', '%d/%m/%Y %H:%M:%S' or epoch-ms."
    )


def _bind_formats(context: BindingContext, inferred: InferredTime, is_declared: bool) -> Graph:
    """If the order of day and month is ambiguous, refuse a declared column; an automatic one has only `hour of day`."""
    column, options = context.column, context.options
    unordered_formats = [time_format for time_format in inferred.formats if FIRST_FIELD in time_format]
    order, ambiguity = inferred.order or options.date_order, None
    if order is None and unordered_formats:
        order, ambiguity = _scan_date_order(context, unordered_formats)
    formats = list(dict.fromkeys(apply_date_order(pattern, order or "day-first") for pattern in inferred.formats))
    if ambiguity is None:
        warning = (
            f"The dates in {column.name!r} are {order}, so {format_option('time_format')} was not applied to them."
        )
        warnings = () if options.date_order in (None, order) else (warning,)
        time_sql = build_time_sql(column, formats, options.timezone)
        return _build_calendar_graph(TimeScale(column, time_sql, inferred.is_canonical), warnings)

    hint = f"Pass {format_option('time_format', 'day-first')} or {format_option('time_format', 'month-first')}."
    if is_declared:
        raise InputError(f"The dates in {column.name!r} {ambiguity}. {hint}")
    formats += [apply_date_order(time_format, "month-first") for time_format in unordered_formats]
    time_sql = build_time_sql(column, formats, options.timezone)
    levels = (TimeScale(column, time_sql).build_hour_of_day_level(),) if time_sql.has_time_of_day else ()
    warning = f"The dates in {column.name!r} {ambiguity}, so were not used. {hint}"
    return Graph(column, levels, kinds=("time",) if levels else (), warnings=(warning,))


def _scan_date_order(context: BindingContext, formats: list[str]) -> tuple[DateOrder | None, str | None]:
    """Return the order of day and month that all rows show, or else a description of the ambiguity."""
    log_step(f"Determining the order of day and month in {context.column.name}")
    text, regex = context.column.sql, to_regex_literal(_DAY_AND_MONTH_REGEX)
    first, second = (f"try_cast(nullif(regexp_extract({text}, {regex}, {group}), '') AS INT)" for group in (1, 2))
    day_first_count, month_first_count, example = context.table.fetch_aggregates(
        {"text": text, "a": first, "b": second},
        [
            "count_if(a BETWEEN 13 AND 31 AND b BETWEEN 1 AND 12)",
            "count_if(b BETWEEN 13 AND 31 AND a BETWEEN 1 AND 12)",
            "min(IF(a != b, text, NULL))",
        ],
    )
    if day_first_count or month_first_count:
        order = choose_date_order(day_first_count, month_first_count)
        conflict = f"are day-first in {day_first_count:,} rows and month-first in {month_first_count:,}"
        return order, None if order else conflict
    # No locale that writes dates with dots puts the month first.
    if example is None or all(f"{FIRST_FIELD}.{SECOND_FIELD}" in time_format for time_format in formats):
        return "day-first", None
    return None, f"are ambiguous: {example!r} and all the others could be day-first or month-first"


def _build_calendar_graph(scale: TimeScale, warnings: tuple[str, ...]) -> Graph:
    column, time_sql = scale.column, scale.time_sql
    minute_counts = _MINUTES_BY_LEVEL if time_sql.has_time_of_day else {}
    intraday = {name: scale.build_minute_level(name, count) for name, count in minute_counts.items()}
    day = [] if isinstance(column.type, T.DateType) else [scale.build_day_level("day", 1)]
    paths = [
        [*intraday.values(), *day, scale.build_month_level("month", 1), scale.build_month_level("year", 12)],
        [*day, scale.build_day_level("week", 7)],
        [*day, scale.build_weekday_level()],
        [intraday["hour"], scale.build_hour_of_day_level()] if intraday else [],
    ]
    levels = {level.name: level for path in paths for level in path}
    edges = tuple(edge for path in paths for edge in build_chain_edges(path))
    return Graph(column, tuple(levels.values()), edges, ("time",), scale=scale, warnings=warnings)
