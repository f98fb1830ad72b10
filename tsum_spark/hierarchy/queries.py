"""The queries that binding a hierarchy runs on a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.spark.session import collect_arrow
from tsum_spark.spark.sql import replace_invalid_utf8

_MAX_SAMPLE_VALUES = 3000
_MAX_SAMPLE_CHARS = 1000

LookupJoin: TypeAlias = Callable[[DataFrame], DataFrame]


class SplitGroup(NamedTuple):
    """A group whose rows are in several groups of a coarser level, and two of those, as text."""

    group: str | None
    first_parent: str | None
    second_parent: str | None


@dataclass(frozen=True)
class TableQueries:
    """Each call is one Spark action, whose result does not depend on the order of the rows."""

    frame: DataFrame

    def has_match(self, predicate: str) -> bool:
        """Test whether any row satisfies `predicate`."""
        return not self.frame.where(predicate).isEmpty()

    def sample_strings(self, sql: str) -> list[str]:
        """Return up to a few thousand distinct non-null values of the text expression `sql`, truncated and sorted."""
        values = self._select_distinct(replace_invalid_utf8(f"left({sql}, {_MAX_SAMPLE_CHARS})"))
        return sorted(collect_arrow(values.orderBy(F.xxhash64("value")).limit(_MAX_SAMPLE_VALUES))[0].to_pylist())

    def fetch_distinct_values(self, sql: str, max_count: int) -> list[Any] | None:
        """Return the sorted distinct non-null values of `sql`, or None if there are more than `max_count`."""
        values = collect_arrow(self._select_distinct(sql).limit(max_count + 1))[0]
        return values.sort().to_pylist() if len(values) <= max_count else None

    def fetch_aggregates(self, columns: dict[str, str], aggregates: Sequence[str]) -> tuple[Any, ...]:
        """Return the value of each of `aggregates`, which read `columns`: SQL expressions by name."""
        rows = self.frame.selectExpr(*(f"{sql} AS {name}" for name, sql in columns.items()))
        return tuple(column[0].as_py() for column in collect_arrow(rows.selectExpr(*aggregates)).columns)

    def find_split_group(self, finer_sql: str, coarser_sql: str) -> SplitGroup | None:
        """Return the lowest value of `finer_sql` that does not determine `coarser_sql`, if there is one."""
        pairs = self.frame.selectExpr(f"{finer_sql} AS child", f"{coarser_sql} AS parent")
        parents = pairs.groupBy("child").agg(
            F.min("parent").alias("low"), F.max("parent").alias("high"), F.expr("bool_or(parent IS NULL) AS has_null")
        )
        splits = parents.where("low != high OR (has_null AND low IS NOT NULL)").orderBy("child").limit(1)
        first = collect_arrow(splits.selectExpr("string(child)", "string(IF(has_null, NULL, low))", "string(high)"))
        return SplitGroup(*(column[0].as_py() for column in first.columns)) if len(first) else None

    def _select_distinct(self, sql: str) -> DataFrame:
        return self.frame.selectExpr(f"{sql} AS value").where("value IS NOT NULL").distinct()
