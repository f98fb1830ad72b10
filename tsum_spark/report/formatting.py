"""Formatting conditions, counts and shares as text."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from ipaddress import ip_network

import numpy as np

from tsum_spark.hierarchy.published_ranges import find_provider
from tsum_spark.masking import MASK, is_secret_name, mask_secrets
from tsum_spark.report.user_agents import find_user_agent_name
from tsum_spark.results.condition import Condition, JsonScalar

_MAX_VALUE_LENGTH = 250  # user agents share their first 100 characters or so, and nearly all fit in this
_HEAD_LENGTH, _TAIL_LENGTH = 140, 80
MAX_BRIEF_CHARS = 70
_MAX_SET_MEMBERS, _MAX_SET_ADDRESSES = 5, 2
# A registry allocates nothing wider than these, so a shorter common prefix says nothing about an owner.
_MIN_COMMON_PREFIX = {4: 8, 6: 24}

_TIMESTAMP_REGEX = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d(?::(?!00)\d\d)?)(?::00)?")
_DIGEST_REGEX = re.compile(r" \[#[0-9a-f]{4}\]")


def escape_control_characters(text: str) -> str:
    """Replace control characters, which could repaint a terminal or reorder a line, with visible escapes."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def sanitize_text(text: str) -> str:
    """Mask secrets and escape control characters. Every renderer passes all its text through this."""
    return escape_control_characters(mask_secrets(text))


def shorten_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def format_value(value: JsonScalar, column: str = "") -> str:
    if is_secret_name(column):  # only in results of release 0.2.0 and earlier
        return MASK
    if not isinstance(value, str):
        return "(missing)" if value is None else json.dumps(value)
    short = _truncate_value(mask_secrets(value))  # truncation could cut a secret from its name
    return f'"{short}"' if not short or short != short.strip() or "," in short else short


def _truncate_value(value: str) -> str:
    """Replace the middle of a long value with a digest, so that different values never print alike."""
    if len(value) <= _MAX_VALUE_LENGTH:
        return value
    return f"{value[:_HEAD_LENGTH]}…[#{_compute_digest(value)[:8]}]…{value[-_TAIL_LENGTH:]}"


def _compute_digest(value: str) -> str:
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()


def format_condition(condition: Condition, is_whole: bool = False) -> str:
    """Unless `is_whole`, a large set is cut to its first members, and a set of addresses to its size and prefix."""
    column, level, value = condition.column, condition.level, condition.value
    subject = column if level == column else f"{column} ({level})"
    if is_secret_name(column) or is_secret_name(level):  # only in results of release 0.2.0 and earlier
        return f"{subject} = {MASK}"
    if not isinstance(value, list):
        return f"{subject} {condition.op} {format_named_value(value)}"
    if condition.op == "range":
        interval = format_interval(value[0], value[1])
        return f"{column} {'from' if ' ' in interval else '='} {interval}"
    if not is_whole and len(value) > _MAX_SET_ADDRESSES and (addresses := format_addresses(value)):
        return f"{column} = {addresses}"
    shown = value if is_whole or len(value) <= _MAX_SET_MEMBERS else value[: _MAX_SET_MEMBERS - 2]
    suffix = f", … {len(value) - len(shown):,} more" if len(shown) < len(value) else ""
    return f"{subject} in {{{', '.join(map(format_named_value, shown))}{suffix}}}"


def format_brief_condition(condition: Condition) -> str:
    """Format a condition for a sentence, where it need not be told from every other."""
    return shorten_text(_DIGEST_REGEX.sub("", format_condition(condition)), MAX_BRIEF_CHARS)


def format_named_value(value: JsonScalar, column: str = "") -> str:
    """Name a user agent's browser or bot. The digest distinguishes user agents that have the same name."""
    name = find_user_agent_name(value) if isinstance(value, str) else None
    return f"{format_value(name)} [#{_compute_digest(str(value))[:4]}]" if name else format_value(value, column)


def format_user_agent(text: str) -> str:
    return format_value(find_user_agent_name(text) or text)


def format_addresses(values: Sequence[JsonScalar], host_count: int | None = None) -> str | None:
    """Describe addresses or CIDRs by their number, and their owner or common prefix; None if a value is neither.

    `host_count` is how many addresses were seen in them, if that is known.
    """
    try:
        networks = [ip_network(str(value)) for value in values]
    except ValueError:
        return None
    has_hosts_only = all(network.num_addresses == 1 for network in networks)
    provider, *other_providers = {provider and provider.title for provider in map(find_provider, networks)}
    owner = None if other_providers else provider
    if len(networks) <= _MAX_SET_ADDRESSES:
        description = " and ".join(map(str, values)) + (f" ({owner})" if owner else "")
    else:
        common = networks[0]
        while common.prefixlen and not all(other[0] in common and other[-1] in common for other in networks):
            common = common.supernet()
        prefix = f" in {common}" if common.prefixlen >= _MIN_COMMON_PREFIX[common.version] else ""
        noun = "addresses" if has_hosts_only else "networks"
        description = f"{len(networks):,} {noun}{f' of {owner}' if owner else prefix}"
    if has_hosts_only or not host_count:
        return description
    return f"{host_count:,} address{'es' * (host_count > 1)} in {description}"


def format_interval(low: JsonScalar, high: JsonScalar) -> str:
    """As `format_range`, but whole days are named by their dates: the first, "through" the last."""
    start, end = (_TIMESTAMP_REGEX.fullmatch(str(edge)) for edge in (low, high))
    if not (start and end and start[2] == end[2] == "00:00" and start[1] < end[1]):
        return format_range(low, high)
    last = str(date.fromisoformat(end[1]) - timedelta(days=1))
    return last if last == start[1] else f"{start[1]} through {last}"


def format_range(low: JsonScalar, high: JsonScalar) -> str:
    """Format a range. Times omit zero seconds, and the end date if it equals the start date."""
    start, end = (_TIMESTAMP_REGEX.fullmatch(str(edge)) for edge in (low, high))
    if not (start and end):
        return " to ".join(format_value(edge).removesuffix(".0") for edge in (low, high))
    return f"{start[1]} {start[2]} to {end[2] if end[1] == start[1] else f'{end[1]} {end[2]}'}"


def format_pattern(conditions: Iterable[Condition]) -> str:
    return ", ".join(map(format_condition, conditions))


def format_count(count: float) -> str:
    """Format a number in full from 100 up, and below that to three significant digits, without an exponent."""
    return f"{count:,.0f}" if abs(count) >= 100 else np.format_float_positional(count, 3, fractional=False, trim="-")


def format_count_with_noun(count: float, noun: str) -> str:
    return f"{format_count(count)} {noun}{'' if count == 1 else 's'}"


def format_amount(count: float, weight: str | None) -> str:
    """A weight named by a plural, such as `clicks`, is its own unit."""
    if not weight:
        return format_count_with_noun(count, "row")
    return f"{format_count(count)} {'' if weight.endswith('s') else 'in '}{weight}"


def format_cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"{cost:,.2f}"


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
