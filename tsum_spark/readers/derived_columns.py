"""Columns that exports spread out or pack up: a date apart from its time, and arrays of keys and values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DateType, StringType, StructType

from tsum_spark.readers.input import ReadResult
from tsum_spark.spark.sql import quote_identifier, to_sql_literal

_DATE_WORDS = {"date", "day", "dt", "datum", "fecha", "data", "jour"}
_TIME_WORDS = {"time", "hour", "zeit", "uhrzeit", "hora", "ora", "heure", "tijd"}
# With any other word that its date lacks, as in `time_on_site`, a time may be a duration.
_TIME_OF_DAY_WORDS = {"of", "day", "utc", "gmt", "local", "event", "click", "request", "log"}
_DATE_REGEX = re.compile(
    r"\d{8}|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?\.?[-/ ][^\W\d]{3,9}[-/ ]\d{2,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4}"
)
_TIME_OF_DAY_REGEX = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s?[AaPp][Mm])?( ?(Z|UTC|[+-]\d\d:?\d\d))?")
_HEAD_ROWS = 1000
_MIN_MATCH_SHARE = 0.9

_KEY_FIELD_NAMES = ("key", "name")
_VALUE_FIELD_NAMES = ("value", "values")
MAX_KEYS = 500


def add_derived_columns(read: ReadResult) -> ReadResult:
    """Expand key-value arrays and complete times of day. A table with neither costs no Spark job."""
    frame, warnings = read.frame, list(read.warnings)
    for array in _find_key_value_arrays(frame.schema):
        keys = _fetch_keys(read.frame, array)
        if len(keys) > MAX_KEYS:
            warnings.append(f"{'.'.join(array.path)!r} has over {MAX_KEYS} keys, so they are not read as fields.")
        elif keys:
            frame = replace_field(frame, array.path, array.build_struct_sql(keys))
    for date_name, time_name in _find_date_time_pairs(read.frame):
        date, time = quote_identifier(date_name), quote_identifier(time_name)
        dashed_date = f"regexp_replace(string({date}), '^([0-9]{{4}})([0-9]{{2}})([0-9]{{2}})$', '$1-$2-$3')"
        frame = replace_field(frame, (time_name,), f"coalesce(concat({dashed_date}, ' ', {time}), {time})")
        warnings.append(f"Column {time_name!r} has times of day, so each was joined to its date in {date_name!r}.")
    return replace(read, frame=frame, warnings=tuple(warnings))


def replace_field(frame: DataFrame, path: Sequence[str], sql: str) -> DataFrame:
    """Set the column or struct field at `path` to `sql`."""
    name, *nested_path = path
    value = F.expr(sql)
    if nested_path:
        value = F.col(quote_identifier(name)).withField(".".join(map(quote_identifier, nested_path)), value)
    return frame.withColumn(name, value)


def _find_date_time_pairs(frame: DataFrame) -> list[tuple[str, str]]:
    """Pair each column of times of day with the one date column that its name and the first rows' values indicate."""
    words = {
        field.name: {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", field.name)}
        for field in frame.schema
        if isinstance(field.dataType, StringType | DateType)
    }
    candidates = [
        (date, time)
        for date, time in product(words, words)
        if date != time
        and words[date] & _DATE_WORDS
        and words[time] & _TIME_WORDS
        and words[time] <= _TIME_WORDS | _TIME_OF_DAY_WORDS | words[date]
    ]
    names = sorted({name for pair in candidates for name in pair})
    if not names or len(set(map(str.lower, frame.columns))) < len(frame.columns):
        return []
    rows = frame.selectExpr(*(f"binary(left(string({quote_identifier(name)}), 40))" for name in names)).take(_HEAD_ROWS)
    values = {name: [row[index] for row in rows] for index, name in enumerate(names)}
    dates_by_time: dict[str, list[str]] = {}
    for date, time in candidates:
        if _matches_most_values(_DATE_REGEX, values[date]) and _matches_most_values(_TIME_OF_DAY_REGEX, values[time]):
            dates_by_time.setdefault(time, []).append(date)
    pairs = []
    for time, dates in dates_by_time.items():
        same_stem = [date for date in dates if words[date] - _DATE_WORDS == words[time] - _TIME_WORDS]
        if len(best_dates := same_stem or dates) == 1:
            pairs.append((best_dates[0], time))
    return pairs


def _matches_most_values(regex: re.Pattern[str], values: Sequence[bytes | None]) -> bool:
    """Values without a digit are placeholders, and do not count."""
    texts = [text for value in values if value and re.search(r"\d", text := value.decode(errors="replace"))]
    return sum(bool(regex.fullmatch(text)) for text in texts) > _MIN_MATCH_SHARE * len(texts)


@dataclass(frozen=True)
class _KeyValueArray:
    """An array of structs such as `{key, value}`. `key_sql` and `value_sql` are over one element, `entry`."""

    path: tuple[str, ...]
    key_sql: str
    value_sql: str

    @property
    def sql(self) -> str:
        return ".".join(map(quote_identifier, self.path))

    def build_struct_sql(self, keys: Sequence[str]) -> str:
        """Keys match in any letter case. The values of a repeated key are joined by commas, as in HTTP."""
        fields = []
        for key in keys:
            entries = f"filter({self.sql}, entry -> lower({self.key_sql}) = lower({to_sql_literal(key)}))"
            values = f"array_join(transform({entries}, entry -> {self.value_sql}), ', ')"
            fields.append(f"{to_sql_literal(key or '_')}, nullif({values}, '')")
        return f"named_struct({', '.join(fields)})"


def _find_key_value_arrays(struct: StructType, parents: tuple[str, ...] = ()) -> Iterator[_KeyValueArray]:
    for field in struct:
        path, data_type = (*parents, field.name), field.dataType
        if isinstance(data_type, StructType):
            yield from _find_key_value_arrays(data_type, path)
        elif isinstance(data_type, ArrayType) and isinstance(entry := data_type.elementType, StructType):
            keys = [member for member in entry if member.name.lower() in _KEY_FIELD_NAMES]
            values = [member for member in entry if member.name.lower() in _VALUE_FIELD_NAMES]
            if len(entry) == 2 and keys and values and isinstance(keys[0].dataType, StringType):
                value_sql = _build_value_sql(f"entry.{values[0].name}", values[0].dataType)
                yield _KeyValueArray(path, f"coalesce(entry.{keys[0].name}, '')", value_sql)


def _build_value_sql(sql: str, data_type: object) -> str:
    """GA4 and OpenTelemetry hold a value in one of several typed fields, such as `string_value` or `intValue`."""
    if isinstance(data_type, StructType):
        typed_values = [
            _build_value_sql(f"{sql}.{quote_identifier(field.name)}", field.dataType)
            for field in data_type
            if field.name.lower().endswith("value")
        ]
        return f"coalesce({', '.join(typed_values)})" if typed_values else f"to_json({sql})"
    if isinstance(data_type, ArrayType):
        return f"array_join(transform({sql}, item -> {_build_value_sql('item', data_type.elementType)}), ', ')"
    return f"string({sql})"


def _fetch_keys(frame: DataFrame, array: _KeyValueArray) -> list[str]:
    """Return at most MAX_KEYS + 1 keys, with one case variant for those that differ only in letter case."""
    keys = frame.selectExpr(f"explode({array.sql}) AS entry").selectExpr(f"{array.key_sql} AS key")
    distinct_keys = keys.groupBy(F.lower("key")).agg(F.max("key").alias("key")).select("key")
    return sorted(row.key for row in distinct_keys.limit(MAX_KEYS + 1).collect())
