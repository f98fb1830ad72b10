"""The history's one list over its incidents, and the effect of that list on later periods."""

import csv
from dataclasses import replace

import pandas as pd
import pytest

from tests.analyses.watch.response.periods import OTHER_SUBNET, SUBNET, build_cause, build_period, run_periods
from tsum_spark import load
from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.results.period import AcceptedIncident

ATTACK, OTHER_ATTACK = build_cause(ip=SUBNET), build_cause(ip=OTHER_SUBNET, rows=300)
BOT = {"agent": "bot/1", "publisher": "pub-7"}


def read_list(history):
    return (history / "exclude-ip.txt").read_text().splitlines()


def open_log(row_counts):
    """`row_counts` has the rows of hour 1, by address and agent."""
    rows = [key for key, count in row_counts.items() for _ in range(count)]
    frame = pd.DataFrame(rows, columns=["ip", "agent"]).assign(time=pd.Timestamp("2026-03-01 01:30"))
    return open_dataset(frame, HierarchyOptions(None, True, "UTC", None, None))


def test_entries_of_all_incidents_are_listed_until_each_expires(tmp_path):
    run_periods(tmp_path, build_period(0, ATTACK), build_period(1, OTHER_ATTACK), build_period(23), block="ip")
    with (tmp_path / "exclude-ip.csv").open() as file:
        expiries = [(row["value"], row["expires"]) for row in csv.DictReader(file)]
    assert expiries == [(OTHER_SUBNET, "2026-03-02 02:00"), (SUBNET, "2026-03-02 01:00")]
    assert "Current exclusions for ip: 2 in exclude-ip.txt" in (tmp_path / "index.html").read_text()
    run_periods(tmp_path, build_period(24), block="ip")
    assert read_list(tmp_path) == [OTHER_SUBNET]
    run_periods(tmp_path, build_period(25), block="ip")
    assert read_list(tmp_path) == []


def test_entry_of_an_open_incident_expires_when_the_log_stops(tmp_path):
    run_periods(tmp_path, build_period(0, ATTACK), build_period(23, status="missing"), block="ip")
    assert read_list(tmp_path) == [SUBNET]
    assert "2026-03-02 01:00" in (tmp_path / "exclude-ip.csv").read_text()
    run_periods(tmp_path, build_period(270 * 24, status="missing"), block="ip")
    assert read_list(tmp_path) == []


def test_stored_entries_pass_the_gate_again(tmp_path):
    values = ["162.158.88.115/32", "66.249.66.1/32", "10.0.0.5/32", SUBNET]
    run_periods(tmp_path, build_period(0, ATTACK, listed=values), block="ip")
    assert read_list(tmp_path) == [SUBNET]
    assert "Held back: 3 (" in (tmp_path / "index.html").read_text()
    run_periods(tmp_path, build_period(1), block="ip", block_internal=True)
    assert read_list(tmp_path) == ["10.0.0.5/32", SUBNET]


def test_open_incident_drops_the_addresses_that_it_stopped_using(tmp_path):
    cause = build_cause(agent="bot/1")
    periods = [build_period(hour, cause, listed=[f"192.0.2.{hour}/32"]) for hour in range(4)]
    run_periods(tmp_path, *periods, block="ip", block_ttl_hours=2)
    assert read_list(tmp_path) == ["192.0.2.3/32", "192.0.2.2/32"]


def test_rerun_of_an_old_period_does_not_revive_its_entries(tmp_path):
    run_periods(tmp_path, build_period(0, ATTACK), build_period(30), block="ip")
    run_periods(tmp_path, build_period(0, ATTACK), block="ip")
    assert read_list(tmp_path) == []


def test_network_replaces_the_hosts_within_it(tmp_path):
    host = build_cause(ip="203.0.113.9/32")
    run_periods(tmp_path, build_period(0, ATTACK), build_period(1, host), block="ip")
    assert read_list(tmp_path) == [SUBNET]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [OTHER_SUBNET, SUBNET]),
        ({"never_block": "203.0.113.128/25"}, [OTHER_SUBNET, "203.0.113.0/25"]),
        ({"acknowledge": [{"values": {"ip": SUBNET}, "reason": "Load test", "until": "2026-04-01"}]}, [OTHER_SUBNET]),
        ({"trusted_proxy": "203.0.113.0/24"}, [OTHER_SUBNET]),
        ({"block_limit": 1}, [OTHER_SUBNET]),
        ({"block_ordinary_share": 0.0007}, [OTHER_SUBNET]),
    ],
)
def test_options_of_the_latest_run_apply_to_earlier_entries(tmp_path, options, expected):
    periods = build_period(0, ATTACK, ordinary_rows=4), build_period(1, OTHER_ATTACK, ordinary_rows=4)
    run_periods(tmp_path, *periods, block="ip")
    run_periods(tmp_path, build_period(2), block="ip", **options)
    assert read_list(tmp_path) == expected


