"""The addresses and values that no list may cover, whatever they do."""

from collections.abc import Iterable
from ipaddress import ip_network

from tsum_spark.actions.options import ReportOptions
from tsum_spark.hierarchy.client_address import INTERNAL_NETWORKS
from tsum_spark.hierarchy.networks import (
    HOST_PREFIX_LENGTHS,
    Network,
    Target,
    TargetSet,
    extract_networks,
    parse_network,
    subtract_networks,
    widen_to_host,
)
from tsum_spark.hierarchy.published_ranges import load_providers
from tsum_spark.options import format_option
from tsum_spark.results.condition import normalize_code

_SHARED_NETWORK = ip_network("100.64.0.0/10")  # carrier-grade NAT, and many VPNs and clusters
# No client, or as a /64 every IPv4 client: the unspecified, IPv4-mapped and NAT64 addresses.
_RESERVED_NETWORKS = tuple(map(ip_network, ("0.0.0.0/32", "::/64", "64:ff9b::/64")))


class Protection:
    def __init__(self, settings: ReportOptions, trusted_proxies: Iterable[Network]) -> None:
        never_block = settings.read_never_block()
        internal = () if settings.block_internal else (*INTERNAL_NETWORKS, _SHARED_NETWORK)
        groups = {
            **{f"published range of {provider.title}": provider.networks for provider in load_providers().values()},
            "reserved address": _RESERVED_NETWORKS,
            f"internal address: {format_option('block_internal')} admits it": internal,
            "trusted proxy": tuple(trusted_proxies),
            "on the never-block list": tuple(filter(None, map(parse_network, never_block))),
        }
        self._reasons: dict[Target, str] = {
            widen_to_host(network): reason for reason, networks in groups.items() for network in networks
        }
        self._networks = TargetSet(self._reasons)
        self._codes = {normalize_code(value).casefold() for value in never_block}

    def find_reason(self, target: Target) -> str | None:
        """Say why all of `target` is protected. A value is protected by any address in its text."""
        if not isinstance(target, str):
            return next((self._reasons[network] for network in self._networks.list_covering(target)), None)
        if normalize_code(target).casefold() in self._codes:
            return "on the never-block list"
        return next(filter(None, (self.find_reason(widen_to_host(part)) for part in extract_networks(target))), None)

    def split(self, target: Target) -> list[Target]:
        """Return the unprotected parts of a partly protected network, and any other `target` whole."""
        if (
            isinstance(target, str)
            or target.prefixlen >= HOST_PREFIX_LENGTHS[target.version]
            or self.find_reason(target)
        ):
            return [target]
        return list(subtract_networks(target, [network for network in self._networks if not isinstance(network, str)]))
