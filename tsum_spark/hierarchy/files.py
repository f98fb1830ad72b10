"""Reading a path from a CSV file, with a header or, as the ARX anonymizer writes it, without one."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.graph import ANY
from tsum_spark.hierarchy.specs import PathRow, PathTable
from tsum_spark.readers.small_tables import read_small_csv

_TOP_LEVEL_LABELS = ("*", ANY)


def read_path_tables(
    paths: Sequence[str], column_name: str, level_names: Sequence[str], has_value: Callable[[str], bool]
) -> list[PathTable]:
    """Read one path from each file.

    Args:
        paths: The CSV files.
        column_name: The column that they are for.
        level_names: The levels that a header may start with.
        has_value: Tests whether the column has a value. It scans the table, so it is the last test for a header.
    """
    tables: dict[str, Sequence[PathRow]] = {path: read_small_csv(path) for path in paths}
    path_tables, headerless_count = [], 0
    for path, rows in tables.items():
        other_level_names = [cell for other, table in tables.items() if other != path for cell in table[0][1:] if cell]
        source = PurePosixPath(path).name
        rows = _order_finest_first(rows, column_name, [*level_names, *other_level_names])
        if _has_header(rows, [*level_names, *other_level_names], has_value):
            names, rows = _parse_header(path, rows), rows[1:]
        else:
            suffix = f" ({PurePosixPath(path).stem})" if headerless_count else ""
            names = ("", *(f"level {depth}{suffix}" for depth in range(1, len(rows[0]))))
            headerless_count += 1
        path_tables.append(drop_top_level(PathTable(source, names, rows)))
    return path_tables


def drop_top_level(path: PathTable) -> PathTable:
    """Remove the last level of `path` if it is ANY, which every graph has."""
    is_top = len(path.names) > 1 and all(str(row[-1]).upper() in _TOP_LEVEL_LABELS for row in path.rows)
    return PathTable(path.source, path.names[:-1], [row[:-1] for row in path.rows]) if is_top and path.rows else path


def _order_finest_first(rows: Sequence[PathRow], column_name: str, level_names: Sequence[str]) -> Sequence[PathRow]:
    """Reorder the levels of a file whose header does not start with a level, and names the column later."""
    header = [(cell or "").casefold() for cell in rows[0]]
    if column_name.casefold() not in header or header[0] in map(str.casefold, level_names):
        return rows
    base_index = header.index(column_name.casefold())
    # Ties in the number of groups are broken by distance from the column, which suits a coarsest-first file.
    order = sorted(
        range(len(header)),
        key=lambda index: (index != base_index, -len({row[index] for row in rows}), abs(index - base_index)),
    )
    return [tuple(row[index] for index in order) for row in rows]


def _has_header(rows: Sequence[PathRow], level_names: Sequence[str], has_value: Callable[[str], bool]) -> bool:
    first_row, other_rows = rows[0], rows[1:]
    if first_row[0] is None or first_row[0].casefold() in map(str.casefold, level_names):
        return True
    if first_row[-1] == "*":
        return False
    group_indexes = [index for index, cell in enumerate(first_row) if index and cell and cell.upper() != ANY]
    if any(row[index] == first_row[index] for index in group_indexes for row in other_rows):
        return False
    return not has_value(first_row[0])


def _parse_header(path: str, rows: Sequence[PathRow]) -> tuple[str, ...]:
    if len(rows) == 1:
        raise InputError(f"{path} has a header but no rows.")
    if None in rows[0][1:]:
        raise InputError(f"{path}: the header gives no name for level {list(rows[0]).index(None, 1) + 1}.")
    return (rows[0][0] or "", *rows[0][1:])
