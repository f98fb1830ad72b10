"""`watch` from end to end, on a log with a planted attack that comes back."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tsum_spark import load, watch
from tsum_spark.cli.main import main

ATTACKED = ["2026-03-03 13:00", "2026-03-04 13:00"]


def run_job(watched, *arguments, log=None):
    return main(["watch", str(log or watched.log), "--time", "click_time", *map(str, arguments)])


def test_each_period_gets_its_status(watched):
    statuses = {start: period.status for start, period in watched.periods.items() if period.rows}
    expected = {
        f"2026-03-0{day} {hour}:00": "quiet" if day > 1 else "warming-up"
        for day in (1, 2, 3, 4)
        for hour in (12, 13, 14)
    }
    assert statuses == expected | dict.fromkeys(ATTACKED, "spike") | {"2026-03-02 14:00": "partial"}
    assert len(watched.periods) == 75
    assert {
        period.status for period in watched.periods.values() if period.start > "2026-03-04" and not period.rows
    } == {"quiet"}
    assert "no rows from 14:40 to 15:00" in watched.periods["2026-03-02 14:00"].finding


def test_a_cause_is_new_then_gone_then_recurring_at_other_minutes(watched):
    first, again = (watched.periods[start].patterns[0] for start in ATTACKED)
    assert [condition.value for condition in first.conditions if condition.column == "ip"] == ["203.0.113.0/24"]
    assert (first.state, first.rows) == ("new", 900)
    assert [gone.key for gone in watched.periods["2026-03-03 14:00"].gone] == [first.key]
    assert (again.state, again.since, again.key) == ("recurring", ATTACKED[0], first.key)
    [cause] = json.loads((watched.history / "index.json").read_text())["causes"]
    assert (cause["key"], cause["state"], cause["periods"]) == (first.key, "gone", 2)


def test_the_earlier_attack_is_neither_baseline_nor_ordinary_traffic(watched):
    period = watched.periods[ATTACKED[1]]
    assert [day.start for day in period.normal.set_aside] == ATTACKED[:1]
    assert (period.patterns[0].baseline_rows, period.patterns[0].excess) == (0, 600)
    [listed] = period.exclusions
    assert [(entry.value, entry.ordinary_rows) for entry in listed.entries] == [("203.0.113.0/24", 0)]
    earlier = watched.clicks[watched.clicks.click_time < "2026-03-04"]
    assert listed.earlier_rows == (earlier.click_time.dt.floor("h") != ATTACKED[0]).sum()


def test_every_period_loads_as_it_was_saved_and_has_a_report(watched):
    for period in watched.periods.values():
        assert load(watched.history / period.name) == period
        assert (watched.history / period.name / "report.html").exists()


def test_single_runs_give_the_statuses_and_thresholds_of_the_backfill(watched, tmp_path):
    for start in ("2026-03-03 12:00", ATTACKED[0]):
        expected = watched.periods[start]
        period = watch(watched.log, "click_time", at=expected.end, out=tmp_path, outcome="installed", report=False)
        assert (period.status, period.normal, period.searched) == (expected.status, expected.normal, True)


def test_a_spike_exits_3_and_only_the_needed_partitions_are_opened(watched, tmp_path, capsys):
    log = shutil.copytree(watched.log, tmp_path / "log")
    for directory in ("dt=2026-01-20", "dt=2026-03-05"):
        for file in shutil.copytree(log / "dt=2026-03-01", log / directory).glob("*/*"):
            file.write_text("damaged")
    assert run_job(watched, "--at", "2026-03-04T14:00", "--fail-on-spike", "--no-report", log=log) == 3
    assert "203.0.113.0/24" in capsys.readouterr().out


def test_an_acknowledged_cause_is_listed_without_an_alarm_until_it_expires(watched, tmp_path, capsys):
    config = tmp_path / "watch.toml"
    config.write_text('[[acknowledge]]\nvalues = { ip = "203.0.113.0/24" }\nreason = "load test"\nuntil = 2026-03-03')
    options = "--config", config, "--fail-on-spike", "--no-report"
    assert run_job(watched, "--at", "2026-03-03T14:00", *options) == 0
    assert "Acknowledged: load test" in " ".join(capsys.readouterr().out.split())
    assert run_job(watched, "--at", "2026-03-04T14:00", *options) == 3


@pytest.mark.parametrize(("values", "named"), [('addr = "203.0.113.0/24"', "addr"), ('ip = "203.0.113.0/240"', "/240")])
def test_a_mistyped_acknowledgement_is_refused(watched, tmp_path, capsys, values, named):
    (tmp_path / "watch.toml").write_text(
        f'[[acknowledge]]\nvalues = {{ {values} }}\nreason = "test"\nuntil = 2026-03-03'
    )
    assert run_job(watched, "--at", "2026-03-03T14:00", "--config", tmp_path / "watch.toml") == 2
    assert named in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [("--at", "2026-03-02T15:00"), ()])
def test_a_partial_or_missing_period_exits_4(watched, arguments):
    assert run_job(watched, *arguments) == 4


def test_partitions_that_are_named_in_another_zone_lose_no_rows(watched, tmp_path):
    clicks = watched.clicks[watched.clicks.click_time < "2026-03-02"]
    named = (clicks.click_time + pd.Timedelta(hours=1)).dt.strftime("%Y%m%d%H")
    clicks.assign(batch=named).to_parquet(tmp_path, partition_cols=["batch"])
    assert watch(tmp_path, "click_time", at="2026-03-01 14:00").rows == (clicks.click_time.dt.hour == 13).sum()


@pytest.mark.parametrize("keys", [["install_date", "dt"], ["campaign", "dt"], ["install_date"], ["campaign"]])
def test_a_date_that_is_not_the_rows_time_prunes_nothing(watched, tmp_path, keys):
    clicks = watched.clicks[watched.clicks.click_time < "2026-03-02"]
    clicks.assign(
        dt="2026-03-01",
        install_date=np.resize(["2025-11-03", "2026-02-20"], len(clicks)),
        campaign=np.resize([20251201, 20260105], len(clicks)),
    ).to_parquet(tmp_path, partition_cols=keys)
    assert watch(tmp_path, "click_time", at="2026-03-01 14:00").rows == (clicks.click_time.dt.hour == 13).sum()


def test_the_terminal_names_the_current_list(watched, tmp_path, capsys):
    run_job(watched, "--at", "2026-03-01T13:00", "--out", tmp_path, "--block", "ip")
    assert f"Block list: {tmp_path / 'exclude-ip.txt'}" in capsys.readouterr().out
    assert (tmp_path / "exclude-ip.txt").exists()


def test_a_catalog_table_is_pruned_too(spark, watched, tmp_path):
    log = shutil.copytree(watched.log, tmp_path / "log")
    spark.catalog.createTable("watched_clicks", str(log))
    spark.catalog.recoverPartitions("watched_clicks")
    for file in log.glob("dt=2026-03-04/*/*"):
        file.write_text("damaged")
    try:
        assert (
            watch("watched_clicks", "click_time", at="2026-03-01 14:00").rows
            == watched.periods["2026-03-01 13:00"].rows
        )
    finally:
        spark.sql("DROP TABLE watched_clicks")


def test_a_weighted_table_with_times_as_text_counts_the_rows_that_have_none(spark):
    times = [f"2026-03-0{day}T{hour}:00:00Z" for day in (1, 2) for hour in (12, 13)] + [None]
    table = pd.DataFrame({"at": times, "clicks": [1000, 1000, 1000, 2500.5, 7]})
    period = watch(table, "AT", at="2026-03-02 15:00", weight="clicks", timezone="Europe/Paris")
    assert (period.status, period.rows, period.patterns) == ("spike", 2500.5, ())
    assert "volume rose" in period.finding
    assert period.warnings == ("Rows in no period, since their AT is missing or no time: 1.",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--period", "7h"), "divides a day"),
        (("--at", "20260304"), "written like"),
        (("--at", "2026-03-01T13:00", "--block", "address"), "no column 'address'"),
        (("--at", "2026-03-01T13:00", "--time", "os"), "'os'"),
    ],
)
def test_a_bad_option_is_refused_on_any_period(watched, capsys, arguments, message):
    assert run_job(watched, *arguments) == 2
    assert message in capsys.readouterr().err


def test_the_history_cannot_be_put_where_it_would_be_read_as_the_log(watched):
    assert run_job(watched, "--at", "2026-03-01T13:00", "--out", watched.log / "history") == 2
