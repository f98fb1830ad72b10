"""The parts that the views of several jobs share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tsum_spark.report.chart import Chart, build_timeline_chart
from tsum_spark.report.exports import COSTS_FILE
from tsum_spark.report.findings import format_extent, format_seen_interval, split_interval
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
from tsum_spark.results.condition import Condition
from tsum_spark.results.evidence import Evidence, GroupEvidence
from tsum_spark.results.explanation import Cause, ConversionComparison, Explanation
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


def format_outcome(outcome: ConversionComparison, is_usual: bool = False) -> str:
    verdict = "converts worse" if outcome.high < 1 else "converts better" if outcome.low > 1 else "may convert as usual"
    return (
        f"{'converts as usual' if is_usual else verdict}: {format_count(outcome.observed)} against "
        f"{format_estimate(outcome.expected)} expected "
        f"(95% interval {format_ratio(outcome.low)} to {format_ratio(outcome.high)})"
    )


def format_time_span(result: PatternResult) -> str:
    facts = result.evidence.overall if result.evidence else GroupEvidence()
    if not (facts.first_seen and facts.last_seen):
        return ""
    return f"{format_extent(facts.first_seen, facts.last_seen)} {result.timezone}"


def get_pattern_facts(evidence: Evidence | None, index: int) -> GroupEvidence:
    return evidence.patterns[index] if evidence and index < len(evidence.patterns) else GroupEvidence()


def build_overall_figures(evidence: Evidence | None, findings: Sequence[GroupEvidence] = ()) -> list[Figure]:
    """Give the addresses and the cost of all rows, and the cost of `findings` if each has one."""
    if evidence is None:
        return []
    costs = [facts.cost for facts in findings if facts.cost is not None]
    findings_cost = sum(costs) if 0 < len(costs) == len(findings) else None
    return [
        *_build_figure("Addresses", evidence.overall.addresses, format_count),
        *_build_figure(f"Sum of {evidence.cost_column}", evidence.overall.cost, format_cost),
        *_build_figure("Of that, in the findings", findings_cost, format_cost),
    ]


def build_overall_charts(result: PatternResult, findings: Mapping[int, GroupEvidence]) -> list[Chart]:
    """Chart all rows, with those of each of `findings` in the colour of its number."""
    chart = _build_chart(result, result.evidence.overall, findings) if result.evidence else None
    return [chart] if chart else []


def build_pattern_card(
    result: PatternResult, pattern: Pattern, number: int | str, facts: GroupEvidence, figures: Sequence[Figure]
) -> PatternCard:
    """Build what the cards of anomalies, causes and common patterns have in common."""
    conditions: Sequence[Condition] = pattern.conditions
    color, when = None, ""
    if isinstance(pattern, Anomaly | Cause):
        conditions, interval = split_interval(result, conditions)
        seen = format_seen_interval(result, pattern, facts)
        color, when = int(number), interval or (seen and f"seen {seen}")
    labels = list(map(format_condition, conditions))
    in_full = [format_condition(condition, is_whole=True) for condition in conditions]
    example_columns = result.evidence.example_columns if result.evidence else ()
    return PatternCard(
        number=number,
        color=color,
        labels=labels or ["all traffic"],
        when=when,
        figures=[*figures, *_build_figure("Cost", facts.cost if color else None, format_cost)],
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


def build_cost_sections(result: PatternResult) -> list[Section]:
    if not (result.evidence and (column := result.evidence.cost_by)):
        return []
    rows = [
        Row(
            [
                format_value(row.value),
                format_count(row.rows),
                format_cost(row.cost),
                format_share(row.cost / row.total_cost) if row.cost is not None and row.total_cost else "",
            ]
        )
        for row in result.evidence.costs[:_MAX_COST_ROWS]
    ]
    grid = Grid([column, result.weight or "Rows", "Cost", "Of its whole cost"], rows, _MAX_TERMINAL_COST_ROWS)
    title = f"Cost of the findings by {column}: {len(result.evidence.costs):,} in {COSTS_FILE}"
    return [Section(title=title, grids=[grid])] if rows else []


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
