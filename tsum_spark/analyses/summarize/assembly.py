"""Building the `Summary` from exact counts."""

import math

from tsum_spark.analyses.summarize.exact_counts import ExactCounts
from tsum_spark.analyses.summarize.search import PatternSearch
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.framework import select_best_lists
from tsum_spark.core.summarize.marshalling import select_min_cost_list
from tsum_spark.core.summarize.structure import exceeds_independence, has_dependent_columns
from tsum_spark.hierarchy.build import describe_hierarchies
from tsum_spark.results.base import SkippedColumn, round_count
from tsum_spark.results.condition import compute_pattern_id
from tsum_spark.results.pattern import Trait
from tsum_spark.results.summary import BitTotals, ColumnWidth, StrategyTotal, Summary, SummaryPattern, SummaryRemainder
from tsum_spark.spark.columns import describe_column_types
from tsum_spark.spark.sql import join_with_and


def build_summary(search: PatternSearch, counts: ExactCounts) -> Summary:
    dictionary, lists_by_strategy = search.dictionary, select_best_lists(search.strategies, counts.pattern_lists)
    dataset, table = dictionary.sampled.dataset, dictionary.table
    best = select_min_cost_list(lists_by_strategy.values())
    total_rows, costs = sum(best.rows) + best.rest, table.exact_costs

    def build_pattern(pattern: TermIds, rows: float) -> SummaryPattern:
        conditions = tuple(dictionary.get_predicate(term).condition for term in pattern)
        matched = counts.matched[pattern]
        independent = total_rows * math.prod(counts.matched[term,] / total_rows for term in pattern)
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
        return Trait(dictionary.get_predicate(term).condition, _round_significant(counts.matched[term,] / total_rows))

    patterns = tuple(map(build_pattern, best.patterns, best.rows))
    return Summary(
        rows=round_count(total_rows),
        weight=dataset.metric.weight.name,
        timezone=dataset.options.timezone,
        left_out=tuple(SkippedColumn(*item) for item in sorted(dataset.left_out.items())),
        hierarchies=describe_hierarchies(dataset.graphs),
        warnings=(*(warning for graph in dataset.graphs for warning in graph.warnings), *search.warnings),
        types=describe_column_types(graph.attribute for graph in dataset.graphs),
        strategy=next(name for name, pattern_list in lists_by_strategy.items() if pattern_list is best),
        strategies=tuple(
            StrategyTotal(name, round_count(pattern_list.total_bits), len(pattern_list.patterns))
            for name, pattern_list in lists_by_strategy.items()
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


def _round_significant(value: float) -> float:
    return float(f"{value:.9g}")
