"""Building the `Summary` from exact counts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tsum_spark.analyses.summarize.sampling import LevelSample
from tsum_spark.analyses.summarize.term_mapping import TermDictionary
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.marshalling import PatternList, select_min_cost_list
from tsum_spark.core.summarize.structure import exceeds_independence, has_dependent_columns
from tsum_spark.hierarchy.build import describe_hierarchies
from tsum_spark.results.base import SkippedColumn, round_count
from tsum_spark.results.condition import compute_pattern_id
from tsum_spark.results.pattern import Trait
from tsum_spark.results.summary import BitTotals, ColumnWidth, StrategyTotal, Summary, SummaryPattern, SummaryRemainder
from tsum_spark.spark.columns import describe_column_types
from tsum_spark.spark.sql import join_with_and


@dataclass(frozen=True)
class SummaryBuilder:
    sampled: LevelSample
    dictionary: TermDictionary
    lists_by_strategy: Mapping[str, PatternList]
    matched: Mapping[TermIds, float]

    @cached_property
    def best_list(self) -> PatternList:
        return select_min_cost_list(self.lists_by_strategy.values())

    @cached_property
    def total_rows(self) -> float:
        return sum(self.best_list.rows) + self.best_list.rest

    def build_summary(self, traits: Sequence[int], hot_spots: Sequence[int]) -> Summary:
        dataset, table = self.sampled.dataset, self.dictionary.table
        patterns = tuple(map(self._build_pattern, self.best_list.patterns, self.best_list.rows))
        return Summary(
            rows=round_count(self.total_rows),
            weight=dataset.metric.weight.name,
            timezone=dataset.options.timezone,
            left_out=tuple(SkippedColumn(*item) for item in sorted(dataset.left_out.items())),
            hierarchies=describe_hierarchies(dataset.graphs),
            warnings=tuple(warning for graph in dataset.graphs for warning in graph.warnings),
            types=describe_column_types(graph.attribute for graph in dataset.graphs),
            strategy=next(
                name for name, pattern_list in self.lists_by_strategy.items() if pattern_list is self.best_list
            ),
            strategies=tuple(
                StrategyTotal(name, round_count(pattern_list.total_bits), len(pattern_list.patterns))
                for name, pattern_list in self.lists_by_strategy.items()
            ),
            columns=tuple(
                ColumnWidth(graph.attribute.name, distinct, int(bits), estimated=not table.is_complete)
                for graph, distinct, bits in zip(
                    dataset.graphs, self.sampled.distinct_counts, table.costs.widths, strict=True
                )
            ),
            bits=BitTotals(
                round_count(table.costs.compute_raw_bits(self.total_rows)), round_count(self.best_list.total_bits)
            ),
            has_structure=any(pattern.stands_out for pattern in patterns) or has_dependent_columns(table),
            traits=tuple(sorted(map(self._build_trait, traits), key=lambda trait: -trait.share)),
            hot_spots=tuple(map(self._build_trait, hot_spots)),
            patterns=patterns,
            rest=SummaryRemainder(round_count(self.best_list.rest)),
        )

    def _build_pattern(self, pattern: TermIds, rows: float) -> SummaryPattern:
        costs, matched = self.dictionary.table.exact_costs, self.matched[pattern]
        conditions = tuple(self.dictionary.get_predicate(term).condition for term in pattern)
        independent = self.total_rows * math.prod(self.matched[term,] / self.total_rows for term in pattern)
        return SummaryPattern(
            id=compute_pattern_id(conditions),
            conditions=conditions,
            where=join_with_and(self.dictionary.build_filters(pattern)),
            matched_rows=round_count(matched),
            rows=round_count(rows),
            footprint_bits=round_count(rows * costs.compute_size(pattern)),
            saving_bits=round_count(costs.compute_saving(pattern, rows)),
            independent_rows=_round_significant(independent),
            stands_out=bool(
                exceeds_independence(
                    matched,
                    independent,
                    self.total_rows,
                    costs.compute_overhead(costs.compute_description_bits(pattern), matched),
                )
            ),
        )

    def _build_trait(self, term: int) -> Trait:
        return Trait(
            self.dictionary.get_predicate(term).condition, _round_significant(self.matched[term,] / self.total_rows)
        )


def _round_significant(value: float) -> float:
    return float(f"{value:.9g}")
