"""A table with its columns' graphs, and the queries that group it at any levels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from tsum_spark.core.generalize.lattice import Lattice, LatticeAxis, LevelIndices
from tsum_spark.hierarchy.graph import ANY, Graph
from tsum_spark.spark.sql import quote_identifier, to_sql_literal

SHARD_COLUMN = "tsum_shard"
_VALUE_COLUMN = "tsum_value"


@dataclass(frozen=True)
class HierarchicalTable:
    """A level is identified by its index in the graph's levels; the index after the last is ANY."""

    frame: DataFrame
    graphs: tuple[Graph, ...]
    count_sql: str  # a row's contribution to its tuple's count
    passthrough_columns: tuple[str, ...] = ()  # columns that `select_levels` and `build_dictionary` keep

    @property
    def group_names(self) -> list[str]:
        return [f"group{axis}" for axis in range(len(self.graphs))]

    def build_lattice(self, sizes: Sequence[Sequence[int]]) -> Lattice:
        return Lattice(tuple(map(LatticeAxis, map(tuple, sizes), map(_list_edge_indices, self.graphs))))

    def add_shard_column(self, axis: int, level: int, shard_count: int) -> "HierarchicalTable":
        """Add SHARD_COLUMN, which is equal for all rows of one group at `level` of the column `axis`."""
        graph = self.graphs[axis]
        keyed = graph.join_lookups(self.frame).selectExpr("*", f"{_get_level_sql(graph, level)} AS {_VALUE_COLUMN}")
        frame = keyed.selectExpr(
            "*", build_shard_sql(_build_group_string_sql(keyed.schema[_VALUE_COLUMN]), shard_count)
        )
        return replace(
            self, frame=frame.drop(*set(keyed.columns) - set(self.frame.columns)), passthrough_columns=(SHARD_COLUMN,)
        )

    def select_levels(self, levels: LevelIndices) -> DataFrame:
        """Select each row's `group_names`, in the types of `levels`, and its `count`."""
        return self._select_groups(dict(zip(self.group_names, enumerate(levels), strict=True)))

    def build_relation(self, levels: LevelIndices) -> DataFrame:
        return _sum_counts(self.select_levels(levels), self.group_names)

    def build_relations(self, states: dict[int, LevelIndices]) -> DataFrame:
        """Group several states in one scan. The columns are `state`, `group_names` as strings, and `count`."""
        pairs = sorted({pair for levels in states.values() for pair in enumerate(levels)})
        names = {(axis, level): f"level{axis}_{level}" for axis, level in pairs}
        rows = cast_groups_to_string(self._select_groups({name: pair for pair, name in names.items()}))
        copies = ", ".join(
            ", ".join([f"{state}L", *(names[pair] for pair in enumerate(levels))]) for state, levels in states.items()
        )
        stacked = rows.selectExpr(f"stack({len(states)}, {copies}) AS (state, {', '.join(self.group_names)})", "count")
        return _sum_counts(stacked, ["state", *self.group_names])

    def build_dictionary(self, axis: int) -> DataFrame:
        """Return one row for each distinct value of the column `axis`, with its `groups` at every level as strings."""
        graph, kept = self.graphs[axis], self.passthrough_columns
        values = graph.join_lookups(_select_distinct(self.frame, graph.levels[0].sql, *kept))
        names = [f"level{level}" for level in range(len(graph.levels) + 1)]
        levels = [f"{_get_level_sql(graph, level)} AS {name}" for level, name in enumerate(names)]
        labels = values.selectExpr(*levels, *kept)
        return cast_groups_to_string(labels).selectExpr(f"array({', '.join(names)}) AS groups", *kept)

    def _select_groups(self, groups: dict[str, tuple[int, int]]) -> DataFrame:
        joined_axes = sorted({axis for axis, level in groups.values() if 0 < level < len(self.graphs[axis].levels)})
        frame = reduce(lambda rows, axis: self.graphs[axis].join_lookups(rows), joined_axes, self.frame)
        columns = [f"{_get_level_sql(self.graphs[axis], level)} AS {name}" for name, (axis, level) in groups.items()]
        return frame.selectExpr(*columns, f"{self.count_sql} AS count", *self.passthrough_columns)


def list_level_names(graph: Graph) -> list[str]:
    return [*(level.name for level in graph.levels), ANY]


def _list_edge_indices(graph: Graph) -> tuple[tuple[int, int], ...]:
    names = list_level_names(graph)
    return tuple((names.index(finer), names.index(coarser)) for finer, coarser in graph.edges) or ((0, 1),)


def union_frames(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.union(second), frames)


def build_shard_sql(group_sql: str, shard_count: int) -> str:
    return f"pmod(xxhash64({group_sql}), {shard_count}) AS {SHARD_COLUMN}"


def cast_groups_to_string(frame: DataFrame) -> DataFrame:
    """Cast the groups to strings that are equal exactly where Spark's GROUP BY treats the values as equal."""
    return frame.selectExpr(*(f"{_build_group_string_sql(field)} AS {field.name}" for field in frame.schema))


def _build_group_string_sql(field: T.StructField) -> str:
    name = field.name
    if name in ("count", SHARD_COLUMN):
        return name
    if isinstance(field.dataType, T.TimestampType):
        # In the session's time zone, two instants have the same text at the end of daylight saving time.
        elapsed = f"make_dt_interval(0, 0, 0, 0.000001) * unix_micros({name})"
        return f"string(TIMESTAMP_NTZ '1970-01-01 00:00:00' + {elapsed}) || 'Z'"
    if isinstance(field.dataType, T.FloatType | T.DoubleType):
        return f"IF({name} = 0, '0.0', string({name}))"
    return f"string({name})"


def _select_distinct(frame: DataFrame, sql: str, *columns: str) -> DataFrame:
    """Keep one row for each value of `sql` and `columns`."""
    # Deduplicating on a column itself allows a hash aggregate; keeping another string column needs a sort.
    if name := next((name for name in frame.columns if quote_identifier(name) == sql), None):
        return frame.dropDuplicates([name, *columns])
    return frame.withColumn(_VALUE_COLUMN, F.expr(sql)).dropDuplicates([_VALUE_COLUMN, *columns])


def _get_level_sql(graph: Graph, level: int) -> str:
    return graph.levels[level].sql if level < len(graph.levels) else to_sql_literal(ANY)


def _sum_counts(rows: DataFrame, keys: list[str]) -> DataFrame:
    return rows.groupBy(*keys).agg(F.sum("count").alias("count"))
