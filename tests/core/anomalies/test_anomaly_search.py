"""The anomaly search on encoded tables, with planted attacks as the expected values."""

from ipaddress import ip_address

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts.bench.click_log import generate_attack, generate_clicks
from tsum_spark.core.anomalies.conversions import Outcome
from tsum_spark.core.anomalies.search import find_anomalies
from tsum_spark.core.anomalies.timeline import build_time_axis
from tsum_spark.core.encoding import encode_column
from tsum_spark.core.search.axes import PrefixAxis, RangeAxis, ValueAxis
from tsum_spark.core.search.significance import compute_evidence
from tsum_spark.core.search.tokens import build_token_axis, split_words
from tsum_spark.core.visitors.identification import find_visitor_column

START = pd.Timestamp("2026-03-07")


def search(clicks, weight=1.0):
    """Return each anomaly's row mask, and the anomaly. `converted` is the outcome, and `delay` the time to convert."""
    axes, delay_axis = [], None
    for name, column in clicks.drop(columns="converted", errors="ignore").items():
        if name == "click_time":
            seconds = column.to_numpy("datetime64[s]").astype(np.int64) * column.notna().to_numpy()
            axes += filter(None, [build_time_axis(name, seconds, column.notna().to_numpy())])
            continue
        if name == "delay":
            delay_axis, size = len(axes), int(column.max()) + 2
            axes.append(RangeAxis(name, column.fillna(-1).to_numpy(int) + 1, size, np.full(size + 1, 8.0)))
            continue
        codes, values = encode_column(pa.array(column.to_numpy()))
        axes.append(ValueAxis(name, codes + 1, len(values) + 1, is_host=name == "ip"))
        if name == "query":
            axes.append(build_token_axis(name, codes + 1, split_words(values))[0])
        if name == "ip":
            numbers = np.array([int(ip_address(text)) for text in values.to_pylist()], np.uint64)
            addresses, indexes = np.unique(numbers, return_inverse=True)
            axes.append(PrefixAxis(name, indexes[codes] + 1, len(addresses) + 1, addresses, 32))
    weights = np.full(len(clicks), weight)
    outcome = Outcome(clicks.converted.to_numpy(float) * weight, delay_axis) if "converted" in clicks else None
    return [
        (np.all([term.match_codes(axes[term.axis].codes) for term in anomaly.candidate.terms], axis=0), anomaly)
        for anomaly in find_anomalies(axes, weights, weight, find_visitor_column(axes, weights), outcome)
    ]


def assert_finds_exactly(clicks, *attacks):
    """Each attack is one anomaly, in order, and there is no other. Return the anomalies."""
    sources = np.repeat(np.arange(-1, len(attacks)), [len(clicks), *map(len, attacks)])
    results = search(pd.concat([clicks, *attacks], ignore_index=True)[clicks.columns])
    assert len(results) == len(attacks)
    for index, (mask, _) in enumerate(results):
        assert (mask & (sources == index)).sum() >= 0.9 * (mask | (sources == index)).sum()
    return [anomaly for _, anomaly in results]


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


def test_a_monitor_that_was_there_all_along_is_ordinary(log):
    assert_finds_exactly(pd.concat([log, poll(log, "2026-03-07", "2026-03-11", "30s")]))


@pytest.mark.parametrize(
    ("start", "end"),
    [("2026-03-09 08:00", "2026-03-09 12:00"), ("2026-03-10 20:00", "2026-03-11"), ("2026-03-07 09:00", "2026-03-11")],
)
def test_a_timer_that_starts_within_the_log_is_an_anomaly_with_its_period(log, start, end):
    [anomaly] = assert_finds_exactly(log, poll(log, start, end, "20s"))
    assert (anomaly.timer_seconds, anomaly.visitor_count, anomaly.peak_rate) == (20, 1, 3)


def test_an_actor_that_returns_each_night_is_one_anomaly(log):
    nights = [plant(log, 300, f"2026-03-{day} 02:00", 60, publisher="pub-400") for day in ("07", "08", "09", "10")]
    [anomaly] = assert_finds_exactly(log, pd.concat(nights))
    assert anomaly.timer_seconds is None


def test_an_actor_that_moves_between_subnets_is_one_anomaly(log):
    starts = pd.date_range("2026-03-09 02:00", periods=6, freq="2h")
    turns = [plant(log, 400, at, 120, ip=f"{30 + at.hour}.7.7.0/24", publisher="pub-400") for at in starts]
    assert_finds_exactly(log, pd.concat(turns))


