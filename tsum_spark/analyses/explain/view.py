"""What an explanation says."""

from collections.abc import Iterator
from dataclasses import replace

from tsum_spark.analyses.explain.headline import (
    format_denominator_shares,
    format_headline,
    format_total,
    has_different_length,
)
from tsum_spark.analyses.explain.metric_charts import build_metric_waterfall, build_ratio_chart
from tsum_spark.analyses.explain.metric_format import choose_metric_format, format_metric_name
from tsum_spark.options import format_option
from tsum_spark.report.chart import Chart
from tsum_spark.report.formatting import (
    format_amount,
    format_condition,
    format_cost,
    format_count,
    format_count_with_noun,
    format_estimate,
    format_pattern,
    format_ratio,
    format_share,
)
from tsum_spark.report.view import Figure, Note, PatternCard, Section, View
from tsum_spark.report.view_parts import (
    build_action_sections,
    build_grid,
    build_overall_charts,
    build_overall_figures,
    build_pattern_card,
    build_result_notes,
    format_time_span,
)
from tsum_spark.results.explanation import Cause, Explanation, Mover

_SHARE_LABELS = {"up": "Of spike", "down": "Of drop", "both": "Share"}
_MAX_TERMINAL_MOVERS = 5


def build_explanation_view(result: Explanation) -> View:
    metric, metric_format = result.metric, choose_metric_format(result)
    return View(
        job="explain",
        headline=format_headline(result),
        context=format_time_span(result),
        lead=list(_build_lead(result)),
        tiles=[
            Figure(format_metric_name(result), metric_format.format_value(metric.window)),
            Figure("Baseline", metric_format.format_value(metric.baseline)),
            Figure("Change", metric_format.format_change(metric.change)),
            *build_overall_figures(result.evidence),
        ],
        waterfall=build_metric_waterfall(result),
        charts=build_cause_charts(result),
        sections=[*_build_cause_sections(result), *build_action_sections(result), *_build_mover_sections(result)],
        notes=[*_build_notes(result), *build_result_notes(result)],
    )


def build_cause_card(result: Explanation, index: int) -> PatternCard:
    cause = result.patterns[index]
    build_figures = _build_ratio_figures if result.metric.kind == "ratio" else _build_count_figures
    figures, minor_figures = build_figures(cause, result)
    remark = f"may replace {cause.may_replace}, which vanished" if cause.may_replace else ""
    card = build_pattern_card(result, cause, figures, remark)
    chart = build_ratio_chart(result, index) if abs(cause.rate_effect or 0) > abs(cause.mix_effect or 0) else card.chart
    return replace(card, minor_figures=minor_figures, chart=chart)


def build_cause_charts(result: Explanation) -> list[Chart]:
    """A ratio's causes are also shown in the chart of its rows, where they have their colours."""
    return [*filter(None, [build_ratio_chart(result)]), *build_overall_charts(result)]


def _build_cause_sections(result: Explanation) -> Iterator[Section]:
    whole = "ratio" if result.metric.kind == "ratio" else "window"
    minor_title = f"Small changes, each under {result.materiality * 100:g}% of the {whole}"
    for title, is_minor in ("Material causes", False), (minor_title, True):
        indexes = [index for index, cause in enumerate(result.patterns) if cause.material != is_minor]
        if indexes:
            yield Section(title=title, cards=[build_cause_card(result, index) for index in indexes], is_minor=is_minor)


def _build_mover_sections(result: Explanation) -> list[Section]:
    """Without a material cause, the movers are all that says where the change went."""
    title, is_minor = "Values that moved most", any(cause.material for cause in result.patterns)
    rows = [{title: format_condition(mover.condition)} | _build_mover_cells(mover, result) for mover in result.movers]
    return [Section(title=title, grids=[build_grid(rows, _MAX_TERMINAL_MOVERS)], is_minor=is_minor)] if rows else []


