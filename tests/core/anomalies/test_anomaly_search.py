"""The anomaly search on encoded tables, with planted attacks as the expected values."""

from ipaddress import ip_address

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsum_spark.core.anomalies.search import find_anomalies
from tsum_spark.core.anomalies.timeline import build_time_axis
from tsum_spark.core.encoding import encode_column
from tsum_spark.core.search.axes import PrefixAxis, ValueAxis
from tsum_spark.core.search.significance import compute_evidence
from tsum_spark.core.search.tokens import build_token_axis, split_words
from tsum_spark.demo import generate_attack, generate_clicks

START = pd.Timestamp("2026-03-07")


def search(clicks, weight=1.0):
    """Return each anomaly's row mask and its expected rows."""
    axes, visitor_axis = [], None
    for name, column in clicks.items():
        if name == "click_time":
            seconds = column.to_numpy("datetime64[s]").astype(np.int64)
            axes += filter(None, [build_time_axis(name, seconds, column.notna().to_numpy())])
            continue
        codes, values = encode_column(pa.array(column))
        axes.append(ValueAxis(name, codes + 1, len(values) + 1))
        if name == "query":
            axes.append(build_token_axis(name, codes + 1, split_words(values))[0])
        if name == "ip":
            visitor_axis = len(axes) - 1
            numbers = np.array([int(ip_address(text)) for text in values.to_pylist()], np.uint64)
            addresses, indexes = np.unique(numbers, return_inverse=True)
            axes.append(PrefixAxis(name, indexes[codes] + 1, len(addresses) + 1, addresses, 32))
    return [
        (np.all([term.match_codes(axes[term.axis].codes) for term in anomaly.terms], axis=0), anomaly.expected)
        for anomaly in find_anomalies(axes, np.full(len(clicks), weight), weight, visitor_axis, 10)
    ]


def assert_finds_exactly(clicks, *attacks):
    """Each attack is one anomaly, in order, and there is no other."""
    sources = np.repeat(np.arange(-1, len(attacks)), [len(clicks), *map(len, attacks)])
    masks = [mask for mask, _ in search(pd.concat([clicks, *attacks], ignore_index=True)[clicks.columns])]
    assert len(masks) == len(attacks)
    for index, mask in enumerate(masks):
        assert (mask & (sources == index)).sum() >= 0.9 * (mask | (sources == index)).sum()


@pytest.fixture(scope="module")
def log():
    """Four days in which a few visitors make up to 120 clicks in ten minutes."""
    rng = np.random.default_rng(1)
    clicks = generate_clicks(START, hours=96, per_hour=150).drop(columns=["cost", "installed"])
    visits = clicks.loc[clicks.index.repeat(np.minimum(rng.zipf(2.1, len(clicks)), 120))].reset_index(drop=True)
    words = rng.zipf(1.2, (len(visits), 2)) % 3000
    return visits.assign(
        click_time=visits.click_time + pd.to_timedelta(rng.integers(0, 600, len(visits)), unit="s"),
        slot=rng.permutation(visits.slot),
        query=[f"w{first} w{second}" for first, second in words],
    )


@pytest.fixture(scope="module")
def untimed(log):
    return log.drop(columns="click_time")


def plant(log, rows, start="2026-03-09 10:17", minutes=90, **values):
    return generate_attack(log, start, minutes, rows, **values)


def poll(log, start, end, period):
    times = pd.date_range(start, end, freq=period)
    return log.iloc[[0] * len(times)].assign(click_time=times, ip="198.51.100.7", publisher="status-page")


def test_long_visits_dependent_columns_and_the_daily_cycle_are_ordinary(log, untimed):
    assert_finds_exactly(log)
    assert_finds_exactly(untimed)


@pytest.mark.parametrize(
    "values",
    [
        {"ip": "203.0.113.0/24"},
        {"ip": "203.0.112.0/21"},
        {"ip": "203.0.113.9/32"},
        {"publisher": "pub-40"},
        {"publisher": "pub-3", "slot": "video"},
    ],
)
def test_a_surge_is_one_anomaly_with_its_interval(log, values):
    assert_finds_exactly(log, plant(log, 500, **values))


def test_a_word_surges_although_every_query_differs(log):
    assert_finds_exactly(log, plant(log, 400).assign(query=[f"w{index} w2500" for index in range(400)]))


def test_a_ring_is_one_anomaly_and_an_overlapping_attack_another(log):
    ring = plant(log, 900, os="Linux").assign(publisher=["pub-70", "pub-90", "pub-110"] * 300)
    assert_finds_exactly(log, ring, plant(log, 400, "2026-03-09 11:00", 200, publisher="pub-120"))


