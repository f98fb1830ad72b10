"""Binding hierarchies to small tables, and checking the invariants of every graph."""

import random

import pyarrow as pa
import pytest

from tsum_spark.hierarchy.build import build_graphs
from tsum_spark.hierarchy.graph import ANY
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.queries import TableQueries
from tsum_spark.inference.detection import infer_type
from tsum_spark.spark.columns import resolve_columns
from tsum_spark.spark.session import collect_arrow, from_arrow

CHECKED_GROUP_COUNT = 4


class BoundColumn:
    """The graph of a table's first column."""

    def __init__(self, spark, columns, hierarchy=..., sample_rows=None, **options):
        table = pa.table(columns)
        self.frame = from_arrow(spark, table)
        column = resolve_columns(self.frame).usable[0]
        options = HierarchyOptions({} if hierarchy is ... else {column.name: hierarchy}, **options)
        is_array = pa.types.is_list(table.column(0).type)
        values = pa.array(self.evaluate(column.sql)[0]) if is_array else table.column(0)
        inferred_type = infer_type(column, values[:sample_rows], options.normalized_time_format)
        [self.graph] = build_graphs(TableQueries(self.frame), [column], {column.name: inferred_type}, options)
        self.levels = {level.name: level for level in self.graph.levels}

    def evaluate(self, *expressions, with_lookups=False):
        frame = self.graph.join_lookups(self.frame) if with_lookups else self.frame
        aliased = [f"{sql} AS c{index}" for index, sql in enumerate(expressions)]
        return [column.to_pylist() for column in collect_arrow(frame.selectExpr(*aliased)).columns]

    def collect_groups(self, *names):
        names = names or list(self.levels)
        return dict(
            zip(names, self.evaluate(*(self.levels[name].sql for name in names), with_lookups=True), strict=True)
        )

    def evaluate_predicates(self, predicates):
        """A `where` that binds more loosely than AND would escape the FALSE before it."""
        return self.evaluate(
            *(f"coalesce({predicate.where}, FALSE) AND NOT (FALSE AND {predicate.where})" for predicate in predicates)
        )

    def collect_checked_groups(self):
        """Assert that every edge merges groups and that a `where` selects exactly its group. Return the groups."""
        groups = self.collect_groups()
        for finer, coarser in self.graph.edges:
            if coarser != ANY:
                children = list(map(repr, groups[finer]))
                assert len(set(zip(children, groups[coarser], strict=True))) == len(set(children)), (finer, coarser)
        checked_groups = [(name, value) for name, values in groups.items() for value in _sample_groups(values)]
        selected = self.evaluate_predicates([self.levels[name].select(value) for name, value in checked_groups])
        for (name, value), rows in zip(checked_groups, selected, strict=True):
            assert rows == [repr(group) == repr(value) for group in groups[name]], (name, value)
        return groups


def _sample_groups(values):
    """Return the groups of the first and last rows, where tests put their edge cases, and a few others."""
    distinct = list({repr(value): value for value in values}.values())
    others = distinct[1:-2]
    return [
        distinct[0],
        *distinct[1:][-2:],
        *random.Random(0).sample(others, min(CHECKED_GROUP_COUNT - 2, len(others))),
    ]


@pytest.fixture
def bind_column(spark):
    return lambda *arguments, **options: BoundColumn(spark, *arguments, **options)


@pytest.fixture
def configure_session(spark):
    """Changes the session's settings until the test ends."""
    original_values = {}

    def configure(ansi, zone):
        # Spark 3.5 fails on a near miss of a datetime pattern, and this policy makes later versions do the same.
        policy = {"spark.sql.legacy.timeParserPolicy": "EXCEPTION"}
        for key, value in {"spark.sql.ansi.enabled": ansi, "spark.sql.session.timeZone": zone, **policy}.items():
            original_values.setdefault(key, spark.conf.get(key))
            spark.conf.set(key, value)

    yield configure
    for key, value in original_values.items():
        spark.conf.set(key, value)


@pytest.fixture(params=[(True, "America/Los_Angeles"), (False, "Asia/Kathmandu")], ids=["ansi", "lenient"])
def any_session(request, configure_session):
    configure_session(*request.param)
