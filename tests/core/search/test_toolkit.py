"""The parts that every search shares, against brute force and planted groups."""

from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.explain.screening import find_side_clock_columns
from tsum_spark.core.search.axes import Conjunction, PrefixAxis, ValueAxis, ValueTerm
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.fitting import PatternScorer, fit_pattern
from tsum_spark.core.search.table import AxisTable
from tsum_spark.core.search.terms import find_best_terms
from tsum_spark.core.search.traits import find_traits


@dataclass(frozen=True)
class Group:
    pattern: Conjunction
    rows: IntArray


@dataclass(frozen=True)
class GainScorer(PatternScorer[Group]):
    contrast: Contrast

    @property
    def axis_table(self):
        return self.contrast.table

    def select_group(self, pattern, rows=None):
        return Group(pattern, np.flatnonzero(self.axis_table.match_pattern(pattern, self.axis_table.weights > 0)))

    def propose_terms(self, axis, context, focus):
        return find_best_terms(self.contrast, axis, context.rows, context.rows)

    def compute_score(self, group, context, focus):
        sums = (amounts[group.rows].sum() for amounts in (self.contrast.observed, self.contrast.control))
        return self.contrast.reference.compute_gain(*sums) - self.axis_table.compute_description_bits(group.pattern)


@pytest.mark.parametrize("start", [(), (ValueTerm(0, (2,)), ValueTerm(3, (5,)))])
def test_fitting_reaches_the_planted_pattern_from_an_empty_or_a_partly_wrong_start(start):
    codes = np.indices((5, 5, 5, 5)).reshape(4, -1) + 1
    control = np.full(codes.shape[1], 10.0)
    observed = control * np.where((codes[0] == 2) & np.isin(codes[1], [1, 4]), 6, 1)
    table = AxisTable([ValueAxis(name, column, 6) for name, column in zip("abcd", codes, strict=True)], control)
    scorer = GainScorer(Contrast(table, observed, control, ReferenceRate(1, 1, 1)))
    assert fit_pattern(scorer, scorer.select_group(start)).pattern == (ValueTerm(0, (2,)), ValueTerm(1, (1, 4)))


def test_description_lengths_satisfy_the_kraft_inequality():
    """So a pattern that saves its description and `n` bits more has a probability of at most 2**-n by chance."""
    rng = np.random.default_rng(0)
    axes = [ValueAxis(name, rng.integers(1, 9, 1000), 9) for name in "abc"]
    table = AxisTable(axes, np.ones(1000))
    patterns = {
        tuple(ValueTerm(index, (code + 1,)) for index, code in zip(indexes, codes, strict=True))
        for term_count in (1, 2, 3)
        for indexes in combinations(range(3), term_count)
        for codes in np.ndindex((8,) * term_count)
    }
    assert sum(2 ** -table.compute_description_bits(pattern) for pattern in patterns) <= 1


@pytest.mark.parametrize(("network", "is_trait"), [("20.1.16.0/20", True), ("0.0.0.0/3", False)])
def test_only_a_narrow_prefix_is_a_trait(network, is_trait):
    rng, network = np.random.default_rng(0), IPv4Network(network)
    group = int(network.network_address) + rng.integers(0, network.num_addresses, 500)
    addresses, codes = np.unique(np.append(group, rng.integers(0, 2**32, 5000)), return_inverse=True)
    axis = PrefixAxis("ip", codes + 1, len(addresses) + 1, addresses.astype(np.uint64), 32)
    weights = np.ones(len(codes))
    traits = find_traits(
        Contrast(AxisTable([axis], weights), weights, weights * 0, ReferenceRate(1, 1, 1)), (), np.arange(500)
    )
    assert [IPv4Network(axis.find_common_prefix(term.low, term.high)) for term in traits] == [network] * is_trait


@pytest.mark.parametrize("resolution", [1, 86_400])
def test_a_weekday_is_determined_by_the_time_and_an_attack_that_fills_the_window_is_not(resolution):
    rng = np.random.default_rng(0)
    seconds = np.append(rng.integers(0, 9 * 86_400, 5000), rng.integers(8 * 86_400, 8 * 86_400 + 7200, 50_000))
    seconds -= seconds % resolution
    agents = np.append(rng.integers(1, 4, 5000), np.full(50_000, 4))
    axes = [ValueAxis("weekday", seconds // 86_400 % 7 + 1, 8), ValueAxis("agent", agents, 5)]
    distinct_seconds, codes = np.unique(seconds, return_inverse=True)
    assert find_side_clock_columns(axes, codes, pa.array(distinct_seconds), seconds >= 8 * 86_400) == {"weekday"}
