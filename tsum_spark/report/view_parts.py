"""The parts that the views of several jobs share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tsum_spark.report.chart import Chart, build_timeline_chart
from tsum_spark.report.exclusion_sections import build_exclusion_sections
from tsum_spark.report.exports import COSTS_FILE
from tsum_spark.report.findings import find_interval, format_extent
from tsum_spark.report.formatting import (
    format_brief_condition,
    format_condition,
    format_cost,
    format_count,
    format_estimate,
    format_ratio,
    format_share,
    format_value,
)
from tsum_spark.report.view import Figure, Grid, Note, PatternCard, Row, Section
from tsum_spark.results.base import Result
from tsum_spark.results.evidence import Evidence, GroupEvidence
from tsum_spark.results.explanation import Cause, ConversionComparison, Explanation
from tsum_spark.results.findings import get_evidence, number_patterns, select_actionable_findings
from tsum_spark.results.pattern import Pattern, PatternResult, Trait
from tsum_spark.results.summary import Anomaly

_MAX_COST_ROWS, _MAX_TERMINAL_COST_ROWS = 1000, 3


def build_result_notes(result: Result) -> list[Note]:
    """Say what was inferred, left out or skipped on the way to a result."""
    hierarchies = [
        f"{info.column} as {' and '.join(info.kinds)}" + (f" in {result.timezone}" if "time" in info.kinds else "")
        for info in result.hierarchies
    ]
    notes = [Note(f"Hierarchies: {'; '.join(hierarchies)}.", is_detail=True)] if hierarchies else []
    notes += [Note(f"Left out {column.column}: {column.reason}.", is_detail=True) for column in result.left_out]
    if result.input_filter:
        notes.append(Note(f"Only the rows that pass this filter were used: {result.input_filter}", is_detail=True))
    if result.selection:
        notes.append(Note(f"These are the rows {result.selection}.", is_warning=True))
    if result.skipped_rows:
        notes.append(Note(f"Bad rows skipped: {result.skipped_rows:,}.", is_warning=True))
    return notes + [Note(f"Warning: {warning}", is_warning=True) for warning in result.warnings]


def format_traits(traits: Iterable[Trait]) -> str:
    """Give each trait's share, unless all rows have it."""
    return "; ".join(
        format_brief_condition(trait.condition) + (f" ({format_share(trait.share)})" if trait.share != 1 else "")
        for trait in traits
    )


def _format_outcome(outcome: ConversionComparison, is_usual: bool) -> str:
    verdict = "converts worse" if outcome.high < 1 else "converts better" if outcome.low > 1 else "may convert as usual"
    counts = f"{format_count(outcome.observed)} against {format_estimate(outcome.expected)} expected"
    interval = f"95% interval {format_ratio(outcome.low)} to {format_ratio(outcome.high)}"
    return f"{'converts as usual' if is_usual else verdict}: {counts} ({interval})"


def format_time_span(result: PatternResult) -> str:
    facts = result.evidence.overall if result.evidence else GroupEvidence()
    if not (facts.first_seen and facts.last_seen):
        return ""
    return f"{format_extent(facts.first_seen, facts.last_seen)} {result.timezone}"


def build_overall_figures(evidence: Evidence | None) -> list[Figure]:
    """Give the addresses and the cost of all rows."""
    if evidence is None:
        return []
    addresses = _build_figure("Addresses", evidence.overall.addresses, format_count)
    return [*addresses, *_build_figure(f"Sum of {evidence.cost_column}", evidence.overall.cost, format_cost)]


def build_overall_charts(result: PatternResult) -> list[Chart]:
    """Chart all rows, with those of each anomaly, and of each cause that is not a small change, in its colour."""
    actionable = select_actionable_findings(result)
    findings = {
        int(number): get_evidence(result, pattern)
        for number, pattern in number_patterns(result).items()
        if isinstance(pattern, Anomaly) or (isinstance(pattern, Cause) and pattern.material) or pattern in actionable
    }
    chart = _build_chart(result, result.evidence.overall, findings) if result.evidence else None
    return [chart] if chart else []