def test_every_large_scanner_is_reported_however_many_the_log_has(log):
    starts = pd.date_range("2026-03-07 05:00", periods=12, freq="7h")
    scanners = [
        plant(log, 2000 - 100 * index, at, 5, ip=f"{30 + index}.7.7.7/32", browser=f"Scanner {index}")
        for index, at in enumerate(starts)
    ]
    assert_finds_exactly(log, *scanners)


def test_a_burst_of_a_few_dozen_rows_is_left_out(log):
    assert_finds_exactly(pd.concat([log, plant(log, 60, minutes=5, ip="203.0.113.0/24")])[log.columns])


@pytest.mark.parametrize(("drift", "expected_count"), [(0, 1), (0.5, 0)])
def test_a_doubling_is_an_anomaly_only_if_other_values_hold_steady(drift, expected_count):
    rng = np.random.default_rng(2)
    factors = np.ones((30, 8))
    factors[:, 5] = [2.2, *np.exp(drift * np.linspace(-1.5, 1.5, 29))]
    cells = np.repeat(np.arange(factors.size), rng.poisson(600 * factors).ravel())
    times = START + pd.to_timedelta((cells % 8 + rng.random(len(cells))) * 86_400, unit="s")
    assert len(search(pd.DataFrame({"click_time": times, "publisher": cells // 8}))) == expected_count


def convert(clicks, rates):
    converted = np.random.default_rng(len(clicks)).random(len(clicks)) < rates
    delays = np.random.default_rng(0).integers(20, 600, len(clicks))
    return clicks.assign(converted=converted, delay=np.where(converted, delays, np.nan))


@pytest.fixture(scope="module")
def converting(log):
    """Publishers convert at rates that differ by a factor of up to three."""
    return convert(log, 0.04 + 0.08 * (pd.factorize(log.publisher)[0] % 5) / 4)


def test_ordinary_differences_in_conversion_are_no_anomaly(converting):
    assert_finds_exactly(converting)


@pytest.mark.parametrize(("row_count", "rate"), [(3000, 0), (400, 1)])
def test_a_publisher_that_converts_far_less_or_more_is_an_anomaly_without_a_surge(log, converting, row_count, rate):
    clicks = log.drop_duplicates("ip").sample(row_count, random_state=0).assign(publisher="pub-400")
    [anomaly] = assert_finds_exactly(converting, convert(clicks, rate))
    assert (anomaly.candidate.basis, anomaly.converts_as_usual) == ("conversions", False)


def test_conversions_that_follow_their_clicks_within_seconds_name_their_publisher(log):
    installs = convert(log.drop_duplicates("ip"), 1)
    injected = installs.sample(200, random_state=0).assign(publisher="pub-3", delay=np.arange(200) % 9)
    [anomaly] = assert_finds_exactly(installs, injected)
    assert len(anomaly.candidate.terms) == 2


def test_a_surge_that_converts_as_usual_is_marked_and_ranks_after_a_smaller_one(log, converting):
    launch = convert(plant(log, 3000, "2026-03-08 10:00", 240, publisher="pub-400"), 0.08)
    anomalies = assert_finds_exactly(converting, convert(plant(log, 600, publisher="pub-500"), 0), launch)
    assert [anomaly.converts_as_usual for anomaly in anomalies] == [False, True]


def test_a_column_that_follows_the_time_does_not_surge(log):
    assert_finds_exactly(log.assign(file=log.click_time.dt.strftime("access-%d-%H.log")))


def test_each_peak_with_nothing_in_common_is_its_interval_alone(log):
    anomalies = assert_finds_exactly(log, plant(log, 4000, minutes=20), plant(log, 2000, "2026-03-08 03:00", 10))
    assert [len(anomaly.candidate.terms) for anomaly in anomalies] == [1, 1]


def test_expected_rows_are_in_rows_of_the_table_and_not_of_the_sample(log):
    ordinary = log.publisher.eq("pub-2") & log.click_time.dt.hour.between(10, 15)
    [(_, anomaly)] = search(
        pd.concat([log, plant(log, 4000, "2026-03-09 10:00", 360, publisher="pub-2")])[log.columns], 50
    )
    assert anomaly.candidate.expected == pytest.approx(50 * ordinary.sum() / 4, rel=0.4)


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
    assert all(mask.sum() > anomaly.candidate.expected >= 0 for mask, anomaly in search(pd.concat(parts)))
