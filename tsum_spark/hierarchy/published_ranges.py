"""The address ranges of CDNs, cloud load balancers and search crawlers. scripts/refresh_ranges.py updates the data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from ipaddress import ip_network

from tsum_spark.hierarchy.networks import Network, Target, TargetSet, parse_network


@dataclass(frozen=True)
class Provider:
    name: str
    title: str
    is_proxy: bool  # a CDN or load balancer, which forwards its clients' requests; otherwise a crawler
    networks: tuple[Network, ...]


@cache
def load_providers() -> Mapping[str, Provider]:
    """Return the providers by name, such as `cloudflare`."""
    records = json.loads(files(__package__).joinpath("published_ranges.json").read_text(encoding="utf-8"))
    return {
        name: Provider(name, record["title"], record["kind"] == "proxy", tuple(map(ip_network, record["ranges"])))
        for name, record in records.items()
    }


@cache
def _index_providers() -> tuple[TargetSet, Mapping[Target, Provider]]:
    providers: dict[Target, Provider] = {
        network: provider for provider in load_providers().values() for network in provider.networks
    }
    return TargetSet(providers), providers


def find_provider(network: Network) -> Provider | None:
    """Return the provider whose ranges contain all of `network`."""
    networks, providers = _index_providers()
    return next((providers[outer] for outer in networks.list_covering(network)), None)


def list_proxy_names() -> list[str]:
    return [name for name, provider in load_providers().items() if provider.is_proxy]


def resolve_proxy(text: str) -> tuple[Network, ...]:
    """Return the networks of an address, a CIDR or a name in `list_proxy_names`; empty for any other `text`."""
    if network := parse_network(text):
        return (network,)
    return load_providers()[text.lower()].networks if text.lower() in list_proxy_names() else ()
