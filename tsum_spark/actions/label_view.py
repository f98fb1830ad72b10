"""The view of the `label` job: the counts of labelled rows, beside those in the result."""

from collections.abc import Mapping, Sequence

from tsum_spark.actions.label import LabelCounts
from tsum_spark.report.formatting import format_count, format_pattern, format_share
from tsum_spark.report.view import Figure, Note, PatternCard, Section, View
from tsum_spark.results.base import Count
from tsum_spark.results.findings import format_pattern_number
from tsum_spark.results.pattern import Pattern, PatternResult
from tsum_spark.results.summary import get_anomalies


def build_label_view(
    result: PatternResult, counts: LabelCounts, warnings: Sequence[str], selected: Pattern | None = None
) -> View:
    """`selected` is the pattern whose rows alone were labelled, if any."""
    total, notes = sum(counts.patterns.values()), [Note(warning, is_warning=True) for warning in warnings]
    if selected:
        return View(
            job="label",
            headline=f"{format_count(total)} rows match {format_pattern(selected.conditions)}.",
            notes=notes,
        )
    headline = f"{format_count(total - counts.patterns.get(None, 0))} of {format_count(total)} rows match a pattern."
    patterns = {format_pattern_number(result, index): pattern for index, pattern in enumerate(result.patterns)}
    sections = [_build_section("Pattern", patterns, counts.patterns, result.rows)]
    if anomalies := get_anomalies(result):
        headline += f" {format_count(total - counts.anomalies.get(None, 0))} match an anomaly."
        numbered = {str(number): anomaly for number, anomaly in enumerate(anomalies, 1)}
        sections.insert(0, _build_section("Anomaly", numbered, counts.anomalies, result.rows))
    return View(job="label", headline=headline, sections=sections, notes=notes)


def _build_section(
    title: str, patterns: Mapping[str, Pattern], counts: Mapping[str | None, Count], result_rows: Count
) -> Section:
    def build_card(number: str | None, label: str, pattern_id: str | None, result_row_count: Count) -> PatternCard:
        figures = [
            Figure("Id", pattern_id or ""),
            Figure("Rows", format_count(counts.get(pattern_id, 0))),
            Figure("Share", format_share(counts.get(pattern_id, 0) / (sum(counts.values()) or 1))),
            Figure("Share in the result", format_share(result_row_count / (result_rows or 1))),
        ]
        return PatternCard(number=number, labels=[label], figures=figures)

    cards = [
        build_card(number, format_pattern(item.conditions), item.id, item.rows) for number, item in patterns.items()
    ]
    rest = build_card(None, f"No {title.lower()}", None, result_rows - sum(item.rows for item in patterns.values()))
    return Section(title=title, cards=[*cards, rest])
