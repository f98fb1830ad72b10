"""The generalized relations, as Spark DataFrames."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.analyses.generalize.level_table import list_level_names
from tsum_spark.analyses.generalize.options import RelationOptions
from tsum_spark.analyses.generalize.planning import prepare_rollup
from tsum_spark.analyses.generalize.preparation import RollupInput, prepare_rollup_input
from tsum_spark.errors import InputError
from tsum_spark.hierarchy.graph import ANY
from tsum_spark.options import document_options, parse_options
from tsum_spark.results.generalization import STATE_SCORE_COLUMNS, make_unique_names
from tsum_spark.spark.column_ref import resolve_name
from tsum_spark.spark.session import TableLike, from_arrow


@document_options(RelationOptions)
def generalized_relation(
    table: TableLike, hierarchies: Mapping[str, Any] | None, state: Mapping[str, Any] | pd.Series, **options: Any
) -> DataFrame:
    """Return one state's tuples: each column at its level, in that level's own type, and `rows`.

    Args:
        table: A Spark DataFrame (classic or Connect), a pandas DataFrame or an Arrow table.
        hierarchies: Each column's levels, as for `generalize`.
        state: A level name for each column, as in a row of `Generalization.states`. An absent column is at ANY.
        **options: The fields of `RelationOptions`.
    """
    prepared = prepare_rollup_input(table, parse_options(RelationOptions, {"hierarchies": hierarchies, **options}))
    [levels] = _resolve_state_levels(prepared, pd.DataFrame([dict(state)]))
    weighted_table = prepared.table
    if prepared.integer_weight.unit != 1:
        weighted_table = replace(weighted_table, count_sql=prepared.dataset.metric.weight.sql)
    column_names = make_unique_names(prepared.column_names, reserved=["rows"])
    return weighted_table.build_relation(levels).toDF(*column_names, "rows")


@document_options(RelationOptions)
def generalized_relations(
    table: TableLike, hierarchies: Mapping[str, Any] | None, states: pd.DataFrame, **options: Any
) -> DataFrame:
    """Return the tuples of several states in one table.

    Its columns are `state`, the row's position in `states` from 1; for each column `<column>_level` and the group as
    text; and `rows`.

    Args:
        table: A Spark DataFrame (classic or Connect), a pandas DataFrame or an Arrow table.
        hierarchies: Each column's levels, as for `generalize`.
        states: Any rows of `Generalization.states`.
        **options: The fields of `RelationOptions`.
    """
    return build_relations(table, states, parse_options(RelationOptions, {"hierarchies": hierarchies, **options}))


def build_relations(table: TableLike, states: pd.DataFrame, options: RelationOptions) -> DataFrame:
    if not len(states):
        raise InputError("`states` is empty, so there are no relations to return.")
    prepared = prepare_rollup_input(table, options)
    levels = np.array(_resolve_state_levels(prepared, states))
    level_names = [list_level_names(graph) for graph in prepared.table.graphs]
    state_indices = np.ravel_multi_index(tuple(levels.T), [len(names) for names in level_names])
    with prepare_rollup(prepared, state_indices) as rollup:
        tuples = rollup.build_relations()
    level_columns = {f"level{axis}": pa.array(names).take(levels[:, axis]) for axis, names in enumerate(level_names)}
    legend = pa.table({"state": state_indices, "position": np.arange(1, len(states) + 1), **level_columns})
    return _to_output_columns(prepared, tuples.join(F.broadcast(from_arrow(tuples.sparkSession, legend)), "state"))


def _to_output_columns(prepared: RollupInput, tuples: DataFrame) -> DataFrame:
    unit = prepared.integer_weight.unit
    source_names = [name for axis, group in enumerate(prepared.table.group_names) for name in (f"level{axis}", group)]
    groups = make_unique_names(prepared.column_names, reserved=["state", "rows"])
    levels = make_unique_names([f"{name}_level" for name in prepared.column_names], reserved=["state", "rows", *groups])
    output_names = [name for pair in zip(levels, groups, strict=True) for name in pair]
    rows_sql = "count" if unit == 1 else f"count * {unit!r}D"
    return tuples.selectExpr("position", *source_names, rows_sql).toDF("state", *output_names, "rows")


def _resolve_state_levels(prepared: RollupInput, states: pd.DataFrame) -> list[list[int]]:
    column_names = make_unique_names(prepared.column_names, reserved=STATE_SCORE_COLUMNS)
    levels_by_column = {
        resolve_name(str(name), column_names): states[name]
        for name in states.columns
        if name not in STATE_SCORE_COLUMNS
    }
    level_names = pd.DataFrame({name: levels_by_column.get(name, ANY) for name in column_names}, index=states.index)
    valid_names = list(map(list_level_names, prepared.dataset.graphs))
    return [
        [
            names.index(resolve_name(str(name), names, f"level of {names[0]!r} called"))
            for name, names in zip(state, valid_names, strict=True)
        ]
        for state in level_names.itertuples(index=False, name=None)
    ]
