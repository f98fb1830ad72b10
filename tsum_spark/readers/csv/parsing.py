"""The SQL that classifies the lines of a CSV, and splits its rows into cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from tsum_spark.options import format_option
from tsum_spark.readers.csv.multiline import build_open_quote_sql
from tsum_spark.readers.csv.syntax import BOM, CsvDialect, build_ascii_class_without
from tsum_spark.readers.csv.totals import LABEL_START_REGEX, LATER_LABEL_SQL
from tsum_spark.readers.limits import MAX_ROW_LINES
from tsum_spark.readers.line_classification import LineCategory, LineClassification, build_full_match_sql
from tsum_spark.readers.lines import LINE_COLUMN
from tsum_spark.spark.sql import build_in_sql, quote_identifier, to_sql_literal


def _format_quotes_hint() -> str:
    return (
        f"If cells are never quoted pass {format_option('quotes', 'text')}, "
        f'and if quotes are written \\" pass {format_option("quotes", "backslash")}.'
    )


@dataclass(frozen=True)
class CsvTable:
    """The properties that files must share to be read together. `header` is the line as written."""

    dialect: CsvDialect
    header: str | None
    names: tuple[str, ...]
    padding: int
    line_end: str
    modal_cell_count: int = field(compare=False)

    @property
    def open_quote_category(self) -> LineCategory:
        error = f"a quote that no cell's end closes, within the limit of {MAX_ROW_LINES:,} lines on a row"
        return LineCategory(build_open_quote_sql(self.dialect), error, _format_quotes_hint())

    def build_header_category(self, titles: Sequence[str]) -> LineCategory:
        """Exports that were concatenated repeat these lines, including the byte order mark."""
        lines = [*titles, *([] if self.header is None else [self.header])]
        return LineCategory(build_in_sql(LINE_COLUMN, [mark + line for line in lines for mark in ("", BOM)]))

    def build_categories(self, header: LineCategory, others: Sequence[LineCategory]) -> list[LineCategory]:
        """`others`, which are undecodable lines and totals, are tested only on lines that no fast path accepts."""
        dialect, width = self.dialect, len(self.names)
        delimiter, empty = dialect.delimiter_regex, dialect.empty_cell_regex
        # In a table of one column, "" is how a missing value is told from a blank line.
        blank = rf"{empty}(?:{delimiter}{empty})*+|\s*+" if width > 1 else r"\s*+"
        hint = f"Rows widen from {width} cells to {self.modal_cell_count}: give the header a name for each."
        return [
            header,
            *self._build_reordered_header_categories(),
            self._build_fast_path(allow_quotes=False),
            self._build_fast_path(allow_quotes=dialect.quotes != "text"),
            *others,
            LineCategory(build_full_match_sql(blank)),
            LineCategory(build_full_match_sql(self._build_row_regex(dialect.cell_regex)), is_row=True),
            self.open_quote_category,
            LineCategory(f"NOT {build_full_match_sql(dialect.row_regex)}", "a stray quote", _format_quotes_hint()),
            LineCategory("TRUE", f"other than {width} cell{'s' * (width > 1)}", hint * (self.modal_cell_count > width)),
        ]

    def split_cells(self, classification: LineClassification, partition_columns: Sequence[str]) -> DataFrame:
        """`explode` of one array keeps the optimizer from splitting the line anew for each column in a filter."""
        is_plain = classification.counts.get(self._build_fast_path(allow_quotes=False)) == classification.row_count
        dialect, quoted = self.dialect, self.dialect.quotes != "text" and not is_plain
        split = f"explode(array(split({LINE_COLUMN}, {to_sql_literal(dialect.delimiter_regex)}))) AS _cells"
        rows = classification.select_valid_rows().selectExpr(split, LINE_COLUMN, *partition_columns)
        if quoted:
            cell_regex = to_sql_literal(f"({dialect.cell_regex}){dialect.delimiter_regex}")
            regex_split = (
                f"regexp_extract_all(concat({LINE_COLUMN}, {to_sql_literal(dialect.delimiter)}), {cell_regex}, 1)"
            )
            # A delimiter inside quotes gives the plain split too many parts.
            is_split_exact = f"""size(_cells) = {len(self.names)} OR NOT contains({LINE_COLUMN}, '"')"""
            rows = rows.selectExpr(
                f"explode(array(IF({is_split_exact}, _cells, {regex_split}))) AS _cells", *partition_columns
            )
        cells = (f"trim(_cells[{index}])" for index in range(len(self.names)))
        values = (self._build_unquote_sql(cell) if quoted else f"nullif({cell}, '')" for cell in cells)
        return rows.selectExpr(
            *(f"{sql} AS {quote_identifier(name)}" for sql, name in zip(values, self.names, strict=True)),
            *partition_columns,
        )

    def _build_unquote_sql(self, cell: str) -> str:
        inside = f"substring({cell}, 2, length({cell}) - 2)"
        if self.dialect.quotes == "doubled":
            unquoted = f"""replace({inside}, '""', '"')"""
        else:
            escaped = to_sql_literal(r'\\(["\\])')
            unquoted = f"regexp_replace({inside}, {escaped}, '$1')"
        return f"""IF({cell} IN ('', '""'), NULL, IF(startswith({cell}, '"'), {unquoted}, {cell}))"""

    def _build_fast_path(self, allow_quotes: bool) -> LineCategory:
        """Rows of printable ASCII, with no quote inside a cell, that are neither blank nor labelled as totals."""
        bare = build_ascii_class_without(self.dialect.delimiter + '"') + "*+"
        quoted = '"' + build_ascii_class_without('"\\') + '*+"'
        lookahead = rf'(?![ "{self.dialect.delimiter_regex}-]*+(?:\z|{LABEL_START_REGEX}))'
        regex = lookahead + self._build_row_regex(f"(?:{quoted}|{bare})" if allow_quotes else bare)
        return LineCategory(f"{build_full_match_sql(regex)} AND NOT {LATER_LABEL_SQL}", is_row=True)

    def _build_row_regex(self, cell: str) -> str:
        delimiter, empty = self.dialect.delimiter_regex, self.dialect.empty_cell_regex
        return f"(?:{cell}{delimiter}){{{len(self.names) - 1}}}+{cell}(?:{delimiter}{empty}){{0,{self.padding}}}+"

    def _build_reordered_header_categories(self) -> list[LineCategory]:
        if self.header is None:
            return []
        names = sorted(self.header.split(self.dialect.delimiter))
        cells = f"split({LINE_COLUMN}, {to_sql_literal(self.dialect.delimiter_regex)})"
        same_names = f"sort_array({cells}) = array({', '.join(map(to_sql_literal, names))})"
        prefilter = (
            f"octet_length({LINE_COLUMN}) = {len(self.header.encode())} "
            f"AND contains({LINE_COLUMN}, {to_sql_literal(names[-1])})"
        )
        hint = "Give the joined exports as files of their own."
        return [LineCategory(f"{prefilter} AND {same_names}", "the header's names in another order", hint)]
