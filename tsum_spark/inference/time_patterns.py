"""Datetime patterns, and a regex for the text that each one accepts.

Spark's parser is only given text that matches the regex: on a near miss it is slow, and Spark 3.5 fails the job.
"""

import re
from itertools import accumulate

from tsum_spark.errors import InputError
from tsum_spark.inference.column_types import DateOrder
from tsum_spark.options import format_option

ISO = "iso"
ISO_OFFSET = "iso-offset"
EPOCH_UNITS = {"epoch": 1, "epoch-ms": 10**3, "epoch-us": 10**6, "epoch-ns": 10**9}
# A spreadsheet's count of days, with the time of day as its fraction or without one.
SERIAL, SERIAL_DATE = "serial", "serial-date"

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
LEADING_WEEKDAY_REGEX = r"^[A-Za-z]+,? "

_OFFSET_HOURS_REGEX = r"[+-](0\d|1[0-7])"
_FIELD_REGEXES = {
    "yyyy": r"\d{4}",
    "yy": r"\d\d",
    "MMMM": f"(?i:{'|'.join(MONTHS)})",
    "MMM": f"(?i:{'|'.join(month[:3] for month in MONTHS)})",
    "MM": "(0[1-9]|1[0-2])",
    "M": "(0?[1-9]|1[0-2])",
    "dd": r"(0[1-9]|[12]\d|3[01])",
    "d": r"(0?[1-9]|[12]\d|3[01])",
    "HH": r"([01]\d|2[0-3])",
    "H": r"([01]?\d|2[0-3])",
    "hh": "(0[1-9]|1[0-2])",
    "h": "(0?[1-9]|1[0-2])",
    "mm": r"[0-5]\d",
    "m": r"[0-5]?\d",
    "ss": r"[0-5]\d",
    "s": r"[0-5]?\d",
    **{"S" * digits: rf"\d{{1,{digits}}}" for digits in range(1, 10)},
    "a": "(?i:[AP]M)",
    "[": "(",
    "]": ")?",
}
_ZONE_REGEXES = {
    "Z": rf"{_OFFSET_HOURS_REGEX}[0-5]\d",
    "X": rf"(Z|{_OFFSET_HOURS_REGEX}([0-5]\d)?)",
    "XX": rf"(Z|{_OFFSET_HOURS_REGEX}[0-5]\d)",
    "XXX": rf"(Z|{_OFFSET_HOURS_REGEX}:[0-5]\d)",
    "z": "(UTC|GMT)",
}
_NAMED_FORMAT_REGEXES = {
    ISO: r"^\d{4}-\d\d-\d\d([T ]\d[\d:.]*)?$",
    ISO_OFFSET: r"^\d{4}-\d\d-\d\d[T ]\d\d?:\d\d:[\d.]+ ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$",
    SERIAL: r"^\d+([.,]\d*)?$",
    **dict.fromkeys(EPOCH_UNITS, r"^\d+(\.\d*)?$"),
}
_SPARK_FIELD_BY_STRFTIME = {
    "Y": "yyyy",
    "y": "yy",
    "m": "MM",
    "b": "MMM",
    "B": "MMMM",
    "d": "dd",
    "e": "d",
    "a": "EEE",
    "A": "EEEE",
    "H": "HH",
    "I": "hh",
    "M": "mm",
    "S": "ss",
    "f": "SSSSSS",
    "p": "a",
    "z": "[XXX][XX]",
    "Z": "z",
    "F": "yyyy-MM-dd",
    "T": "HH:mm:ss",
    "%": "%",
}
_TOKEN_REGEX = re.compile(r"'[^']*'|([A-Za-z])\1*|.", re.DOTALL)
_WEEKDAY_FIELD_REGEX = re.compile(r"^E+,? ")
_DELIMITED_PADDED_FIELD_REGEX = re.compile(r"(?<![A-Za-z])([MdHh])\1(?![A-Za-z])")


