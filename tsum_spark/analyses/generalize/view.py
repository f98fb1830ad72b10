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
from tsum_spark.results.generalization import BestRelation, Generalization, MeasureRanking, ScoredState, TopTuple

_MAX_TUPLES = 5
_MAX_TERMINAL_TUPLES = {"dependence": _MAX_TUPLES, "variance": 1}
_DEFAULT_MAX_TERMINAL_TUPLES = 3
_MIN_LIFT = 1.1  # a tuple that is closer to its expected rows is shown only if it ranks first
_SECTION_TITLES = {
    "dependence": "By dependence: the levels at which columns go together",
    "variance": "By variance: the least even relations",
}


def build_generalization_view(result: Generalization) -> View:
    rankings = sort_rankings(result)
    best_state = next((ranking.relations[0].state for ranking in rankings if ranking.relations), None)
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
            _build_graph_section(result, best_state),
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
    values = ", ".join(map(format_brief_condition, _list_conditions(result, state, top)))
    return (
        f"The strongest dependence is {_format_state(result, state)}: {values} has "
        f"{format_count(top.rows)} of the {total}, {_format_lift(top)} what independent columns would give."
    )


def _build_ranking_section(result: Generalization, ranking: MeasureRanking) -> Section:
    measure, relations = ranking.measure, list(enumerate(ranking.relations, 1))
    scores = ", ".join(f"#{number} {relation.state.get_score(measure):.4g}" for number, relation in relations)
    return Section(
        title=_SECTION_TITLES.get(measure, f"By {measure}"),
        cards=[_build_card(result, measure, number, relation) for number, relation in relations],
        is_minor=ranking != sort_rankings(result)[0],
        notes=[Note(f"{'Bits per row' if measure == 'dependence' else 'Scores'}: {scores}.", is_detail=True)],
    )


def _build_card(result: Generalization, measure: str, number: int, relation: BestRelation) -> PatternCard:
    state, is_dependence = relation.state, measure == "dependence"
    top_tuples = _drop_low_lift_tuples(relation.top_tuples) if is_dependence else relation.top_tuples
    return PatternCard(
        number=number,
        labels=[_format_state(result, state)],
        figures=[Figure("Tuples", f"{state.tuples:,}")],
        is_emphasized=True,
        breakdown=Grid(
            ["Top tuples", "Rows", "Against chance" if is_dependence else "Share"],
            [_build_tuple_row(result, state, top, is_dependence) for top in top_tuples[:_MAX_TUPLES]],
            _MAX_TERMINAL_TUPLES.get(measure, _DEFAULT_MAX_TERMINAL_TUPLES),
        ),
    )


def _drop_low_lift_tuples(top_tuples: Sequence[TopTuple]) -> list[TopTuple]:
    return [top_tuples[0], *(top for top in top_tuples[1:] if top.rows >= _MIN_LIFT * top.expected)]


def _build_tuple_row(result: Generalization, state: ScoredState, top: TopTuple, is_dependence: bool) -> Row:
    share = top.rows / result.rows
    comparison = _format_lift(top) if is_dependence else format_share(share)
    return Row([_format_tuple(result, state, top), format_count(top.rows), comparison], share=share)


def _build_graph_section(result: Generalization, best_state: ScoredState | None) -> Section:
    grids = [
        Grid(
            [f"Levels of {graph.column}", "Groups", "Rolls up to"],
            [
                Row(
                    [
                        level.name
                        + " (in the best relation)" * bool(best_state and best_state.levels[index] == level.name),
                        format_count(level.groups),
                        ", ".join(coarser for finer, coarser in graph.edges if finer == level.name),
                    ]
                )
                for level in graph.levels
            ],
            max_terminal_rows=0,
        )
        for index, graph in enumerate(result.graphs)
    ]
    return Section(title="Each column's graph of levels", grids=grids)


def _format_lift(top: TopTuple) -> str:
    return format_ratio(top.rows / top.expected)


def _format_tuple(result: Generalization, state: ScoredState, top: TopTuple) -> str:
    indexes = _list_grouped_indexes(result, state)
    return ", ".join(format_named_value(top.values[index], result.graphs[index].column) for index in indexes)


def _list_conditions(result: Generalization, state: ScoredState, top: TopTuple) -> list[Condition]:
    return [
        Condition(result.graphs[index].column, state.levels[index], "=", top.values[index])
        for index in _list_grouped_indexes(result, state)
    ]


def _format_state(result: Generalization, state: ScoredState) -> str:
    pairs = [(result.graphs[index].column, state.levels[index]) for index in _list_grouped_indexes(result, state)]
    return " × ".join(name if level == name else f"{name} ({level})" for name, level in pairs)


def _list_grouped_indexes(result: Generalization, state: ScoredState) -> list[int]:
    """Return the indexes of the columns that are below ANY."""
    return [index for index, graph in enumerate(result.graphs) if state.levels[index] != graph.levels[-1].name]
