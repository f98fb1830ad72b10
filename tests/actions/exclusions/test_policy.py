"""Which sources have evidence against them, and whether they replace other traffic, without Spark."""

from ipaddress import ip_address, ip_network
from types import SimpleNamespace

import numpy as np
import pytest

from tsum_spark.actions.exclusions.suspects import SourceSurvey, find_targets
from tsum_spark.core.visitors.displacement import MinuteCounts, replaces_traffic
from tsum_spark.core.visitors.source_sizes import SizeDistribution
from tsum_spark.dataset.aggregations.exclusions import SourceSums
from tsum_spark.results.condition import Condition

VISITOR_COUNT = 4000


def draw_visits(count, seed=0):
    return np.ceil(np.random.default_rng([count, seed]).lognormal(1, 1.2, count))


def assign_hosts(first, sizes, step=1):
    return {ip_network(ip_address(first) + index * step): size for index, size in enumerate(sizes) if size}


def find_evidence(host_rows, ordinary=None, conditions=(), volume_ratio=1):
    """Return the evidence by CIDR, for one cause with `host_rows` beside `volume_ratio` times the earlier traffic."""
    sizes = np.sort(draw_visits(VISITOR_COUNT, seed=99) if ordinary is None else ordinary)
    cause = SimpleNamespace(conditions=conditions, rows=sum(host_rows.values()))
    comparison = SimpleNamespace(
        result=None,
        causes=[cause],
        volume_ratio=volume_ratio,
        period_count=1,
        event_weight=1,
        address_scales={"ip": None},
    )
    sources = {host: SourceSums(rows) for host, rows in host_rows.items()}
    targets = find_targets(comparison, SourceSurvey("ip", [sources], {}, SizeDistribution(sizes), 0))
    return {str(target): evidence for target, evidence in targets.items()}


@pytest.mark.parametrize("seed", range(5))
def test_a_botnet_in_a_crowd_of_newcomers_is_suspect_and_the_crowd_is_not(seed):
    crowd, bots = assign_hosts("11.0.0.1", draw_visits(3000, seed), 999), assign_hosts("12.0.0.1", [1500] * 12, 999)
    assert find_evidence(crowd) == {}
    assert find_evidence(crowd | bots) == dict.fromkeys(map(str, bots), "size")


def test_a_large_visitor_is_not_suspect_for_being_larger_than_a_botnets_hosts():
    bots = assign_hosts("12.0.0.1", [60] * 200, 999)
    assert find_evidence(bots | assign_hosts("11.0.0.1", [250] + [3] * 500, 999)).keys() == set(map(str, bots))


def test_a_cause_that_names_the_largest_ordinary_visitors_is_no_evidence():
    hosts = assign_hosts("11.0.0.1", np.sort(draw_visits(VISITOR_COUNT))[-10:], 999)
    condition = Condition("ip", "ip", "in", [str(host[0]) for host in hosts])
    assert find_evidence(hosts, conditions=[condition]) == dict.fromkeys(map(str, hosts))


def test_a_large_visit_is_not_suspect_for_being_alone_in_a_short_window():
    visit = assign_hosts("11.0.0.1", [150])
    assert find_evidence(visit, conditions=[Condition("ip", "ip", "=", "11.0.0.1")], volume_ratio=0.001) == {
        "11.0.0.1/32": None
    }
    assert find_evidence(visit, volume_ratio=0.001) == {}


def test_regular_visitors_are_not_suspect_in_a_window_with_far_more_traffic_than_the_baseline():
    regulars = assign_hosts("11.0.0.1", [80] * 50, 999)
    assert find_evidence(regulars, np.full(200, 2.0), volume_ratio=40) == {}
    assert len(find_evidence(regulars, np.full(200, 2.0))) == 50


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        (assign_hosts("12.0.0.0", [50] * 250), ["12.0.0.0/24"]),
        (assign_hosts("12.0.0.0", [50] * 256 + [0] * 44 + [50]), ["12.0.0.0/24"]),
        (assign_hosts("12.0.0.0", [50] * 64, 4), []),
        (assign_hosts("12.0.0.0", [1] * 256), []),
        (assign_hosts("12.0.0.0", [1] * 256, 256), []),
    ],
    ids=["full", "full-with-a-neighbor", "a-quarter", "single-rows", "single-rows-across-a-16"],
)
def test_a_network_needs_large_hosts_that_fill_it(hosts, expected):
    networks = [ip_network(cidr) for cidr, evidence in find_evidence(hosts).items() if evidence == "network"]
    assert list(map(str, sorted(networks, key=lambda network: network.prefixlen)[:1])) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_carriers_pool_of_ordinary_visitors_is_not_suspect(seed):
    sizes = np.bincount(np.random.default_rng(seed).integers(0, 4096, 3000), draw_visits(3000, seed))
    assert find_evidence(assign_hosts("12.0.0.0", sizes)) == {}


def test_the_hosts_of_a_network_are_no_evidence_against_bystanders_of_their_size():
    evidence = find_evidence(assign_hosts("12.0.0.0", [60] * 256) | assign_hosts("11.0.0.1", [60, 70], 999))
    assert "12.0.0.0/24" in evidence
    assert not any(cidr.startswith("11.") for cidr in evidence)


@pytest.mark.parametrize(
    ("own_rate", "other_rate", "expected"),
    [(10, 0, True), (5, 5, True), (10, 10, False), (100, 0, False), (1, 9, False), (1, 5, False)],
    ids=["proxy", "proxy-for-half", "attack", "flood-that-takes-the-site-down", "small-attack", "slow-day"],
)
@pytest.mark.parametrize("start", [2 * 1440 + 840, 840], ids=["third-day", "first-day"])
def test_rows_replace_traffic_only_if_as_much_is_lost(own_rate, other_rate, expected, start):
    before, during = np.arange(start), np.arange(start, start + 90)
    earlier = MinuteCounts(before, np.zeros_like(before), np.full(start, 10.0))
    window = MinuteCounts(np.tile(during, 2), np.repeat([0, 1], 90), np.repeat([own_rate, other_rate], 90))
    assert replaces_traffic(window, earlier, 0, 1) == expected