def normalize_time_format(time_format: str) -> str:
    """Convert `time_format`, a format name, Spark pattern or strftime format, to a name or a Spark pattern."""
    if time_format.lower() in _NAMED_FORMAT_REGEXES:
        return time_format.lower()
    if time_format == "%s":
        return "epoch"
    pattern = _convert_strftime(time_format) if "%" in time_format else time_format
    # Outside Java, these capitals mean the year and the day of the month.
    pattern = pattern.replace("YY", "yy").replace("DD", "dd")
    # Where a separator follows, 3 is as good as 03.
    pattern = _DELIMITED_PADDED_FIELD_REGEX.sub(r"\1", pattern)
    tokens = _tokenize_format(pattern)
    unknown = [
        token for token in tokens if token == "'" or (_is_field(token) and token not in _FIELD_REGEXES | _ZONE_REGEXES)
    ]
    if unknown or not any(map(_is_field, tokens)) or not _has_balanced_brackets(tokens):
        cause = f"{unknown[0]!r} is not a datetime field" if unknown else "it is not a complete pattern"
        raise InputError(
            f"{format_option('time_format', time_format)} cannot be used: {cause}. Give a pattern such as "
            f"'dd/MM/yyyy HH:mm:ss' or '%d/%m/%Y %H:%M:%S', or one of day-first, month-first, {SERIAL}, "
            f"{', '.join(EPOCH_UNITS)}."
        )
    return pattern


def build_time_regex(time_format: str) -> str:
    """Build a regex for text in `time_format`, which means the same in Java and in Python."""
    if time_format in _NAMED_FORMAT_REGEXES:
        return _NAMED_FORMAT_REGEXES[time_format]
    fields = _FIELD_REGEXES | _ZONE_REGEXES
    body = "".join(fields.get(token) or _escape_token(token) for token in _tokenize_format(time_format))
    return (LEADING_WEEKDAY_REGEX if strip_weekday(time_format) != time_format else "^") + body + r"(?![\s\S])"


def strip_weekday(pattern: str) -> str:
    """Remove the leading weekday field of `pattern`, which Spark refuses to parse."""
    return _WEEKDAY_FIELD_REGEX.sub("", pattern)


def get_date_order(time_format: str) -> DateOrder | None:
    """Return the order of day and month in `time_format`, or None if its date starts with neither."""
    first_field = next(token for token in _tokenize_format(time_format) if _is_field(token))
    return "day-first" if first_field in ("d", "dd") else "month-first" if first_field in ("M", "MM") else None


def has_zone(pattern: str) -> bool:
    return any(token in _ZONE_REGEXES for token in _tokenize_format(pattern))


def has_time_of_day(time_format: str) -> bool:
    return time_format in _NAMED_FORMAT_REGEXES or any(token[0] in "Hh" for token in _tokenize_format(time_format))


def _tokenize_format(pattern: str) -> list[str]:
    return [match.group() for match in _TOKEN_REGEX.finditer(strip_weekday(pattern))]


def _is_field(token: str) -> bool:
    return token[0] in "{}#" or (token[0].isascii() and token[0].isalpha())


def _has_balanced_brackets(tokens: list[str]) -> bool:
    depths = list(accumulate((token == "[") - (token == "]") for token in tokens))
    return min(depths) >= 0 and depths[-1] == 0


def _escape_token(token: str) -> str:
    text = (token[1:-1] or "'") if token.startswith("'") else token
    return re.sub(r"[.^$*+?()\[\]{}|\\]", r"\\\g<0>", text)


def _convert_strftime(time_format: str) -> str:
    def translate_directive(match: re.Match[str]) -> str:
        directive = match.group(1)
        if directive is None:
            return f"'{match.group()}'"
        if directive not in _SPARK_FIELD_BY_STRFTIME:
            raise InputError(
                f"{format_option('time_format', time_format)} cannot be used: %{directive} is not supported."
            )
        return _SPARK_FIELD_BY_STRFTIME[directive]

    return re.sub(r"%-?(.)|[A-Za-z\[\]{}#]+", translate_directive, time_format)
