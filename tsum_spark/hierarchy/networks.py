"""Parsing of addresses and CIDRs, and set operations on them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from tsum_spark.errors import InputError
from tsum_spark.results.condition import Condition, JsonScalar

Network = IPv4Network | IPv6Network
# An exclusion entry: a host or a wider network in a column of addresses, and otherwise a string value.
Target = Network | str

# The prefix length of one host, by IP version. An IPv6 host can take any address of its /64.
HOST_PREFIX_LENGTHS = {4: 32, 6: 64}

_MAPPED_PREFIX_LENGTH = 96
_NETWORK_LIKE = re.compile(r"\d{1,3}(\.(\d{1,3}|\*)){3}([-/ ,;].*)?|\d+(\.\d+)+/\d*|[0-9a-fA-F]*:[0-9a-fA-F:]*/\d*")
# Chrome/127.0.0.0 is a version.
_ADDRESS_TOKEN = re.compile(r"(?<![a-z]/)(?<!\d)\d+(?:\.\d+){3}(?:/\d+)?|[0-9a-fA-F]*:[0-9a-fA-F:.]+(?:/\d+)?")


class TargetSet:
    """Values and networks, with a lookup of those that cover a target in one step for each prefix length."""

    def __init__(self, targets: Iterable[Target] = ()) -> None:
        self._targets: dict[Target | tuple[int, int, int], Target] = {}
        self._prefix_lengths: dict[int, set[int]] = {4: set(), 6: set()}
        for target in targets:
            self.add(target)

    def __iter__(self) -> Iterator[Target]:
        return iter(self._targets.values())

    def add(self, target: Target) -> None:
        if isinstance(target, str):
            self._targets[target] = target
        else:
            self._targets[_get_prefix(target, target.prefixlen)] = target
            self._prefix_lengths[target.version].add(target.prefixlen)

    def list_covering(self, target: Target) -> list[Target]:
        """Return the members that are `target` or contain it, narrowest first."""
        if isinstance(target, str):
            return [target] if target in self._targets else []
        lengths = sorted(self._prefix_lengths[target.version], reverse=True)
        prefixes = (_get_prefix(target, length) for length in lengths if length <= target.prefixlen)
        return [self._targets[prefix] for prefix in prefixes if prefix in self._targets]

    def covers(self, target: Target) -> bool:
        return bool(self.list_covering(target))


def _get_prefix(network: Network, length: int) -> tuple[int, int, int]:
    return network.version, length, int(network.network_address) >> (network.max_prefixlen - length)


@lru_cache(maxsize=4096)
def parse_network(value: JsonScalar) -> Network | None:
    """Parse an address or CIDR, or return None. An IPv4-mapped IPv6 address is returned as IPv4."""
    if not isinstance(value, str):
        return None
    try:
        network = ip_network(value.strip(), strict=False)
    except ValueError:
        return None
    if isinstance(network, IPv6Network) and (mapped := network.network_address.ipv4_mapped):
        return IPv4Network((mapped, network.prefixlen - _MAPPED_PREFIX_LENGTH))
    return network


def extract_networks(text: str) -> list[Network]:
    """Find the addresses and CIDRs in `text`, which may add a port or list several proxies."""
    return [network for network in map(parse_network, _ADDRESS_TOKEN.findall(text)) if network]


def validate_networks(values: Iterable[JsonScalar], source_name: str) -> None:
    """Raise InputError for a malformed CIDR, which as a plain string would silently match nothing."""
    for value in values:
        if isinstance(value, str) and _NETWORK_LIKE.fullmatch(value) and not parse_network(value):
            raise InputError(f"{value!r} in {source_name} is no address or CIDR, such as 10.1.2.0/24.")


def get_networks(condition: Condition) -> list[Network]:
    """Return the networks that `condition` selects, or an empty list if any of its values is not a network."""
    values = condition.value if isinstance(condition.value, list) else [condition.value]
    networks = [network for network in map(parse_network, values) if network]
    return networks if len(networks) == len(values) and condition.op != "range" else []


def widen_to_host(network: Network) -> Network:
    """Widen an IPv6 network to at least a /64, the smallest unit worth blocking or protecting."""
    return network.supernet(new_prefix=min(network.prefixlen, HOST_PREFIX_LENGTHS[network.version]))


def contains_network(outer: Network, inner: Network) -> bool:
    return inner.network_address in outer and inner.prefixlen >= outer.prefixlen


def subtract_networks(network: Network, excluded: Sequence[Network]) -> list[Network]:
    """Return the fewest CIDRs that cover `network` without the addresses of `excluded`."""
    if any(contains_network(other, network) for other in excluded):
        return []
    nested = [other for other in excluded if contains_network(network, other)]
    return [part for half in network.subnets() for part in subtract_networks(half, nested)] if nested else [network]


def collapse_networks(networks: Sequence[Network]) -> list[Network]:
    """Return the fewest CIDRs that cover exactly the addresses of `networks`."""
    return [
        *collapse_addresses(network for network in networks if isinstance(network, IPv4Network)),
        *collapse_addresses(network for network in networks if isinstance(network, IPv6Network)),
    ]
