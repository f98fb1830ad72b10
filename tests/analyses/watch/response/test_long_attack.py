"""A ten-day attack, from the log to the webhook and the list."""

import pandas as pd
import pytest

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks
from tsum_spark import backfill, watch
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.cli.main import main

SUBNET = "203.0.113.0/24"


def test_ten_day_attack_sends_two_messages_despite_a_rerun_and_a_killed_run(spark, webhook, tmp_path, monkeypatch):
    clicks = generate_clicks("2026-03-01", hours=19 * 24, per_hour=40)
    attack = generate_attack(clicks, "2026-03-08", 10 * 24 * 60, 10_000, ip=SUBNET)
    log, history = tmp_path / "log.parquet", tmp_path / "history"
    inject_attacks(clicks, attack)[["click_time", "ip", "os"]].to_parquet(log)
    options = {"period": "1d", "out": history, "block": "ip", "block_format": "nginx", "report": False}
    options["notify"] = [webhook.url]

    def interrupt_run(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(WatchHistory, "write_index", interrupt_run)
        watch(log, "click_time", at="2026-03-09", **options)

    webhook.get_status = lambda: 503
    flags = ["--time", "click_time", "--period", "1d", "--at", "2026-03-10", "--block", "ip", "--no-report"]
    assert main(["watch", str(log), *flags, "--out", str(history), "--notify", webhook.url, "--fail-on-spike"]) == 5

    webhook.get_status = lambda: 200
    last_day = backfill(log, "click_time", "2026-03-09", at="2026-03-18", **options)[-1]
    assert webhook.events == ["opened"]
    assert f"{SUBNET} 1;" in (history / "exclude-ip.nginx.conf").read_text()
    daily_rows = attack.click_time.dt.floor("D").value_counts()
    [entry] = last_day.block_effects[0].entries
    assert entry.rows_before == daily_rows[pd.Timestamp("2026-03-08")]
    assert entry.rows_after == daily_rows[pd.Timestamp("2026-03-17")]

    for _ in range(2):
        clean_day = watch(log, "click_time", at="2026-03-19", **options)
    assert webhook.events == ["opened", "closed"]
    assert all(SUBNET in payload["message"] for payload in webhook.payloads)
    assert clean_day.block_effects[0].entries[0].rows_after == 0
    assert " 1;" not in (history / "exclude-ip.nginx.conf").read_text()
