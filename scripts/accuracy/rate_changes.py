"""Seeded cases of a ratio that changes, or does not, over traffic that comes in visits."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Mask = Callable[[pd.DataFrame], "pd.Series[bool]"]

VALUE_COUNTS = {"country": 12, "device": 3, "os": 6, "publisher": 150}
# The standard deviation of the log base rate among each column's values.
BASE_RATE_SPREADS = {"country": 0.6, "device": 0.4, "os": 0.2, "publisher": 0.3}
DAILY_DRIFT = 0.04  # of each value's share and of its rate
VISITOR_COUNT = 30_000
BASELINE_DAY, WINDOW_DAY = pd.Timestamp("2026-03-09"), pd.Timestamp("2026-03-10")


@dataclass(frozen=True)
class Change:
    """A planted cause. `query` selects its rows with `DataFrame.eval`, and `where` with Spark SQL."""

    query: str
    where: str
    rate_factor: float = 1.0
    volume_factor: float = 1.0


@dataclass(frozen=True)
class Traffic:
    base_rate: float = 0.04
    visitor_count: int = VISITOR_COUNT
    visit_sigma: float = 1.0  # of the lognormal number of rows in a visit
    is_flag_per_visitor: bool = False
    has_amounts: bool = False  # the numerator is a lognormal amount of money, and the denominator a cost
    common_rate_factor: float = 1.0
    growth: float = 1.0


@dataclass(frozen=True)
class Case:
    window: pd.DataFrame
    baseline: pd.DataFrame
    changes: list[Change]
    options: dict[str, str] = field(default_factory=dict)


def select_values(rate_factor: float = 1.0, volume_factor: float = 1.0, **indexes: int | list[int]) -> Change:
    names = {column: [f"{column}{index}" for index in np.atleast_1d(index)] for column, index in indexes.items()}
    query = " and ".join(f"{column} in {values}" for column, values in names.items())
    return Change(query, query.replace("[", "(").replace("]", ")"), rate_factor, volume_factor)


def select_hours(first: int, end: int, rate_factor: float) -> Change:
    return Change(f"{first} <= time.dt.hour < {end}", f"hour(time) BETWEEN {first} AND {end - 1}", rate_factor)


def select_network(octet: int, rate_factor: float) -> Change:
    return Change(f"ip.str.startswith('{octet}.')", f"ip LIKE '{octet}.%'", rate_factor)


def plan_scenarios(rng: np.random.Generator, best_country: int) -> dict[str, tuple[Traffic, list[Change]]]:
    def pick(low: int, high: int) -> int:
        return int(rng.integers(low, high))

    hour = pick(2, 18)
    ring = rng.choice(np.arange(3, 12), 4, replace=False).tolist()
    return {
        "one-value": (Traffic(), [select_values(3, publisher=pick(1, 8))]),
        "fall": (Traffic(), [select_values(0.4, os=pick(0, 3))]),
        "two-conditions": (Traffic(), [select_values(3, country=pick(0, 4), device=pick(0, 2))]),
        "three-conditions": (Traffic(), [select_values(5, country=pick(0, 2), device=pick(0, 2), os=pick(0, 2))]),
        "dominant-segment": (Traffic(), [select_values(1.8, device=0)]),
        "two-causes": (Traffic(), [select_values(4, publisher=pick(2, 8)), select_values(2.5, os=pick(2, 5))]),
        "value-set": (Traffic(), [select_values(4, publisher=ring)]),
        "hours": (Traffic(), [select_hours(hour, hour + 3, 2.5)]),
        "network": (Traffic(), [select_network(pick(24, 40), 3)]),
        "over-a-common-rise": (Traffic(common_rate_factor=1.3), [select_values(3, publisher=pick(0, 4))]),
        "rare-flag": (Traffic(0.002, 120_000), [select_values(4, os=pick(1, 4))]),
        "flagged-visitors": (Traffic(is_flag_per_visitor=True), [select_values(5, publisher=pick(0, 4))]),
        "sums": (Traffic(has_amounts=True), [select_values(3, os=pick(1, 4))]),
        "flood-without-events": (Traffic(), [select_values(0.15, 6, publisher=pick(1, 6))]),
        "mix-away": (Traffic(), [select_values(1, 0.3, country=best_country)]),
        "mix-toward": (Traffic(growth=1.4), [select_values(1, 2.5, country=best_country)]),
        "mix-and-rate": (Traffic(), [select_values(1, 0.3, country=best_country), select_values(3, os=pick(3, 6))]),
        "quiet": (Traffic(), []),
        "quiet-growth": (Traffic(growth=2.0), []),
        "quiet-common-rise": (Traffic(common_rate_factor=1.5), []),
        "quiet-heavy-tail": (Traffic(visit_sigma=1.7, visitor_count=10_000), []),
        "quiet-flagged-visitors": (Traffic(visit_sigma=1.4, visitor_count=15_000, is_flag_per_visitor=True), []),
        "quiet-rare-flag": (Traffic(0.002), []),
        "quiet-sums": (Traffic(has_amounts=True), []),
    }


SCENARIOS = list(plan_scenarios(np.random.default_rng(0), 0))


def generate_case(scenario: str, seed: int) -> Case:
    rng = np.random.default_rng([seed, SCENARIOS.index(scenario)])
    base_rates = {column: rng.lognormal(0, BASE_RATE_SPREADS[column], count) for column, count in VALUE_COUNTS.items()}
    best_country = int(rng.integers(0, 4))
    base_rates["country"][best_country] = 4.0
    traffic, changes = plan_scenarios(rng, best_country)[scenario]
    baseline = generate_day(rng, BASELINE_DAY, traffic, base_rates, [])
    window = generate_day(rng, WINDOW_DAY, traffic, base_rates, changes)
    options = {"numerator": "revenue", "denominator": "cost"} if traffic.has_amounts else {"numerator": "converted"}
    return Case(window, baseline, changes, options)


def generate_day(
    rng: np.random.Generator,
    day: pd.Timestamp,
    traffic: Traffic,
    base_rates: dict[str, NDArray[np.float64]],
    changes: list[Change],
) -> pd.DataFrame:
    is_window = day == WINDOW_DAY
    # Visitors are drawn in excess and thinned, so that a change of volume leaves the other visitors as they were.
    surplus = max([1.0, *(change.volume_factor for change in changes)])
    count = round(traffic.visitor_count * surplus * (traffic.growth if is_window else 1))
    visitors = pd.DataFrame({"rate": np.full(count, traffic.base_rate), "seconds": rng.integers(0, 86_400, count)})
    for column, value_count in VALUE_COUNTS.items():
        shares = rng.lognormal(0, DAILY_DRIFT, value_count) / np.arange(1, value_count + 1)
        indexes = rng.choice(value_count, count, p=shares / shares.sum())
        visitors[column] = np.array([f"{column}{index}" for index in range(value_count)], object)[indexes]
        visitors["rate"] *= (base_rates[column] * rng.lognormal(0, DAILY_DRIFT, value_count))[indexes]
    keep_probabilities = np.full(count, 1 / surplus)
    for change in changes:
        if change.volume_factor != 1:
            keep_probabilities[visitors.eval(change.query)] *= change.volume_factor
    visitors = visitors[rng.random(count) < keep_probabilities]
    count = len(visitors)
    octets = rng.integers([24, 0, 0, 1], [40, 256, 256, 255], (count, 4))
    visitors = visitors.assign(ip=[".".join(map(str, address)) for address in octets.tolist()], draw=rng.random(count))

    lengths = np.minimum(np.ceil(rng.lognormal(0.5, traffic.visit_sigma, count)), 1500).astype(int)
    rows = visitors.iloc[np.repeat(np.arange(count), lengths)].reset_index(drop=True)
    seconds = (rows.pop("seconds") + rng.integers(0, 600, len(rows))) % 86_400
    rows["time"] = day + pd.to_timedelta(seconds, unit="s")
    rates, draws = rows.pop("rate") * (traffic.common_rate_factor if is_window else 1), rows.pop("draw")
    for change in changes:
        rates = rates.mask(rows.eval(change.query, engine="python"), rates * change.rate_factor)
    converted = (draws if traffic.is_flag_per_visitor else rng.random(len(rows))) < rates
    if traffic.has_amounts:
        revenue = (converted * rng.lognormal(2, 1, len(rows))).round(2)
        return rows.assign(revenue=revenue, cost=rng.lognormal(-1, 0.5, len(rows)).round(2))
    return rows.assign(converted=converted)
