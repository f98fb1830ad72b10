"""Joining the lines of CSV rows that have line ends inside quotes.

Spark's own multi-line mode reads a file on one core, and lets a quote that is never closed swallow the rest unflagged.
"""

from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from tsum_spark.readers import limits
from tsum_spark.readers.csv.syntax import CsvDialect
from tsum_spark.readers.line_classification import build_full_match_sql
from tsum_spark.readers.lines import (
    FILE_COLUMN,
    LINE_COLUMN,
    LINE_NUMBER_COLUMN,
    TextFiles,
    add_line_numbers,
    strip_line_ends,
)
from tsum_spark.readers.listing import are_small_local_files
from tsum_spark.spark.sql import quote_identifier, to_sql_literal

_WINDOW_PREFIX_SQL = f"PARTITION BY {FILE_COLUMN} ORDER BY {LINE_NUMBER_COLUMN} ROWS BETWEEN UNBOUNDED PRECEDING AND"
_THROUGH_CURRENT_ROW_SQL = f"OVER ({_WINDOW_PREFIX_SQL} CURRENT ROW)"
_BEFORE_CURRENT_ROW_SQL = f"OVER ({_WINDOW_PREFIX_SQL} 1 PRECEDING)"


def build_open_quote_sql(dialect: CsvDialect) -> str:
    return build_full_match_sql(_build_open_row_regex(dialect))


def join_multiline_rows(text: TextFiles, dialect: CsvDialect, end: str) -> DataFrame:
    """One numbered line for each row. Lines that do not add up to a row with paired quotes are left as they were."""
    lines = add_line_numbers(text.read_lines(end))
    other_columns = [quote_identifier(name) for name in lines.columns if name not in (LINE_COLUMN, LINE_NUMBER_COLUMN)]
    marked = lines.join(_find_multiline_row_lines(lines, dialect), [FILE_COLUMN, LINE_NUMBER_COLUMN], "left")
    gathered = (
        marked.where("_start IS NOT NULL")
        .groupBy("_start", *other_columns)
        .agg(expr(f"sort_array(collect_list(struct({LINE_NUMBER_COLUMN}, {LINE_COLUMN}))) AS _parts"))
        .selectExpr("*", f"array_join(_parts.{LINE_COLUMN}, {to_sql_literal(end)}) AS {LINE_COLUMN}")
    )
    is_well_formed = build_full_match_sql(rf"{dialect.row_regex}\r?")
    joined = gathered.selectExpr(
        f"inline(IF({is_well_formed}, array(struct(_start AS {LINE_NUMBER_COLUMN}, {LINE_COLUMN})), _parts))",
        *other_columns,
    )
    rows = marked.where("_start IS NULL").drop("_start").unionByName(joined)
    return strip_line_ends(rows.orderBy(FILE_COLUMN, LINE_NUMBER_COLUMN) if are_small_local_files(text.files) else rows)


def _find_multiline_row_lines(lines: DataFrame, dialect: CsvDialect) -> DataFrame:
    """The numbers of all lines from one that opens a quote to the one that closes it, with that of the `_start`.

    Only lines that could do either are sorted. Each sets the state (inside quotes or not) whatever it was, or flips it
    if it could do both. So the state before a line is the last one set, flipped once for each flip since.
    """
    closed = f'{dialect.quoted_content_regex}"{dialect.spaces_regex}'
    closes = build_full_match_sql(rf"{closed}(?:{dialect.delimiter_regex}{dialect.cell_regex})*+\r?")
    stays_open = build_full_match_sql(
        rf"{dialect.quoted_content_regex}|{closed}{dialect.delimiter_regex}{_build_open_row_regex(dialect)}"
    )
    return (
        lines.where(f"""contains({LINE_COLUMN}, '"') AND ({build_open_quote_sql(dialect)} OR {closes})""")
        .selectExpr(
            FILE_COLUMN,
            LINE_NUMBER_COLUMN,
            f"{build_open_quote_sql(dialect)} AS opens",
            f"{closes} AS closes",
            f"{stays_open} AS stays",
        )
        .selectExpr("*", f"coalesce(sum(INT(opens AND closes)) {_BEFORE_CURRENT_ROW_SQL}, 0) AS flips")
        .selectExpr(
            "*", f"last(IF(opens AND closes, NULL, INT(opens) + flips), true) {_BEFORE_CURRENT_ROW_SQL} AS last_set"
        )
        .selectExpr("*", "(coalesce(last_set, 0) + flips) % 2 = 1 AS inside")
        .selectExpr(
            "*",
            f"max(IF(inside AND (stays OR closes), NULL, {LINE_NUMBER_COLUMN})) {_THROUGH_CURRENT_ROW_SQL} AS _start",
        )
        .where(f"inside AND closes AND {LINE_NUMBER_COLUMN} - _start < {limits.MAX_ROW_LINES}")
        .selectExpr(FILE_COLUMN, f"explode(sequence(_start, {LINE_NUMBER_COLUMN})) AS {LINE_NUMBER_COLUMN}", "_start")
    )


def _build_open_row_regex(dialect: CsvDialect) -> str:
    return f'(?:{dialect.cell_regex}{dialect.delimiter_regex})*+{dialect.spaces_regex}"{dialect.quoted_content_regex}'
