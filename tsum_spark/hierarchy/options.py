"""The options that decide a table's hierarchies, and how its values are read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.networks import Network, collapse_networks
from tsum_spark.hierarchy.published_ranges import list_proxy_names, resolve_proxy
from tsum_spark.inference.column_types import DateOrder, DecimalMark
from tsum_spark.inference.time_patterns import get_date_order, normalize_time_format
from tsum_spark.options import format_option


@dataclass(frozen=True)
class HierarchyOptions:
    """The fields of `DatasetOptions` that binding reads, which that class documents."""

    hierarchies: Mapping[str, Any] | None = None
    auto: bool = True
    timezone: str = "UTC"
    time_format: str | None = None
    decimal_mark: DecimalMark | None = None
    trusted_proxy: tuple[str, ...] = ()
    adds_parameters: bool = False  # a URL's frequent query parameters become columns, except those in `exclude`
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for proxy in self.trusted_proxy:
            if not resolve_proxy(proxy):
                raise InputError(
                    f"{format_option('trusted_proxy', proxy)} is not an address or CIDR, such as 198.51.100.0/24, "
                    f"nor one of {', '.join(list_proxy_names())}."
                )
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                f"There is no time zone {self.timezone!r}. Give {format_option('timezone')} a name such as UTC or "
                "Europe/Paris."
            ) from None

    @property
    def proxy_networks(self) -> tuple[Network, ...]:
        """`trusted_proxy` as the fewest CIDRs, in address order."""
        return tuple(collapse_networks([network for proxy in self.trusted_proxy for network in resolve_proxy(proxy)]))

    @property
    def normalized_time_format(self) -> str | None:
        """`time_format` as a format name or Spark pattern; None if it gives only the order of day and month."""
        return normalize_time_format(self.time_format) if self.time_format and not self._explicit_date_order else None

    @property
    def date_order(self) -> DateOrder | None:
        """The order of day and month that `time_format` states or implies."""
        time_format = self.normalized_time_format
        return get_date_order(time_format) if time_format else self._explicit_date_order

    @property
    def _explicit_date_order(self) -> DateOrder | None:
        orders: tuple[DateOrder, ...] = get_args(DateOrder)
        return next((order for order in orders if order == (self.time_format or "").lower()), None)
