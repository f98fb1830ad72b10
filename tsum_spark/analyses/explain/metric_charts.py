"""The charts of an explanation's metric: the waterfall of its contributions, and a ratio's timelines."""

from itertools import accumulate

from tsum_spark.analyses.explain.metric_format import choose_metric_format, format_metric_name
from tsum_spark.report.chart import Chart, build_timeline_chart
from tsum_spark.report.formatting import format_brief_condition
from tsum_spark.report.view import WaterfallBar
from tsum_spark.results.explanation import Cause, Explanation, OtherPattern

_MAX_WATERFALL_CAUSES = 12


def build_metric_waterfall(result: Explanation) -> list[WaterfallBar]:
    """Include the causes that are not listed, since a large one in the other direction would hide in the rest."""
    metric, metric_format = result.metric, choose_metric_format(result)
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
    levels = list(accumulate((change for _, change, _ in changes), initial=metric.baseline))
    low, high = min(0, *levels), max(0, *levels)

    def build_bar(label: str, number: int | None, start: float, size: float, text: str) -> WaterfallBar:
        left, width = (round(100 * part / (high - low or 1), 2) for part in (start + min(size, 0) - low, abs(size)))
        return WaterfallBar(label, number, text, left, width)

    return [
        build_bar("Baseline", None, 0, metric.baseline, metric_format.format_value(metric.baseline)),
        *(
            build_bar(label, number, start, change, metric_format.format_change(change))
            for (label, change, number), start in zip(changes, levels, strict=False)
        ),
        build_bar("Window", None, 0, metric.window, metric_format.format_value(metric.window)),
    ]


def build_ratio_chart(result: Explanation, pattern_index: int | None = None) -> Chart | None:
    """Chart the rate of one pattern, or of all rows, against its rate in the baseline."""
    index = 0 if pattern_index is None else pattern_index + 1
    if index >= len(result.ratio_timelines) or not (result.evidence and result.evidence.axis):
        return None
    timeline, name = result.ratio_timelines[index], format_metric_name(result)
    steps = zip(timeline.numerators, timeline.denominators, strict=True)
    rates = [numerator / denominator if denominator else 0.0 for numerator, denominator in steps]
    baseline = result.metric.baseline if pattern_index is None else result.patterns[pattern_index].baseline_rate
    usual = [] if baseline is None else [baseline] * len(rates)
    format_rate = choose_metric_format(result).format_value
    return build_timeline_chart(result.evidence.axis, name, rates, usual, "baseline", {}, format_rate)
