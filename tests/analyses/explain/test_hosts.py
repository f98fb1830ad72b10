"""A cause is described by its hosts if they are few, and by a prefix if they are spread across it."""

from ipaddress import IPv4Address, IPv4Network

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import draw_addresses
from tsum_spark import explain
from tsum_spark.core.explain.cells import CellTable, RowWeights
from tsum_spark.core.explain.search import search_causes
from tsum_spark.core.search.axes import PrefixAxis, ValueAxis, ValueTerm

CARRIER = "10.7.0.0/16"


def generate_visits(rng, network, visitor_count):
    return np.repeat(draw_addresses(rng, network, visitor_count), rng.geometric(0.2, visitor_count))


def generate_day(rng):
    """New visitors each day, 8% of them in `CARRIER`."""
    return np.append(generate_visits(rng, "10.0.0.0/8", 4600), generate_visits(rng, CARRIER, 400))


def find_causes(rng, extra_rows):
    """Each cause of `extra_rows` on top of an ordinary day, as a set of addresses or a network."""
    window, baseline = np.append(generate_day(rng), extra_rows), generate_day(rng)
    hosts, codes = np.unique(np.append(window, baseline).astype(np.uint64), return_inverse=True)
    prefixes = PrefixAxis("ip", codes + 1, len(hosts) + 1, hosts, 32)
    in_window = (np.arange(len(codes)) < len(window)).astype(float)
    weights = RowWeights(in_window, 1 - in_window, np.ones(len(codes)), are_event_counts=True)
    cells = CellTable([prefixes, ValueAxis("ip", codes + 1, len(hosts) + 1, is_host=True)], weights)
    return [
        {int(hosts[code - 1]) for code in term.codes}
        if isinstance(term, ValueTerm)
        else IPv4Network(prefixes.find_common_prefix(term.low, term.high))
        for finding in search_causes(cells, 20).findings
        for term in finding.group.pattern
    ]


@pytest.mark.parametrize(
    ("network", "host_count"), [("10.9.9.0/24", 4), ("10.9.0.0/16", 4), (CARRIER, 20), ("192.0.0.0/3", 30)]
)
def test_a_few_hosts_in_a_prefix_are_listed(network, host_count):
    rng = np.random.default_rng(host_count)
    hosts = draw_addresses(rng, network, host_count)
    assert find_causes(rng, np.repeat(hosts, 6000 // host_count)) == [set(hosts.tolist())]


@pytest.mark.parametrize(("network", "visitor_count"), [("10.9.9.0/24", 1200), ("10.9.16.0/20", 150), (CARRIER, 800)])
def test_many_hosts_across_a_prefix_keep_the_prefix(network, visitor_count):
    rng = np.random.default_rng(visitor_count)
    assert find_causes(rng, generate_visits(rng, network, visitor_count)) == [IPv4Network(network)]


def test_explain_names_four_hosts_and_counts_only_their_rows(spark):
    rng = np.random.default_rng(0)
    hosts = ["10.7.1.1", "10.7.130.4", "10.7.200.9", "10.7.77.3"]
    window, baseline = ([str(IPv4Address(int(address))) for address in generate_day(rng)[::12]] for _ in range(2))
    [cause] = explain(pd.DataFrame({"ip": window + hosts * 200}), pd.DataFrame({"ip": baseline})).patterns
    assert [(condition.op, condition.value) for condition in cause.conditions] == [("in", hosts)]
    assert (cause.rows, cause.baseline_rows) == (800, 0)