def test_accepted_incident_leaves_the_list_until_it_grows(tmp_path):
    record = AcceptedIncident("0123456789ab", ATTACK.conditions, "2026-03-01 01:00", level=0.5)
    run_periods(
        tmp_path, build_period(0, ATTACK, OTHER_ATTACK), replace(build_period(1), accepted=(record,)), block="ip"
    )
    assert read_list(tmp_path) == [OTHER_SUBNET]
    run_periods(tmp_path, build_period(2, ATTACK), block="ip")
    assert read_list(tmp_path) == [SUBNET, OTHER_SUBNET]


def test_service_file_is_kept_current_by_a_run_that_does_not_ask_for_it(tmp_path):
    period = run_periods(tmp_path, build_period(0, ATTACK), block="ip", block_format="nginx")
    for directory in (tmp_path, tmp_path / period.name):
        assert f"{SUBNET} 1;" in (directory / "exclude-ip.nginx.conf").read_text()
    run_periods(tmp_path, build_period(30), block="ip")
    assert " 1;" not in (tmp_path / "exclude-ip.nginx.conf").read_text()


def test_effect_counts_each_entry_and_finds_the_behavior_at_other_addresses(spark, tmp_path):
    unrelated = build_cause(ip="192.0.2.1/32", traits={"agent": "curl", "publisher": "pub-7"}, rows=90)
    moved = build_cause(ip=OTHER_SUBNET, traits=BOT, where="ip LIKE '198.51.100.%'", rows=50)
    log = open_log(
        {
            ("203.0.113.5", "bot/1"): 3,
            ("192.0.2.1", "curl"): 80,
            ("198.51.100.1", "bot/1"): 30,
            ("198.51.100.2", "bot/1"): 20,
            ("100.64.0.1", "Firefox"): 500,
        }
    )
    run_periods(tmp_path, build_period(0, build_cause(ip=SUBNET, traits=BOT), unrelated), block="ip")
    period = run_periods(tmp_path, build_period(1, moved), log=log, block="ip")

    [effect] = period.block_effects
    entry_rows = [(entry.value, entry.rows_before, entry.rows_after) for entry in effect.entries]
    assert entry_rows == [(SUBNET, 400, 3), ("192.0.2.1/32", 90, 80)]
    assert [
        (cause.rows_before, cause.rows_after, cause.returned_as, cause.unlisted_rows, cause.unlisted_sources)
        for cause in effect.causes
    ] == [(400, 3, (moved.id,), 50, 2), (90, 80, (), 0, 0)]
    assert "Its entries have stopped. It came back: 50 rows from 2 other values of ip" in period.to_html()
    assert "Entries still in the log: 1 of 1. No other source rose" in period.to_html()
    assert load(tmp_path / period.name).block_effects == period.block_effects


def test_ordinary_rows_of_a_continuing_cause_are_not_a_return(spark, tmp_path):
    cause = build_cause(agent="Firefox", where="agent = 'Firefox'", rows=500, expected=100)
    log = open_log({("203.0.113.5", "Firefox"): 390, ("100.64.0.1", "Firefox"): 110})
    periods = [build_period(hour, cause, listed=["203.0.113.5/32"]) for hour in (0, 1)]
    [effect] = run_periods(tmp_path, *periods, log=log, block="ip").block_effects
    assert [(cause.rows_after, cause.returned_as) for cause in effect.causes] == [(390, ())]
    assert run_periods(tmp_path, build_period(1, status="partial"), log=log, block="ip").block_effects == ()


def test_small_entry_that_still_sends_is_not_hidden_by_a_large_one_that_stopped(spark, tmp_path):
    periods = [
        build_period(hour, build_cause(agent="bot/1", rows=rows), listed=[value])
        for hour, rows, value in [(-1, 9000, "203.0.113.5/32"), (0, 100, "198.51.100.5/32")]
    ]
    run_periods(tmp_path, *periods, block="ip")
    period = run_periods(tmp_path, build_period(1), log=open_log({("198.51.100.5", "bot/1"): 200}), block="ip")
    assert "Entries still in the log: 1 of 2." in period.to_html()