@pytest.mark.parametrize("values", [{"ip": "100.70.16.0/22"}, {"publisher": "pub-60", "slot": "sidebar"}])
def test_a_subnet_or_a_combination_is_found_without_times(log, untimed, values):
    assert_finds_exactly(untimed, plant(log, 2000, **values))


def test_a_word_on_a_large_publisher_is_found_although_its_queries_are_the_most_frequent(log, untimed):
    attack = plant(log, 12_000, publisher="pub-5").assign(query=[f"w2500 w{index % 60}" for index in range(12_000)])
    assert_finds_exactly(untimed, attack)


def test_one_address_with_most_rows_is_found_without_times(log, untimed):
    assert_finds_exactly(untimed, plant(log, 2 * len(log), ip="203.0.113.9/32"))


def test_addresses_that_take_turns_with_one_browser_are_one_anomaly(log):
    turns = [
        plant(
            log, 600, START + pd.Timedelta(hours=50, minutes=10 * turn), 10, ip=f"{20 + turn}.1.2.3/32", browser="Bot"
        )
        for turn in range(4)
    ]
    assert_finds_exactly(log, pd.concat(turns))


@pytest.mark.parametrize(("start", "end"), [("2026-03-07", "2026-03-11"), ("2026-03-10 08:00", "2026-03-11")])
def test_a_monitor_that_polls_steadily_is_ordinary(log, start, end):
    assert_finds_exactly(pd.concat([log, poll(log, start, end, "30s")]))


def test_a_monitor_is_ordinary_despite_a_few_requests_long_before_it_started(log):
    earlier = poll(log, "2026-03-09 01:00", "2026-03-09 09:00", "4h")
    assert_finds_exactly(pd.concat([log, earlier, poll(log, "2026-03-09 20:00", log.click_time.max(), "20s")]))


def test_regular_clicks_that_start_and_stop_are_an_anomaly(log):
    assert_finds_exactly(log, poll(log, "2026-03-09 08:00", "2026-03-09 12:00", "10s"))


def test_a_surge_at_the_same_time_every_day_is_ordinary(log):
    nightly = [plant(log, 300, f"2026-03-{day} 02:00", 60, publisher="pub-40") for day in ("07", "08", "09", "10")]
    assert_finds_exactly(pd.concat([log, *nightly])[log.columns])


def test_a_column_that_follows_the_time_does_not_surge(log):
    assert_finds_exactly(log.assign(file=log.click_time.dt.strftime("access-%d-%H.log")))


def test_a_surge_with_nothing_in_common_is_its_interval(log):
    assert_finds_exactly(log, plant(log, 4000, minutes=20))


def test_expected_rows_are_in_rows_of_the_table_and_not_of_the_sample(log):
    ordinary = log.publisher.eq("pub-2") & log.click_time.dt.hour.between(10, 15)
    [(_, expected)] = search(
        pd.concat([log, plant(log, 4000, "2026-03-09 10:00", 360, publisher="pub-2")])[log.columns], 50
    )
    assert expected == pytest.approx(50 * ordinary.sum() / 4, rel=0.4)


def test_evidence_is_the_g_statistic_and_zero_below_the_odds_ratio():
    observed, independent = np.array([30, 10, 70, 190]), np.outer([40, 260], [100, 200]).ravel() / 300
    assert compute_evidence(30, 10, 100, 200) == pytest.approx(observed @ np.log2(observed / independent))
    assert compute_evidence(30, 10, 100, 200, odds_ratio=30 * 190 / (10 * 70)) == pytest.approx(0, abs=1e-9)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(
    st.lists(st.tuples(*[st.integers(0, 5)] * 3, st.integers(1, 400), st.integers(0, 10**6)), min_size=1, max_size=6)
)
def test_on_any_table_an_anomaly_has_more_rows_than_expected(blocks):
    rng, parts = np.random.default_rng(0), []
    for network, publisher, spread, rows, second in blocks:
        times = START + pd.to_timedelta(second + rng.integers(0, 10**spread, rows), unit="s")
        hosts = rng.integers(0, 3**spread, rows)
        columns = {"ip": [f"10.0.{network}.{host}" for host in hosts], "publisher": publisher, "query": "a b"}
        parts.append(pd.DataFrame(columns | {"click_time": times.where(np.full(rows, publisher > 0))}))
    assert all(mask.sum() > expected >= 0 for mask, expected in search(pd.concat(parts)))
