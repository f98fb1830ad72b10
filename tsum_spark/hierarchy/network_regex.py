"""Java regular expressions for sets of IP addresses, so that one test on an address's text selects many networks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Network, IPv6Network
from itertools import groupby
from typing import TypeAlias

AddressRange: TypeAlias = tuple[int, int]  # the first and the last address

_HEX_DIGITS = "0123456789abcdef"
_ANY_GROUP_REGEX = r"[\da-f]{1,4}"
_GROUP_BITS = 16
_GROUP_COUNT = 8


def build_v4_ranges_regex(ranges: Iterable[AddressRange], bits: int = 32) -> str:
    """Build a regex that matches at the start of a dotted IPv4 address if it is in one of the disjoint `ranges`.

    It is a trie of octets, so common prefixes are tested once. The recursion passes ranges of the last `bits` bits.
    """
    suffix_bits = bits - 8
    max_suffix = (1 << suffix_bits) - 1
    suffixes_by_octet = defaultdict(list)
    for first, last in ranges:
        for octet in range(first >> suffix_bits, (last >> suffix_bits) + 1):
            start = octet << suffix_bits
            suffixes_by_octet[octet].append((max(first - start, 0), min(last - start, max_suffix)))
    octets_by_suffix_regex = defaultdict(list)
    for octet, suffixes in sorted(suffixes_by_octet.items()):
        is_full = suffixes == [(0, max_suffix)]
        octets_by_suffix_regex["" if is_full else build_v4_ranges_regex(suffixes, suffix_bits)].append(octet)
    return _join_alternatives(
        [_format_octets(octets, suffix_bits == 0) + regex for regex, octets in octets_by_suffix_regex.items()]
    )


def build_v6_network_regex(network: IPv6Network) -> str:
    """Build a regex that matches at the start of a lowercase address in `network`, whichever zeros it omits."""
    group_ranges = _list_group_ranges(network)[: max(-(-network.prefixlen // _GROUP_BITS), 1)]
    groups = [_build_group_regex(*group_range) for group_range in group_ranges]
    free_count = _GROUP_COUNT - len(groups)
    forms = [":".join(groups) + r"\b"]
    # "::" stands for the zero groups from `start` to `end`; the number of groups after it says where that is.
    for start in range(len(groups)):
        for end in range(start + 1, len(groups) + 1):
            if group_ranges[end - 1][0]:
                break
            if end < len(groups):
                tail = ":".join([*groups[end:], *[_ANY_GROUP_REGEX] * free_count])
            else:
                tail = f"(?:{_ANY_GROUP_REGEX}(?::{_ANY_GROUP_REGEX}){{0,{free_count - 1}}})?" if free_count else ""
            forms.append(f"{':'.join(groups[:start])}::{tail}" + r"(?![\w:])")
    return _join_alternatives(forms)


def build_hex_mapped_regex(network: IPv4Network) -> str:
    """Build a regex for the last two groups of an address in `network` that is mapped as in ::ffff:c000:201."""
    return ":".join(_build_group_regex(*group_range) for group_range in _list_group_ranges(network)) + r"\b"


def to_address_range(network: IPv4Network | IPv6Network) -> AddressRange:
    """Return the first and last address of `network`, as integers."""
    return int(network.network_address), int(network.broadcast_address)


def _format_octets(octets: Sequence[int], is_last: bool) -> str:
    decades = groupby(octets, lambda octet: octet // 10)
    alternatives = [f"{tens or ''}{_format_hex_digits([octet % 10 for octet in decade])}" for tens, decade in decades]
    return _join_alternatives(alternatives) + (r"\b" if is_last else r"\.")


def _format_hex_digits(digits: Sequence[int]) -> str:
    """Build a character class of the ascending `digits`."""
    text = "".join(_HEX_DIGITS[digit] for digit in digits)
    for run, shorthand in (("0123456789", r"\d"), ("abcdef", "a-f")):
        text = text.replace(run, shorthand)
    return text if len(digits) == 1 or text == r"\d" else f"[{text}]"


def _list_group_ranges(network: IPv4Network | IPv6Network) -> list[tuple[int, int]]:
    first, last = to_address_range(network)
    shifts = range(network.max_prefixlen - _GROUP_BITS, -1, -_GROUP_BITS)
    return [((first >> shift) & 0xFFFF, (last >> shift) & 0xFFFF) for shift in shifts]


def _build_group_regex(low: int, high: int) -> str:
    """Match a group from `low` to `high`, which differ in their last bits only. Leading zeros are optional."""
    regex = ""
    for shift in (12, 8, 4, 0):
        regex += _format_hex_digits(range((low >> shift) & 15, ((high >> shift) & 15) + 1))
        regex += "?" if shift and not low >> shift else ""
    return regex


def _join_alternatives(regexes: Sequence[str]) -> str:
    return regexes[0] if len(regexes) == 1 else f"(?:{'|'.join(regexes) or '(?!)'})"
