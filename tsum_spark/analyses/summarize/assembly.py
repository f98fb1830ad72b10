"""Building the `Summary` from exact counts."""

import math
from collections.abc import Mapping

from tsum_spark.analyses.summarize.search import PatternSearch
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.framework import Strategy, finalize_pattern_list
from tsum_spark.core.summarize.marshalling import ExactCoverage, PatternList, select_min_cost_list
from tsum_spark.core.summarize.structure import exceeds_independence, has_dependent_columns
from tsum_spark.dataset.aggregations.pattern_counts import PatternCounts, PatternFilters
from tsum_spark.hierarchy.build import describe_hierarchies
from tsum_spark.results.base import SkippedColumn, round_count
from tsum_spark.results.condition import compute_pattern_id
from tsum_spark.results.pattern import Trait
from tsum_spark.results.summary import BitTotals, ColumnWidth, StrategyTotal, Summary, SummaryPattern, SummaryRemainder
from tsum_spark.spark.columns import describe_column_types
from tsum_spark.spark.sql import join_with_and


def list_pattern_filters(search: PatternSearch) -> tuple[list[list[PatternFilters]], list[PatternFilters]]:
    """Return the shortlists to count, and the terms to count alone. A complete sample already has their counts."""
    if search.dictionary.table.is_complete:
        return [], []
    shortlists, build_filters = [item.patterns for item in search.shortlists.values()], search.dictionary.build_filters
    terms = {term for shortlist in shortlists for pattern in shortlist for term in pattern}
    singles = [build_filters((term,)) for term in sorted({*terms, *search.traits, *search.hot_spots})]
    return [list(map(build_filters, shortlist)) for shortlist in shortlists], singles


def build_summary(search: PatternSearch, counts: PatternCounts) -> Summary:
    """`counts` are those of `list_pattern_filters`, whose lists come first. Their first amount is the weight."""
    dictionary, lists_by_strategy = search.dictionary, _finalize_lists(search, counts)
    dataset, table = dictionary.sampled.dataset, dictionary.table
    best = select_min_cost_list(lists_by_strategy.values())
    total_rows, costs = sum(best.rows) + best.rest, table.exact_costs

    def count_matches(*terms: int) -> float:
        return table.sum_weights(terms) if table.is_complete else counts.matched[dictionary.build_filters(terms)][0]

    def build_pattern(pattern: TermIds, rows: float) -> SummaryPattern:
        conditions = tuple(dictionary.get_predicate(term).condition for term in pattern)
        matched = count_matches(*pattern)
        independent = total_rows * math.prod(count_matches(term) / total_rows for term in pattern)
        overhead_bits = costs.compute_overhead(costs.compute_description_bits(pattern), matched)
        return SummaryPattern(
            id=compute_pattern_id(conditions),
            conditions=conditions,
            where=join_with_and(dictionary.build_filters(pattern)),
            matched_rows=round_count(matched),
            rows=round_count(rows),
            footprint_bits=round_count(rows * costs.compute_size(pattern)),
            saving_bits=round_count(costs.compute_saving(pattern, rows)),
            independent_rows=_round_significant(independent),
            stands_out=bool(exceeds_independence(matched, independent, total_rows, overhead_bits)),
        )

    def build_trait(term: int) -> Trait:
        return Trait(dictionary.get_predicate(term).condition, _round_significant(count_matches(term) / total_rows))

    patterns = tuple(map(build_pattern, best.patterns, best.rows))
    return Summary(
        rows=round_count(total_rows),
        weight=dataset.metric.weight.name,
        timezone=dataset.options.timezone,
        left_out=tuple(SkippedColumn(*item) for item in sorted(dataset.left_out.items())),
        hierarchies=describe_hierarchies(dataset.graphs),
        warnings=(*(warning for graph in dataset.graphs for warning in graph.warnings), *search.warnings),
        types=describe_column_types(graph.attribute for graph in dataset.graphs),
        strategy=next(strategy.name for strategy, pattern_list in lists_by_strategy.items() if pattern_list is best),
        strategies=tuple(
            StrategyTotal(strategy.name, round_count(pattern_list.total_bits), len(pattern_list.patterns))
            for strategy, pattern_list in lists_by_strategy.items()
        ),
        columns=tuple(
            ColumnWidth(graph.attribute.name, distinct, int(bits), estimated=not table.is_complete)
            for graph, distinct, bits in zip(
                dataset.graphs, dictionary.sampled.distinct_counts, costs.widths, strict=True
            )
        ),
        bits=BitTotals(round_count(costs.compute_raw_bits(total_rows)), round_count(best.total_bits)),
        has_structure=any(pattern.stands_out for pattern in patterns) or has_dependent_columns(table),
        traits=tuple(sorted(map(build_trait, search.traits), key=lambda trait: -trait.share)),
        hot_spots=tuple(map(build_trait, search.hot_spots)),
        patterns=patterns,
        rest=SummaryRemainder(round_count(best.rest)),
    )


def _finalize_lists(search: PatternSearch, counts: PatternCounts) -> Mapping[Strategy, PatternList]:
    if (table := search.dictionary.table).is_complete:
        return search.shortlists
    pattern_lists = {}
    for (strategy, shortlist), combinations in zip(search.shortlists.items(), counts.lists, strict=False):
        coverage = ExactCoverage(shortlist.patterns, combinations.matches, combinations.sums[:, 0])
        pattern_lists[strategy] = finalize_pattern_list(strategy, coverage, combinations.complete, table.exact_costs)
    return pattern_lists


def _round_significant(value: float) -> float:
    return float(f"{value:.9g}")
