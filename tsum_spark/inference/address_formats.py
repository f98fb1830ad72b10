"""Inference of how a column's IP addresses are written: alone, with a port, or in a forwarding chain."""

import re
from collections.abc import Iterable
from functools import reduce
from ipaddress import ip_address

from tsum_spark.inference.column_types import InferredAddress

# The regular expressions in this module mean the same in Python and in Java.
ADDRESS_REGEX = r"\d+\.\d+\.\d+\.\d+|[\da-f]{0,4}(?::[\da-f]{0,4}){2,7}(?:\.\d+\.\d+\.\d+)?"
PORT_REGEX = r"(?::\d{1,5})?"
# IPv4-mapped addresses, and those that NAT64 translated with its well-known prefix (RFC 6052).
MAPPED_PREFIX_REGEX = "(?:[0:]+:ffff:|0?0?64:ff9b:[0:]*:)"
HEX_MAPPED_REGEX = rf"{MAPPED_PREFIX_REGEX}[\da-f]{{1,4}}:[\da-f]{{1,4}}"

# IIS writes a space as "+", and CloudFront as "%20". nginx writes a quote as \x22.
_SEPARATOR_REGEX = re.compile(r"""(?:[\s;+"'\[\]]|%20|\\x22)+""")
_ENTRY_REGEX = re.compile(rf"(?:for=)?({ADDRESS_REGEX}){PORT_REGEX}", re.IGNORECASE | re.ASCII)
# What is left of "[::1]:80", the placeholders of proxies, and the other parameters of a Forwarded header.
_FILLER_REGEX = re.compile(r"|:\d+|-|null|(?:for=)?(?:unknown|_[\w.-]+)?|(?:proto|host|by)=.*", re.IGNORECASE)
_EXPANDED_MAPPING_REGEX = re.compile(rf"(?!::ffff:\d+\.){MAPPED_PREFIX_REGEX}(?:\w+:\w+|[\d.]+\.\d+)", re.IGNORECASE)


def infer_address_format(text: str) -> InferredAddress | None:
    """Return the format of `text`, or None if it is neither an address nor a chain that ends in one."""
    addresses: list[str] = []
    # A client can put anything at the left end of a chain, so parsing starts on the right and stops at other text.
    for entry in reversed(text.split(",")):
        tokens = [token for token in _SEPARATOR_REGEX.split(entry) if not _FILLER_REGEX.fullmatch(token)]
        parsed = [address for token in tokens if (address := _parse_address(token))]
        if len(parsed) < len(tokens):
            break
        addresses += parsed
    if not addresses:
        return None
    return InferredAddress(
        is_embedded=addresses != [text],
        has_chains=len(addresses) > 1,
        has_expanded_mapping=any(map(_EXPANDED_MAPPING_REGEX.fullmatch, addresses)),
    )


def combine_address_formats(formats: Iterable[InferredAddress]) -> InferredAddress:
    """Return the type that reads values in all of `formats`."""
    return reduce(InferredAddress.merge, set(formats), InferredAddress())


def _parse_address(token: str) -> str | None:
    """Return `token` without its port, or None if it is not a valid address."""
    if not (match := _ENTRY_REGEX.fullmatch(token)):
        return None
    try:
        ip_address(match[1])
    except ValueError:
        return None
    return match[1]
