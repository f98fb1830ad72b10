"""`watch` from end to end, on small logs with one hour a day."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.analyses.watch.response.conftest import webhook  # noqa: F401
from tsum_spark import backfill, watch
from tsum_spark.actions.selection import build_selection_sql
from tsum_spark.analyses.watch import period_search
from tsum_spark.errors import InputError

PUBLISHERS = ["p0", "p1", "p2", "p3"]


def generate_hour(day, row_count=400, hour=14, publishers=PUBLISHERS):
    """Return the rows of one hour of the `day`th of March 2026, whose 2nd is a Monday."""
    rng = np.random.default_rng([day, hour, row_count])
    times = pd.Timestamp(2026, 3, day, hour) + pd.to_timedelta(rng.integers(0, 3600, row_count), unit="s")
    columns = {"publisher": rng.choice(publishers, row_count), "os": rng.choice(["ios", "win"], row_count)}
    amounts = {"cost": rng.lognormal(-3, 1, row_count), "failed": rng.random(row_count) < 0.1}
    return pd.DataFrame({"time": times.as_unit("us"), **columns, **amounts})


def watch_day(log, day, **options):
    return watch(
        log, "time", at=f"2026-03-{day:02} 15:00", **{"columns": ["publisher", "os"], "report": False} | options
    )


def generate_week(*last_day):
    return pd.concat([*map(generate_hour, range(3, 10)), *last_day])


def test_an_attack_outlasts_a_rotated_log_and_closes_when_it_stops(spark, tmp_path):
    attack = [generate_hour(day, 500, publishers=["p1"]) for day in (3, 4)]
    log = pd.concat([*map(generate_hour, range(2, 6)), *attack])
    periods = [watch_day(log, day, out=tmp_path, baseline_days=1, cost="cost") for day in (3, 4, 5)]

    assert [period.status for period in periods] == ["spike", "spike", "quiet"]
    assert periods[1].patterns[0].excess == pytest.approx(500, rel=0.15)
    [incident] = json.loads((tmp_path / "index.json").read_text())["incidents"]
    assert (incident["start"], incident["end"]) == (periods[0].start, periods[1].end)
    assert {incident["id"]} == {period.patterns[0].incident for period in periods[:2]}
    assert incident["size"] == sum(period.patterns[0].excess for period in periods[:2])
    assert incident["cost"] == sum(period.evidence.patterns[0].cost for period in periods[:2])
    assert incident["id"] in (tmp_path / "index.html").read_text()

    accepted = watch_day(log, 4, out=tmp_path, baseline_days=1, accept=[incident["id"], "mistyped"])
    assert (accepted.status, [record.id for record in accepted.accepted]) == ("quiet", [incident["id"]])
    assert "'mistyped' is neither" in accepted.warnings[-1]


def test_a_missing_source_is_named(spark):
    period = watch_day(generate_week(generate_hour(10, 300, publishers=PUBLISHERS[:3])), 10)
    assert (period.status, [source.condition.value for source in period.missing_sources]) == ("partial", ["p3"])
    assert "publisher = p3" in period.finding


def test_a_drop_is_named(spark):
    day = generate_hour(10)
    period = watch_day(generate_week(day[(day.publisher != "p2") | (day.index % 5 == 0)]), 10, direction="both")
    assert period.status == "spike"
    assert period.finding.startswith("Drop: ")
    assert "publisher = p2" in str(period)


def test_a_rise_in_one_publishers_rate_is_named(spark):
    day = generate_hour(10)
    log = generate_week(day.assign(failed=day.failed | (day.publisher == "p2")))
    period = watch_day(log, 10, numerator="failed", report=True)
    assert (period.status, period.metric.kind) == ("spike", "ratio")
    assert "publisher = p2" in period.finding
    assert "rate of failed" in period.to_html()


def test_a_doubling_in_a_small_unit_is_a_spike(spark):
    period = watch_day(generate_week(generate_hour(10, 800)), 10, weight="cost")
    assert (period.status, period.rows < 100) == ("spike", True)


def test_a_one_day_log_is_compared_with_its_own_hours(spark):
    log = pd.concat([generate_hour(2, 1400 if hour == 11 else 100, hour) for hour in range(10, 18)])
    periods = backfill(log, "time", "2026-03-02 10:00", at="2026-03-02 12:00", columns=["publisher"], report=False)
    assert [(period.status, period.normal.kind) for period in periods] == [
        ("quiet", "neighbours"),
        ("spike", "neighbours"),
    ]


def test_an_attack_at_an_hour_that_is_always_empty_is_named(spark):
    usual = pd.concat([generate_hour(day, hour=9) for day in (8, 9, 10)], ignore_index=True)
    usual["ip"] = [f"{20 + index % 60}.{index % 251}.7.9" for index in usual.index]
    log = pd.concat([usual, generate_hour(10, 600, publishers=["bot"]).assign(ip="203.0.113.9")])

    period = watch_day(log, 10, columns=["ip", "publisher", "os"])

    assert (period.status, period.normal.rows) == ("spike", 0)
    assert "ip = 203.0.113.9" in period.finding
    assert "none of the usual values of publisher" in watch_day(log, 10).finding


def test_a_period_that_cannot_be_searched_stops_no_run(spark, monkeypatch):
    def fail_search(*arguments):
        raise InputError("The baseline has no rows.")

    monkeypatch.setattr(period_search, "run_explain", fail_search)
    log = generate_week(generate_hour(10, 2000))
    periods = backfill(log, "time", "2026-03-09 14:00", at="2026-03-10 15:00", search_all=True, report=False)
    assert [period.status for period in periods if period.rows] == ["partial", "spike"]
    assert (
        periods[0].finding == periods[-1].warnings[0] == "The period could not be searched: The baseline has no rows."
    )


def test_a_bare_series_runs_no_spark_job_for_each_period(spark):
    times = pd.date_range("2026-03-02", periods=96, freq="h", unit="us")
    series = pd.DataFrame({"time": times, "value": 1000 + np.arange(96) % 7 + 5000 * (np.arange(96) % 31 == 30)})
    periods = backfill(series, "time", "2026-03-03", at="2026-03-06", weight="value")
    assert [period.rows > 5000 for period in periods] == [period.status == "spike" for period in periods]
    assert not any(period.searched for period in periods)


def test_a_thin_log_gets_one_hint_to_use_a_longer_period(spark):
    log = pd.concat([generate_hour(day, 5, hour) for day in (2, 3, 4) for hour in range(24)])
    periods = backfill(log, "time", "2026-03-04", at="2026-03-05")
    assert {period.status for period in periods} == {"quiet"}
    assert sum("pass a longer period" in warning for period in periods for warning in period.warnings) == 1


@pytest.mark.parametrize(
    ("name", "since", "at"),
    [
        ("gallery.log.gz", "2026-03-10", "2026-03-11"),
        ("office.csv.gz", "2026-03-10", "2026-03-11"),
        ("clock.log.gz", "2026-03-30 03:00", "2026-03-30 18:00"),
    ],
)
def test_lulls_empty_nights_and_a_clock_change_are_quiet(spark, shared, name, since, at):
    periods = backfill(shared / "logs" / "incidents" / name, "time", since, at=at, report=False)
    assert {period.status for period in periods} == {"quiet"}


def test_an_attack_in_an_hour_with_a_lull_is_listed(spark, shared):
    path = shared / "logs" / "incidents" / "gallery-attack.log.gz"
    period = watch(path, "time", at="2026-03-10 15:00", block="ip", report=False)
    assert (period.status, [entry.value for entry in period.exclusions[0].entries]) == ("spike", ["203.0.113.9/32"])


def test_dates_without_a_time_of_day_are_refused_for_hourly_periods(spark):
    log = generate_week().assign(time=lambda rows: rows.time.dt.strftime("%F"))
    with pytest.raises(InputError, match="without a time of day"):
        watch_day(log, 9)


def test_within_selects_only_the_rows_of_the_period_that_pass_where(spark, tmp_path):
    log = pd.concat([generate_hour(9), generate_hour(10), generate_hour(10, 900, publishers=["p1"]), generate_hour(11)])
    log = log.assign(time=log.time.dt.strftime("%d/%b/%Y:%H:%M:%S +0000"))
    period = watch_day(log, 10, where="NOT failed", out=tmp_path)
    frame = spark.createDataFrame(log)
    selected = frame.where(build_selection_sql([f"{tmp_path / period.name / 'result.json'}#1"], frame))
    assert selected.count() == (log.time.str.startswith("10/") & (log.publisher == "p1") & ~log.failed).sum()


def test_a_token_in_a_logged_url_is_in_no_notification_or_history_file(spark, webhook, tmp_path):  # noqa: F811
    ordinary = pd.concat(map(generate_hour, (9, 10, 11))).assign(url="/")
    log = pd.concat([ordinary, generate_hour(10, 900).assign(url="/export?access_token=hunter2hunter2")])
    options = {"at": "2026-03-10 15:00", "columns": ["url"], "block": "url", "out": tmp_path, "notify": webhook.url}
    assert watch(log, "time", **options).status == "spike"
    watch(log, "time", **options | {"at": "2026-03-11 15:00"})
    assert webhook.events == ["opened", "closed"]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tmp_path / "index.html" in files
    assert [path for path in files if "hunter2" in path.read_text()] == []
    assert "hunter2" not in json.dumps(webhook.payloads)
