"""Finding a CSV's delimiter, title and header from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tsum_spark.readers.csv.syntax import CsvDialect, CsvRow
from tsum_spark.readers.options import ReadOptions

_DELIMITERS = "\t;|,"
_LAYOUT_SAMPLE_ROWS = 100
_DATA_CELL_REGEX = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
_PLACEHOLDER_REGEX = re.compile(r"-+|\?|#.*|\\N|n/?a|nan|null|none|unknown", re.IGNORECASE)


@dataclass(frozen=True)
class CsvLayout:
    """`preamble` holds the title and blank rows. `rows` are the table's first non-blank rows, header included."""

    dialect: CsvDialect
    preamble: tuple[CsvRow, ...]
    rows: tuple[CsvRow, ...]
    header: bool

    @property
    def titles(self) -> list[str]:
        return [row.text for row in self.preamble if row.used_cell_count]

    @property
    def width(self) -> int:
        """The header's cells, less those at its end that have neither a name nor values."""
        if not self.header:
            return _compute_modal_width(self.rows)
        header_width = len(self.rows[0].cells)
        return max(row.used_cell_count for row in self.rows if len(row.cells) == header_width)

    @property
    def padding(self) -> int:
        """How many empty cells may end a row. Where that is not usual in the file, they indicate a stray delimiter."""
        return (
            max(_compute_modal_width(self.rows), len(self.rows[0].cells) if self.header else 0, self.width) - self.width
        )

    @cached_property
    def units_row(self) -> CsvRow | None:
        """The row below the header, if all that it holds is units, such as `$` or `ms`, above columns of numbers."""
        if not self.header or len(self.rows) < 4:
            return None
        row, data_rows = self.rows[1], self.rows[2:]
        units = {index: cell for index, cell in enumerate(row.cells) if cell and not _PLACEHOLDER_REGEX.fullmatch(cell)}
        for index, unit in units.items():
            values = [cell for data_row in data_rows for cell in data_row.cells[index : index + 1] if cell]
            if re.search(r"\d", unit) or not values or not all(map(_DATA_CELL_REGEX.fullmatch, values)):
                return None
        return row if units and self.width > 1 else None

    @property
    def units_lines(self) -> list[str]:
        return [self.units_row.text] if self.units_row else []

    @cached_property
    def modal_cell_count(self) -> int:
        """The most common number of cells up to a row's last value."""
        return Counter(row.used_cell_count for row in self.rows).most_common(1)[0][0]

    @property
    def starts_with_data(self) -> bool:
        return _is_data_row(self.rows[0])


def infer_layout(text: str, options: ReadOptions) -> CsvLayout | None:
    """The delimiter is the one that gives most rows one width. None if the text has only blank rows."""
    layouts = [
        _parse_layout(text, CsvDialect(delimiter, options.quotes), options.header)
        for delimiter in options.delimiter or _DELIMITERS
    ]
    if not all(layout.rows for layout in layouts):
        return None
    return max((layout for layout in layouts if _is_table(layout)), key=_score_layout, default=layouts[-1])


def _parse_layout(text: str, dialect: CsvDialect, header: bool) -> CsvLayout:
    all_rows = dialect.parse_rows(text)
    leading_rows = []
    for row in all_rows:
        leading_rows.append(row)
        if row.used_cell_count:
            break
    rows = [*leading_rows, *islice(all_rows, _LAYOUT_SAMPLE_ROWS)]
    start = _find_table_start(rows, header)
    if header and _is_group_header(rows[start : start + 3]):
        start += 1
    return CsvLayout(dialect, tuple(rows[:start]), tuple(row for row in rows[start:] if row.used_cell_count), header)


def _find_table_start(rows: Sequence[CsvRow], header: bool) -> int:
    """A title fills at most half of the table's width, or has another width and a blank row below it."""
    non_blank_rows = [row for row in rows if row.used_cell_count]
    if not non_blank_rows:
        return len(rows)
    split = [row for row in non_blank_rows if len(row.cells) > 1]
    width = _compute_modal_width(split if len(split) > 1 else non_blank_rows)
    used = max(row.used_cell_count for row in non_blank_rows if len(row.cells) == width)
    first_full = next(index for index, row in enumerate(rows) if row.used_cell_count == used)
    last_blank = max((index for index in range(first_full) if not rows[index].used_cell_count), default=-1)

    def is_title(index: int, row: CsvRow) -> bool:
        short, is_above_blank = row.used_cell_count <= used / 2, index < last_blank
        return (short and header) or (is_above_blank and (short or len(row.cells) != width))

    start = next(index for index, row in enumerate(rows) if row.used_cell_count and not is_title(index, row))
    if header and start and _is_widened_data(rows[start - 1], rows[start], rows[start + 1 :]):
        narrow_width = len(rows[start - 1].cells)
        while start and rows[start - 1].used_cell_count and len(rows[start - 1].cells) == narrow_width:
            start -= 1
    return start


def _is_widened_data(previous: CsvRow, row: CsvRow, following: Sequence[CsvRow]) -> bool:
    """Whether `row` continues the narrower table that `previous` is in, rather than naming the columns of `following`.

    Unlike a header, data holds a number, or a value that recurs in its column.
    """
    if not (previous.used_cell_count > 1 and len(previous.cells) < len(row.cells)):
        return False
    other_rows = [other for other in following if other.cells != row.cells]
    return _is_data_row(row) or any(
        cell and cell == other_cell
        for other in other_rows
        for cell, other_cell in zip(row.cells, other.cells, strict=False)
    )


def _is_group_header(rows: Sequence[CsvRow]) -> bool:
    """Whether the first of three rows names groups of columns: it is mostly gaps, above full names, above data."""
    if len(rows) < 3:
        return False
    groups, names, data = rows
    sparse = len(groups.cells) == len(names.cells) > 2 and sum(map(bool, groups.cells)) <= len(groups.cells) / 2
    return sparse and all(names.cells) and not _is_data_row(names) and _is_data_row(data)


def _is_data_row(row: CsvRow) -> bool:
    return any(cell and _DATA_CELL_REGEX.fullmatch(cell) for cell in row.cells)


def _compute_modal_width(rows: Sequence[CsvRow]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _count_fitting_rows(layout: CsvLayout) -> int:
    widths = range(layout.width, layout.width + layout.padding + 1)
    return sum(row.is_well_formed and len(row.cells) in widths for row in layout.rows)


def _is_table(layout: CsvLayout) -> bool:
    """A delimiter that leaves the first row whole must fit most other rows, or it may be text in one column."""
    splits = layout.width + layout.padding > 1 and len(layout.rows[0].cells) > 1
    return splits and (
        not layout.titles or _count_fitting_rows(layout) > max(len(layout.rows) / 2, len(layout.titles) / 4)
    )


def _score_layout(layout: CsvLayout) -> tuple[int, ...]:
    fitting, rows = _count_fitting_rows(layout), len(layout.rows)
    is_exact, has_names = fitting == rows and not layout.titles, layout.header and not layout.starts_with_data
    return is_exact, fitting > max(rows / 2, 1), has_names, fitting, layout.width
