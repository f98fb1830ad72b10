"""The view of a summary: anomalies first, then the patterns."""

from collections.abc import Iterator
from dataclasses import replace

from tsum_spark.options import format_option
from tsum_spark.report.exclusion_sections import build_exclusion_sections
from tsum_spark.report.findings import format_finding, list_other_traits
from tsum_spark.report.formatting import (
    format_addresses,
    format_amount,
    format_count,
    format_count_with_noun,
    format_estimate,
    format_share,
    format_value,
)
from tsum_spark.report.user_agents import find_user_agent_name
from tsum_spark.report.view import MAX_BRIEF_CONDITIONS, Badge, Figure, Note, PatternCard, Section, View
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
from tsum_spark.results.condition import Condition
from tsum_spark.results.evidence import GroupEvidence
from tsum_spark.results.findings import format_pattern_number
from tsum_spark.results.pattern import Trait, get_hierarchy_kinds
from tsum_spark.results.summary import Anomaly, Source, Summary, SummaryPattern

_MAX_LEAD_VALUES = 6
_MAX_TERMINAL_SOURCES = 5
_MAX_PRINTED_LIFT = 1_000_000


def build_summary_view(summary: Summary) -> View:
    totals = ", ".join(f"{strategy.name} {format_count(strategy.total_bits)}" for strategy in summary.strategies)
    saved_share = max(1 - summary.bits.total / summary.bits.raw, 0) if summary.bits.raw else 0
    facts = {index + 1: _get_anomaly_facts(summary, index) for index in range(len(summary.anomalies))}
    return View(
        job="summarize",
        headline=_format_headline(summary),
        context=format_time_span(summary),
        lead=list(_build_lead(summary)),
        tiles=[
            Figure(summary.weight or "Rows", format_count(summary.rows)),
            *([Figure("In anomalies", _format_anomaly_share(summary))] if summary.anomalies else []),
            *build_overall_figures(summary.evidence, list(facts.values())),
        ],
        charts=build_overall_charts(summary, facts),
        sections=[
            *_build_anomaly_sections(summary),
            *build_exclusion_sections(summary.exclusions, is_earlier=False),
            *build_cost_sections(summary),
            *_build_source_sections(summary),
            *_build_pattern_sections(summary),
        ],
        notes=[
            *(Note(text, is_detail=True) for text in _describe_structure(summary)),
            Note(
                f"Total bits: raw {format_count(summary.bits.raw)}, {totals}. Shown: {summary.strategy}, which saves "
                f"{format_share(saved_share)}.",
                is_detail=True,
            ),
            *build_result_notes(summary),
        ],
    )


def _format_headline(summary: Summary) -> str:
    if summary.anomalies:
        first = summary.anomalies[0]
        verdict = ", but it converts as usual" if first.converts_as_usual else ""
        return f"{format_finding(summary, first, _get_anomaly_facts(summary, 0))}{verdict}."
    size = f"{format_amount(summary.rows, summary.weight)} in {format_count_with_noun(len(summary.columns), 'column')}"
    if not summary.has_anomaly_search:
        return f"{size}: {format_count_with_noun(len(summary.patterns), 'pattern')}."
    return f"{size}: no anomaly was found."


def _get_anomaly_facts(summary: Summary, index: int) -> GroupEvidence:
    """Without evidence, the exact number of visitors may still give the number of addresses."""
    if summary.evidence and index < len(summary.evidence.anomalies):
        return summary.evidence.anomalies[index]
    is_count_exact = not summary.sampled and get_hierarchy_kinds(summary).get(summary.visitor_column or "") == "ip"
    return GroupEvidence(addresses=summary.anomalies[index].visitors if is_count_exact else None)


def _format_anomaly_share(summary: Summary) -> str:
    return format_share(sum(anomaly.rows for anomaly in summary.anomalies) / summary.rows)


def _build_lead(summary: Summary) -> Iterator[str]:
    if count := len(summary.anomalies):
        rank = "the only anomaly, with" if count == 1 else f"the first of {count} anomalies, which together have"
        yield f"It is {rank} {_format_anomaly_share(summary)} of the {format_amount(summary.rows, summary.weight)}."
    if top_values := _select_lead_values(summary):
        yield f"Dominant values: {format_traits(top_values)}."
    if summary.hot_spots and not summary.anomalies:
        yield _format_hot_spots(summary)


def _format_hot_spots(summary: Summary) -> str:
    return f"Hot spot{'s' * (len(summary.hot_spots) > 1)}: {format_traits(summary.hot_spots)}."


def _select_lead_values(summary: Summary) -> list[Trait]:
    """Return each column's most frequent value, unless null. Beside anomalies, only chosen rows need describing."""
    if summary.anomalies and not summary.input_filter:
        return []
    by_column = {trait.condition.column: trait for trait in reversed(summary.dominant_values)}
    return [trait for trait in reversed(by_column.values()) if trait.condition.value is not None][:_MAX_LEAD_VALUES]


def _describe_structure(summary: Summary) -> Iterator[str]:
    if len(summary.dominant_values) > len(_select_lead_values(summary)):
        yield f"All dominant values: {format_traits(summary.dominant_values)}."
    if summary.hot_spots and summary.anomalies:
        yield _format_hot_spots(summary)
    if not summary.has_structure:
        yield "No structure was found beyond each column's own frequencies: the columns look independent."
    elif not any(pattern.stands_out for pattern in summary.patterns):
        yield "Some columns depend on one another, but no pattern here shows it: they reflect frequent values."
    if summary.traits:
        yield f"Traits of nearly every row, which the patterns omit: {format_traits(summary.traits)}."


