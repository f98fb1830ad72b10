"""The `generalize` pipeline: prepare the table, score every state, and rank the states."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsum_spark.analyses.generalize.level_table import list_level_names
from tsum_spark.analyses.generalize.options import BUILT_IN_MEASURES, GeneralizeOptions
from tsum_spark.analyses.generalize.planning import ResourceLimits, prepare_rollup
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
    measure_name, best_per_path, top = _resolve_measure_name(options.measure), options.best_per_path, options.top
    prepared = prepare_rollup_input(table, options)
    scorer = _build_scorer(options.measure, prepared)
    with prepare_rollup(prepared.table, prepared.size, ResourceLimits(options.max_tuples, options.workers)) as rollup:
        scored = _score_lattice(prepared, rollup, scorer, measure_name)
    leaders = tuple(
        scored.build_ranking(name, best_per_path, top) for name in dict.fromkeys([measure_name, *BUILT_IN_MEASURES])
    )
    order = scored.sort_states(measure_name, best_per_path)
    graphs = prepared.table.graphs
    return Generalization(
        rows=prepared.total_weight,
        weight=prepared.dataset.metric.weight.name,
        timezone=options.timezone,
        hierarchies=describe_hierarchies(graphs),
        left_out=tuple(SkippedColumn(*pair) for pair in prepared.dataset.left_out.items()),
        warnings=tuple(warning for graph in graphs for warning in graph.warnings),
        measure=measure_name,
        graphs=_build_column_graphs(rollup),
        state_count=len(scored.states),
        path_combinations=rollup.lattice.path_combinations,
        best_per_path=best_per_path,
        leaders=leaders,
        ranking=tuple(scored.states[state] for state in order.tolist()),
    )


@dataclass(frozen=True)
class _ScoredLattice:
    rollup: RollupPlan
    unit: float
    tuple_counts: Int64Array
    scores: dict[str, Float64Array]
    states: list[ScoredState]

    def sort_states(self, measure: str, best_per_path: bool) -> Int64Array:
        order = rank_states(self.rollup.lattice, self.scores[measure], self.tuple_counts)
        return select_best_per_path(self.rollup.lattice, order) if best_per_path else order

    def build_ranking(self, measure: str, best_per_path: bool, top: int) -> MeasureRanking:
        lattice, by_dependence = self.rollup.lattice, measure == "dependence"
        order = drop_duplicate_states(lattice, self.sort_states(measure, best_per_path))
        is_informative = (self.tuple_counts > 1) & (self.scores[measure] > (0 if by_dependence else -np.inf))
        order = order[is_informative[order]]
        best_states = select_distinct_dependencies(lattice, order, top) if by_dependence else order[:top].tolist()
        top_tuples = self.rollup.find_top_tuples(best_states, TOP_TUPLE_COUNT, by_dependence)
        relations = (
            BestRelation(self.states[state], tuple(map(self._to_top_tuple, top_tuples[state]))) for state in best_states
        )
        return MeasureRanking(measure, tuple(relations))

    def _to_top_tuple(self, ranked: RankedTuple) -> TopTuple:
        return TopTuple(
            ranked.groups, round_count(ranked.amount * self.unit), float(round_count(ranked.expected * self.unit))
        )


def _score_lattice(prepared: RollupInput, rollup: RollupPlan, scorer: StateScorer, measure: str) -> _ScoredLattice:
    statistics = rollup.compute_statistics(scorer)
    scores = {
        measure: np.where(np.isfinite(statistics["custom"]), statistics["custom"], np.nan),
        "variance": statistics["variance"],
        "dependence": compute_dependence(rollup.lattice, statistics, prepared.integer_weight.effective_row_count),
    }
    level_names = rollup.lattice.look_up_levels(
        [np.array(list_level_names(graph), object) for graph in prepared.table.graphs]
    )
    nullable_scores = np.where(np.isnan(scores[measure]), np.array(None), scores[measure])
    fields = (statistics["tuples"], nullable_scores, scores["variance"], scores["dependence"])
    states = list(map(ScoredState, map(tuple, level_names.T.tolist()), *(field.tolist() for field in fields)))
    return _ScoredLattice(rollup, scorer.unit, statistics["tuples"], scores, states)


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
