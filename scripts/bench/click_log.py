"""A synthetic click log, and attacks to plant in it."""

from datetime import datetime
from ipaddress import IPv4Address, IPv4Network

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_COUNTRIES = np.array(["US", "BR", "IN", "DE", "GB", "JP", "FR", "MX", "ID", "VN", "PL", "ZA"])
_OPERATING_SYSTEMS = np.array(["Android", "iOS", "Windows", "macOS", "Linux"])
_BROWSERS = np.array(["Chrome", "Safari", "Edge", "Firefox", "Opera"])
_DEFAULT_BROWSER_INDICES = np.array([0, 1, 2, 1, 3])  # for each operating system
_SLOTS = np.array(["banner", "feed", "video", "sidebar", "interstitial"])
_PUBLISHER_COUNT = 150
_USER_COUNT = 200_000
_CLIENT_NETWORK = IPv4Network("100.64.0.0/10")  # RFC 6598 shared space, so that no real host is named


def generate_clicks(start: str | datetime, hours: int, per_hour: int, seed: int = 0) -> pd.DataFrame:
    """Generate skewed, dependent columns with a daily cycle, heavy users and publishers that drift."""
    rng = np.random.default_rng(seed)
    starts = pd.date_range(start, periods=hours, freq="h")
    days = (starts.normalize() - starts[0].normalize()).days.to_numpy()
    daily_cycle = 1 - 0.7 * np.cos((starts.hour.to_numpy() - 3) / 24 * 2 * np.pi)
    level = rng.lognormal(0, 0.04, days[-1] + 1)[days] * rng.lognormal(0, 0.02, hours)
    hour = np.repeat(np.arange(hours), rng.poisson(per_hour * daily_cycle * level))
    rows = len(hour)
    user = _sample_zipf(rng, rows, _USER_COUNT, 0.6)
    host = user * 2_654_435_761 % _CLIENT_NETWORK.num_addresses
    system = _sample_zipf(rng, _USER_COUNT, len(_OPERATING_SYSTEMS), 1.2)[user]
    slot = _sample_zipf(rng, rows, len(_SLOTS), 1.0)
    publisher = np.concatenate(
        [_sample_zipf(rng, count, _PUBLISHER_COUNT, 1.0, drift=0.12) for count in np.bincount(days[hour])]
    )
    clicks = {
        "click_time": (starts[hour] + pd.to_timedelta(rng.integers(0, 3600, rows), unit="s")).as_unit("us"),
        "ip": _format_addresses(_CLIENT_NETWORK, host),
        "country": _COUNTRIES[_sample_zipf(rng, 64, len(_COUNTRIES), 1.0)[host >> 16]],
        "publisher": np.char.add("pub-", (publisher + 1).astype(str)),
        "slot": _SLOTS[slot],
        "os": _OPERATING_SYSTEMS[system],
        "browser": _BROWSERS[
            np.where(rng.random(rows) < 0.75, _DEFAULT_BROWSER_INDICES[system], _sample_zipf(rng, rows, 5, 1.5))
        ],
        "cost": np.round(rng.lognormal(-1.5, 0.5, rows), 2),
        "installed": (rng.random(rows) < 0.02).astype(int),
    }
    return pd.DataFrame(clicks).sort_values("click_time", kind="stable", ignore_index=True)


def generate_attack(
    clicks: pd.DataFrame, start: str | datetime, minutes: int, rows: int, **values: str
) -> pd.DataFrame:
    """Generate clicks that have `values` (`ip` is a CIDR), never convert, and otherwise resemble `clicks`."""
    first = pd.Timestamp(start)
    rng = np.random.default_rng([rows, first.value])
    attack = clicks.iloc[rng.integers(0, len(clicks), rows)].assign(installed=0, **values)
    attack["click_time"] = (first + pd.to_timedelta(rng.integers(0, minutes * 60, rows), unit="s")).as_unit("us")
    if "ip" in values:
        network = IPv4Network(values["ip"])
        attack["ip"] = _format_addresses(network, rng.integers(0, network.num_addresses, rows))
    return attack


def inject_attacks(clicks: pd.DataFrame, *attacks: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([clicks, *attacks]).sort_values("click_time", kind="stable", ignore_index=True)


def _sample_zipf(
    rng: np.random.Generator, rows: int, values: int, exponent: float, drift: float = 0
) -> NDArray[np.int64]:
    weights = rng.lognormal(0, drift, values) / np.arange(1, values + 1) ** exponent
    return rng.choice(values, rows, p=weights / weights.sum())


def _format_addresses(network: IPv4Network, hosts: NDArray[np.int64]) -> NDArray[np.object_]:
    distinct, indexes = np.unique(hosts, return_inverse=True)
    first = int(network.network_address)
    return np.array([str(IPv4Address(first + host)) for host in distinct.tolist()], dtype=object)[indexes]
