"""Inferring from a few thousand of a column's values whether they are addresses, times or numbers."""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from tsum_spark.inference.address_formats import combine_address_formats, infer_address_format
from tsum_spark.inference.column_roles import is_timing, split_name
from tsum_spark.inference.column_types import InferredAddress, InferredNumber, InferredTime, InferredType
from tsum_spark.inference.number_formats import SPREAD_QUANTILES, compute_magnitude, infer_number_format, parse_number
from tsum_spark.inference.time_formats import (
    apply_time_format,
    combine_time_formats,
    infer_time_formats,
    matches_time_format,
    parse_serial,
)
from tsum_spark.inference.time_patterns import SERIAL, SERIAL_DATE
from tsum_spark.spark.column_ref import ColumnRef

TIME_TYPES = (T.DateType, T.TimestampType, T.TimestampNTZType)

MIN_MATCH_SHARE = 0.75
_DATE_NAME_TOKENS = {"date", "datetime", "day", "dt", "timestamp"}
_TIME_NAME_TOKENS = {
    *_DATE_NAME_TOKENS,
    *("t", "ts", "time", "hour", "epoch", "unix", "unixtime", "utc"),
    *("at", "when", "created", "updated", "modified", "received", "seen", "start", "end", "msec", "millis"),
}
_CODE_NAME_TOKENS = {"id", "code", "version", "ver", "build", "release", "sdk", "os"}
_LEADING_ZERO_REGEX = re.compile(r"[+-]?0\d")
# Durations, and seconds since midnight, have names like those of times, but spread more widely than a log's days.
_MAX_SERIAL_SPREAD_DAYS = 1100

# Arrow rules out most columns with these before Python looks at a value.
_ADDRESS_PREFILTER_REGEX = r"(^|[^/\d.])\d+\.\d+\.\d+\.\d+|::|(:[[:xdigit:]]+){6}"
_TIME_PREFILTER_REGEX = (
    r"^.{0,24}\d(T\d{6}|[-/.]\d+[-/.]\d|\.?[-/ ]?[A-Za-z]{3,9},?[-/ ]?\d\d|(st|nd|rd|th|,)? \d\d|[-/]\d\d).{0,36}$"
)
_SERIAL_PREFILTER_REGEX = r"^\d{5}([.,]\d+)?$"
_NUMBER_PREFILTER_REGEX = r"^[^\d]{0,8}\d[^A-DF-Za-df-z]{0,40}[^\d]{0,8}$"
_INTEGER_REGEX = r"^(0|-?[1-9]\d{0,14})$"

ArrowArray: TypeAlias = pa.Array | pa.ChunkedArray


def infer_type(column: ColumnRef, values: ArrowArray, time_format: str | None = None) -> InferredType | None:
    """Return the type of a column, or None if it holds categories. Integers do, unless they are timings.

    Args:
        column: The column, whose name and data type count as evidence.
        values: A sample of its values.
        time_format: The user's normalized format. Values that match it are times, whatever the column's name.
    """
    if isinstance(column.type, TIME_TYPES):
        return InferredTime()
    if not isinstance(column.type, T.StringType | T.NumericType) or values.null_count == len(values):
        return None
    inferred = _infer_from_name_and_values(column, values)
    if time_format is None:
        return inferred
    counts = _ValueCounts(values)
    if isinstance(inferred, InferredTime):
        return apply_time_format(counts.texts, inferred, time_format)
    is_time = counts.is_majority([text for text in counts.texts if matches_time_format(text, time_format)])
    return apply_time_format(counts.texts, None, time_format) if is_time else inferred


def _infer_from_name_and_values(column: ColumnRef, values: ArrowArray) -> InferredType | None:
    tokens = split_name(column.name)
    if tokens and (tokens[-1] in _CODE_NAME_TOKENS or tokens[-1].endswith("version")):
        return None
    has_time_name = any(token in _TIME_NAME_TOKENS or token.endswith(("time", "stamp")) for token in tokens)
    has_date_name = bool(tokens) and "per" not in tokens and (tokens[-1] in _DATE_NAME_TOKENS or tokens[0] == "date")
    if (has_time_name or has_date_name) and (serial := _infer_serial_time(values, has_date_name)):
        return serial
    if isinstance(column.type, T.NumericType):
        time = _infer_time(_ValueCounts(values), digits_are_times=True) if has_time_name else None
        numbers = np.asarray(values.drop_null().cast(pa.float64(), safe=False))
        return time or _infer_real_number(numbers) or _infer_timing(column.name, numbers[np.isfinite(numbers)])
    counts = _ValueCounts(values)
    inferred = _infer_address(counts) or _infer_time(counts, digits_are_times=has_time_name) or _infer_number(counts)
    integers = counts.match_majority(_INTEGER_REGEX)
    numbers = np.repeat(list(map(float, integers)), [counts.row_counts[text] for text in integers] or 0)
    return inferred or _infer_timing(column.name, numbers)


