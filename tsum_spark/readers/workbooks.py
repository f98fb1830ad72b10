"""Reading one sheet of an xlsx file as rows of text, as a spreadsheet would save it to CSV."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import chain
from typing import IO, Any

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers import limits


def read_sheet(stream: IO[bytes], sheet_name: str | None, source: str) -> tuple[str, Iterator[list[str]], list[str]]:
    """Read the sheet `sheet_name`, or else the only visible one that holds a table. `source` names the file.

    Return its name, its rows, which are blank or have equal lengths, and the other used sheets that were left out.
    """
    import openpyxl  # Imported late, as other inputs should not pay for it.

    warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles and extensions, and no values.
    with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as workbook:
        sheets = workbook.worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some writers declare too few rows.
        if sheet_name:
            selected = used = [sheet for sheet in sheets if sheet.title.casefold() == sheet_name.casefold()]
        else:
            used = [sheet for sheet in sheets if _has_row_of(sheet, 1)] or sheets[:1]
            visible = [sheet for sheet in used if sheet.sheet_state == "visible"] or used
            # A sheet with one value on each row holds notes.
            selected = [sheet for sheet in visible if _has_row_of(sheet, 2)] or visible
        if len(selected) != 1:
            names = ", ".join(repr(sheet.title) for sheet in selected or sheets)
            raise InputError(f"{source} has the sheets {names}. Choose one with {format_option('sheet')}.")
        with closing(openpyxl.load_workbook(stream, read_only=True)) as formulas:
            values = _read_values(selected[0], formulas[selected[0].title], source)
    used_columns = {column for row in values.values() for column in row}
    columns = range(min(used_columns, default=0), max(used_columns, default=0) + 1)
    limits.check_column_count(len(columns), source)
    rows = (
        [values[number].get(column, "") for column in columns] if number in values else []
        for number in range(min(values, default=1), max(values, default=0) + 1)
    )
    return selected[0].title, rows, [sheet.title for sheet in used if sheet not in selected]


def _read_values(sheet: Any, formula_sheet: Any, source: str) -> dict[int, dict[int, str]]:
    """Return the texts by row and column. `formula_sheet` is `sheet` with formulas in place of their values."""
    formula_sheet.reset_dimensions()
    values: dict[int, dict[int, str]] = {}
    for cell, formula in zip(chain.from_iterable(sheet.rows), chain.from_iterable(formula_sheet.rows), strict=True):
        if text := _format_cell(cell):
            values.setdefault(cell.row, {})[cell.column] = text
        elif formula.data_type == "f" and cell.data_type != "str":  # The type `str` is that of a formula's stored text.
            raise InputError(
                f"{source} has a formula with no stored value in cell {cell.coordinate} of the sheet {sheet.title!r}. "
                "Open the file in a spreadsheet program and save it."
            )
    return values


def _has_row_of(sheet: Any, min_values: int) -> bool:
    return any(sum(value is not None for value in row) >= min_values for row in sheet.values)


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        return value.date().isoformat()
    if isinstance(value, int | float) and value == int(value) and abs(value) < 2**63:
        # A number format of zeros alone pads a code, such as 007.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value)
