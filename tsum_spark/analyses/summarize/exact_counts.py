"""Exact counts of the shortlisted patterns, the anomalies and the dominant values, from at most one pass."""

from collections.abc import Mapping
from dataclasses import dataclass

from tsum_spark.analyses.anomalies.axes import list_amounts
from tsum_spark.analyses.anomalies.detection import AnomalySearch
from tsum_spark.analyses.summarize.findings import FindingCounts, list_patterns_to_count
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
    findings: FindingCounts | None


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
    findings = list_patterns_to_count(anomalies) if anomalies else {}
    if anomalies:
        lists += [[findings[anomaly.candidate.terms] for anomaly in anomalies.anomalies]]
    if lists:
        log_step("Counting the patterns")
        amounts = list(list_amounts(dataset).values()) if anomalies else [dataset.metric.weight.sql]
        counts = count_patterns(dataset.frame, lists, [*others, *findings.values()], amounts)

    finding_counts = None
    if anomalies:
        sums = {pattern: counts.matched[filters] for pattern, filters in findings.items()}
        finding_counts = FindingCounts(counts.lists[-1].sum_by_first_match(), sums)
    if table.is_complete:
        matched = {pattern: table.sum_weights(pattern) for pattern in (*patterns, *singles)}
        return ExactCounts(shortlists, matched, finding_counts)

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
    return ExactCounts(pattern_lists, matched, finding_counts)