def build_pattern_card(result: PatternResult, pattern: Pattern, figures: list[Figure], remark: str = "") -> PatternCard:
    """Build the card of an anomaly, a cause or a common pattern. A finding's `remark` precedes its traits."""
    number = next(number for number, other in number_patterns(result).items() if other is pattern)
    facts, conditions = get_evidence(result, pattern), list(pattern.conditions)
    color, when, remarks = None, "", []
    if isinstance(pattern, Anomaly | Cause):
        color, (interval, when) = int(number), find_interval(result, pattern)
        when = f"seen {when}" if when and interval not in conditions else when
        conditions = [condition for condition in conditions if condition != interval]
        traits = format_traits(trait for trait in pattern.traits if trait.condition != interval)
        is_drop = isinstance(pattern, Cause) and pattern.excess < 0 and pattern.denominator is None
        remarks = [
            _format_outcome(pattern.outcome, getattr(pattern, "converts_as_usual", False)) if pattern.outcome else "",
            "; ".join(filter(None, [remark, traits and f"{'in the baseline ' * is_drop}also {traits}"])),
        ]
    labels = list(map(format_condition, conditions))
    in_full = [format_condition(condition, is_whole=True) for condition in conditions]
    example_columns = result.evidence.example_columns if result.evidence else ()
    return PatternCard(
        number=number,
        color=color,
        labels=labels or ["all traffic"],
        when=when,
        figures=[*figures, *_build_figure("Cost", facts.cost if color else None, format_cost)],
        remarks=list(filter(None, remarks)),
        details=[condition for condition in in_full if condition not in labels],
        page_figures=[
            *_build_figure("Addresses", facts.addresses, format_count),
            *_build_figure("First seen", facts.first_seen),
            *_build_figure("Last seen", facts.last_seen),
        ],
        chart=_build_chart(result, facts, {color: facts} if color else {}),
        examples=[
            {
                name: "" if cell is None else format_value(cell, name)
                for name, cell in zip(example_columns, row, strict=False)
            }
            for row in facts.examples
        ],
        sql=pattern.where,
        id=pattern.id,
    )


def build_grid(rows: Sequence[Mapping[str, str]], max_terminal_rows: int) -> Grid:
    """Each row maps headings to its cells, and may lack some."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    return Grid(headings, [Row([row.get(heading, "") for heading in headings]) for row in rows], max_terminal_rows)


def build_action_sections(result: PatternResult) -> list[Section]:
    """Show the exclusion lists, and the costliest values of the cost table."""
    sections = build_exclusion_sections(result)
    if not (result.evidence and (column := result.evidence.cost_by) and (costs := result.evidence.costs)):
        return sections
    rows = [Row([format_value(row.value), format_count(row.rows), format_cost(row.cost)]) for row in costs]
    grid = Grid([column, result.weight or "Rows", "Cost"], rows[:_MAX_COST_ROWS], _MAX_TERMINAL_COST_ROWS)
    return [*sections, Section(title=f"Cost of the findings by {column}: {len(rows):,} in {COSTS_FILE}", grids=[grid])]


def _build_figure(label: str, value: object, format_text: Callable[[Any], str] = str) -> list[Figure]:
    """Return one figure, or none if `value` is None."""
    return [] if value is None else [Figure(label, format_text(value))]


def _build_chart(result: PatternResult, facts: GroupEvidence, findings: Mapping[int, GroupEvidence]) -> Chart | None:
    if not (result.evidence and result.evidence.axis and facts.timeline):
        return None
    # In a summary, the usual shape is that of all rows, which says nothing about all rows.
    is_summary = not isinstance(result, Explanation)
    return build_timeline_chart(
        result.evidence.axis,
        result.weight or "Rows",
        facts.timeline,
        () if is_summary and facts is result.evidence.overall else facts.usual,
        "shape of all rows" if is_summary else "baseline",
        {number: finding.timeline for number, finding in findings.items() if finding.timeline},
    )
