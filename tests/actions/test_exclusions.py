"""Exclusion lists: the selection without Spark, and the counts against a recount."""

from collections import Counter
from dataclasses import replace
from ipaddress import ip_address, ip_network

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsum_spark import InputError, explain
from tsum_spark.actions.exclusion_candidates import ExclusionCandidate, NeverBlockList, Suspect
from tsum_spark.actions.exclusion_networks import find_dense_networks
from tsum_spark.actions.exclusion_selection import Measurement, Policy, select_exclusions
from tsum_spark.actions.options import ReportOptions
from tsum_spark.core.visitors.source_sizes import find_overrepresented, get_size_bin
from tsum_spark.hierarchy.networks import parse_network, subtract_networks, widen_to_host
from tsum_spark.results.condition import Condition
from tsum_spark.results.exclusions import Exclusion, ExclusionList

WEEK = ExclusionList(column="ip", earlier_hours=168, earlier_rows=70_000, earlier_conversions=1000)


def build_measurement(value, rows=100, ordinary=0, conversions=0, excess=None, suspect_rows=None, **evidence):
    """`named` lists the columns of a cause that names `value`; without it, `value` only occurs in a cause's rows."""
    conditions = [Condition(name, name, "=", value if name == "ip" else "x") for name in evidence.get("named", ())]
    named_by = [Suspect("c", conditions, 0, {})] if conditions else []
    candidate = ExclusionCandidate(parse_network(value) or value, ["c"], named_by, evidence.get("dense", False))
    counts = {"excess": excess or rows, "rows": rows, "ordinary_rows": ordinary, "conversions": conversions}
    return Measurement(candidate, Exclusion(value=value, patterns=("c",), **counts), suspect_rows or rows, True)


def select(*measurements, max_entries=500, addresses_only=False):
    return select_exclusions(WEEK, measurements, Policy(max_entries, 0.001, ["time"], addresses_only))


def get_values(entries):
    return [entry.value for entry in entries]


def list_exclusions(case, window, baseline, conditions, where, expected=0.0, **options):
    """The list for the first column of `window`, given one cause."""
    cause = replace(case.result.patterns[0], conditions=conditions, where=where, expected=expected)
    result = replace(case.result, patterns=(cause,), outcome=None, growth=1.0)
    return result.with_evidence(window, baseline, block=window.columns[0], report=False, **options).exclusions[0]


@given(st.sets(st.integers(0, 63), min_size=1))
def test_merged_networks_cover_exactly_the_suspect_hosts(hosts):
    entries = select(*(build_measurement(f"10.0.0.{host}/32", ordinary=1) for host in hosts)).entries
    networks = [ip_network(entry.value) for entry in entries]
    assert sorted(int(address) % 256 for network in networks for address in network) == sorted(hosts)
    assert len({network.supernet() for network in networks}) == len(networks)
    assert [entry.ordinary_rows for entry in entries] == [network.num_addresses for network in networks]


@given(st.sets(st.tuples(st.integers(0, 255), st.integers(23, 32)), max_size=4))
def test_subtraction_removes_every_protected_address_and_no_other(prefixes):
    protected = [ip_network((f"10.0.0.{host}", length), strict=False) for host, length in prefixes]
    subnet = ip_network("10.0.0.0/24")
    remaining = [address for part in subtract_networks(subnet, protected) for address in part]
    assert remaining == [address for address in subnet if not any(address in network for network in protected)]


def test_an_ipv6_host_is_its_64_and_a_mapped_host_is_its_ipv4_address():
    assert str(widen_to_host(parse_network("2001:db8:1:2::9"))) == "2001:db8:1:2::/64"
    assert str(widen_to_host(parse_network("::ffff:203.0.113.9"))) == "203.0.113.9/32"


@pytest.mark.parametrize(
    ("offsets", "row_count", "expected"),
    [
        (range(250), 50, ["10.0.0.0/24"]),
        ([*range(256), 300], 50, ["10.0.0.0/24"]),
        (range(0, 256, 4), 1, ["10.0.0.0/24"]),  # rotating addresses: none is seen twice
        (range(0, 256, 4), 50, []),
        (range(0, 65536, 3300), 500, []),
    ],
)
def test_hosts_widen_only_to_a_network_that_they_fill(offsets, row_count, expected):
    hosts = {ip_network(ip_address("10.0.0.0") + offset): row_count for offset in offsets}
    assert list(map(str, find_dense_networks(hosts)[:1])) == expected


def test_new_ordinary_visitors_within_a_cause_are_not_suspect():
    rng = np.random.default_rng(0)
    baseline, visitors = (np.ceil(rng.lognormal(1.5, 0.8, count)) for count in (4000, 400))
    expected_histogram = {size_bin: count / 10 for size_bin, count in Counter(map(get_size_bin, baseline)).items()}
    attackers = {f"attacker {index}": 300 + index for index in range(20)}
    assert (visitors >= 10).sum() > 40
    assert find_overrepresented(dict(enumerate(visitors)) | attackers, expected_histogram) == set(attackers)


