"""The view of a summary: anomalies first, then the patterns."""

from collections.abc import Iterator
from dataclasses import replace

from tsum_spark.options import format_option
from tsum_spark.report.findings import format_finding
from tsum_spark.report.formatting import (
    format_addresses,
    format_amount,
    format_condition,
    format_count,
    format_count_with_noun,
    format_estimate,
    format_ratio,
    format_share,
    format_user_agent,
    format_value,
)
from tsum_spark.report.view import MAX_BRIEF_CONDITIONS, Badge, Figure, Note, PatternCard, Section, View
from tsum_spark.report.view_parts import (
    build_action_sections,
    build_grid,
    build_overall_charts,
    build_overall_figures,
    build_pattern_card,
    build_result_notes,
    format_time_span,
    format_traits,
)
from tsum_spark.results.condition import Condition
from tsum_spark.results.pattern import Trait
from tsum_spark.results.summary import Anomaly, Source, Summary, SummaryPattern

_MAX_LEAD_VALUES = 6
_MAX_TERMINAL_SOURCES = 5
_MAX_PRINTED_LIFT = 1_000_000


def build_summary_view(summary: Summary) -> View:
    return View(
        job="summarize",
        headline=_format_headline(summary),
        context=format_time_span(summary),
        lead=list(_build_lead(summary)),
        tiles=[Figure(summary.weight or "Rows", format_count(summary.rows)), *build_overall_figures(summary.evidence)],
        charts=build_overall_charts(summary),
        sections=[
            *_build_anomaly_sections(summary),
            *build_action_sections(summary),
            *_build_source_sections(summary),
            *_build_pattern_sections(summary),
        ],
        notes=[*(Note(text, is_detail=True) for text in _build_method_notes(summary)), *build_result_notes(summary)],
    )


def _format_headline(summary: Summary) -> str:
    if summary.anomalies:
        first = summary.anomalies[0]
        verdict = ", but it converts as usual" if first.converts_as_usual else ""
        return f"{format_finding(summary, first)}{verdict}."
    size = f"{format_amount(summary.rows, summary.weight)} in {format_count_with_noun(len(summary.columns), 'column')}"
    if not summary.has_anomaly_search:
        return f"{size}: {format_count_with_noun(len(summary.patterns), 'pattern')}."
    return f"{size}: no anomaly was found."


def _build_lead(summary: Summary) -> Iterator[str]:
    if count := len(summary.anomalies):
        rank = "the only anomaly, with" if count == 1 else f"the first of {count} anomalies, which together have"
        share = format_share(sum(anomaly.rows for anomaly in summary.anomalies) / summary.rows)
        yield f"It is {rank} {share} of the {format_amount(summary.rows, summary.weight)}."
    if top_values := _select_lead_values(summary):
        yield f"Dominant values: {format_traits(top_values)}."
    if summary.hot_spots and not summary.anomalies:
        yield f"Hot spot{'s' * (len(summary.hot_spots) > 1)}: {format_traits(summary.hot_spots)}."


def _select_lead_values(summary: Summary) -> list[Trait]:
    """Return each column's most frequent value, unless null. Beside anomalies, only chosen rows need describing."""
    if summary.anomalies and not summary.input_filter:
        return []
    by_column = {trait.condition.column: trait for trait in reversed(summary.dominant_values)}
    return [trait for trait in reversed(by_column.values()) if trait.condition.value is not None][:_MAX_LEAD_VALUES]


def _build_method_notes(summary: Summary) -> Iterator[str]:
    totals = ", ".join(f"{strategy.name} {format_count(strategy.total_bits)}" for strategy in summary.strategies)
    yield f"Total bits: raw {format_count(summary.bits.raw)}, {totals}. Shown: {summary.strategy}."
    if not summary.has_structure:
        yield "No structure was found beyond each column's own frequencies: the columns look independent."
    for title, traits in (
        ("All dominant values", summary.dominant_values),
        ("Hot spots", summary.hot_spots if summary.anomalies else ()),
        ("Traits of nearly every row, which the patterns omit", summary.traits),
    ):
        if traits:
            yield f"{title}: {format_traits(traits)}."


def _build_anomaly_sections(summary: Summary) -> list[Section]:
    if not summary.anomalies:
        return []
    has_times = any(anomaly.time_column for anomaly in summary.anomalies)
    cards = [_build_anomaly_card(summary, anomaly) for anomaly in summary.anomalies]
    note = Note(
        "Expected is what the rest of the table predicts. An anomaly is unusual, which is no proof of abuse.",
        is_detail=True,
    )
    unlisted = Note(f"{summary.unlisted_anomalies:,} more: raise {format_option('max_anomalies')}.")
    title = "Anomalies" + f" (times in {summary.timezone})" * has_times
    return [Section(title=title, cards=cards, notes=[note, unlisted] if summary.unlisted_anomalies else [note])]


