"""Planted causes are found as they were planted, and nothing is found where nothing was."""

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import draw_addresses, draw_times, find_causes, generate_clicks


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def find_causes_against_previous_day(rng, *attacks, rows=15_000, drift=0.0):
    return find_causes(
        pd.concat([generate_clicks(rng, rows, drift=drift), *attacks]), generate_clicks(rng, rows, day=-1)
    )


def generate_repeated_clicks(rng, rows, day):
    """Each user clicks four times on average, within the hour and on the same things."""
    users = generate_clicks(rng, rows // 4, day, user=rng.integers(0, 10**9, rows // 4))
    table = users.loc[users.index.repeat(rng.geometric(0.25, len(users)))]
    return table.assign(at=table["at"].dt.floor("h") + pd.to_timedelta(rng.integers(0, 3600, len(table)), unit="s"))


@pytest.mark.parametrize(("window", "baseline"), [(60, 60), (2000, 2000), (300, 30_000), (30_000, 300)])
def test_chance_alone_gives_no_cause_whatever_the_sizes(rng, window, baseline):
    assert [find_causes(generate_clicks(rng, window), generate_clicks(rng, baseline, day=-1)) for _ in range(3)] == [
        [],
        [],
        [],
    ]


def test_ordinary_drift_gives_no_cause_though_it_is_far_beyond_chance(rng):
    assert find_causes_against_previous_day(rng, rows=60_000, drift=0.15) == []


def test_users_who_click_many_times_give_no_cause(rng):
    assert find_causes(generate_repeated_clicks(rng, 12_000, 0), generate_repeated_clicks(rng, 12_000, -1)) == []


def test_a_bot_stands_out_among_users_who_click_many_times(rng):
    window = pd.concat([generate_repeated_clicks(rng, 12_000, 0), generate_clicks(rng, 300, user=5)])
    assert find_causes(window, generate_repeated_clicks(rng, 12_000, -1)) == [("rise", {"user": 5})]


@pytest.mark.parametrize("network", ["10.64.0.0/14", "10.20.48.0/20", "10.20.30.64/27", "10.20.30.40/32"])
def test_a_subnet_is_fitted_to_its_prefix_length(rng, network):
    attack = generate_clicks(rng, 1500, ip=draw_addresses(rng, network, 1500))
    assert find_causes_against_previous_day(rng, attack) == [("rise", {"ip": network})]


def test_a_burst_is_fitted_to_the_minute(rng):
    attack = generate_clicks(rng, 900, site=0, at=draw_times(rng, "2026-03-10 03:17", 26, 900))
    assert find_causes_against_previous_day(rng, attack) == [("rise", {"at": ("03:17", "03:43"), "site": 0})]


def test_a_burst_of_a_rare_source_takes_in_no_idle_hour(rng):
    attack = generate_clicks(rng, 900, site=250, at=draw_times(rng, "2026-03-10 17:11", 63, 900))
    steady = [generate_clicks(rng, 40, day=day, site=250) for day in (0, -1)]
    window, baseline = (
        pd.concat([generate_clicks(rng, 5000), steady[0], attack]),
        pd.concat([generate_clicks(rng, 5000, -1), steady[1]]),
    )
    assert find_causes(window, baseline) == [("rise", {"at": ("17:11", "18:14"), "site": 250})]


def test_a_ring_is_one_cause(rng):
    attack = generate_clicks(rng, 600, site=rng.choice([20, 50, 90, 200], 600), os=3)
    assert find_causes_against_previous_day(rng, attack, drift=0.1) == [("rise", {"os": 3, "site": [20, 50, 90, 200]})]


def test_unlike_attacks_in_one_column_stay_apart(rng):
    attacks = (
        generate_clicks(rng, 1500, site=50),
        generate_clicks(rng, 300, site=90),
        generate_clicks(rng, 300, site=10, os=6),
    )
    causes = find_causes_against_previous_day(rng, *attacks)
    assert sorted(causes, key=str) == [("rise", {"os": 6, "site": 10}), ("rise", {"site": 50}), ("rise", {"site": 90})]


def test_a_small_cause_of_common_values_alone_is_found(rng):
    common = {"os": 1, "region": 1, "site": 0, "slot": 2}
    assert find_causes_against_previous_day(rng, generate_clicks(rng, 130, **common), rows=60_000) == [("rise", common)]


def test_a_condition_that_adds_nothing_is_left_out(rng):
    assert find_causes_against_previous_day(rng, generate_clicks(rng, 500, site=1000, os=2)) == [
        ("rise", {"site": 1000})
    ]


def test_an_attack_that_is_most_of_the_window_is_still_a_rise(rng):
    assert find_causes_against_previous_day(rng, generate_clicks(rng, 20_000, site=9, os=2), rows=2000) == [
        ("rise", {"os": 2, "site": 9})
    ]


@pytest.mark.parametrize("device", [0, 1])
def test_of_two_values_the_one_that_moved_is_named(rng, device):
    calm, attacked = (
        generate_clicks(rng, 15_000),
        pd.concat([generate_clicks(rng, 15_000), generate_clicks(rng, 9000, device=device)]),
    )
    assert find_causes(attacked, calm) == [("rise", {"device": device})]
    assert find_causes(calm, attacked) == [("drop", {"device": device})]


@pytest.mark.parametrize("currency", [0.001, 1000])
def test_costly_clicks_are_judged_by_their_number_in_any_currency(rng, currency):
    window, baseline = (generate_clicks(rng, 8000, day, cost=currency * rng.lognormal(0, 1.2, 8000)) for day in (0, -1))
    assert find_causes(window, baseline, "cost") == []
    window.loc[window["site"] == 2, "cost"] *= 6
    assert find_causes(window, baseline, "cost") == [("rise", {"site": 2})]


def test_counts_give_the_causes_of_the_rows_that_they_count(rng):
    sides = [
        side[["site", "os", "slot"]]
        for side in (
            pd.concat([generate_clicks(rng, 15_000), generate_clicks(rng, 300, site=4, os=3)]),
            generate_clicks(rng, 15_000),
        )
    ]
    counted = [side.value_counts().reset_index() for side in sides]
    assert find_causes(*counted, "count") == find_causes(*sides) == [("rise", {"os": 3, "site": 4})]


def test_an_attack_in_one_of_few_combinations_is_one_rise_and_not_three_drops():
    baseline = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T.repeat(40, axis=0), columns=["a", "b", "c"])
    window = pd.concat([baseline, baseline.iloc[[0] * 600]])
    window, baseline = (side.assign(agent=side["a"] * 15 + np.arange(len(side)) % 15) for side in (window, baseline))
    assert find_causes(window, baseline) == [("rise", {"a": 0, "b": 0, "c": 0})]
