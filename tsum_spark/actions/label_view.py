"""The view of the `label` job: the counts of labelled rows, beside those in the result."""

from collections.abc import Mapping, Sequence

from tsum_spark.actions.label import LabelCounts
from tsum_spark.report.formatting import format_condition, format_count, format_share
from tsum_spark.report.view import Figure, Note, PatternCard, Section, View
from tsum_spark.results.base import Count
from tsum_spark.results.findings import format_pattern_number
from tsum_spark.results.pattern import Pattern, PatternResult
from tsum_spark.results.summary import get_anomalies


def build_label_view(result: PatternResult, counts: LabelCounts, warnings: Sequence[str]) -> View:
    total = sum(counts.patterns.values())
    headline = f"{format_count(total - counts.patterns.get(None, 0))} of {format_count(total)} rows match a pattern."
    patterns = {format_pattern_number(result, index): pattern for index, pattern in enumerate(result.patterns)}
    sections = [_build_section("Pattern", patterns, counts.patterns, result.rows)]
    if anomalies := get_anomalies(result):
        headline += f" {format_count(total - counts.anomalies.get(None, 0))} match an anomaly."
        sections.insert(0, _build_section("Anomaly", dict(enumerate(anomalies, 1)), counts.anomalies, result.rows))
    notes = [Note(warning, is_warning=True) for warning in warnings]
    return View(job="label", headline=headline, sections=sections, notes=notes)


def _build_section(
    title: str,
    patterns: Mapping[str, Pattern] | Mapping[int, Pattern],
    counts: Mapping[str | None, Count],
    result_rows: Count,
) -> Section:
    def build_figures(row_count: Count, result_row_count: Count) -> list[Figure]:
        return [
            Figure("Rows", format_count(row_count)),
            Figure("Share", format_share(row_count / (sum(counts.values()) or 1))),
            Figure("Share in the result", format_share(result_row_count / (result_rows or 1))),
        ]

    cards = [
        PatternCard(
            number=number,
            labels=list(map(format_condition, pattern.conditions)),
            figures=[Figure("Id", pattern.id), *build_figures(counts.get(pattern.id, 0), pattern.rows)],
        )
        for number, pattern in patterns.items()
    ]
    unmatched = build_figures(counts.get(None, 0), result_rows - sum(pattern.rows for pattern in patterns.values()))
    return Section(
        title=title, cards=[*cards, PatternCard(number=None, labels=[f"No {title.lower()}"], figures=unmatched)]
    )
