"""SQL that extracts the client's address from a value with a port, a forwarding chain or an IPv4 mapping."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from tsum_spark.hierarchy.network_regex import (
    build_hex_mapped_regex,
    build_v4_ranges_regex,
    build_v6_network_regex,
    to_address_range,
)
from tsum_spark.hierarchy.networks import Network
from tsum_spark.inference.address_formats import ADDRESS_REGEX, HEX_MAPPED_REGEX, MAPPED_PREFIX_REGEX, PORT_REGEX
from tsum_spark.inference.column_types import InferredAddress
from tsum_spark.spark.sql import to_regex_literal

_V6_LOOPBACK = IPv6Network("::1")
_V6_LOOPBACK_REGEX = r"[0:]+:0*1(?![\w:.])"  # a general network's regex would list each position of "::"
# RFC 1918, loopback, link-local, shared (RFC 6598, which clouds use for load balancers and pods) and unique local
# addresses. Python's `is_private` also has the documentation ranges.
INTERNAL_NETWORKS = (
    *map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "169.254.0.0/16")),
    *(IPv4Network("100.64.0.0/10"), _V6_LOOPBACK, IPv6Network("fe80::/10"), IPv6Network("fc00::/7")),
)

# In a Forwarded header, the addresses after by= and host= are the proxy's and the server's. nginx logs " as \x22.
_ENTRY_START_REGEX = r"(?:(?<![\w.:%]|(?:by|host)=(?:\\x22|\x22)?\[?)|(?<=%20|for=\\x22))"
# A proxy that hides its client (RFC 7239, section 6) still ends the part of a chain that can be trusted.
_HIDDEN_CLIENT_REGEX = r"unknown|(?<=for=|for=\x22|for=\\x22)_[\w.-]+"


def build_client_address_sql(text_sql: str, address_format: InferredAddress, trusted_proxies: Sequence[Network]) -> str:
    """Build SQL for the client's address as text. A value without an address is left as it is.

    Args:
        text_sql: SQL for the raw value.
        address_format: Which forms the values have. Plain addresses are not parsed.
        trusted_proxies: The networks to skip in a chain, besides the internal ones.
    """
    sql = text_sql
    if address_format.is_embedded:
        proxy = _build_networks_regex([*INTERNAL_NETWORKS, *trusted_proxies], address_format.has_expanded_mapping)
        # Proxies append on the right, and a client can forge what is left of its own entry. The greedy alternative
        # finds the last entry that is not a proxy; if there is none, the lazy one finds the first.
        entry = rf"(?:.*{_ENTRY_START_REGEX}(?!{proxy})|.*?{_ENTRY_START_REGEX})(?:::ffff:(?=\d+\.))?"
        regex = rf"(?is)^{entry}({ADDRESS_REGEX}|{_HIDDEN_CLIENT_REGEX}){PORT_REGEX}(?![\w.:]).*"
        sql = f"regexp_replace({sql}, {to_regex_literal(regex)}, '$1')"
    return _build_unmapped_sql(sql) if address_format.has_expanded_mapping else sql


def build_dotted_sql(integer_sql: str) -> str:
    """Build SQL that formats the IPv4 address `integer_sql` as text, or gives null for null."""
    return " || '.' || ".join(f"string(shiftright({integer_sql}, {shift}) & 255)" for shift in (24, 16, 8, 0))


def _build_networks_regex(networks: Sequence[Network], has_hex_mapping: bool) -> str:
    v4_networks = list(collapse_addresses(network for network in networks if isinstance(network, IPv4Network)))
    regexes = [f"(?:{MAPPED_PREFIX_REGEX})?{build_v4_ranges_regex(map(to_address_range, v4_networks))}"]
    regexes += [
        _V6_LOOPBACK_REGEX if network == _V6_LOOPBACK else build_v6_network_regex(network)
        for network in networks
        if isinstance(network, IPv6Network)
    ]
    if has_hex_mapping:
        regexes += [f"{MAPPED_PREFIX_REGEX}(?:{'|'.join(map(build_hex_mapped_regex, v4_networks))})(?![.:])"]
    return "|".join(regexes)


def _build_unmapped_sql(address_sql: str) -> str:
    """Convert any form of an IPv4-mapped address to the dotted IPv4 form."""
    groups = [f"lpad(split_part(a, ':', {index}), 4, '0')" for index in (-2, -1)]
    dotted = build_dotted_sql(f"bigint(conv({' || '.join(groups)}, 16, 10))")
    is_hex = "a RLIKE " + to_regex_literal(rf"(?i)^{HEX_MAPPED_REGEX}\z")
    dotted_prefix = to_regex_literal(rf"(?i)^{MAPPED_PREFIX_REGEX}(?=\d+\.)")
    # The lambda binds the address to a name, so that its SQL appears once.
    return f"transform(array({address_sql}), a -> IF({is_hex}, {dotted}, regexp_replace(a, {dotted_prefix}, '')))[0]"