def test_a_few_sources_of_a_size_that_ordinary_visitors_can_have_are_not_suspect():
    expected_histogram = {get_size_bin(12): 0.3}
    assert find_overrepresented({"a": 12, "b": 13, "c": 900}, expected_histogram) == {"c"}


def test_the_hosts_of_a_dense_network_are_no_evidence_against_visitors_of_their_size(case):
    hosts = [f"203.0.113.{index}" for index in range(256)]
    baseline = pd.DataFrame({"ip": [f"10.{index}.0.1" for index in range(50)] * 12})
    window = pd.DataFrame({"ip": [*hosts, "198.51.100.1", "192.0.2.1"] * 12})
    conditions = [Condition("campaign", "campaign", "=", "promo")]
    exclusions = list_exclusions(case, window, baseline, conditions, "TRUE", expected=1.0)
    assert get_values(exclusions.entries) == ["203.0.113.0/24"]


def test_a_whole_list_hits_at_most_a_thousandth_of_earlier_rows():
    exclusions = select(*(build_measurement(f"10.0.{index}.1/32", 900 - index, ordinary=30) for index in range(5)))
    assert get_values(exclusions.entries) == ["10.0.0.1/32", "10.0.1.1/32"]
    assert ["more than 0.1%" in entry.held_back for entry in exclusions.held_back] == [True] * 3


def test_a_network_with_ordinary_traffic_is_replaced_by_its_attacking_hosts():
    gateway = build_measurement("10.0.0.0/24", 2250, ordinary=7000, excess=1250, named=["ip"], dense=True)
    exclusions = select(gateway, build_measurement("10.0.0.7/32"))
    assert get_values(exclusions.entries) == ["10.0.0.7/32"]
    assert exclusions.held_back[0].held_back == "it has ordinary traffic: 7,000 of the earlier rows (10.0%)"


def test_a_list_is_truncated_by_excess_with_a_note():
    exclusions = select(*(build_measurement(f"10.0.{index}.1/32", 100 + index) for index in range(5)), max_entries=2)
    assert get_values(exclusions.entries) == ["10.0.4.1/32", "10.0.3.1/32"]
    assert exclusions.notes == ("Cut to the limit of 2: 3 more entries hold 303 excess rows.",)


@pytest.mark.parametrize(
    ("measurement", "reason"),
    [
        (build_measurement("10.0.0.1/32", ordinary=700, named=["browser", "ip"]), "only together with browser = x"),
        (build_measurement("10.0.0.1/32", ordinary=700, named=["ip", "time"]), "only together with time = x"),
        (build_measurement("10.0.0.1/32", ordinary=700, named=["ip"]), "700 of the earlier rows (1.0%)"),
        (build_measurement("10.0.0.1/32", excess=40, named=["ip"]), "rows are ordinary"),
        (build_measurement("10.0.0.1/32", conversions=140), "14.0% of all earlier conversions"),
        (build_measurement("10.0.0.1/32", ordinary=500), "has ordinary traffic"),
        (build_measurement("10.0.0.1/32", rows=2), "fewer than 10 rows"),
        (build_measurement("10.0.0.1/32", suspect_rows=20), "match no cause"),
        (build_measurement("10.0.0.0/8", named=["ip"]), "too few of its addresses"),
        (build_measurement("::/64"), "loopback"),
        (build_measurement("proxy.example"), "not an address"),
    ],
)
def test_an_unsafe_candidate_is_held_back_with_the_reason(measurement, reason):
    exclusions = select(measurement, addresses_only=True)
    assert not exclusions.entries
    assert reason in exclusions.held_back[0].held_back
    assert exclusions.notes[0].startswith("The list is empty")


def test_a_burst_from_an_otherwise_inactive_source_is_listed():
    assert select(build_measurement("10.0.0.1/32", named=["ip", "time"])).entries


def test_an_attacker_with_other_rows_only_in_the_window_is_listed():
    assert select(build_measurement("10.0.0.1/32", rows=1000, suspect_rows=600)).entries


@pytest.mark.parametrize("value", ["a\n0.0.0.0/0", "=cmd|x", "a;=cmd", " a", "\x1b[2J"])
def test_a_value_that_would_act_in_a_list_is_held_back(value):
    assert select(build_measurement(value)).held_back


@pytest.mark.parametrize("value", ["192.168.1.1", "::ffff:192.168.1.1", "192.168.1.1:80", "10.0.0.1, 192.168.1.1"])
def test_a_never_block_cidr_protects_an_address_in_any_string(value):
    assert NeverBlockList(["192.168.0.0/16"]).subtract_from(value) == []
    assert NeverBlockList(["192.169.0.0/16"]).subtract_from(value) == [value]


def test_never_block_applies_to_a_column_that_is_not_inferred_as_addresses(case):
    baseline = pd.DataFrame({"client_id": [f"host{index}.example" for index in range(100)]})
    window = pd.concat([baseline, pd.DataFrame({"client_id": ["192.168.1.1", "203.0.113.9"] * 50})])
    conditions = (Condition("client_id", "client_id", "in", ["192.168.1.1", "203.0.113.9"]),)
    exclusions = list_exclusions(case, window, baseline, conditions, "client_id < 'a'", never_block="192.168.0.0/16")
    assert get_values(exclusions.entries) == ["203.0.113.9"]


