"""A column's domain generalization graph, bound to a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame

from tsum_spark.hierarchy.queries import LookupJoin
from tsum_spark.results.condition import Predicate
from tsum_spark.spark.column_ref import ColumnRef

if TYPE_CHECKING:  # A scale builds levels, so it imports this module.
    from tsum_spark.hierarchy.scales import Scale

ANY = "ANY"


@dataclass(frozen=True)
class Level:
    """One partition of a column's values. Samples, counts and `where` all come from this definition."""

    name: str
    sql: str  # each row's group label; it may read other columns, but the column's value must determine it
    select: Callable[[Any], Predicate]  # from a value of `sql`, as Arrow gives it, to the rows of that group
    key: "Level | None" = None  # of a lookup level: the level whose values each `where` lists
    # One `where` for several groups, if that is cheaper than the disjunction of theirs.
    build_union_filter: Callable[[Sequence[Any]], str] | None = None


@dataclass(frozen=True)
class Graph:
    """A column's levels in topological order, from the base level, which has the column's name. ANY is implied.

    Before `merge_graphs`, a partial graph has a base level only if it normalizes the column's values.
    """

    attribute: ColumnRef
    levels: tuple[Level, ...]
    edges: tuple[tuple[str, str], ...] = ()  # (finer, coarser), with ANY and without transitive edges
    kinds: tuple[str, ...] = ()  # the sources of the levels: "ip", "time", a file's name
    automatic: bool = False
    scale: "Scale | None" = None
    scale_levels: frozenset[str] = frozenset()  # the levels whose groups are ranges of `scale`
    lookups: tuple[LookupJoin, ...] = ()
    unlisted_sql: tuple[str, ...] = ()  # for each lookup that may lack a value: that value as text, or else null
    warnings: tuple[str, ...] = ()

    def join_lookups(self, frame: DataFrame) -> DataFrame:
        """Add to `frame` the columns that the `sql` of lookup levels reads. No row is dropped or duplicated."""
        for join in self.lookups:
            frame = join(frame)
        return frame
