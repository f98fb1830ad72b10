"""What an explanation says."""

from collections.abc import Iterator
from dataclasses import replace

from tsum_spark.analyses.explain.headline import (
    OPPOSITE_VERBS,
    format_denominator_shares,
    format_headline,
    format_total,
    has_different_length,
)
from tsum_spark.analyses.explain.metric_charts import build_metric_waterfall, build_ratio_chart
from tsum_spark.analyses.explain.metric_format import MetricFormat
from tsum_spark.options import format_option
from tsum_spark.report.chart import Chart
from tsum_spark.report.exclusion_sections import build_exclusion_sections
from tsum_spark.report.exports import build_any_pattern_sql
from tsum_spark.report.findings import list_other_traits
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
    build_cost_sections,
    build_grid,
    build_overall_charts,
    build_overall_figures,
    build_pattern_card,
    build_result_notes,
    format_outcome,
    format_time_span,
    format_traits,
    get_pattern_facts,
)
from tsum_spark.results.evidence import GroupEvidence
from tsum_spark.results.explanation import Cause, Explanation, Mover
from tsum_spark.results.period import select_actionable_causes

_SHARE_LABELS = {"up": "Of spike", "down": "Of drop", "both": "Share"}
_MAX_TERMINAL_MOVERS = 5
_FIRST_MATCH_NOTE = "A row counts under the first pattern that it matches."


def build_explanation_view(result: Explanation) -> View:
    metric, metric_format = result.metric, MetricFormat(result)
    tiles = [
        Figure(metric_format.name, metric_format.format_value(metric.window)),
        Figure("Baseline", metric_format.format_value(metric.baseline)),
        Figure("Change", metric_format.format_change(metric.change)),
    ]
    sides = Note(_format_sides(result), is_detail=not has_different_length(result))
    return View(
        job="explain",
        headline=format_headline(result),
        context=format_time_span(result),
        lead=[format_total(result), *_describe_default_window(result)],
        tiles=[*tiles, *build_overall_figures(result.evidence, list(_get_actionable_facts(result).values()))],
        waterfall=build_metric_waterfall(result),
        charts=build_cause_charts(result),
        sections=[*_build_cause_sections(result), *build_action_sections(result), *_build_mover_sections(result)],
        notes=[sides, *_build_notes(result), *build_result_notes(result)],
    )


def build_cause_card(result: Explanation, index: int) -> PatternCard:
    cause, is_ratio = result.patterns[index], result.metric.kind == "ratio"
    figures = _build_ratio_figures(cause, result) if is_ratio else _build_count_figures(cause)
    card = build_pattern_card(result, cause, index + 1, get_pattern_facts(result.evidence, index), figures[:3])
    chart = build_ratio_chart(result, index) if abs(cause.rate_effect or 0) > abs(cause.mix_effect or 0) else card.chart
    remarks = list(_build_remarks(result, cause, has_window_traits=is_ratio or cause.excess > 0))
    return replace(card, minor_figures=figures[3:], remarks=remarks, chart=chart)


def build_cause_charts(result: Explanation) -> list[Chart]:
    """A ratio's causes are also shown in the chart of its rows, where they have their colours."""
    numbers = [number for number, cause in enumerate(result.patterns, 1) if cause.material]
    findings = {number: get_pattern_facts(result.evidence, number - 1) for number in numbers}
    charts = build_overall_charts(result, dict(sorted((findings | _get_actionable_facts(result)).items())))
    return [*filter(None, [build_ratio_chart(result)]), *charts]


def _get_actionable_facts(result: Explanation) -> dict[int, GroupEvidence]:
    indexes = map(result.patterns.index, select_actionable_causes(result))
    return {index + 1: get_pattern_facts(result.evidence, index) for index in indexes}


def build_action_sections(result: Explanation) -> list[Section]:
    sections = [*build_exclusion_sections(result.exclusions), *build_cost_sections(result)]
    if causes := select_actionable_causes(result):
        sections.append(
            Section(title="SQL for all rows but those of the causes", sql=f"NOT {build_any_pattern_sql(causes)}")
        )
    return sections


def _build_cause_sections(result: Explanation) -> list[Section]:
    cards: dict[bool, list[PatternCard]] = {True: [], False: []}
    for index, cause in enumerate(result.patterns):
        card = build_cause_card(result, index)
        if result.metric.kind != "ratio":
            share = Figure(_SHARE_LABELS[result.direction], format_share(cause.share))
            contribution = Figure("Contribution", MetricFormat(result).format_change(cause.contribution))
            card = replace(
                card,
                figures=[*card.figures[:3], share, *card.figures[3:]],
                minor_figures=[*card.minor_figures, contribution],
            )
        cards[cause.material].append(card)
    whole = "ratio" if result.metric.kind == "ratio" else "window"
    minor_title = f"Small changes, each under {result.materiality * 100:g}% of the {whole}"
    sections = (
        Section(title="Material causes", cards=cards[True]),
        Section(title=minor_title, cards=cards[False], is_minor=True),
    )
    return [section for section in sections if section.cards]


