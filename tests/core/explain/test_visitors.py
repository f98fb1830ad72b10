"""Evidence is counted in visitors, and a visitor or a botnet is named by its addresses."""

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import DAY, draw_times, find_causes, generate_clicks


def generate_visits(rng, lengths, day=0, **fixed):
    """One visitor for each of `lengths`. Only the page and the time vary within a visit."""
    visitors = generate_clicks(rng, len(lengths), day, **fixed)
    rows = visitors.loc[visitors.index.repeat(lengths)].reset_index(drop=True)
    seconds = (rows["at"] - DAY).dt.total_seconds() + rng.integers(0, 1800, len(rows))
    return rows.assign(
        at=DAY + pd.to_timedelta(day * 86_400 + seconds % 86_400, unit="s"), page=rng.integers(0, 50, len(rows))
    )


def generate_days(rng, draw_lengths, visitor_count=2000):
    return [generate_visits(rng, draw_lengths(visitor_count).astype(int), day) for day in (0, -1)]


def find_causes_with_hosts(window, baseline):
    return find_causes(window, baseline, with_hosts=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dropped_columns", [[], ["ip"]])
def test_pareto_visits_give_no_cause(seed, dropped_columns):
    rng = np.random.default_rng(seed)
    days = generate_days(rng, lambda count: np.minimum(rng.pareto(1.2, count) + 1, 1500))
    assert find_causes_with_hosts(*(day.drop(columns=dropped_columns) for day in days)) == []


def test_one_visitor_is_named_by_its_address():
    rng = np.random.default_rng(0)
    window, baseline = generate_days(rng, lambda count: np.ceil(rng.lognormal(1, 1.2, count)))
    scanner = generate_visits(rng, [4000], ip=77, region=39, site=299)
    assert find_causes_with_hosts(pd.concat([window, scanner]), baseline) == [("rise", {"ip": 77})]


@pytest.mark.parametrize(("host_count", "click_count"), [(20, 200), (200, 50), (700, 30)])
def test_a_botnet_with_no_common_value_is_one_set_of_its_hosts(host_count, click_count):
    rng = np.random.default_rng(host_count)
    window, baseline = generate_days(rng, lambda count: rng.integers(1, 11, count))
    hosts = rng.choice(2**32, host_count, replace=False)
    botnet = generate_visits(rng, rng.poisson(click_count, host_count), ip=hosts)
    [(direction, conditions)] = find_causes_with_hosts(pd.concat([window, botnet]), baseline)
    assert (direction, list(conditions)) == ("rise", ["ip"])
    assert set(conditions["ip"]) <= set(hosts)
    assert len(conditions["ip"]) >= 0.95 * host_count


def test_a_cause_of_many_visitors_is_found_beside_a_scanner():
    rng = np.random.default_rng(1)
    window, baseline = generate_days(rng, lambda count: np.ceil(rng.lognormal(1, 1, count)))
    attacks = generate_visits(rng, [6000], ip=77), generate_visits(rng, rng.integers(3, 20, 150), site=120)
    assert find_causes_with_hosts(pd.concat([window, *attacks]), baseline) == [
        ("rise", {"ip": 77}),
        ("rise", {"site": 120}),
    ]


def test_a_monitor_is_no_cause_when_the_other_traffic_falls():
    rng = np.random.default_rng(2)
    days = [generate_visits(rng, rng.integers(1, 11, count), day) for day, count in ((0, 1000), (-1, 3000))]
    monitors = [
        generate_clicks(rng, 2880, day, ip=77, site=0, os=7, device=0, region=3, slot=0, page=0) for day in (0, -1)
    ]
    assert find_causes_with_hosts(*map(pd.concat, zip(days, monitors, strict=True))) == []


def test_a_cause_behind_a_proxy_is_found():
    rng = np.random.default_rng(3)
    window, baseline = generate_days(rng, lambda count: rng.integers(1, 11, count))
    proxied = [generate_clicks(rng, 8000, day, ip=77, page=rng.integers(0, 50, 8000)) for day in (0, -1)]
    attack = generate_clicks(rng, 900, ip=77, site=120, page=rng.integers(0, 50, 900))
    [(_, conditions)] = find_causes_with_hosts(
        pd.concat([window, proxied[0], attack]), pd.concat([baseline, proxied[1]])
    )
    assert conditions["site"] == 120


def test_half_of_a_short_window_is_found_against_a_long_baseline():
    rng = np.random.default_rng(4)

    def generate_rows(row_count, start, minutes):
        sizes = {"site": 8, "os": 3, "region": 4}
        columns = {name: rng.integers(0, size, row_count) for name, size in sizes.items()}
        return pd.DataFrame({**columns, "at": draw_times(rng, start, minutes, row_count)})

    hour, attack = generate_rows(200, "2026-03-10 14:00", 60), generate_rows(150, "2026-03-10 14:00", 60)
    week = generate_rows(33_600, "2026-03-03 14:00", 7 * 24 * 60)
    assert find_causes(pd.concat([hour, attack.assign(site=1)]), week) == [("rise", {"site": 1})]


def generate_hour(rng):
    """A hundred visitors: crawlers with one request, readers with a page's 22, and a few long visits."""
    return np.concatenate([np.ones(70, int), rng.integers(20, 25, 26), rng.integers(40, 350, 4)])


@pytest.mark.parametrize(("host_count", "expected"), [(1, {"ip": 77}), (4, {"os": 9})])
def test_a_scan_stands_out_among_a_hundred_visitors(host_count, expected):
    rng = np.random.default_rng(5)
    window, baseline = (generate_visits(rng, generate_hour(rng), day) for day in (0, -1))
    scan = generate_clicks(rng, 5000 * host_count, os=9, ip=rng.integers(0, host_count, 5000 * host_count) * 2**29 + 77)
    scan["page"] = rng.integers(0, 50, len(scan))
    assert find_causes_with_hosts(pd.concat([window, scan]), baseline) == [("rise", expected)]


@pytest.mark.parametrize("window_share", [1 / 41, 1 / 2, 40 / 41])
def test_rows_that_are_split_at_random_give_no_cause(window_share):
    """With unequal sides, many returning visitors have all their rows on one side by chance."""
    rng = np.random.default_rng(6)
    log = generate_visits(rng, np.ceil(rng.lognormal(1, 1.3, 6000)).astype(int))
    in_window = rng.random(len(log)) < window_share
    assert find_causes_with_hosts(log[in_window], log[~in_window]) == []


def generate_scan(rng, row_count, day=0, **fixed):
    return generate_visits(rng, [row_count], day, **fixed).assign(page=0)


@pytest.mark.parametrize("scan_days", [(2, 5), range(1, 8)])
def test_a_scanner_is_named_though_the_baseline_has_others_as_large(scan_days):
    rng = np.random.default_rng(7)
    window, *days = (generate_visits(rng, rng.integers(1, 11, 60), -day) for day in range(8))
    days += [generate_scan(rng, 900, -day, ip=day) for day in scan_days]
    causes = find_causes_with_hosts(pd.concat([window, generate_scan(rng, 900, ip=77)]), pd.concat(days))
    assert [conditions for direction, conditions in causes if direction == "rise"] == [{"ip": 77}]


def test_two_actors_behind_the_same_proxies_are_named_by_what_they_do():
    rng = np.random.default_rng(8)
    window, baseline = generate_days(rng, lambda count: rng.integers(1, 11, count), 300)
    brute_force, loopback = (
        generate_clicks(rng, row_count, ip=rng.integers(0, 14, row_count) * 2**20 + 77, page=page, os=os)
        for row_count, page, os in ((1400, 100, 0), (1100, 101, 1))
    )
    causes = find_causes_with_hosts(pd.concat([window, brute_force, loopback]), baseline)
    assert causes == [("rise", {"page": 100}), ("rise", {"page": 101})]


def test_a_crowd_is_not_split_by_its_browsers():
    rng = np.random.default_rng(9)
    window, baseline = generate_days(rng, lambda count: rng.integers(1, 11, count), 300)
    crowd = generate_visits(rng, rng.integers(1, 11, 3000), site=300)
    sides = (side.assign(browser=side["os"] % 3) for side in (pd.concat([window, crowd]), baseline))
    assert find_causes_with_hosts(*sides) == [("rise", {"site": 300})]


def test_an_attack_through_a_gateway_that_always_has_a_fifth_of_the_rows_is_found():
    rng = np.random.default_rng(10)
    days = generate_days(rng, lambda count: rng.integers(1, 11, count), 400)
    window, baseline = (day.assign(ip=day["ip"].mask(day["ip"] % 5 == 0, 77)) for day in days)
    logins = generate_scan(rng, 1500, ip=77, site=0, os=0, device=0, region=0, slot=0).assign(page=100)
    assert find_causes_with_hosts(pd.concat([window, logins]), baseline) == [("rise", {"page": 100})]
