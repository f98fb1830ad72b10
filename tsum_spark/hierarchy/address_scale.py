"""SQL for IP addresses as numbers, for their prefixes, and for the rows in any network."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from pyspark.sql import types as T

from tsum_spark.hierarchy.client_address import INTERNAL_NETWORKS, build_client_address_sql, build_dotted_sql
from tsum_spark.hierarchy.graph import Level
from tsum_spark.hierarchy.levels import build_parsed_level, build_string_sql, disambiguate_level_name
from tsum_spark.hierarchy.network_regex import (
    AddressRange,
    build_v4_ranges_regex,
    build_v6_network_regex,
    to_address_range,
)
from tsum_spark.hierarchy.networks import Network
from tsum_spark.inference.address_formats import HEX_MAPPED_REGEX, MAPPED_PREFIX_REGEX
from tsum_spark.inference.column_types import InferredAddress
from tsum_spark.results.condition import Condition, Predicate
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import join_with_and, to_regex_literal

PREFIX_LENGTHS_BY_LEVEL = {"subnet": (24, 64), "network": (16, 48), "block": (8, 32)}  # in IPv4 and in IPv6
# A regex is faster than a binary search for few IPv4 ranges. Java resets each of its groups for each row, so its time
# grows with the number of ranges.
MAX_REGEX_RANGES = 2000

_DOTTED_QUAD_REGEX = r"((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}"
_DUAL_STACK_PREFIX_REGEX = "(?i:::ffff:)"  # a dual-stack server logs an IPv4 client as ::ffff:10.1.2.3
_HEX_GROUP_REGEX = r"\p{XDigit}{1,4}"
_MAX_SEVEN_GROUPS_REGEX = r"(?!(:*+[^:.]++){7}[.:]++[^:])"
# These two are equivalent. The first is short, for a `where`; the second is twice as fast, for all rows.
_IPV4_SHORT_REGEX = rf"^{_DUAL_STACK_PREFIX_REGEX}?{_DOTTED_QUAD_REGEX}\z"
_IPV4_REGEX = f"^{_DUAL_STACK_PREFIX_REGEX}?" + r"\.".join([r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"] * 4) + r"\z"
_IPV6_REGEX = (
    rf"^(?!(?i:{MAPPED_PREFIX_REGEX}\d+\.|{HEX_MAPPED_REGEX}\z))(({_HEX_GROUP_REGEX}:)"
    rf"{{6}}({_HEX_GROUP_REGEX}:{_HEX_GROUP_REGEX}|{_DOTTED_QUAD_REGEX})"
    rf"|{_MAX_SEVEN_GROUPS_REGEX}({_HEX_GROUP_REGEX}(:{_HEX_GROUP_REGEX}){{0,6}})?::(({_HEX_GROUP_REGEX}:)"
    rf"{{0,6}}({_HEX_GROUP_REGEX}|{_DOTTED_QUAD_REGEX}))?)\z"
)
_ZERO_PADDING_REGEX = r"\b0*(?=\w{4}\b)"
_REDUNDANT_ZEROS_REGEX = r"(^|:)0[0:]*$|\b0+\B"


@dataclass(frozen=True)
class AddressScale:
    """IP addresses as text, in `address_format`. Of a forwarding chain, the address is the client's."""

    column: ColumnRef
    address_format: InferredAddress = InferredAddress()  # noqa: RUF009 (it is frozen)
    trusted_proxies: tuple[Network, ...] = ()

    @property
    def address(self) -> str:
        """SQL for the address as text, without a port or the other entries of a chain."""
        return build_client_address_sql(self.column.sql, self.address_format, self.trusted_proxies)

    @property
    def proxy_networks(self) -> tuple[Network, ...]:
        """The networks that must not be blocked: `trusted_proxies`, and the internal ones if there are chains."""
        return (*self.trusted_proxies, *(INTERNAL_NETWORKS if self.address_format.has_chains else ()))

    @property
    def v4(self) -> str:
        """SQL for the address as a BIGINT; null unless it is IPv4."""
        octets = " + ".join(f"{self._build_octet_sql(index)} * {256 ** (3 - index)}L" for index in range(4))
        return f"IF({self._is_v4_sql}, {octets}, NULL)"

    @property
    def v6(self) -> str:
        """SQL for the first 64 bits as a signed BIGINT; null unless it is IPv6."""
        digits = f"replace({self._build_v6_groups_sql(4)}, ':')"
        return f"IF({self._is_v6_sql}, CAST(conv({digits}, 16, -10) AS BIGINT), NULL)"

    @property
    def parsing_sql(self) -> tuple[tuple[str, ...], ...]:
        """The costly parts of the scale's SQL, to precompute in a cached frame, each with its shorter forms."""
        return (self.v4,), (self._is_v4_sql,), *([] if self.address == self.column.sql else [(self.address,)])

    def select_network(self, network: Network) -> Predicate:
        """Select the rows in `network`: any IPv4 prefix, or an IPv6 prefix of at most 64 bits."""
        names = {lengths[network.version == 6]: name for name, lengths in PREFIX_LENGTHS_BY_LEVEL.items()}
        level_name = disambiguate_level_name(self.column, names.get(network.prefixlen, "prefix"))
        where = self._build_v4_filter(network) if isinstance(network, IPv4Network) else self._build_v6_filter(network)
        return Predicate(Condition(self.column.name, level_name, "=", str(network)), where)

    def build_prefix_level(self, name: str) -> Level:
        """Build the level `name` of `PREFIX_LENGTHS_BY_LEVEL`, whose groups are CIDRs."""
        v4_length, v6_length = PREFIX_LENGTHS_BY_LEVEL[name]
        v4_suffix = f"{'.0' * (4 - v4_length // 8)}/{v4_length}"
        v4_label = f"concat(substring_index({self._dotted_sql}, '.', {v4_length // 8}), '{v4_suffix}')"
        v6_label = (
            f"concat(regexp_replace({self._build_v6_groups_sql(v6_length // 16)}, "
            f"{to_regex_literal(_REDUNDANT_ZEROS_REGEX)}, ''), '::/{v6_length}')"
        )
        label_sql = f"CASE WHEN {self._is_v4_sql} THEN {v4_label} WHEN {self._is_v6_sql} THEN {v6_label} END"
        return build_parsed_level(self.column, name, label_sql, lambda cidr: self.select_network(ip_network(cidr)))

    def build_ranges_filter(self, v4_ranges: Sequence[AddressRange], v6_ranges: Sequence[AddressRange]) -> str:
        """Build a filter for the addresses in `v4_ranges`, and those whose first 64 bits are in `v6_ranges`.

        The ranges of each list are sorted and disjoint.
        """
        filters = []
        if len(v4_ranges) > MAX_REGEX_RANGES:
            filters.append(_build_binary_search_sql(self.v4, v4_ranges, byte_count=4))
        elif v4_ranges:
            regex = rf"^{_DUAL_STACK_PREFIX_REGEX}?(?={build_v4_ranges_regex(v4_ranges)}){_DOTTED_QUAD_REGEX}\z"
            filters.append(f"{self.address} RLIKE {to_regex_literal(regex)}")
        if v6_ranges:
            filters.append(f"{self._is_v6_sql} AND {_build_binary_search_sql(self.v6, v6_ranges, byte_count=8)}")
        return f"({' OR '.join(filters)})" if len(filters) > 1 else next(iter(filters), "FALSE")

    def build_malformed_filter(self) -> str:
        """Build a filter for the values that are neither null nor an address."""
        return f"{self.column.sql} IS NOT NULL AND ({self._is_v4_sql} OR {self._is_v6_sql}) IS NOT TRUE"

    @property
    def _dotted_sql(self) -> str:
        """An IPv4 address without the dual-stack prefix."""
        return f"substring_index({self.address}, ':', -1)"

    @property
    def _is_v4_sql(self) -> str:
        return f"{self.address} RLIKE {to_regex_literal(_IPV4_REGEX)}"

    @property
    def _is_v6_sql(self) -> str:
        return f"{build_string_sql(self.column)} LIKE '%:%:%' AND {self.address} RLIKE {to_regex_literal(_IPV6_REGEX)}"

    def _build_octet_sql(self, index: int) -> str:
        head = self.address if index == 3 else f"substring_index({self.address}, '.', {index + 1})"
        return f"try_cast(substring_index({head}, '{'.' if index else ':'}', -1) AS INT)"

    def _build_v6_groups_sql(self, group_count: int) -> str:
        """Expand the first `group_count` groups, as in 2001:0db8:0000. A dotted tail counts as two groups."""
        address = self.address
        expanded = f"replace(lower({address}), '::', repeat(':', 9 - regexp_count({address}, ':|[.].*')))"
        padded = f"concat('0000', replace(substring_index({expanded}, ':', {group_count}), ':', ':0000'))"
        return f"regexp_replace({padded}, {to_regex_literal(_ZERO_PADDING_REGEX)}, '')"

    def _build_v4_filter(self, network: IPv4Network) -> str:
        """The cheap test of the prefix comes first, so that few rows reach the regex."""
        octet_count, extra_bits = divmod(network.prefixlen, 8)
        first, last = network.network_address.packed, network.broadcast_address.packed
        prefix = ".".join(map(str, first[:octet_count])) + ("." if 0 < octet_count < 4 else "")
        is_canonical = self.address_format.is_canonical and octet_count > 0
        dotted = self.address if is_canonical else self._dotted_sql
        if self.address != self.column.sql:
            has_literal_prefix = prefix and not self.address_format.has_expanded_mapping
            prefilters = [f"contains({self.column.sql}, '{prefix}')"] if has_literal_prefix else []
            return join_with_and([*prefilters, self.build_ranges_filter([to_address_range(network)], [])])
        if octet_count == 4:
            return (
                f"{dotted} = '{prefix}'"
                if is_canonical
                else f"lower({self.address}) IN ('{prefix}', '::ffff:{prefix}')"
            )
        filters = [f"{dotted} LIKE '{prefix}%'"] if prefix else []
        if not is_canonical:
            filters.append(f"{self.address} RLIKE {to_regex_literal(_IPV4_SHORT_REGEX)}")
        if extra_bits:
            octet = f"try_cast(split_part({dotted}, '.', {octet_count + 1}) AS INT)"
            filters.append(f"{octet} BETWEEN {first[octet_count]} AND {last[octet_count]}")
        return join_with_and(filters)

    def _build_v6_filter(self, network: IPv6Network) -> str:
        groups = network.network_address.exploded.split(":")[: network.prefixlen // 16]
        if self.address_format.is_canonical and network.prefixlen > 16:
            if network.prefixlen % 16 or "0000" in groups:
                return f"{self.address} RLIKE {to_regex_literal(f'^{build_v6_network_regex(network)}')}"
            return f"{self.address} LIKE '{':'.join(group.lstrip('0') for group in groups)}:%'"
        first, last = (address.exploded[:19] for address in (network.network_address, network.broadcast_address))
        return join_with_and([self._is_v6_sql, f"{self._build_v6_groups_sql(4)} BETWEEN '{first}' AND '{last}'"])


class IntegerAddressScale(AddressScale):
    """IPv4 addresses that are stored as signed or unsigned 32-bit integers."""

    @property
    def address(self) -> str:
        return f"coalesce({build_dotted_sql(self.v4)}, {build_string_sql(self.column)})"

    @property
    def v4(self) -> str:
        sql, is_text = self.column.sql, isinstance(self.column.type, T.StringType)
        integer = f"try_cast(substring_index({sql}, '.0', 1) AS BIGINT)" if is_text else f"try_cast({sql} AS BIGINT)"
        return f"IF({integer} BETWEEN {-(2**31)} AND {2**32 - 1}, {integer} & {2**32 - 1}, NULL)"

    @property
    def parsing_sql(self) -> tuple[tuple[str, ...], ...]:
        return ()

    @property
    def _is_v6_sql(self) -> str:
        return "FALSE"

    def _build_v4_filter(self, network: IPv4Network) -> str:
        first, last = to_address_range(network)
        return f"{self.v4} BETWEEN {first} AND {last}"


def _build_binary_search_sql(key_sql: str, ranges: Sequence[AddressRange], byte_count: int) -> str:
    """Test whether the integer `key_sql` is in one of `ranges`: whether an odd number of bounds are not above it."""
    bounds = [bound for first, last in ranges for bound in (first, last + 1) if bound < 256**byte_count]
    # One binary literal is parsed and planned much faster than a list of numbers, and is indexed in constant time.
    literal = f"X'{b''.join(bound.to_bytes(byte_count, 'big') for bound in bounds).hex()}'"
    # The first step covers what the powers of two do not, so that no probe passes the end. `n` is a byte position.
    powers = [1 << exponent for exponent in reversed(range(len(bounds).bit_length() - 1))]
    steps = ", ".join(str(step * byte_count) for step in (len(bounds) - sum(powers), *powers))
    advance = f"(n, s) -> IF(substring({literal}, n + s, {byte_count}) <= k, n + s, n)"
    key = f"unhex(lpad(hex({key_sql}), {2 * byte_count}, '0'))"
    return f"exists(array({key}), k -> aggregate(array({steps}), {1 - byte_count}, {advance}) % {2 * byte_count} = 1)"
