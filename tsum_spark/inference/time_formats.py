"""Inference of a column's time formats from its values."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from tsum_spark.inference.column_types import DateOrder, InferredTime
from tsum_spark.inference.time_patterns import (
    EPOCH_UNITS,
    ISO,
    ISO_OFFSET,
    MONTHS,
    SERIAL,
    build_time_regex,
    get_date_order,
)

# Placeholders in a pattern for a day and a month whose order is not known yet.
FIRST_FIELD, SECOND_FIELD = "{first}", "{second}"

_MONTH_NAME_REGEX = "(?P<month>" + "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + ")"
_YEAR_REGEX = r"(?P<year>\d{4}|\d\d)"
_DATE_TEMPLATES = {
    r"(?:19|20)\d\d(?P<a>[-/.])\d\d?(?P=a)\d\d?": "yyyy{a}M{a}d",
    rf"\d\d?(?P<a>[-/.])\d\d?(?P=a){_YEAR_REGEX}": "{first}{a}{second}{a}{year}",
    rf"(?P<c> ?)\d\d?(?P<a>\.? |[-/]|){_MONTH_NAME_REGEX}(?P<b>,? |[-/]|){_YEAR_REGEX}": "{c}d{a}{month}{b}{year}",
    rf"{_MONTH_NAME_REGEX}(?P<a>\.? |  |[-/])\d\d?(?P<b>,? |[-/]){_YEAR_REGEX}": "{month}{a}d{b}{year}",
    rf"{_MONTH_NAME_REGEX} \d\d?(?:st|nd|rd|th)(?P<b>,? ){_YEAR_REGEX}": "{month} d['st']['nd']['rd']['th']{b}{year}",
}
_WEEKDAY_REGEX = r"(?P<weekday>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_TIME_OF_DAY_REGEX = (
    r"(?:(?P<separator>,? {1,2}|[T:_]| at | @ )\d\d?:\d\d(?::\d\d(?:(?P<point>[.,])\d{1,9})?)?"
    r"(?:(?P<meridiem>\s?)[AP]M)?(?:(?P<gap> ?)(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?"
)
_DATETIME_TEMPLATES = {
    re.compile(_WEEKDAY_REGEX + date + _TIME_OF_DAY_REGEX, re.IGNORECASE): template
    for date, template in _DATE_TEMPLATES.items()
}

# C's asctime, which strftime's %c and `date` write. The year is last, and a space pads the day.
_ASCTIME_REGEX = re.compile(r"\w{3} \w{3} [ \d]?\d \d\d:\d\d:\d\d (?:(?P<zone>UTC|GMT|[+-]\d{4}) )?\d{4}", re.ASCII)

# Digits are times only in a column that is declared or named as one of times. Epochs and serial numbers are
# recognized from 1998 to 2049.
_MIN_SERIAL_DAYS, _MAX_SERIAL_DAYS = 35_796, 54_789
_SERIAL_REGEX = re.compile(r"\d{5}(?:[.,]\d+)?", re.ASCII)
_EPOCH_REGEX = re.compile(r"(?:9\d{8}|1\d{9}|2[0-4]\d{8})((?:\d{3}){0,3})(?:\.\d*)?")
_COMPACT_FORMATS = ("yyyyMMdd", "yyyyMMddHHmmss")
_COMPACT_HOUR_FORMAT = "yyyyMMddHH"  # as long as an epoch, but few epochs match it
_BASIC_ISO_FORMATS = ("yyyyMMdd'T'HHmmss", "yyyyMMdd'T'HHmmssX")
_FORMAT_REGEXES = {
    time_format: re.compile(build_time_regex(time_format), re.ASCII)
    for time_format in (ISO, ISO_OFFSET, *_COMPACT_FORMATS, _COMPACT_HOUR_FORMAT, *_BASIC_ISO_FORMATS)
}


def infer_time_formats(texts: Iterable[str], digits_are_times: bool = True) -> dict[str, str]:
    """Return the format of each of `texts` that is a time. `digits_are_times` admits epochs and compact dates."""
    return {text: time_format for text in texts if (time_format := _infer_time_format(text, digits_are_times))}


def _infer_time_format(text: str, digits_are_times: bool) -> str | None:
    if _FORMAT_REGEXES[ISO].match(text):
        return ISO if len(text) > len("2026-03-10") else "yyyy-MM-dd"
    compact = _COMPACT_FORMATS if digits_are_times and text.startswith(("19", "20")) else ()
    for time_format in (ISO_OFFSET, *_BASIC_ISO_FORMATS, *compact):
        if _FORMAT_REGEXES[time_format].match(text):
            return time_format
    if epoch := _EPOCH_REGEX.fullmatch(text):
        return list(EPOCH_UNITS)[len(epoch[1]) // 3] if digits_are_times else None
    if match := _ASCTIME_REGEX.fullmatch(text):
        return f"EEE MMM [ ]d H:mm:ss {_choose_zone_field(match['zone']) + ' ' if match['zone'] else ''}yyyy"
    for regex, template in _DATETIME_TEMPLATES.items():
        if match := regex.fullmatch(text):
            return _fill_format_template(template, match.groupdict())
    return None


def combine_time_formats(format_by_text: Mapping[str, str]) -> InferredTime:
    """Return the type of a column, given the format of each of its values."""
    formats = set(format_by_text.values())
    if formats == {"epoch"} and all(
        text.startswith("20") and _FORMAT_REGEXES[_COMPACT_HOUR_FORMAT].match(text) for text in format_by_text
    ):
        return InferredTime((_COMPACT_HOUR_FORMAT,))
    # A format with a time of day covers the bare date too, which is how some exporters write midnight.
    covered = {time_format.partition("[")[0] for time_format in formats if "[" in time_format}
    covered |= {"yyyy-MM-dd"} if ISO in formats else set()
    orders = Counter(
        _infer_date_order(text) for text, time_format in format_by_text.items() if FIRST_FIELD in time_format
    )
    return InferredTime(tuple(sorted(formats - covered)), choose_date_order(orders["day-first"], orders["month-first"]))


def matches_time_format(text: str, time_format: str) -> bool:
    """Test whether `text` is in `time_format`. An epoch or serial number must also be in the plausible range."""
    if time_format in EPOCH_UNITS:
        return _infer_time_format(text, digits_are_times=True) == time_format
    if time_format == SERIAL:
        return parse_serial(text) is not None
    return re.match(build_time_regex(time_format), text, re.ASCII) is not None


def apply_time_format(texts: Collection[str], inferred: InferredTime | None, time_format: str) -> InferredTime | None:
    """Put the user's `time_format` first in the type of a column, unless its values speak against that.

    Args:
        texts: The column's distinct values.
        inferred: Their type without `time_format`, which is returned if no value matches that.
        time_format: A normalized format.
    """
    has_other_order = inferred and inferred.order and get_date_order(time_format) not in (None, inferred.order)
    # Any number matches the regex of these formats, so they are only for columns that nothing else can read.
    if has_other_order or (inferred and time_format in (*EPOCH_UNITS, SERIAL)):
        return inferred
    regex = re.compile(build_time_regex(time_format), re.ASCII)
    unmatched = [text for text in texts if not regex.match(text)]
    if len(unmatched) == len(texts):
        return inferred
    others = combine_time_formats(infer_time_formats(unmatched))
    return replace(others, formats=(time_format, *others.formats))


def parse_serial(text: str) -> float | None:
    """Parse `text` as a spreadsheet's serial number of days, or return None if it is not a plausible one."""
    days = float(text.replace(",", ".")) if _SERIAL_REGEX.fullmatch(text) else 0
    return days if _MIN_SERIAL_DAYS <= days < _MAX_SERIAL_DAYS else None


