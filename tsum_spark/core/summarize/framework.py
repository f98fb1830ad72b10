"""The TSum framework (the paper's equations 8 and 9): marshal each strategy's patterns, and compare the lists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from tsum_spark.core.summarize.costs import CostModel, TermIds
from tsum_spark.core.summarize.local_expansion import run_local_expansion
from tsum_spark.core.summarize.marshalling import (
    Coverage,
    ExactCoverage,
    PatternList,
    evaluate_pattern_list,
    marshal_patterns,
    prune_in_order,
    select_min_cost_list,
)
from tsum_spark.core.summarize.refine import run_refine
from tsum_spark.core.summarize.spike_hunting import run_spike_hunting
from tsum_spark.core.summarize.table import TermTable

MAX_SAMPLED_PATTERNS = 1000
_MAX_EVEN_LIFT = 2.0  # a steady poller has up to about this lift on the quietest day of a week

# Takes the table, the maximum number of patterns and the seed.
PatternProposer: TypeAlias = Callable[[TermTable, int | None, int], Sequence[TermIds]]


@dataclass(frozen=True)
class Strategy:
    name: str
    propose: PatternProposer
    may_keep_order: bool = True  # the proposed order is kept if it costs fewer bits than the marshalled order
    fallbacks: tuple["Strategy", ...] = ()  # strategies whose list replaces this one's if it costs fewer bits

    def order_patterns(
        self, patterns: Sequence[TermIds], table: Coverage, costs: CostModel, max_patterns: int | None
    ) -> PatternList:
        orderings = (prune_in_order, marshal_patterns) if self.may_keep_order else (marshal_patterns,)
        return select_min_cost_list(ordering(patterns, table, costs, max_patterns) for ordering in orderings)


def _merge_even_splits(propose: PatternProposer) -> PatternProposer:
    """Make `propose` give one pattern for several that differ only in a group, such as a weekday, that says nothing.

    Naming any group of a column saves bits, even if the pattern's rows are spread over the groups as all rows are.
    """

    def propose_merged(table: TermTable, max_patterns: int | None, seed: int) -> list[TermIds]:
        patterns = list(propose(table, max_patterns, seed))
        splits: dict[tuple[TermIds, int], list[TermIds]] = {}
        for pattern in patterns:
            for term in (term for term in pattern if table.coarse[term] and len(pattern) > 1):
                rest = tuple(other for other in pattern if other != term)
                even_share = table.totals[term] / table.weights.sum()
                if table.sum_weights(pattern) < min(_MAX_EVEN_LIFT * even_share, 0.5) * table.sum_weights(rest):
                    splits.setdefault((rest, table.column[term]), []).append(pattern)
        merged = {part: rest for (rest, _), parts in splits.items() if len(parts) > 1 for part in parts}
        return list(dict.fromkeys(merged.get(pattern, pattern) for pattern in patterns))

    return propose_merged


_PAPER_STRATEGIES = (
    Strategy("local-expansion", _merge_even_splits(lambda table, limit, _: run_local_expansion(table, limit)), False),
    Strategy("spike-hunting", lambda table, *_: run_spike_hunting(table), may_keep_order=False),
)
BUILT_IN_STRATEGIES = {
    strategy.name: strategy
    for strategy in (*_PAPER_STRATEGIES, Strategy("refine", _merge_even_splits(run_refine), True, _PAPER_STRATEGIES))
}


def run_strategies(
    strategies: Sequence[Strategy], table: TermTable, max_patterns: int | None, seed: int
) -> dict[Strategy, PatternList]:
    """Return each strategy's pattern list, or its cheapest fallback's, with row counts from the sample."""
    if not table.is_complete:
        max_patterns = min(max_patterns or MAX_SAMPLED_PATTERNS, MAX_SAMPLED_PATTERNS)

    @cache
    def run_strategy(strategy: Strategy) -> PatternList:
        own = strategy.order_patterns(strategy.propose(table, max_patterns, seed), table, table.costs, max_patterns)
        return select_min_cost_list([own, *map(run_strategy, strategy.fallbacks)])

    return {strategy: run_strategy(strategy) for strategy in strategies}


def finalize_pattern_list(
    strategy: Strategy, coverage: ExactCoverage, has_all_matches: bool, costs: CostModel
) -> PatternList:
    """Rebuild a list from exact counts. If only first matches were counted, keep the order and trim the tail."""
    if has_all_matches:
        return strategy.order_patterns(coverage.patterns, coverage, costs, None)
    pattern_list = evaluate_pattern_list(coverage.patterns, coverage, costs)
    saving_indexes = [
        index
        for index, pattern in enumerate(pattern_list.patterns)
        if costs.compute_saving(pattern, pattern_list.rows[index]) > 0
    ]
    return evaluate_pattern_list(pattern_list.patterns[: max(saving_indexes, default=-1) + 1], coverage, costs)