def _build_anomaly_card(summary: Summary, anomaly: Anomaly) -> PatternCard:
    expected = Figure("Expected", "" if anomaly.basis == "conversions" else format_estimate(anomaly.expected))
    figures = [*_build_size_figures(anomaly.matched_rows, summary), expected]
    card = build_pattern_card(summary, anomaly, figures, ", ".join(_describe_behavior(summary, anomaly)))
    return replace(
        card,
        labels=["unexplained peak: no pattern describes it"] if anomaly.is_unexplained else card.labels,
        is_emphasized=True,
        badges=[Badge("quiet", "converts as usual")] if anomaly.converts_as_usual else [],
    )


def _describe_behavior(summary: Summary, anomaly: Anomaly) -> Iterator[str]:
    if anomaly.visitors:
        yield "at least " * summary.sampled + format_count_with_noun(anomaly.visitors, "visitor")
    if anomaly.timer_seconds:
        yield f"on a timer of {format_count(anomaly.timer_seconds)} s"
    # A table without visitors may hold daily totals, which have no rate for a minute.
    if anomaly.visitors and anomaly.peak_rate and anomaly.peak_rate >= 1:
        yield f"{'about ' * summary.sampled}{format_count(round(anomaly.peak_rate))} a minute at its peak"


def _build_source_sections(summary: Summary) -> list[Section]:
    def format_source(source: Source) -> str:
        agent = source.user_agent and format_user_agent(source.user_agent)
        return ", ".join(filter(None, (format_addresses([source.value]) or format_value(source.value), agent)))

    sources, title = summary.top_sources, "Largest visitors"
    rows = [
        {title: format_source(source), summary.weight or "Rows": format_count(source.rows)}
        | {
            heading: format_share(share)
            for heading, share in (("Errors", source.error_share), ("Converted", source.conversion_share))
            if share is not None
        }
        for source in sources
    ]
    return [Section(title=title, grids=[build_grid(rows, _MAX_TERMINAL_SOURCES)], is_minor=True)] if sources else []


def _build_pattern_sections(summary: Summary) -> list[Section]:
    title = "Common patterns"
    if not summary.patterns:
        return [Section(title=title, notes=[Note("None: no pattern is common enough to pay for itself.")])]
    cards = [_build_card(summary, pattern) for pattern in summary.patterns]
    rest = PatternCard(number=None, labels=["the rest"], figures=_build_size_figures(summary.rest.rows, summary))
    notes = [Note("A row counts under the first pattern that it matches.", is_detail=True)]
    return [Section(title=title, cards=[*cards, rest], notes=notes, is_minor=bool(summary.anomalies))]


def _build_card(summary: Summary, pattern: SummaryPattern) -> PatternCard:
    return replace(
        build_pattern_card(summary, pattern, _build_size_figures(pattern.rows, summary)),
        labels=list(map(format_condition, _select_conditions(pattern, summary))),
        badges=[Badge("info", f"{_format_lift(pattern)} chance")] if pattern.stands_out else [],
        details=[f"saves {format_count(pattern.saving_bits)} bits"],
    )


def _build_size_figures(row_count: float, summary: Summary) -> list[Figure]:
    return [
        Figure(summary.weight or "Rows", format_count(row_count)),
        Figure("Share", format_share(row_count / summary.rows)),
    ]


def _select_conditions(pattern: SummaryPattern, summary: Summary) -> list[Condition]:
    """Omit the traits of nearly every row. A long list is shown in part, so it starts with text of many values."""
    traits = [trait.condition for trait in summary.traits]
    conditions = [condition for condition in pattern.conditions if condition not in traits] or list(pattern.conditions)
    if len(conditions) > MAX_BRIEF_CONDITIONS:
        bits = {column.name: column.bits for column in summary.columns}
        conditions.sort(key=lambda condition: (not isinstance(condition.value, str), -bits.get(condition.column, 0)))
    return conditions


def _format_lift(pattern: SummaryPattern) -> str:
    is_capped = pattern.matched_rows >= _MAX_PRINTED_LIFT * pattern.independent_rows
    return f">{_MAX_PRINTED_LIFT:,}×" if is_capped else format_ratio(pattern.matched_rows / pattern.independent_rows)
