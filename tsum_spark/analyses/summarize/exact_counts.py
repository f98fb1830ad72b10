"""Exact counts of the shortlisted patterns, the anomalies and the dominant values, from at most one pass."""

from collections.abc import Mapping
from dataclasses import dataclass

from tsum_spark.analyses.anomalies.detection import AnomalyCounts, AnomalySearch
from tsum_spark.analyses.summarize.search import PatternSearch
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.framework import Strategy, finalize_pattern_list
from tsum_spark.core.summarize.marshalling import ExactCoverage, PatternList
from tsum_spark.dataset.aggregations.pattern_counts import PatternFilters, count_patterns
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.progress import log_step


@dataclass(frozen=True)
class ExactCounts:
    pattern_lists: Mapping[Strategy, PatternList]
    matched: Mapping[TermIds, float]  # of each listed pattern, each of its terms alone, and each trait and hot spot
    anomalies: AnomalyCounts | None


def count_exactly(dataset: Dataset, search: PatternSearch, anomalies: AnomalySearch | None = None) -> ExactCounts:
    """Count the patterns in their sample if it is complete, and otherwise in one pass, which `anomalies` share."""
    shortlists, dictionary, table = search.shortlists, search.dictionary, search.dictionary.table
    extra_terms = (*search.traits, *search.hot_spots)
    patterns = [pattern for shortlist in shortlists.values() for pattern in shortlist.patterns]
    singles = [(term,) for term in sorted({*extra_terms, *(term for pattern in patterns for term in pattern)})]

    lists: list[list[PatternFilters]] = []
    others: list[PatternFilters] = []
    if not table.is_complete:
        lists += [list(map(dictionary.build_filters, shortlist.patterns)) for shortlist in shortlists.values()]
        others += map(dictionary.build_filters, singles)
    if anomalies:
        lists += [[anomalies.build_filters(anomaly.terms) for anomaly in anomalies.anomalies]]
        others += anomalies.patterns_to_count
    if lists:
        log_step("Counting the patterns")
        counts = count_patterns(dataset.frame, lists, others, [dataset.metric.weight.sql])

    anomaly_counts = None
    if anomalies:
        matched_by_filters = {filters: counts.matched[filters][0] for filters in anomalies.patterns_to_count}
        anomaly_counts = AnomalyCounts(counts.lists[-1].sum_by_first_match()[:-1, 0].tolist(), matched_by_filters)
    if table.is_complete:
        matched = {pattern: table.sum_weights(pattern) for pattern in (*patterns, *singles)}
        return ExactCounts(shortlists, matched, anomaly_counts)

    pattern_lists = {
        strategy: finalize_pattern_list(
            strategy,
            ExactCoverage(shortlist.patterns, combinations.matches, combinations.sums[:, 0]),
            combinations.complete,
            table.exact_costs,
        )
        for (strategy, shortlist), combinations in zip(shortlists.items(), counts.lists, strict=False)
    }
    matched = {pattern: counts.matched[dictionary.build_filters(pattern)][0] for pattern in (*patterns, *singles)}
    return ExactCounts(pattern_lists, matched, anomaly_counts)