class _ValueCounts:
    """The distinct values as text, with their row counts. Floats are rounded to integers."""

    def __init__(self, values: ArrowArray) -> None:
        counts = pc.value_counts(values.drop_null())
        distinct = counts.field("values")
        if pa.types.is_floating(distinct.type):
            distinct = pa.array([f"{value:.0f}" for value in distinct.to_pylist()], pa.string())
        self.row_counts: Counter[str] = Counter()
        for text, row_count in zip(
            distinct.cast(pa.string()).to_pylist(), counts.field("counts").to_pylist(), strict=True
        ):
            self.row_counts[text] += row_count
        self.texts = list(self.row_counts)

    def is_majority(self, texts: Collection[str]) -> bool:
        """Test by rows and by distinct values: a placeholder such as "-" fills many rows, and noise has many forms."""
        row_count = sum(self.row_counts[text] for text in texts)
        return bool(texts) and (
            len(texts) >= MIN_MATCH_SHARE * len(self.texts) or row_count >= MIN_MATCH_SHARE * self.row_counts.total()
        )

    def match_majority(self, regex: str) -> list[str]:
        """Return the texts that match `regex` if they are a majority, and otherwise none."""
        texts = pa.array(self.texts, pa.string())
        matches: list[str] = texts.filter(pc.match_substring_regex(texts, regex)).to_pylist()
        return matches if self.is_majority(matches) else []


def _infer_address(counts: _ValueCounts) -> InferredAddress | None:
    texts = counts.match_majority(_ADDRESS_PREFILTER_REGEX)
    formats = {text: address_format for text in texts if (address_format := infer_address_format(text))}
    return combine_address_formats(formats.values()) if counts.is_majority(formats) else None


def _infer_time(counts: _ValueCounts, digits_are_times: bool) -> InferredTime | None:
    texts = counts.match_majority(_TIME_PREFILTER_REGEX + (r"|^\d{8}" if digits_are_times else ""))
    formats = infer_time_formats(texts, digits_are_times)
    return combine_time_formats(formats) if counts.is_majority(formats) else None


def _infer_serial_time(values: ArrowArray, has_date_name: bool) -> InferredTime | None:
    counts = _ValueCounts(values.cast(pa.string()))
    serials = {text: days for text in counts.match_majority(_SERIAL_PREFILTER_REGEX) if (days := parse_serial(text))}
    if not counts.is_majority(serials):
        return None
    serial_format = SERIAL_DATE if all(days.is_integer() for days in serials.values()) else SERIAL
    is_narrow = max(serials.values()) - min(serials.values()) <= _MAX_SERIAL_SPREAD_DAYS
    return InferredTime((serial_format,)) if has_date_name or (serial_format == SERIAL and is_narrow) else None


def _infer_number(counts: _ValueCounts) -> InferredNumber | None:
    texts = counts.match_majority(_NUMBER_PREFILTER_REGEX)
    if all(text.isdigit() for text in texts) or any(map(_LEADING_ZERO_REGEX.match, texts)):
        return None
    number_format = infer_number_format(texts)
    numbers = {text: number for text in texts if (number := parse_number(text, number_format)) is not None}
    if not counts.is_majority(numbers):
        return None
    real = _infer_real_number(np.repeat(list(numbers.values()), [counts.row_counts[text] for text in numbers]))
    if real:
        return replace(number_format, magnitude=real.magnitude)
    return None if number_format == InferredNumber() else number_format


def _infer_real_number(values: np.ndarray) -> InferredNumber | None:
    finite = values[np.abs(values) < math.inf]
    return None if np.array_equal(finite, np.floor(finite)) else InferredNumber(magnitude=_measure_spread(finite))


def _infer_timing(column_name: str, integers: np.ndarray) -> InferredNumber | None:
    if not is_timing(column_name, integers):
        return None
    return InferredNumber(is_mark_certain=False, magnitude=_measure_spread(integers), is_integer=True)


def _measure_spread(finite: np.ndarray) -> int:
    low, high = np.quantile(finite, SPREAD_QUANTILES, method="lower")
    if low == high:
        low, high = finite.min(), finite.max()
    return compute_magnitude(float(low), float(high))