def test_a_wide_cause_lists_its_hosts_even_if_mapped_addresses_appear_late(case):
    baseline = pd.DataFrame({"ip": [f"10.{index % 250}.{index // 250}.1" for index in range(4000)]})
    bots = [f"10.{index}.200.9" for index in range(150)]
    window = pd.concat([baseline, pd.DataFrame({"ip": [f"::ffff:{bot}" for bot in bots] * 30})])
    exclusions = list_exclusions(case, window, baseline, (Condition("ip", "block", "=", "10.0.0.0/8"),), "true", 4000)
    assert {(entry.value, entry.rows) for entry in exclusions.entries} == {(f"{bot}/32", 30) for bot in bots}
    assert [(entry.value, entry.ordinary_rows) for entry in exclusions.held_back] == [("10.0.0.0/8", 4000)]


def test_a_never_block_file_may_have_comments(tmp_path):
    (tmp_path / "ours.txt").write_text("# offices\r\n10.0.0.0/8\t# all\r\n\r\npub#7\r\n")
    assert ReportOptions(never_block="a", never_block_file=tmp_path / "ours.txt").read_never_block() == [
        "a",
        "10.0.0.0/8",
        "pub#7",
    ]


@pytest.mark.parametrize("value", ["10.0.0/8", "10.0.0.0/33", "10.1.*.*", "10.0.0.1-10.0.0.9", "2001:db8/32"])
def test_a_mistyped_subnet_in_the_never_block_list_is_refused(value):
    with pytest.raises(InputError, match="no address or CIDR"):
        ReportOptions(never_block=["pub-1", value]).read_never_block()


def test_a_subnet_is_listed_around_the_never_block_list(case):
    addresses = case.full.exclusions[0]
    assert [entry.value for entry in addresses.entries] == ["203.0.113.128/25", "203.0.113.0/26"]
    for entry in addresses.entries:
        assert entry.rows == entry.excess == sum(ip_address(ip) in ip_network(entry.value) for ip in case.window.ip)


def test_a_publisher_that_is_suspect_in_one_slot_is_held_back_with_its_harm(case):
    publishers = case.full.exclusions[1]
    [held] = [entry for entry in publishers.held_back if "only together with slot" in entry.held_back]
    earlier = case.baseline[case.baseline.publisher == "pub-1"]
    assert (held.value, held.ordinary_rows, held.conversions) == ("pub-1", len(earlier), earlier.installed.sum())
    assert (publishers.entries, publishers.earlier_hours) == ((), 48)


def test_harm_is_measured_over_the_logs_whole_earlier_days(spark, case):
    log = spark.sql(
        """SELECT TIMESTAMP_NTZ '2026-03-08 00:00:00' + INTERVAL '1' HOUR * id AS click_time, 1 AS installed,
           IF(id % 12 = 0, '2001:db8:ffff:ffff::1', IF(id % 2 = 0, '10.0.0.1', NULL)) AS ip FROM range(63)"""
    )
    burst = log.where("click_time = TIMESTAMP_NTZ '2026-03-10 12:00:00'").crossJoin(spark.range(50)).drop("id")
    address = "2001:db8:ffff:ffff::1"
    cause = replace(
        case.result.patterns[0], conditions=(Condition("ip", "ip", "=", address),), where=f"ip = '{address}'"
    )
    result = replace(case.result, patterns=(cause,))
    baseline = log.where("click_time = TIMESTAMP_NTZ '2026-03-09 14:00:00'")
    options = {"log": log, "block": "ip", "report": False, "block_ordinary_share": 0.1}
    [entry] = result.with_evidence(burst, baseline, **options).exclusions[0].entries
    assert (entry.value, entry.rows, entry.ordinary_rows, entry.conversions) == ("2001:db8:ffff:ffff::/64", 50, 4, 4)


def test_ids_that_pandas_holds_as_floats_are_listed_and_protected_as_ids(spark):
    baseline = pd.DataFrame({"publisher": [*range(1, 30), None] * 30})
    window = pd.concat([baseline, pd.DataFrame({"publisher": [4242] * 200 + [12345678] * 600})])
    result = explain(window, baseline).with_evidence(window, baseline, block="publisher", never_block="4242")
    assert [entry.value for entry in result.exclusions[0].entries] == ["12345678"]


def test_a_trusted_proxy_is_not_listed_and_small_weights_do_not_hold_a_host_back(spark):
    baseline = pd.DataFrame({"ip": [f"198.51.100.{host}" for host in range(20)] * 20, "agent": "browser"})
    attack = pd.DataFrame({"ip": ["203.0.113.9", "192.0.2.7"] * 200, "agent": "bot"})
    window, baseline = (side.assign(cost=0.001) for side in (pd.concat([baseline, attack]), baseline))
    result = explain(window, baseline, columns=["agent"], weight="cost")
    options = {"block": "ip", "report": False, "trusted_proxy": "192.0.2.0/24"}
    [exclusions] = result.with_evidence(window, baseline, **options).exclusions
    assert get_values(exclusions.entries) == ["203.0.113.9/32"]