def _build_anomaly_sections(summary: Summary) -> list[Section]:
    if not summary.anomalies:
        return []
    has_times = any(anomaly.time_column for anomaly in summary.anomalies)
    cards = [_build_anomaly_card(summary, index) for index in range(len(summary.anomalies))]
    note = Note(
        "Expected is what the rest of the table predicts. An anomaly is unusual, which is no proof of abuse.",
        is_detail=True,
    )
    unlisted = Note(f"{summary.unlisted_anomalies:,} more: raise {format_option('max_anomalies')}.")
    title = "Anomalies" + f" (times in {summary.timezone})" * has_times
    return [Section(title=title, cards=cards, notes=[note, unlisted] if summary.unlisted_anomalies else [note])]


def _build_anomaly_card(summary: Summary, index: int) -> PatternCard:
    anomaly = summary.anomalies[index]
    expected = Figure("Expected", "" if anomaly.basis == "conversions" else format_estimate(anomaly.expected))
    figures = [*_build_size_figures(anomaly.matched_rows, summary), expected]
    card = build_pattern_card(summary, anomaly, index + 1, _get_anomaly_facts(summary, index), figures)
    return replace(
        card,
        labels=["unexplained peak: no pattern describes it"] if anomaly.is_unexplained else card.labels,
        is_emphasized=True,
        badges=[Badge("quiet", "converts as usual")] if anomaly.converts_as_usual else [],
        remarks=list(_describe_anomaly(summary, anomaly)),
    )


def _describe_anomaly(summary: Summary, anomaly: Anomaly) -> Iterator[str]:
    if anomaly.outcome:
        yield format_outcome(anomaly.outcome, anomaly.converts_as_usual)
    behavior = []
    if anomaly.visitors:
        behavior.append("at least " * summary.sampled + format_count_with_noun(anomaly.visitors, "visitor"))
    if anomaly.timer_seconds:
        behavior.append(f"on a timer of {format_count(anomaly.timer_seconds)} s")
    # A table without visitors may hold daily totals, which have no rate for a minute.
    if anomaly.visitors and anomaly.peak_rate and anomaly.peak_rate >= 1:
        behavior.append(f"{'about ' * summary.sampled}{format_count(round(anomaly.peak_rate))} a minute at its peak")
    traits = format_traits(list_other_traits(summary, anomaly))
    if behavior or traits:
        yield "; ".join(filter(None, [", ".join(behavior), traits and f"also {traits}"]))


def _build_source_sections(summary: Summary) -> list[Section]:
    def format_source(source: Source) -> str:
        agent = source.user_agent and (find_user_agent_name(source.user_agent) or format_value(source.user_agent))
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
    cards = [_build_card(summary, index) for index in range(len(summary.patterns))]
    rest = PatternCard(number=None, labels=["the rest"], figures=_build_size_figures(summary.rest.rows, summary))
    savings = ", ".join(format_count(pattern.saving_bits) for pattern in summary.patterns)
    notes = [
        Note("A row counts under the first pattern that it matches.", is_detail=True),
        Note(f"Bits saved by each pattern: {savings}.", is_detail=True),
    ]
    return [Section(title=title, cards=[*cards, rest], notes=notes, is_minor=bool(summary.anomalies))]


def _build_card(summary: Summary, index: int) -> PatternCard:
    pattern = summary.patterns[index]
    card = build_pattern_card(
        summary,
        replace(pattern, conditions=_select_conditions(pattern, summary)),
        format_pattern_number(summary, index),
        get_pattern_facts(summary.evidence, index),
        _build_size_figures(pattern.rows, summary),
    )
    return replace(card, badges=[Badge("info", f"{_format_lift(pattern)} chance")] if pattern.stands_out else [])


def _build_size_figures(row_count: float, summary: Summary) -> list[Figure]:
    return [
        Figure(summary.weight or "Rows", format_count(row_count)),
        Figure("Share", format_share(row_count / summary.rows)),
    ]


def _select_conditions(pattern: SummaryPattern, summary: Summary) -> tuple[Condition, ...]:
    """Omit the traits of nearly every row. A long list is shown in part, so it starts with text of many values."""
    traits = [trait.condition for trait in summary.traits]
    conditions = [condition for condition in pattern.conditions if condition not in traits] or list(pattern.conditions)
    if len(conditions) > MAX_BRIEF_CONDITIONS:
        bits = {column.name: column.bits for column in summary.columns}
        conditions.sort(key=lambda condition: (not isinstance(condition.value, str), -bits.get(condition.column, 0)))
    return tuple(conditions)


def _format_lift(pattern: SummaryPattern) -> str:
    if pattern.matched_rows > _MAX_PRINTED_LIFT * pattern.independent_rows:
        return f">{_MAX_PRINTED_LIFT:,}×"
    lift = pattern.matched_rows / pattern.independent_rows if pattern.independent_rows else 0
    return f"{lift:.1f}×" if lift < 100 else f"{lift:,.0f}×"