def _build_mover_sections(result: Explanation) -> list[Section]:
    """Without a material cause, the movers are all that says where the change went."""
    title, is_minor = "Values that moved most", any(cause.material for cause in result.patterns)
    rows = [{title: format_condition(mover.condition)} | _build_mover_cells(mover, result) for mover in result.movers]
    return [Section(title=title, grids=[build_grid(rows, _MAX_TERMINAL_MOVERS)], is_minor=is_minor)] if rows else []


def _build_mover_cells(mover: Mover, result: Explanation) -> dict[str, str]:
    """A baseline's count or sum is scaled to the window's duration, as in `contribution`."""
    metric_format, length = MetricFormat(result), result.baseline_length or 1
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


def _build_count_figures(cause: Cause) -> list[Figure]:
    lift = "none" if min(cause.rows, cause.baseline_rows) < 0 else format_ratio(cause.lift)
    return [
        Figure("Observed", format_count(cause.rows)),
        Figure("Expected", f"{'-' if cause.expected < 0 else ''}{format_estimate(abs(cause.expected))}"),
        Figure("Excess", f"{'+' if cause.excess > 0 else '-'}{format_estimate(abs(cause.excess))}"),
        Figure("Lift", lift if cause.baseline_rows else "new"),
    ]


def _build_ratio_figures(cause: Cause, result: Explanation) -> list[Figure]:
    metric_format = MetricFormat(result)
    return [
        Figure("Contribution", metric_format.format_change(cause.contribution)),
        Figure("Rate", " → ".join(map(metric_format.format_value, (cause.baseline_rate, cause.rate)))),
        Figure("Share", " → ".join(format_denominator_shares(cause, result))),
        Figure("Rate effect", metric_format.format_change(cause.rate_effect or 0)),
        Figure("Mix effect", metric_format.format_change(cause.mix_effect or 0)),
    ]


def _build_remarks(result: Explanation, cause: Cause, has_window_traits: bool) -> Iterator[str]:
    if cause.outcome:
        yield format_outcome(cause.outcome)
    if cause.may_replace:
        yield f"may replace {cause.may_replace}, which vanished"
    if traits := list_other_traits(result, cause):
        yield f"{'these rows' if has_window_traits else 'its baseline rows'} also have {format_traits(traits)}"


def _describe_default_window(result: Explanation) -> Iterator[str]:
    if result.window_anomaly:
        *conditions, interval = result.window_anomaly
        yield (
            f"No window was given, so it is the interval of the strongest anomaly "
            f"({format_pattern(conditions) or 'all traffic'}): {format_condition(interval)} {result.timezone}."
        )


def _format_sides(result: Explanation) -> str:
    duration = f", over {result.baseline_length:.3g} times as long" if has_different_length(result) else ""
    return (
        f"Window: {format_amount(result.rows, result.weight)}. "
        f"Baseline: {format_amount(result.baseline_rows, result.baseline_weight)}{duration}."
    )


def _build_count_notes(result: Explanation) -> Iterator[str]:
    rest, metric_format = result.rest, MetricFormat(result)
    baseline = metric_format.format_value(rest.baseline_rows / (result.baseline_length or 1))
    duration = " for the same duration" if has_different_length(result) else ""
    yield (
        f"The rest: {format_count(rest.rows)} in the window, {baseline} in the baseline{duration}, "
        f"contributing {metric_format.format_change(rest.contribution)}. {_FIRST_MATCH_NOTE}"
    )
    yield f"Expected is its baseline times {result.growth:.3g}, as in the traffic that no cause holds."
    for sign, name, kind in ((1, "spike", "rises"), (-1, "drop", "drops")):
        if total := result.get_total_excess(sign):
            yield f"Shares of the {name} are of {format_estimate(abs(total))}: the excess of all {kind}, listed or not."


def _build_ratio_notes(result: Explanation) -> Iterator[str]:
    rest, metric_format = result.rest, MetricFormat(result)
    rates = " to ".join(map(metric_format.format_value, (rest.baseline_rate, rest.rate)))
    contribution = metric_format.format_change(rest.contribution)
    yield f"The rest went from {rates}, contributing {contribution}. {_FIRST_MATCH_NOTE}"
    yield "The rate effect comes from a group's own rate, and the mix effect from its share of the denominator."


def _build_notes(result: Explanation) -> Iterator[Note]:
    if result.patterns:
        rest, *method = (_build_ratio_notes if result.metric.kind == "ratio" else _build_count_notes)(result)
        yield from [Note(rest), *(Note(text, is_detail=True) for text in method)]
    if result.unlisted:
        unlisted = format_count_with_noun(result.unlisted, "smaller change")
        yield Note(f"{unlisted} not listed: raise {format_option('max_patterns')}.")
    if result.opposite:
        moved = f"{format_count_with_noun(result.opposite, 'pattern')} {OPPOSITE_VERBS[result.direction]}"
        yield Note(f"{moved}: see {format_option('direction', 'both')}.")
