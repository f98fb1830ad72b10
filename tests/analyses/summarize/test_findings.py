"""What a summary tells an engineer."""

import numpy as np
import pandas as pd
import pytest

from tsum_spark import summarize

ROWS = 12_000

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def clicks(rng):
    """Skewed but independent columns."""

    def draw_skewed(name, values):
        return [f"{name}{value}" for value in (values * rng.random(ROWS) ** 4).astype(int)]

    return pd.DataFrame(
        {
            "time": pd.Timestamp("2026-03-10") + pd.to_timedelta(rng.integers(0, 86400, ROWS), unit="s"),
            "ip": [".".join(map(str, address)) for address in rng.integers(1, 224, (ROWS, 4))],
            "city": [f"city{index}" for index in rng.integers(0, 200, ROWS)],
            "publisher": draw_skewed("pub", 2000),
            "os": draw_skewed("os", 30),
            "slot": draw_skewed("slot", 8),
        }
    )


def test_a_subnet_of_random_hosts_is_the_anomaly(clicks, rng):
    clicks.loc[: 0.4 * ROWS, "ip"] = [f"203.0.113.{host}" for host in rng.integers(1, 255, int(0.4 * ROWS) + 1)]
    [anomaly] = summarize(clicks).anomalies
    assert [condition.value for condition in anomaly.conditions] == ["203.0.113.0/24"]


def test_a_two_hour_burst_of_all_traffic_is_the_anomaly(clicks, rng):
    seconds = 13 * 3600 + rng.integers(0, 7200, int(0.4 * ROWS) + 1)
    clicks.loc[: 0.4 * ROWS, "time"] = pd.Timestamp("2026-03-10") + pd.to_timedelta(seconds, unit="s")
    summary = summarize(clicks)
    [anomaly] = summary.anomalies
    assert [condition.value for condition in anomaly.conditions] == [["2026-03-10 13:00:00", "2026-03-10 15:00:00"]]
    assert anomaly.expected == pytest.approx(0.6 * ROWS / 12, rel=0.2)
    assert sum(spot.share for spot in summary.hot_spots) == pytest.approx(0.45, abs=0.01)


def test_a_large_group_of_a_users_hierarchy_is_a_hot_spot(clicks, rng, tmp_path):
    regions = tmp_path / "regions.csv"
    regions.write_text("city,region\n" + "".join(f"city{index},region{index // 20}\n" for index in range(200)))
    clicks.loc[: 0.4 * ROWS, "city"] = [f"city{index}" for index in rng.integers(60, 80, int(0.4 * ROWS) + 1)]
    assert "Hot spot: city (region) = region3" in str(summarize(clicks, hierarchies={"city": str(regions)}))


@pytest.mark.parametrize("sample_rows", [None, 3000])
def test_independent_skewed_columns_have_no_structure(clicks, sample_rows):
    summary = summarize(clicks, sample_rows=sample_rows)
    assert summary.patterns
    assert not summary.has_structure
    assert not summary.hot_spots
    assert not summary.anomalies


def test_a_trait_is_printed_once_and_a_pattern_that_beats_chance_stands_out(clicks):
    clicks = clicks.assign(device=np.where(np.arange(ROWS) % 50, "phone", "tablet"))
    clicks.loc[:1500, ["publisher", "os"]] = "pub77", "os22"
    summary = summarize(clicks, max_anomalies=0)  # beside anomalies, only the verbose output has the traits
    planted = [pattern for pattern in summary.patterns if "pub77" in pattern.where]
    assert planted
    assert planted == [pattern for pattern in summary.patterns if pattern.stands_out]
    assert str(summary).count("phone") == 1
    assert "device = phone (98.0%)" in str(summary)


def test_a_monitor_is_one_common_pattern_and_not_one_for_each_weekday():
    rng, times = np.random.default_rng(0), pd.date_range("2026-03-02", "2026-04-27", freq="40min")
    monitor = pd.DataFrame({"time": times, "agent": "monitor", "page": "/health"})
    people = pd.DataFrame({"time": rng.choice(times, 900), "agent": rng.integers(0, 200, 900), "page": range(900)})
    patterns = summarize(pd.concat([monitor, people.astype({"agent": str, "page": str})])).patterns
    assert [pattern.rows for pattern in patterns if "monitor" in pattern.where] == [len(monitor)]
