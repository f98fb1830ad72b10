"""Formatting conditions, counts and shares as text."""

import hashlib
import json
import re
from collections.abc import Iterable

from tsum_spark.masking import MASK, is_secret_name, mask_secrets
from tsum_spark.report.user_agents import find_user_agent_name
from tsum_spark.results.condition import Condition, JsonScalar

MAX_VALUE_LENGTH = 250  # user agents share their first 100 characters or so, and nearly all fit in this
_HEAD_LENGTH, _TAIL_LENGTH = 140, 80
_MAX_SET_MEMBERS, _TRUNCATED_SET_MEMBERS = 20, 3

_MINUTE_TIMESTAMP_REGEX = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d)(?::00)?")


def escape_control_characters(text: str) -> str:
    """Replace control characters, which could repaint a terminal or reorder a line, with visible escapes."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def sanitize_text(text: str) -> str:
    """Mask secrets and escape control characters. Every renderer passes all its text through this."""
    return escape_control_characters(mask_secrets(text))


def format_value(value: JsonScalar) -> str:
    if not isinstance(value, str):
        return "(missing)" if value is None else json.dumps(value)
    short = _truncate_value(mask_secrets(value))  # truncation could cut a secret from its name
    return f'"{short}"' if not short or short != short.strip() or "," in short else short


def _truncate_value(value: str) -> str:
    """Replace the middle of a long value with a digest, so that different values never print alike."""
    if len(value) <= MAX_VALUE_LENGTH:
        return value
    return f"{value[:_HEAD_LENGTH]}…[#{_compute_digest(value)[:8]}]…{value[-_TAIL_LENGTH:]}"


def _compute_digest(value: str) -> str:
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()


def format_condition(condition: Condition) -> str:
    column, level, value = condition.column, condition.level, condition.value
    subject = column if level == column else f"{column} ({level})"
    if is_secret_name(column) or is_secret_name(level):  # only in results of release 0.2.0 and earlier
        return f"{subject} = {MASK}"
    if not isinstance(value, list):
        return f"{subject} {condition.op} {_format_condition_value(value)}"
    if condition.op == "range":
        return f"{column} from {format_range(value[0], value[1])}"
    shown = value if len(value) <= _MAX_SET_MEMBERS else value[:_TRUNCATED_SET_MEMBERS]
    suffix = f", … {len(value) - len(shown):,} more" if len(shown) < len(value) else ""
    return f"{subject} in {{{', '.join(map(_format_condition_value, shown))}{suffix}}}"


def _format_condition_value(value: JsonScalar) -> str:
    """Name a user agent's browser or bot. The digest distinguishes user agents that have the same name."""
    name = find_user_agent_name(value) if isinstance(value, str) else None
    return f"{format_value(name)} [#{_compute_digest(str(value))[:4]}]" if name else format_value(value)


def format_range(low: JsonScalar, high: JsonScalar) -> str:
    """Format a range. Times omit zero seconds, and the end date if it equals the start date."""
    start, end = (_MINUTE_TIMESTAMP_REGEX.fullmatch(str(edge)) for edge in (low, high))
    if not (start and end):
        return f"{format_value(low)} to {format_value(high)}"
    return f"{start[1]} {start[2]} to {end[2] if end[1] == start[1] else f'{end[1]} {end[2]}'}"


def format_pattern(conditions: Iterable[Condition]) -> str:
    return ", ".join(map(format_condition, conditions))


def format_count(count: float) -> str:
    return f"{count:,.0f}" if count == int(count) or abs(count) >= 100 else f"{count:.3g}"


def format_count_with_noun(count: float, noun: str) -> str:
    return f"{format_count(count)} {noun}{'' if count == 1 else 's'}"


def format_amount(count: float, weight: str | None) -> str:
    return f"{format_count(count)} in {weight}" if weight else format_count_with_noun(count, "row")


def format_share(share: float) -> str:
    """Format a percentage. Only exactly 0 and 1 print as 0.0% and 100.0%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def format_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×" if ratio >= 2 else f"{ratio:.2f}×"


def format_estimate(count: float) -> str:
    """Format an expected count, rounded to an integer or to two significant digits."""
    return format_count(round(count) if abs(count) >= 10 else float(f"{count:.2g}"))
