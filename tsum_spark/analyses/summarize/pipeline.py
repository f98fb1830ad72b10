"""The `summarize` job: a table's anomalies, its dominant values, and the patterns that compress it."""

from dataclasses import replace
from functools import partial
from typing import Any

from tsum_spark.analyses.anomalies.detection import search_anomalies
from tsum_spark.analyses.summarize.assembly import SummaryBuilder, add_anomalies
from tsum_spark.analyses.summarize.exact_counts import count_exactly
from tsum_spark.analyses.summarize.options import SummarizeOptions
from tsum_spark.analyses.summarize.sampling import sample_table
from tsum_spark.analyses.summarize.search import search_patterns
from tsum_spark.core.summarize.framework import select_best_lists
from tsum_spark.dataset.caching import cache_if_text
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import prepare_dataset
from tsum_spark.options import document_options, parse_options
from tsum_spark.results.summary import Summary
from tsum_spark.spark.concurrency import run_concurrently
from tsum_spark.spark.session import TableLike


@document_options(SummarizeOptions)
def summarize(table: TableLike, **options: Any) -> Summary:
    """Find a table's anomalies, and the few patterns that compress it best, with exact counts.

    Args:
        table: A Spark DataFrame (classic or Connect), a pandas DataFrame or an Arrow table.
        **options: The fields of `SummarizeOptions`.
    """
    parsed_options = parse_options(SummarizeOptions, options)
    with cache_if_text(table, parsed_options.hierarchy_options) as frame:
        return run_summarize(frame, parsed_options)[0]


def run_summarize(table: TableLike, options: SummarizeOptions) -> tuple[Summary, Dataset]:
    """Return the summary, and the prepared dataset for the outputs that need the table again."""
    with sample_table(prepare_dataset(table, options), options.sample_rows, options.seed) as (sampled, draw_sample):
        dataset, spark = sampled.dataset, sampled.dataset.frame.sparkSession
        patterns, anomaly_sample = run_concurrently(spark, [partial(search_patterns, sampled, options), draw_sample])

    find_anomalies = partial(search_anomalies, dataset, anomaly_sample, options.max_anomalies)
    if anomaly_sample.is_complete:  # The anomalies need no pass, so that of the patterns runs during their search.
        anomalies, counts = run_concurrently(spark, [find_anomalies, partial(count_exactly, dataset, patterns)])
    else:
        anomalies = find_anomalies()
        counts = count_exactly(dataset, patterns, anomalies)

    best_lists = select_best_lists(patterns.strategies, counts.pattern_lists)
    builder = SummaryBuilder(patterns.sampled, patterns.dictionary, best_lists, counts.matched)
    summary = builder.build_summary(patterns.traits, patterns.hot_spots)
    summary = add_anomalies(summary, dataset, anomalies, counts.anomalies or anomalies.count_in_sample())
    warnings = (*summary.warnings, *patterns.warnings)
    return replace(summary, has_anomaly_search=options.max_anomalies > 0, warnings=warnings), dataset
