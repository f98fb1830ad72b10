"""Conversion between the search's terms and the conditions of patterns."""

from collections.abc import Hashable, Sequence

from tsum_spark.analyses.summarize.sampling import LevelSample
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.table import TermTable
from tsum_spark.core.values import convert_scalar
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.results.condition import Predicate, to_json_scalar
from tsum_spark.spark.column_ref import resolve_name
from tsum_spark.spark.sql import build_in_sql


class TermDictionary:
    """The `TermTable` of a sample, and the condition that each of its terms stands for."""

    def __init__(self, sampled: LevelSample) -> None:
        self.sampled, self.table = sampled, TermTable(sampled.sample, sampled.level_counts, sampled.distinct_counts)
        self._graphs = {graph.attribute.name: graph for graph in sampled.dataset.graphs}
        self._levels = [level for graph in sampled.dataset.graphs for level in graph.levels]
        self._values = sampled.sample.values
        self._terms: dict[int, dict[Hashable, int]] = {}

    def get_predicate(self, term: int) -> Predicate:
        level = int(self.table.level[term])
        return self._levels[level].select(convert_scalar(self._values[level][term - self.table.starts[level]]))

    def build_filters(self, pattern: TermIds) -> tuple[str, ...]:
        return tuple(self.get_predicate(term).where for term in pattern)

    def get_graph(self, column: str) -> Graph:
        return self._graphs[resolve_name(column, list(self._graphs))]

    def find_term(self, column: str, value: object, level: str | None = None) -> int | None:
        """None if no row of the sample has the value. With no level, the finest that has it."""
        column = resolve_name(column, list(self._graphs))
        base_level = self.table.base_levels[list(self._graphs).index(column)]
        indexes = _find_level_indexes(self._graphs[column], level)
        terms = (self._get_level_terms(base_level + index).get(_to_lookup_key(value)) for index in indexes)
        return next((term for term in terms if term is not None), None)

    def _get_level_terms(self, level: int) -> dict[Hashable, int]:
        if level not in self._terms:
            self._terms[level] = {
                key: term
                for term, value in enumerate(map(convert_scalar, self._values[level]), self.table.starts[level])
                for key in (_to_lookup_key(value), _to_lookup_key(self._levels[level].select(value).condition.value))
            }
        return self._terms[level]


def build_value_filter(graph: Graph, value: object, level: str | None) -> str:
    """Build SQL for the rows that have `value` as their text at `level` or, if that is None, at any level."""
    key = _to_lookup_key(value)
    key_strings = [str(key), f"{key}.0"]  # a DOUBLE that is whole has the second
    levels = [graph.levels[index] for index in _find_level_indexes(graph, level)]
    tests = (
        f"isnull({level.sql})" if key is None else build_in_sql(f"string({level.sql})", key_strings) for level in levels
    )
    return " OR ".join(tests)


def _find_level_indexes(graph: Graph, level: str | None) -> Sequence[int]:
    names = [level.name for level in graph.levels]
    if level is None:
        return range(len(names))
    return [names.index(resolve_name(level, names, f"{graph.attribute.name} level"))]


def _to_lookup_key(value: object) -> Hashable:
    """Values are compared as text, since 7 in a pattern means the "7" that a CSV file holds."""
    if isinstance(value, list | tuple):
        return tuple(map(_to_lookup_key, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(to_json_scalar(value))
