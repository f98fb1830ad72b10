"""The `generalize` pipeline: prepare the table, score every state, and rank the states."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from tsum_spark.analyses.generalize.level_table import list_level_names
from tsum_spark.analyses.generalize.options import BUILT_IN_MEASURES, GeneralizeOptions
from tsum_spark.analyses.generalize.planning import prepare_rollup
from tsum_spark.analyses.generalize.preparation import RollupInput, prepare_rollup_input
from tsum_spark.analyses.generalize.rollup import RollupPlan
from tsum_spark.core.generalize.lattice import Float64Array, Int64Array
from tsum_spark.core.generalize.measures import Measure, StateScorer, compute_dependence
from tsum_spark.core.generalize.ranking import (
    RankedTuple,
    drop_duplicate_states,
    rank_states,
    select_best_per_path,
    select_distinct_dependencies,
)
from tsum_spark.dataset.caching import cache_if_text
from tsum_spark.errors import InputError
from tsum_spark.hierarchy.build import describe_hierarchies
from tsum_spark.options import document_options, format_option, parse_options
from tsum_spark.results.base import SkippedColumn, round_count
from tsum_spark.results.generalization import (
    BestRelation,
    ColumnGraph,
    Generalization,
    GraphLevel,
    MeasureRanking,
    ScoredState,
    TopTuple,
)
from tsum_spark.spark.session import TableLike

TOP_TUPLE_COUNT = 10
# A callable measure receives all of a state's counts in one array.
MAX_CALLABLE_TUPLES = 50_000_000


@document_options(GeneralizeOptions)
def generalize(table: TableLike, hierarchies: Mapping[str, Any] | None = None, **options: Any) -> Generalization:
    """Score every combination of the columns' levels, and rank them.

    Args:
        table: A Spark DataFrame (classic or Connect), a pandas DataFrame or an Arrow table.
        hierarchies: Each column's levels. The job uses these columns and `columns`; with neither, all columns.
        **options: The fields of `GeneralizeOptions`.
    """
    parsed_options = parse_options(GeneralizeOptions, {"hierarchies": hierarchies, **options})
    with cache_if_text(table, parsed_options.hierarchy_options) as frame:
        return run_generalize(frame, parsed_options)


def run_generalize(table: TableLike, options: GeneralizeOptions) -> Generalization:
    measure, prepared = _resolve_measure_name(options.measure), prepare_rollup_input(table, options)
    scorer, dataset = _build_scorer(options.measure, prepared), prepared.dataset
    with prepare_rollup(prepared) as rollup:
        lattice, statistics = rollup.lattice, rollup.compute_statistics(scorer)
    scores = {
        measure: np.where(np.isfinite(statistics["custom"]), statistics["custom"], np.nan),
        "variance": statistics["variance"],
        "dependence": compute_dependence(lattice, statistics, prepared.integer_weight.effective_row_count),
    }
    states = _build_scored_states(rollup, statistics["tuples"], scores, measure)
    orders = {name: rank_states(lattice, scores[name], statistics["tuples"]) for name in scores}
    if options.best_per_path:
        orders = {name: select_best_per_path(lattice, order) for name, order in orders.items()}

    def build_ranking(name: str) -> MeasureRanking:
        by_dependence, order = name == "dependence", drop_duplicate_states(lattice, orders[name])
        is_informative = (statistics["tuples"] > 1) & (scores[name] > (0 if by_dependence else -np.inf))
        order, top = order[is_informative[order]], options.top
        best_states = select_distinct_dependencies(lattice, order, top) if by_dependence else order[:top].tolist()
        relations = (
            BestRelation(states[state], tuple(_to_top_tuple(ranked, scorer.unit) for ranked in top_tuples))
            for state, top_tuples in rollup.find_top_tuples(best_states, TOP_TUPLE_COUNT, by_dependence).items()
        )
        return MeasureRanking(name, tuple(relations))

    return Generalization(
        rows=dataset.profile.total_weight if dataset.profile else dataset.head.row_count,
        weight=dataset.metric.weight.name,
        timezone=options.timezone,
        hierarchies=describe_hierarchies(dataset.graphs),
        left_out=tuple(SkippedColumn(*pair) for pair in dataset.left_out.items()),
        warnings=tuple(warning for graph in dataset.graphs for warning in graph.warnings),
        measure=measure,
        graphs=_build_column_graphs(rollup),
        state_count=len(states),
        path_combinations=lattice.path_combinations,
        best_per_path=options.best_per_path,
        leaders=tuple(map(build_ranking, scores)),
        ranking=tuple(states[state] for state in orders[measure].tolist()),
    )


def _to_top_tuple(ranked: RankedTuple, unit: float) -> TopTuple:
    return TopTuple(ranked.groups, round_count(ranked.amount * unit), float(round_count(ranked.expected * unit)))


def _build_scored_states(
    rollup: RollupPlan, tuple_counts: Int64Array, scores: Mapping[str, Float64Array], measure: str
) -> list[ScoredState]:
    level_names = product(*map(list_level_names, rollup.table.graphs))  # in the order of the states' indices
    nullable_scores = np.where(np.isnan(scores[measure]), np.array(None), scores[measure])
    fields = (tuple_counts, nullable_scores, scores["variance"], scores["dependence"])
    return list(map(ScoredState, level_names, *(field.tolist() for field in fields)))


def _build_column_graphs(rollup: RollupPlan) -> tuple[ColumnGraph, ...]:
    graphs = []
    for names, axis in zip(map(list_level_names, rollup.table.graphs), rollup.lattice.axes, strict=True):
        edges = tuple((names[finer], names[coarser]) for finer, coarser in axis.edges)
        graphs.append(ColumnGraph(names[0], tuple(map(GraphLevel, names, axis.sizes)), edges, len(axis.paths)))
    return tuple(graphs)


def _resolve_measure_name(measure: str | Measure) -> str:
    if callable(measure):
        name = getattr(measure, "__name__", "").strip("<>")
        return "the given measure" if name in ("", "lambda", *BUILT_IN_MEASURES) else name
    return measure


def _build_scorer(measure: str | Measure, prepared: RollupInput) -> StateScorer:
    if callable(measure) and prepared.size.tuple_count > MAX_CALLABLE_TUPLES:
        raise InputError(
            f"The table has about {prepared.size.tuple_count:,} distinct tuples, and a measure that is a function "
            f"takes at most {MAX_CALLABLE_TUPLES:,}. Use a built-in {format_option('measure')}, or fewer columns."
        )
    return StateScorer(measure if callable(measure) else None, prepared.integer_weight.unit)
