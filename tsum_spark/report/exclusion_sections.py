"""The sections of a view that show exclusion lists."""

from tsum_spark.report.exports import build_exclusion_file_names
from tsum_spark.report.formatting import format_count, format_count_with_noun, format_user_agent, format_value
from tsum_spark.report.view import Grid, Note, Row, Section
from tsum_spark.results.exclusions import Exclusion, ExclusionList
from tsum_spark.results.pattern import PatternResult
from tsum_spark.results.summary import Summary

_MAX_TERMINAL_ENTRIES = 3
_EVIDENCE_TEXTS = {
    "size": "far more rows than ordinary sources",
    "network": "filled by hosts with more rows than ordinary ones",
    "rejected": "mostly rejected requests or logins",
    "addresses": "mostly from addresses that misbehave",
    "conversions": "far too few conversions",
}


def build_exclusion_sections(result: PatternResult) -> list[Section]:
    sections = []
    for exclusions, file_name in zip(result.exclusions, build_exclusion_file_names(result.exclusions), strict=True):
        span = "in the rest of the log" if isinstance(result, Summary) else _format_span(exclusions.earlier_hours)
        headings = ["Rows", f"Ordinary rows {span}"]
        if exclusions.earlier_conversions is not None:
            headings.append("Their conversions")
        groups = ("Listed", exclusions.entries, _MAX_TERMINAL_ENTRIES), ("Held back", exclusions.held_back, 0)
        grids = [
            Grid([name, *headings], [_build_row(entry, exclusions) for entry in entries], max_terminal_rows)
            for name, entries, max_terminal_rows in groups
            if entries
        ]
        title = f"Exclusions for {exclusions.column}: {len(exclusions.entries):,} in {file_name}.txt"
        sections.append(Section(title=title, grids=grids, notes=list(map(Note, exclusions.notes))))
    return sections


def _build_row(entry: Exclusion, exclusions: ExclusionList) -> Row:
    counts = [entry.rows, entry.ordinary_rows, *([] if entry.conversions is None else [entry.conversions])]
    facts = [entry.held_back or _EVIDENCE_TEXTS.get(entry.evidence or "")]
    if exclusions.visitor_rows:
        facts.append(f"an ordinary source has {format_count_with_noun(exclusions.visitor_rows, 'row')}")
    for count, noun in (entry.errors, "error"), (entry.window_conversions, "conversion"):
        facts.append(None if count is None else format_count_with_noun(count, noun))
    facts += [entry.user_agent and f"top agent {format_user_agent(entry.user_agent)}"]
    facts += [entry.url and f"top URL {format_value(entry.url)}"]
    return Row([format_value(entry.value), *map(format_count, counts)], remark="; ".join(filter(None, facts)))


def _format_span(hours: int | None) -> str:
    if hours is None:
        return "in the baseline"
    return f"in {hours / 24:.3g} other days" if hours >= 48 else f"in {format_count_with_noun(hours, 'other hour')}"
