"""The search strategies, without Spark, against a plain Python implementation of the paper."""

import itertools

import pytest

from tests.analyses.summarize.oracle import Paper
from tests.analyses.summarize.tables import generate_table, to_term_table
from tsum_spark.core.summarize.framework import BUILT_IN_STRATEGIES, run_strategies
from tsum_spark.core.summarize.local_expansion import run_local_expansion
from tsum_spark.core.summarize.marshalling import marshal_patterns
from tsum_spark.core.summarize.spike_hunting import run_spike_hunting

SEEDS = range(80)


def find_best_lists(terms, max_patterns, *names):
    strategies = [BUILT_IN_STRATEGIES[name] for name in names or BUILT_IN_STRATEGIES]
    pattern_lists = run_strategies(strategies, terms, max_patterns, 0)
    return {strategy.name: pattern_list for strategy, pattern_list in pattern_lists.items()}


def enumerate_patterns(terms):
    rows = terms.by_level.T.tolist()
    return {pattern for row in rows for size in range(len(row)) for pattern in itertools.combinations(row, size + 1)}


def test_local_expansion_gives_the_papers_patterns():
    for seed in SEEDS:
        table = generate_table(seed)
        terms, decode = to_term_table(table)
        assert decode(run_local_expansion(terms, None)) == Paper(table).expand_locally(), seed


def test_spike_hunting_gives_the_papers_patterns():
    for seed in SEEDS:
        table = generate_table(seed)
        terms, decode = to_term_table(table)
        assert set(decode(run_spike_hunting(terms))) == Paper(table).hunt_spikes(), seed


def test_marshalling_every_possible_pattern_gives_the_papers_list_and_total():
    for seed in SEEDS:
        table = generate_table(seed, max_rows=40)
        paper, (terms, decode) = Paper(table), to_term_table(table)
        pattern_list = marshal_patterns(enumerate_patterns(terms), terms, terms.costs, None)
        expected = paper.marshal(decode(enumerate_patterns(terms)))
        assert (decode(pattern_list.patterns), pattern_list.total_bits) == (
            expected,
            paper.compute_total_bits(expected),
        ), seed


@pytest.mark.parametrize("max_patterns", [1, 3, None])
def test_refine_is_never_worse_than_a_strategy_of_the_paper(max_patterns):
    improved_count = 0
    for seed in range(40):
        table = generate_table(seed)
        paper, (terms, decode) = Paper(table), to_term_table(table)
        refined = find_best_lists(terms, max_patterns, "refine")["refine"].patterns
        others = find_best_lists(terms, max_patterns, "local-expansion", "spike-hunting").values()
        min_paper_bits = min(paper.compute_total_bits(decode(pattern_list.patterns)) for pattern_list in others)
        assert paper.compute_total_bits(decode(refined)) <= min_paper_bits, seed
        assert len(refined) <= (max_patterns or len(refined))
        improved_count += paper.compute_total_bits(decode(refined)) < min_paper_bits
    assert improved_count or max_patterns == 1


def test_refine_finds_the_best_pair_of_patterns_where_counts_outweigh_overheads():
    for seed in range(0, 40, 4):
        table = [(row, 1000) for row, _ in generate_table(seed, max_rows=15)]
        paper, (terms, decode) = Paper(table), to_term_table(table)
        best = min(map(paper.compute_total_bits, itertools.permutations([(), *decode(enumerate_patterns(terms))], 2)))
        assert paper.compute_total_bits(decode(find_best_lists(terms, 2)["refine"].patterns)) <= best + 50, seed


def test_refine_puts_a_specific_pattern_ahead_of_the_broad_one_that_contains_it():
    bots = [({"device": "phone", "os": "old"}, 300)]
    people = [({"device": "phone", "os": f"os{index}"}, 10) for index in range(3)] * 23
    others = [({"device": f"device{index}", "os": "os0"}, 1) for index in range(15)]
    terms, decode = to_term_table(bots + people + others)
    best_lists = find_best_lists(terms, 2)
    assert decode(best_lists["local-expansion"].patterns)[0] == (("device", "phone"),)
    assert decode(best_lists["refine"].patterns) == [(("device", "phone"), ("os", "old")), (("device", "phone"),)]
