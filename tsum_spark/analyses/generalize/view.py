"""The view of a generalization: its strongest dependence first, then each measure's ranking."""

from collections.abc import Sequence

from tsum_spark.analyses.generalize.options import BUILT_IN_MEASURES
from tsum_spark.report.formatting import (
    format_amount,
    format_brief_condition,
    format_count,
    format_count_with_noun,
    format_named_value,
    format_ratio,
    format_share,
)
from tsum_spark.report.view import Figure, Grid, Note, PatternCard, Row, Section, View
from tsum_spark.report.view_parts import build_result_notes
from tsum_spark.results.condition import Condition
from tsum_spark.results.generalization import BestRelation, ColumnGraph, Generalization, MeasureRanking, ScoredState

_MAX_TUPLES = 5
_MIN_LIFT = 1.1  # a tuple that is closer to its expected rows is shown only if it ranks first
_SECTION_TITLES = {
    "dependence": "By dependence: the levels at which columns go together",
    "variance": "By variance: the least even relations",
}


def build_generalization_view(result: Generalization) -> View:
    rankings = sort_rankings(result)
    method = (
        f"Scored {format_count_with_noun(result.state_count, 'state')} "
        f"in {format_count_with_noun(result.path_combinations, 'path combination')}."
    )
    return View(
        job="generalize",
        headline=_format_headline(result, rankings[0]),
        tiles=[Figure(result.weight or "Rows", format_count(result.rows)), Figure("States", f"{result.state_count:,}")],
        sections=[
            *(_build_ranking_section(result, ranking) for ranking in rankings if ranking.relations),
            Section(title="Each column's graph of levels", grids=list(map(_build_graph_grid, result.graphs))),
        ],
        notes=[*build_result_notes(result), Note(method, is_detail=True)],
    )


def sort_rankings(result: Generalization) -> list[MeasureRanking]:
    """Return the rankings in display order: a callable measure's, then dependence, then variance."""
    return sorted(result.leaders, key=lambda ranking: (ranking.measure in BUILT_IN_MEASURES, ranking.measure))


def _format_headline(result: Generalization, ranking: MeasureRanking) -> str:
    total = format_amount(result.rows, result.weight)
    if ranking.measure != "dependence":
        if not ranking.relations:
            return f"No roll-up of the {total} has a score by {ranking.measure}."
        best = _format_state(result, ranking.relations[0].state)
        return f"The best roll-up of the {total} by {ranking.measure} is {best}."
    if len(result.graphs) == 1:
        return f"{total} in one column. Name a second column to rank roll-ups by dependence."
    if not ranking.relations:
        return f"In {total}, no columns depend on one another, at any level, by more than chance explains."
    state, top = ranking.relations[0].state, ranking.relations[0].top_tuples[0]
    grouped = _list_grouped_columns(result, state, top.values)
    values = ", ".join(format_brief_condition(Condition(column, level, "=", value)) for column, level, value in grouped)
    lift = format_ratio(top.rows / top.expected)
    return (
        f"The strongest dependence is {_format_state(result, state)}: {values} has "
        f"{format_count(top.rows)} of the {total}, {lift} what independent columns would give."
    )


def _build_ranking_section(result: Generalization, ranking: MeasureRanking) -> Section:
    measure, relations = ranking.measure, list(enumerate(ranking.relations, 1))
    return Section(
        title=_SECTION_TITLES.get(measure, f"By {measure}"),
        cards=[_build_card(result, measure, number, relation) for number, relation in relations],
        is_minor=ranking != sort_rankings(result)[0],
    )


def _build_card(result: Generalization, measure: str, number: int, relation: BestRelation) -> PatternCard:
    state, is_dependence = relation.state, measure == "dependence"
    rows: list[Row] = []
    for top in relation.top_tuples:
        if is_dependence and rows and top.rows < _MIN_LIFT * top.expected:
            continue
        grouped, share = _list_grouped_columns(result, state, top.values), top.rows / result.rows
        values = ", ".join(format_named_value(value, column) for column, _, value in grouped)
        comparison = format_ratio(top.rows / top.expected) if is_dependence else format_share(share)
        rows.append(Row([values, format_count(top.rows), comparison]))
    headings = ["Top tuples", "Rows", "Against chance" if is_dependence else "Share"]
    return PatternCard(
        number=number,
        labels=[_format_state(result, state)],
        figures=[Figure("Tuples", f"{state.tuples:,}")],
        is_emphasized=True,
        details=[f"{'Bits per row' if is_dependence else 'Score'}: {state.get_score(measure):.4g}"],
        breakdown=Grid(headings, rows[:_MAX_TUPLES], max_terminal_rows=1 if measure == "variance" else None),
    )


def _build_graph_grid(graph: ColumnGraph) -> Grid:
    rows = []
    for level in graph.levels:
        coarser_names = ", ".join(coarser for finer, coarser in graph.edges if finer == level.name)
        rows.append(Row([level.name, format_count(level.groups), coarser_names]))
    return Grid([f"Levels of {graph.column}", "Groups", "Rolls up to"], rows, max_terminal_rows=0)


def _format_state(result: Generalization, state: ScoredState) -> str:
    grouped = _list_grouped_columns(result, state, state.levels)
    return " × ".join(column if level == column else f"{column} ({level})" for column, level, _ in grouped)


def _list_grouped_columns(
    result: Generalization, state: ScoredState, values: Sequence[str | None]
) -> list[tuple[str, str, str | None]]:
    """Return the name, the level and the item of `values` of each column that is below ANY."""
    columns = zip(result.graphs, state.levels, values, strict=True)
    return [(graph.column, level, value) for graph, level, value in columns if level != graph.levels[-1].name]
