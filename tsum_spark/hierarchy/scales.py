"""Ordered domains, in which a condition can be any range and not only a group of a fixed level."""

from datetime import datetime
from ipaddress import IPv4Network, IPv6Network
from typing import Protocol, runtime_checkable

from tsum_spark.results.condition import Predicate


@runtime_checkable
class AddressScale(Protocol):
    """IP addresses. Of a forwarding chain, the address is the client's."""

    @property
    def address(self) -> str:
        """SQL for the address as text, without a port or the other entries of a chain."""

    @property
    def trusted_proxies(self) -> tuple[IPv4Network | IPv6Network, ...]:
        """The networks that the user declared as proxies."""

    @property
    def proxy_networks(self) -> tuple[IPv4Network | IPv6Network, ...]:
        """The networks that must not be blocked: `trusted_proxies`, and the internal ones if there are chains."""

    @property
    def v4(self) -> str:
        """SQL for the address as a BIGINT; null unless it is IPv4."""

    @property
    def v6(self) -> str:
        """SQL for the first 64 bits as a signed BIGINT; null unless it is IPv6."""

    @property
    def parsing_sql(self) -> tuple[tuple[str, ...], ...]:
        """The costly parts of the scale's SQL, to precompute in a cached frame, each with its shorter forms."""

    def select_network(self, network: IPv4Network | IPv6Network) -> Predicate:
        """Select the rows in `network`: any IPv4 prefix, or an IPv6 prefix of at most 64 bits."""


@runtime_checkable
class TimeScale(Protocol):
    """Times are wall-clock times in the run's zone, held as naive datetimes."""

    @property
    def seconds(self) -> str:
        """SQL for wall-clock seconds since 1970 as a BIGINT; null if the time is missing or malformed."""

    @property
    def parsing_sql(self) -> tuple[tuple[str, ...], ...]:
        """The costly parts of the scale's SQL, to precompute in a cached frame, each with its shorter forms."""

    def select_time_range(self, start: datetime, end: datetime) -> Predicate:
        """Select the rows from `start` up to but excluding `end`."""

    def select_daily_range(self, start: int, end: int) -> Predicate:
        """Select the seconds from `start` to `end` of every day. An `end` below `start` wraps past midnight."""


@runtime_checkable
class NumberScale(Protocol):
    @property
    def number(self) -> str:
        """SQL for the value as a DOUBLE; null if it is missing, malformed or not finite."""

    def select_interval(self, low: float, high: float) -> Predicate:
        """Select the rows from `low` up to but excluding `high`."""


Scale = AddressScale | TimeScale | NumberScale
