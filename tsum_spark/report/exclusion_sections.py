"""The sections of a view that show exclusion lists."""

from collections.abc import Sequence

from tsum_spark.report.exports import build_exclusion_file_names
from tsum_spark.report.formatting import format_count, format_count_with_noun, format_value
from tsum_spark.report.user_agents import find_user_agent_name
from tsum_spark.report.view import Grid, Note, Row, Section
from tsum_spark.results.exclusions import Exclusion, ExclusionList

_MAX_TERMINAL_ROWS = {"Listed": 3, "Held back": 0}
_EVIDENCE_TEXTS = {
    "size": "far more rows than ordinary sources",
    "network": "filled by hosts with more rows than ordinary ones",
    "rejected": "mostly rejected requests or logins",
    "addresses": "mostly from addresses that misbehave",
    "conversions": "far too few conversions",
}


def build_exclusion_sections(lists: Sequence[ExclusionList], is_earlier: bool = True) -> list[Section]:
    """`is_earlier` is False if ordinary traffic was measured on the rest of the same log."""
    return [
        Section(
            title=f"Exclusions for {exclusions.column}: {len(exclusions.entries):,} in {file_name}.txt",
            grids=[
                _build_grid(heading, entries, exclusions, is_earlier)
                for heading, entries in (("Listed", exclusions.entries), ("Held back", exclusions.held_back))
                if entries
            ],
            notes=list(map(Note, exclusions.notes)),
        )
        for exclusions, file_name in zip(lists, build_exclusion_file_names(lists), strict=True)
    ]


def _build_grid(heading: str, entries: Sequence[Exclusion], exclusions: ExclusionList, is_earlier: bool) -> Grid:
    span = _format_earlier_span(exclusions.earlier_hours) if is_earlier else "in the rest of the log"
    headings = [heading, "Rows", f"Ordinary rows {span}"]
    if exclusions.earlier_conversions is not None:
        headings.append("Their conversions")
    return Grid(headings, [_build_row(entry, exclusions) for entry in entries], _MAX_TERMINAL_ROWS[heading])


def _build_row(entry: Exclusion, exclusions: ExclusionList) -> Row:
    counts = [entry.rows, entry.ordinary_rows, *([] if entry.conversions is None else [entry.conversions])]
    facts = [entry.held_back or _EVIDENCE_TEXTS.get(entry.evidence or "")]
    if exclusions.visitor_rows:
        facts.append(f"an ordinary source has {format_count_with_noun(exclusions.visitor_rows, 'row')}")
    for count, noun in (entry.errors, "error"), (entry.window_conversions, "conversion"):
        facts.append(None if count is None else format_count_with_noun(count, noun))
    user_agent = entry.user_agent and (find_user_agent_name(entry.user_agent) or entry.user_agent)
    facts += [
        f"top {label} {format_value(text)}" for label, text in (("agent", user_agent), ("URL", entry.url)) if text
    ]
    return Row([format_value(entry.value), *map(format_count, counts)], remark="; ".join(filter(None, facts)))


def _format_earlier_span(hours: int | None) -> str:
    if hours is None:
        return "in the baseline"
    return f"in {hours / 24:.3g} other days" if hours >= 48 else f"in {format_count_with_noun(hours, 'other hour')}"
