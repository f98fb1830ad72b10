"""`Hierarchy`, and the syntax in which flags and configs declare one."""

import difflib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.expressions import build_column_levels, build_expression_levels
from tsum_spark.hierarchy.registry import BUILT_IN_HIERARCHIES
from tsum_spark.hierarchy.specs import CsvSpec, FunctionSpec, HierarchySpec, PathRow, PathTable
from tsum_spark.readers import storage


@dataclass(frozen=True, repr=False)
class Hierarchy:
    """One or more paths from a column's values up to ANY, finest level first. `a | b` merges two by level name."""

    specs: tuple[HierarchySpec, ...] = ()

    @classmethod
    def from_spec(cls, spec: Any) -> "Hierarchy":
        """Convert `spec`, which is anything that `hierarchies` accepts for a column."""
        match spec:
            case Hierarchy():
                return spec
            case None | False:
                return cls()
            case str():
                return _parse_spec(spec.strip())
            case os.PathLike():
                return cls.from_csv(spec)
            case list() | tuple():
                return cls(tuple(part for item in spec for part in cls.from_spec(item).specs))
            case Mapping():
                return cls.from_spec([_parse_config_entry(key, value) for key, value in spec.items()])
        if callable(spec):
            return cls.from_functions({getattr(spec, "__name__", "group").replace("<lambda>", "group"): spec})
        raise InputError(f"A value of the type {type(spec).__name__} is not a hierarchy. {_format_syntax_hint()}")

    @classmethod
    def from_csv(cls, path: str | os.PathLike[str]) -> "Hierarchy":
        """Read one path from the CSV file at `path`: a row for each value, and an optional header of level names."""
        return cls((CsvSpec(os.fspath(path)),))

    @classmethod
    def from_rows(cls, names: Sequence[str], rows: Iterable[PathRow]) -> "Hierarchy":
        """Build one path from a table.

        Args:
            names: The names of the levels, finest first. The first is that of the values.
            rows: For each value, the value and then its group at each level.
        """
        table = PathTable("rows", tuple(names), [tuple(row) for row in rows])
        for row in table.rows:
            if len(row) != len(names):
                raise InputError(f"The row {row!r} does not have one cell for each of the levels {table.names!r}.")
        return cls((table,))

    @classmethod
    def from_dicts(cls, levels: Mapping[str, Mapping[Any, Any]], *, above: str = "") -> "Hierarchy":
        """Build one path from dicts.

        Args:
            levels: By level name, finest first, a dict from the previous level's groups to this level's.
            above: The level whose groups the first dict takes; by default the column's values.
        """
        if not all(isinstance(parents, Mapping) for parents in levels.values()):
            raise InputError("Each level needs a name and a dict, as in {'Country': {'Toronto': 'Canada'}}.")
        edges = pairwise([above, *levels])
        return cls(tuple(PathTable("dicts", edge, list(levels[edge[1]].items()), bool(edge[0])) for edge in edges))

    @classmethod
    def from_functions(cls, levels: Mapping[str, Callable[[Any], Any]], *, above: str = "") -> "Hierarchy":
        """Build one path from functions, which run on the driver, once for each distinct non-null value.

        Args:
            levels: By level name, finest first, a function from the previous level's groups to this level's.
            above: The level whose groups the first function takes; by default the column's values.
        """

        def compute_groups(value: Any) -> dict[str, Any]:
            groups = {}
            for name, function in levels.items():
                try:
                    groups[name] = value = None if value is None else function(value)
                except Exception as error:
                    raise InputError(f"The function for the level {name!r} failed on {value!r}: {error!r}.") from error
            return groups

        return cls((FunctionSpec("functions", above, (tuple(levels),), compute_groups),))

    @classmethod
    def from_columns(cls, *names: str) -> "Hierarchy":
        """Build one path from the table's columns `names`, each of which the previous one determines."""
        return cls((partial(build_column_levels, names=names),))

    @classmethod
    def from_sql(cls, levels: Mapping[str, str]) -> "Hierarchy":
        """Build one path from `levels`: Spark SQL expressions by name, each of which the previous one determines."""
        return cls((partial(build_expression_levels, expressions=dict(levels)),))

    def __or__(self, other: Any) -> "Hierarchy":
        return Hierarchy.from_spec([self, other])


def _format_syntax_hint() -> str:
    names = ", ".join(BUILT_IN_HIERARCHIES)
    return f"Give one of {names} or none, a CSV file, columns:A,B or sql:NAME=EXPRESSION."


def _parse_spec(text: str) -> Hierarchy:
    prefix, colon, argument = text.partition(":")
    keyword = prefix.lower().replace("_", "-")
    if text.lower() == "none":
        return Hierarchy()
    if (built_in := BUILT_IN_HIERARCHIES.get(keyword)) and (not colon or built_in.takes_argument):
        return Hierarchy((lambda context: built_in.build_declared(context, argument.strip()),))
    if colon and keyword in ("columns", "sql"):
        return _parse_config_entry(keyword, argument)
    if text and (any(character in text for character in "./\\") or storage.exists(text)):
        return Hierarchy.from_csv(text)
    matches = difflib.get_close_matches(keyword, BUILT_IN_HIERARCHIES, n=1)
    hint = f"Did you mean {matches[0]!r}?" if matches else _format_syntax_hint()
    raise InputError(f"There is no hierarchy {text!r}. {hint}")


def _parse_config_entry(key: Any, value: Any) -> Hierarchy:
    """Parse one `key` of a column's table in a config."""
    match key, value:
        case "columns", str():
            return _parse_config_entry(key, value.split(","))
        case "columns", [_, *_] if all(isinstance(name, str) for name in value):
            return Hierarchy.from_columns(*(name.strip() for name in value))
        case "sql", str():
            name, _, expression = map(str.strip, value.partition("="))
            if not name or not expression or "(" in name:
                raise InputError(
                    f"'sql:{value}' is not of the form sql:NAME=EXPRESSION, such as sql:initial=left(x,1)."
                )
            return Hierarchy.from_sql({name: expression})
        case "sql", Mapping() if all(isinstance(expression, str) for expression in value.values()):
            return Hierarchy.from_sql(value)
        case "levels", Mapping():
            return Hierarchy.from_dicts(value)
    raise InputError(
        f"The entry {key!r} is not a hierarchy. A table may have columns = ['a', 'b'], sql = {{name = 'expression'}} "
        "and levels = {name = {value = 'group'}}."
    )
