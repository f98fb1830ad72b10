"""The kinds of path that a user can declare, before they are bound to a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph

PathRow: TypeAlias = Sequence[Any]


@dataclass(frozen=True)
class CsvSpec:
    path: str


@dataclass(frozen=True)
class PathTable:
    """One path as rows. It starts at the level that `names[0]` names, or else at the base level."""

    source: str
    names: tuple[str, ...]
    rows: Sequence[PathRow]
    starts_at_level: bool = False  # it is an error if `names[0]` names none


@dataclass(frozen=True)
class FunctionSpec:
    """Paths that are computed in Python. `compute_groups` takes a value of the level `above` to its groups."""

    source: str
    above: str
    paths: tuple[tuple[str, ...], ...]
    compute_groups: Callable[[Any], Mapping[str, Any]]


# Builds a column's levels in SQL. Lookups stay specs, because they may start at any of those levels.
GraphBuilder: TypeAlias = Callable[[BindingContext], Sequence[Graph | FunctionSpec]]
HierarchySpec: TypeAlias = GraphBuilder | CsvSpec | PathTable | FunctionSpec


def list_path_edges(paths: Sequence[PathTable]) -> tuple[tuple[str, str], ...]:
    return tuple(edge for path in paths for edge in pairwise(path.names))
