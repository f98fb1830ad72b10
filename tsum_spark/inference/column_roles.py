"""Recognizing visitor ids and measurements, which look like any other codes."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_VISITOR_NAME_REGEX = re.compile(
    r"(.* )?((ip|user|visitor|client|session|cookie|customer|account|viewer)( ?(id|hash|key|addr|address))?"
    r"|device ?id|uid|idfa|gaid)"
)
_SIZE_NAME_WORDS = {"bytes", "size", "length", "len", "kb", "mb"}
_TIMING_NAME_WORDS = {
    *("duration", "latency", "elapsed", "taken", "delay", "dwell", "rtt", "ttfb", "ctit", "time"),
    *("seconds", "secs", "ms", "millis", "micros"),
}
_MEASUREMENT_NAME_WORDS = _SIZE_NAME_WORDS | _TIMING_NAME_WORDS
_TIME_NAME_WORDS = {"timestamp", "datetime", "ts", "at"}
_CODE_NAME_WORDS = {"id", "code", "zone", "type"}
# With only these words in its name, a column of few values holds categories, such as a page size or a video length.
_AMBIGUOUS_NAME_WORDS = {"size", "length", "len", "time"}
_MIN_AMBIGUOUS_VALUES = 13
_MIN_NUMERIC_SHARE = 0.9
# Timings are about log-normal, so they have a long tail and no common value. The 90th percentile of uniform ids is at
# most 1.8 times their median, and the commonest of Zipf-distributed ids (exponent 0.7 or more) has over 2% of the rows.
_MIN_TIMING_TAIL_RATIO = 2.2
_MAX_TIMING_VALUE_SHARE = 0.02
_MIN_TIMING_VALUES = 200  # with fewer, that ratio is too noisy


def is_visitor_name(column_name: str) -> bool:
    """Return whether a column of this name, such as `ip` or `userId`, identifies visitors."""
    return _VISITOR_NAME_REGEX.fullmatch(" ".join(split_name(column_name))) is not None


def is_varied_name(column_name: str) -> bool:
    """Return whether a column of this name is likely to have many values: a time, a visitor or a measurement."""
    words = split_name(column_name)
    return is_visitor_name(column_name) or not {*_MEASUREMENT_NAME_WORDS, *_TIME_NAME_WORDS}.isdisjoint(words)


def is_measurement(column_name: str, distinct_values: pa.Array) -> bool:
    """Return whether a column holds sizes or durations, whose exact values vary without a cause."""
    words = set(split_name(column_name))
    if not words & _MEASUREMENT_NAME_WORDS or words & _CODE_NAME_WORDS:
        return False
    if words & _MEASUREMENT_NAME_WORDS <= _AMBIGUOUS_NAME_WORDS and len(distinct_values) < _MIN_AMBIGUOUS_VALUES:
        return False
    # Access logs write "-" for no value.
    texts = distinct_values.drop_null().cast(pa.string())
    is_number = pc.match_substring_regex(texts, r"^(-|-?\d[\d.,]*(e[+-]?\d+)?)$")
    return bool(is_number.true_count >= max(_MIN_NUMERIC_SHARE * len(texts), 1))


def is_timing(column_name: str, integers: np.ndarray) -> bool:
    """Return whether a sample of a column's `integers` are durations, by its name or else by their distribution."""
    words = set(split_name(column_name))
    if not len(integers) or words & (_SIZE_NAME_WORDS | _CODE_NAME_WORDS) or is_visitor_name(column_name):
        return False
    counts = np.unique(integers, return_counts=True)[1]
    if words & _TIMING_NAME_WORDS:
        return len(counts) >= _MIN_AMBIGUOUS_VALUES
    median, tail = np.quantile(integers, [0.5, 0.9])
    is_spread = len(counts) >= _MIN_TIMING_VALUES and counts.max() <= _MAX_TIMING_VALUE_SHARE * len(integers)
    return bool(is_spread and 0 < _MIN_TIMING_TAIL_RATIO * median <= tail)


def split_name(column_name: str) -> list[str]:
    """Return the lowercase words of a name in snake case or camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column_name)]
