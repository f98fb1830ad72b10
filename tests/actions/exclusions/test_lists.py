"""Whole lists from Spark tables, against a recount. The causes are given, so no search runs."""

import csv
from dataclasses import replace
from ipaddress import ip_address, ip_network

import pandas as pd
import pytest

from tsum_spark.report.block_formats import build_exclusion_files
from tsum_spark.results.condition import Condition
from tsum_spark.results.pattern import ColumnType

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"
REQUEST_COLUMNS = ["ip", "url", "status", "user_agent"]


def list_exclusions(case, window, baseline, where, rows, conditions=(), fields=(), **options):
    """Return the lists for an explanation whose one cause has `rows` in `window`. `fields` are the explanation's."""
    # For a ratio, `expected` is an amount of the numerator, which no list may take for rows.
    cause = replace(case.result.patterns[0], conditions=conditions, where=where, rows=rows, expected=1e9)
    sizes = {"rows": len(window), "baseline_rows": len(baseline), "outcome": None} | dict(fields)
    result = replace(case.result, patterns=(cause,), **sizes)
    return result.with_evidence(window, baseline, report=False, **{"block": "ip"} | options).exclusions


def get_reasons(exclusions):
    return {entry.value: entry.held_back.partition(":")[0] for entry in exclusions.held_back}


def build_requests(ip, count, url, status, user_agent=FIREFOX):
    return [(ip, url.format(index), status, user_agent) for index in range(count)]


@pytest.fixture(scope="module")
def access_log_lists(case):
    """The lists for `ip` and `user_agent` of a day on which each new source has its own kind of requests."""
    visits = [row for index in range(200) for row in build_requests(f"11.{index}.0.1", 2 + index % 3, "/{}", 200)]
    scan = build_requests("203.0.113.9", 300, "/{}.php", 404, "scan/1")
    new_rows = [
        *scan,
        *build_requests("::ffff:203.0.113.9", 2, "/admin?token=s3cr3t", 200, "curl/8"),
        *build_requests("203.0.113.21", 200, "/xmlrpc.php", 200, "scan/1"),
        *build_requests("203.0.113.20", 200, "/xmlrpc.php", 200, "scan/1"),
        *build_requests("192.0.2.1", 250, "/photos/{}.jpg?size=2", 200),
        *build_requests("192.0.2.4", 250, "/api/photos/{}/thumbnail", 200),
        *build_requests("192.0.2.2", 500, "/api/cart/{}", 503),
        *build_requests("162.158.88.115", 900, "/{}", 200),
        *build_requests("198.51.100.7", 500, "/{}", 200),
    ]
    window, baseline = (pd.DataFrame(visits + rows, columns=REQUEST_COLUMNS) for rows in (new_rows, scan))
    fields = {"types": tuple(ColumnType(name, "string") for name in REQUEST_COLUMNS)}
    [addresses] = list_exclusions(
        case, window, baseline, "ip NOT LIKE '11.%'", len(new_rows), fields=fields, trusted_proxy="198.51.100.0/24"
    )
    conditions = (Condition("user_agent", "user_agent", "=", "scan/1"),)
    baseline = baseline[: len(visits)]
    [agents] = list_exclusions(case, window, baseline, "user_agent = 'scan/1'", 700, conditions, block="user_agent")
    return addresses, agents


def test_only_the_sources_that_misbehave_are_listed_each_with_what_it_did(access_log_lists):
    addresses, _ = access_log_lists
    facts = [(entry.value, entry.rows, entry.errors, entry.user_agent, entry.url) for entry in addresses.entries]
    assert facts == [
        ("203.0.113.20/31", 400, 0, "scan/1", "/xmlrpc.php"),
        ("203.0.113.9/32", 302, 300, "scan/1", "/admin"),
    ]
    assert addresses.visitor_rows == 3
    assert get_reasons(addresses) == {
        "192.0.2.1/32": "loads page assets",
        "192.0.2.4/32": "loads page assets",
        "192.0.2.2/32": "retries errors",
        "162.158.88.115/32": "published range of Cloudflare",
        "198.51.100.7/32": "trusted proxy",
    }


