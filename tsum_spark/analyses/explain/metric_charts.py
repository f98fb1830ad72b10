"""The charts of an explanation's metric: the waterfall of its contributions, and a ratio's timelines."""

from tsum_spark.analyses.explain.metric_format import MetricFormat
from tsum_spark.report.chart import Chart, build_timeline_chart
from tsum_spark.report.formatting import format_brief_condition
from tsum_spark.report.waterfall import WaterfallBar, place_waterfall
from tsum_spark.results.explanation import Cause, Explanation, OtherPattern

_MAX_WATERFALL_CAUSES = 12


def build_metric_waterfall(result: Explanation) -> list[WaterfallBar]:
    """Include the causes that are not listed, since a large one in the other direction would hide in the rest."""
    metric, metric_format = result.metric, MetricFormat(result)
    causes: list[tuple[int | None, Cause | OtherPattern]] = [*enumerate(result.patterns, 1)]
    causes += [(None, cause) for cause in result.other_patterns if cause.conditions]
    largest = sorted(causes, key=lambda item: -abs(item[1].contribution))[:_MAX_WATERFALL_CAUSES]
    if not largest:
        return []
    changes = [
        (", ".join(map(format_brief_condition, cause.conditions)) or "all traffic", cause.contribution, number)
        for number, cause in largest
    ]
    changes.append(("All other rows", metric.change - sum(cause.contribution for _, cause in largest), None))
    return place_waterfall(
        WaterfallBar("Baseline", metric.baseline, metric_format.format_value(metric.baseline)),
        [WaterfallBar(label, change, metric_format.format_change(change), number) for label, change, number in changes],
        WaterfallBar("Window", metric.window, metric_format.format_value(metric.window)),
    )


def build_ratio_chart(result: Explanation, pattern_index: int | None = None) -> Chart | None:
    """Chart the rate of one pattern, or of all rows, against its rate in the baseline."""
    index = 0 if pattern_index is None else pattern_index + 1
    if index >= len(result.ratio_timelines) or not (result.evidence and result.evidence.axis):
        return None
    timeline, metric_format = result.ratio_timelines[index], MetricFormat(result)
    steps = zip(timeline.numerators, timeline.denominators, strict=True)
    rates = [numerator / denominator if denominator else 0.0 for numerator, denominator in steps]
    baseline = result.metric.baseline if pattern_index is None else result.patterns[pattern_index].baseline_rate
    usual = [] if baseline is None else [baseline] * len(rates)
    axis = result.evidence.axis
    return build_timeline_chart(axis, metric_format.name, rates, usual, "baseline", {}, metric_format.format_value)