def _build_mover_cells(mover: Mover, result: Explanation) -> dict[str, str]:
    """A baseline's count or sum is scaled to the window's duration, as in `contribution`."""
    metric_format, length = choose_metric_format(result), result.baseline_length or 1
    baseline = mover.baseline if result.metric.kind == "ratio" else (mover.baseline or 0) / length
    cells = {
        "Baseline": metric_format.format_value(baseline),
        "Window": metric_format.format_value(mover.window),
        "Share": f"{format_share(mover.baseline_share)} → {format_share(mover.share)}",
        "Contribution": metric_format.format_change(mover.contribution),
    }
    if mover.cost is not None:
        costs = None if mover.baseline_cost is None else mover.baseline_cost / length, mover.cost
        cells["Cost"] = " → ".join(map(format_cost, costs))
    return cells


def _build_count_figures(cause: Cause, result: Explanation) -> tuple[list[Figure], list[Figure]]:
    lift = "none" if min(cause.rows, cause.baseline_rows) < 0 else format_ratio(cause.lift)
    figures = [
        Figure("Observed", format_count(cause.rows)),
        Figure("Expected", format_estimate(cause.expected)),
        Figure("Excess", "+" * (cause.excess > 0) + format_estimate(cause.excess)),
        Figure(_SHARE_LABELS[result.direction], format_share(cause.share)),
    ]
    contribution = Figure("Contribution", choose_metric_format(result).format_change(cause.contribution))
    return figures, [Figure("Lift", lift if cause.baseline_rows else "new"), contribution]


def _build_ratio_figures(cause: Cause, result: Explanation) -> tuple[list[Figure], list[Figure]]:
    metric_format = choose_metric_format(result)
    figures = [
        Figure("Contribution", metric_format.format_change(cause.contribution)),
        Figure("Rate", " → ".join(map(metric_format.format_value, (cause.baseline_rate, cause.rate)))),
        Figure("Share", " → ".join(format_denominator_shares(cause, result))),
    ]
    effects = ("Rate effect", cause.rate_effect), ("Mix effect", cause.mix_effect)
    return figures, [Figure(label, metric_format.format_change(effect or 0)) for label, effect in effects]


def _build_lead(result: Explanation) -> Iterator[str]:
    yield format_total(result)
    if result.opposite:
        sign, verb = (-1, "fell") if result.direction == "up" else (1, "rose")
        largest = max(result.other_patterns, key=lambda pattern: sign * pattern.excess, default=None)
        name = format_pattern(largest.conditions) if largest else ""  # older results have no conditions
        others = f" and {result.opposite - 1:,} more" if result.opposite > 1 else ""
        subject = name + others if name else format_count_with_noun(result.opposite, "pattern")
        yield f"{subject} {verb}: see {format_option('direction', 'both')}."
    if result.window_anomaly:
        *conditions, interval = result.window_anomaly
        yield (
            f"No window was given, so it is the interval of the strongest anomaly "
            f"({format_pattern(conditions) or 'all traffic'}): {format_condition(interval)} {result.timezone}."
        )


def _build_notes(result: Explanation) -> Iterator[Note]:
    rest, metric_format = result.rest, choose_metric_format(result)
    duration = f", over {result.baseline_length:.3g} times as long" if has_different_length(result) else ""
    baseline = format_amount(result.baseline_rows, result.baseline_weight) + duration
    yield Note(f"Window: {format_amount(result.rows, result.weight)}. Baseline: {baseline}.", is_detail=not duration)
    if result.metric.kind == "ratio":
        values = rest.baseline_rate, rest.rate
        method = "The rate effect comes from a group's own rate, and the mix effect from its share of the denominator."
    else:
        values = rest.baseline_rows / (result.baseline_length or 1), rest.rows
        method = f"Expected is its baseline times {result.growth:.3g}, as in the traffic that no cause holds."
    if result.patterns:
        movement = " to ".join(map(metric_format.format_value, values))
        yield Note(f"The rest went from {movement}, contributing {metric_format.format_change(rest.contribution)}.")
        yield Note(f"A row counts under the first pattern that it matches. {method}", is_detail=True)
    if result.unlisted:
        unlisted = format_count_with_noun(result.unlisted, "smaller change")
        yield Note(f"{unlisted} not listed: raise {format_option('max_patterns')}.")
