"""Four days of clicks in hourly partitions, and their history for the early afternoons."""

from types import SimpleNamespace

import pytest

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks
from tsum_spark import backfill

SUBNET = "203.0.113.0/24"


@pytest.fixture(scope="session")
def watched(spark, tmp_path_factory):
    clicks = generate_clicks("2026-03-01", hours=96, per_hour=300)
    first = generate_attack(clicks, "2026-03-03 13:00", 20, 900, ip=SUBNET)
    again = generate_attack(clicks, "2026-03-04 13:35", 20, 600, ip=SUBNET)
    clicks = inject_attacks(clicks, first, again)[["click_time", "ip", "publisher", "os", "installed"]]
    clicks = clicks[clicks.click_time.dt.hour.isin([12, 13, 14])]
    clicks = clicks[~clicks.click_time.between("2026-03-02 14:40", "2026-03-02 15:00")]
    directory = tmp_path_factory.mktemp("watched")
    times = clicks.click_time.dt
    clicks.assign(dt=times.strftime("%F"), hour=times.strftime("%H")).to_parquet(
        directory / "log", partition_cols=["dt", "hour"]
    )
    options = {"at": "2026-03-04 15:00", "out": directory / "history", "block": "ip", "outcome": "installed"}
    periods = {
        period.start: period for period in backfill(directory / "log", "click_time", "2026-03-01 12:00", **options)
    }
    return SimpleNamespace(clicks=clicks, log=directory / "log", history=directory / "history", periods=periods)