def test_a_scanners_earlier_requests_are_not_ordinary_traffic(access_log_lists):
    assert [entry.ordinary_rows for entry in access_log_lists[0].entries] == [0, 0]


def test_a_log_that_comes_from_a_cdn_says_so_once(access_log_lists):
    [note] = [note for note in access_log_lists[0].notes if "X-Forwarded-For" in note]
    assert "24.3% of the rows come from Cloudflare" in note  # 900 of 3,701
    assert "trusted_proxy='cloudflare'" in note


def test_the_files_give_the_evidence_and_the_proxies(access_log_lists):
    files = build_exclusion_files("list", replace(access_log_lists[0], formats=("nginx",)))
    row = next(csv.DictReader(files["list.csv"].splitlines()))
    assert [row[name] for name in ("block", "evidence", "visitor_rows", "url")] == [
        "yes",
        "rejected",
        "3",
        "/xmlrpc.php",
    ]
    assert "proxy 198.51.100.0/24;" in files["list.nginx.conf"]


def test_a_user_agent_is_listed_without_the_values_of_a_column_that_the_job_left_out(access_log_lists):
    assert [(entry.value, entry.url) for entry in access_log_lists[1].entries] == [("scan/1", None)]


def test_a_subnet_is_listed_around_the_never_block_list(case):
    addresses = case.full.exclusions[0]
    assert [entry.value for entry in addresses.entries] == ["203.0.113.128/25", "203.0.113.0/26"]
    for entry in addresses.entries:
        assert entry.rows == entry.excess == sum(ip_address(ip) in ip_network(entry.value) for ip in case.window.ip)


def test_a_publisher_that_is_suspect_in_one_slot_is_held_back_with_its_harm(case):
    publishers = case.full.exclusions[1]
    [held] = publishers.held_back
    earlier = case.baseline[case.baseline.publisher == "pub-1"]
    assert (held.value, held.ordinary_rows, held.conversions) == ("pub-1", len(earlier), earlier.installed.sum())
    assert (publishers.entries, publishers.earlier_hours) == ((), 48)


@pytest.mark.parametrize(("start", "hours", "ordinary_rows"), [("2026-03-08", 48, 4), ("2026-03-09 23:00", 6, 1)])
def test_harm_is_measured_over_whole_earlier_days_unless_the_baseline_has_more(case, start, hours, ordinary_rows):
    times = pd.date_range("2026-03-08", periods=60, freq="h")
    log = pd.DataFrame(
        {"click_time": times, "ip": ["2001:db8::1" if time.hour % 12 == 0 else "11.0.0.1" for time in times]}
    )
    log = log[log.click_time >= start]
    burst = pd.DataFrame({"click_time": pd.Timestamp("2026-03-10 12:00"), "ip": ["2001:db8::2"] * 5000})
    baseline = log[log.click_time.between("2026-03-10 00:00", "2026-03-10 05:00")]
    [exclusions] = list_exclusions(case, burst, baseline, "TRUE", 5000, log=log, block_ordinary_share=0.2)
    [entry] = exclusions.entries
    assert (entry.value, entry.ordinary_rows, exclusions.earlier_hours) == ("2001:db8::/64", ordinary_rows, hours)


def test_ids_that_pandas_holds_as_floats_are_listed_and_protected_as_ids_whatever_the_unit_of_weight(case):
    baseline = pd.DataFrame({"publisher": [*range(1, 30), None] * 30, "cost": 0.001})
    window = pd.concat([baseline, pd.DataFrame({"publisher": [4242, 12345678] * 900, "cost": 0.001})])
    fields = {"weight": "cost", "baseline_weight": "cost", "rows": 2.7, "baseline_rows": 0.9}
    options = {"block": "publisher", "never_block": "4242"}
    [exclusions] = list_exclusions(case, window, baseline, "publisher > 99", 1.8, fields=fields, **options)
    assert [(entry.value, entry.excess) for entry in exclusions.entries] == [("12345678", 0.9)]
