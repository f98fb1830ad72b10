"""The view of the `label` job: the counts of labelled rows, beside those in the result."""

from collections.abc import Sequence

from tsum_spark.actions.label import LabelCounts
from tsum_spark.report.formatting import format_count, format_pattern, format_share
from tsum_spark.report.view import Figure, Note, PatternCard, Section, View
from tsum_spark.results.base import Count
from tsum_spark.results.findings import number_patterns
from tsum_spark.results.pattern import Pattern, PatternResult
from tsum_spark.results.summary import Anomaly


def build_label_view(
    result: PatternResult,
    counts: list[LabelCounts],
    warnings: Sequence[str],
    selected: Pattern | None = None,
) -> View:
    """`selected` is the pattern whose rows alone were labelled, if any."""
    by_pattern, by_anomaly = counts
    total, notes = sum(by_pattern.values()), [Note(warning, is_warning=True) for warning in warnings]
    if selected:
        headline = f"{format_count(total)} rows match {format_pattern(selected.conditions)}."
        return View(job="label", headline=headline, notes=notes)
    headline = f"{format_count(total - by_pattern.get(None, 0))} of {format_count(total)} rows match a pattern."
    if by_anomaly:
        headline += f" {format_count(total - by_anomaly.get(None, 0))} match an anomaly."

    def build_card(number: str | None, label: str, pattern_id: str, rows: Count, result_rows: Count) -> PatternCard:
        figures = [
            Figure("Id", pattern_id),
            Figure("Rows", format_count(rows)),
            Figure("Share", format_share(rows / (total or 1))),
            Figure("Share in the result", format_share(result_rows / (result.rows or 1))),
        ]
        return PatternCard(number=number, labels=[label], figures=figures)

    cards = []
    for number, pattern in number_patterns(result).items():
        rows = (by_anomaly if isinstance(pattern, Anomaly) else by_pattern).get(pattern.id, 0)
        cards.append(build_card(number, format_pattern(pattern.conditions), pattern.id, rows, pattern.rows))
    unmatched_rows = result.rows - sum(pattern.rows for pattern in result.patterns)
    cards.append(build_card(None, "No pattern", "", by_pattern.get(None, 0), unmatched_rows))
    title = "Anomalies and patterns" if by_anomaly else "Patterns"
    return View(job="label", headline=headline, sections=[Section(title=title, cards=cards)], notes=notes)
