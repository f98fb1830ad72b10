"""Adding the timelines of a ratio to an explanation that has evidence."""

from dataclasses import replace
from datetime import timedelta

from tsum_spark.core.search.time_bins import TimeBins, from_seconds
from tsum_spark.dataset.aggregations.ratio_timelines import aggregate_ratio_timelines
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.errors import InputError
from tsum_spark.results.base import round_count
from tsum_spark.results.explanation import Explanation, RatioTimeline
from tsum_spark.spark.sql_validation import check_expression
from tsum_spark.times import parse_iso_time


def add_ratio_timelines(result: Explanation, window: Dataset) -> Explanation:
    """Use the time axis and the patterns of `result.evidence`. Another kind of metric needs nothing more."""
    metric, evidence = result.metric, result.evidence
    if metric.kind != "ratio" or evidence is None or evidence.axis is None:
        return result
    if window.metric.numerator is None:
        try:
            window = _restore_metric(result, window)
        except InputError as error:
            return replace(result, warnings=(*result.warnings, f"The ratio has no timeline. {error}"))
    start = (parse_iso_time(evidence.axis.start) - from_seconds(0)) // timedelta(seconds=1)
    sums = aggregate_ratio_timelines(
        window,
        [pattern.where for pattern in result.patterns[: len(evidence.patterns)]],
        evidence.axis.column,
        TimeBins(start, evidence.axis.step_seconds, len(evidence.overall.timeline)),
    )
    timelines = (
        RatioTimeline(tuple(map(round_count, numerators)), tuple(map(round_count, denominators)))
        for numerators, denominators in [sums.sum(axis=0).tolist(), *sums[:-1].tolist()]
    )
    return replace(result, ratio_timelines=tuple(timelines))


def _restore_metric(result: Explanation, window: Dataset) -> Dataset:
    """The result may have come from a file, so its expressions are checked before they run."""
    metric = result.metric
    for text in filter(None, (metric.numerator, metric.denominator)):
        if text.casefold() not in map(str.casefold, window.column_names):
            check_expression(text, f"The expression {text!r}")
    denominator = None if metric.denominator == result.weight else metric.denominator
    return replace(window, metric=window.build_metric(result.weight, None, metric.numerator, denominator))