def choose_date_order(day_first: int, month_first: int) -> DateOrder | None:
    """Choose by the number of values that show each order. Up to 5% in the other order count as malformed."""
    if day_first > 20 * month_first:
        return "day-first"
    return "month-first" if month_first > 20 * day_first else None


def apply_date_order(time_format: str, order: DateOrder) -> str:
    """Replace the placeholders in `time_format` with the day and the month, in `order`."""
    first, second = "dM" if order == "day-first" else "Md"
    return time_format.replace(FIRST_FIELD, first).replace(SECOND_FIELD, second)


def _infer_date_order(text: str) -> DateOrder | None:
    first, second = map(int, re.findall(r"\d+", text)[:2])
    if second <= 12 < first <= 31:
        return "day-first"
    return "month-first" if first <= 12 < second <= 31 else None


def _fill_format_template(template: str, parts: dict[str, str | None]) -> str | None:
    year = "y" * len(parts.get("year") or "")
    if FIRST_FIELD in template and parts["a"] != "/" and year == "yy" and parts["separator"] is None:
        return None  # 1.2.26 is more often a version, and 12-10-26 a code
    month = "MMM" if len(parts.get("month") or "") == 3 else "MMMM"
    date = template.format_map({**parts, "first": FIRST_FIELD, "second": SECOND_FIELD, "year": year, "month": month})
    date = ("EEE " if parts["weekday"] else "") + date
    if parts["separator"] is None:
        return date
    separator = re.sub("[A-Za-z]+", r"'\g<0>'", parts["separator"])
    hour, meridiem = ("H", "") if parts["meridiem"] is None else ("h", parts["meridiem"] + "a")
    fraction = f"[{parts['point']}SSSSSSSSS]" if parts["point"] else ""
    time = f"{separator}{hour}:mm[:ss{fraction}]{meridiem}"
    return f"{date}{time}{parts['gap']}{_choose_zone_field(parts['zone'])}" if parts["zone"] else f"{date}[{time}]"


def _choose_zone_field(zone: str) -> str:
    return "z" if zone.upper() in ("UTC", "GMT") else "XXX" if ":" in zone else "X"
