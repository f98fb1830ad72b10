"""The `summarize` job: a table's anomalies, its dominant values, and the patterns that compress it."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from tsum_spark.analyses.anomalies.axes import SearchSpace
from tsum_spark.analyses.anomalies.detection import search_anomalies
from tsum_spark.analyses.summarize.assembly import build_summary, list_pattern_filters
from tsum_spark.analyses.summarize.findings import add_findings, list_amounts, list_finding_filters
from tsum_spark.analyses.summarize.options import SummarizeOptions
from tsum_spark.analyses.summarize.sampling import draw_anomaly_sample, sample_levels
from tsum_spark.analyses.summarize.search import search_patterns
from tsum_spark.dataset.aggregations.pattern_counts import count_patterns
from tsum_spark.dataset.caching import cache_if_text
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.named_parameters import check_named_parameters
from tsum_spark.dataset.preparation import prepare_dataset
from tsum_spark.options import document_options, format_option, parse_options
from tsum_spark.progress import log_step
from tsum_spark.results.summary import Summary
from tsum_spark.spark.concurrency import run_concurrently
from tsum_spark.spark.session import TableLike

# What exports call a column of totals, in the order in which one is the likeliest weight.
_TOTAL_NAMES = ("count|cnt|total|rows", "clicks", "impressions", "requests|hits|events|views|pageviews|visits|sessions")


@document_options(SummarizeOptions)
def summarize(table: TableLike, **options: Any) -> Summary:
    """Find a table's anomalies, and the few patterns that compress it best, with exact counts.

    Args:
        table: A Spark DataFrame (classic or Connect), a pandas DataFrame or an Arrow table.
        **options: The fields of `SummarizeOptions`.
    """
    parsed_options = parse_options(SummarizeOptions, options)
    with cache_if_text(table, parsed_options.hierarchy_options) as frame:
        check_named_parameters(parsed_options, frame)
        return run_summarize(frame, parsed_options)[0]


def run_summarize(table: TableLike, options: SummarizeOptions) -> tuple[Summary, Dataset]:
    """Return the summary, and the prepared dataset for the outputs that need the table again."""
    dataset = prepare_dataset(table, options, options.outcome)
    sampled = sample_levels(dataset, options.sample_rows, options.seed)
    dataset, spark = sampled.dataset, sampled.dataset.frame.sparkSession
    draw_sample = partial(draw_anomaly_sample, dataset, options.sample_rows, options.seed)
    patterns, anomaly_sample = run_concurrently(spark, [partial(search_patterns, sampled, options), draw_sample])
    anomalies = search_anomalies(dataset, anomaly_sample, options.max_anomalies)

    log_step("Counting the patterns")
    shortlists, terms = list_pattern_filters(patterns)
    anomaly_list, findings = list_finding_filters(anomalies)
    amounts = list(list_amounts(dataset).values())
    counts = count_patterns(dataset.frame, [*shortlists, anomaly_list], [*terms, *findings], amounts)

    summary = add_findings(build_summary(patterns, counts), dataset, anomalies, counts)
    warnings = (*summary.warnings, *_list_weight_hints(dataset, anomalies.space))
    return replace(summary, has_anomaly_search=options.max_anomalies > 0, warnings=warnings), dataset


def _list_weight_hints(dataset: Dataset, space: SearchSpace) -> list[str]:
    """Warn if the table seems to hold totals: a column is named as a count, and is not merely a flag."""
    names = [
        entry.axis.column
        for regex in _TOTAL_NAMES
        for entry in space.axes
        if entry.raw_values is not None
        and len(entry.raw_values) > 3
        and re.fullmatch(f"(.*[ _.])?({regex})", entry.axis.column, re.IGNORECASE)
    ]
    if dataset.metric.weight.attribute or not names:
        return []
    return [
        f"Each row counted once, but {names[0]!r} looks like a total. "
        f"If a row stands for that many events, pass it as {format_option('weight')}."
    ]
