"""One pass that classifies every line of text as a row, a line to ignore, or a bad row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers import limits
from tsum_spark.readers.lines import (
    FILE_COLUMN,
    LINE_COLUMN,
    LINE_NUMBER_COLUMN,
    TextFiles,
    add_line_numbers,
    format_encoding_hint,
)
from tsum_spark.readers.listing import are_small_local_files, format_first_and_count, normalize_uri
from tsum_spark.spark.sql import build_in_sql, join_with_and, to_sql_literal

CODE_COLUMN = "_code"

_MAX_EXCERPT_CHARS = 100


@dataclass(frozen=True)
class LineCategory:
    """Lines for which `condition` holds. With an `error`, which completes "line 3 has …", they are bad rows."""

    condition: str
    error: str = ""
    hint: str = ""
    is_row: bool = False


_TOO_LONG = LineCategory(f"octet_length({LINE_COLUMN}) > {limits.MAX_ROW_BYTES}")


@dataclass(frozen=True)
class LineClassification:
    """`coded` is the frame that was counted. A line's code is its index in `categories`, negated for a row."""

    text: TextFiles
    lines: DataFrame
    coded: DataFrame
    code_sql: str
    categories: Sequence[LineCategory]
    counts: dict[LineCategory, int]
    row_count: int

    @property
    def bad_row_count(self) -> int:
        return sum(count for category, count in self.counts.items() if category.error)

    def select_valid_rows(self) -> DataFrame:
        """Later passes test only for the categories that occur."""
        if self.bad_row_count:
            return self.lines.where(f"{self.code_sql} < 0")
        return self.lines.where(join_with_and(f"NOT ({other.condition})" for other in self.counts if not other.is_row))

    def select_numbered_lines(self) -> DataFrame:
        """Return each line with its file, its line number and its `code`."""
        return add_line_numbers(self.lines).selectExpr(
            FILE_COLUMN, LINE_NUMBER_COLUMN, f"{self.code_sql} AS code", LINE_COLUMN
        )

    def make_bad_rows_error(self, show_excerpt: bool) -> InputError:
        count = self.bad_row_count
        category, location, line = self._find_first_bad_row()
        excerpt = repr(line[:_MAX_EXCERPT_CHARS] + "…" * (len(line) > _MAX_EXCERPT_CHARS))
        subject = f"1 bad row: {location}" if count == 1 else f"{count:,} bad rows. The first, {location},"
        advice = f"{category.hint} Or pass" if category.hint else "Pass"
        return InputError(
            f"{format_first_and_count(self.text.files)} has {subject} has {category.error}"
            f"{f': {excerpt}' if show_excerpt else ''}. "
            f"{advice} {format_option('skip_bad_rows', True)} to leave {'it' if count == 1 else 'them'} out."
        )

    def _find_first_bad_row(self) -> tuple[LineCategory, str, str]:
        error_codes = [self.categories.index(category) for category in self.counts if category.error]
        excerpt = f"substring(CAST({LINE_COLUMN} AS BINARY), 1, {4 * _MAX_EXCERPT_CHARS})"
        bad_rows = self.select_numbered_lines().where(build_in_sql("code", error_codes))
        bad_rows = bad_rows.selectExpr(FILE_COLUMN, LINE_NUMBER_COLUMN, "code", excerpt)
        uri, number, code, line = bad_rows.orderBy(FILE_COLUMN, LINE_NUMBER_COLUMN).take(1)[0]
        file = next(file for file in self.text.files if file.location == normalize_uri(uri))
        location = f"line {number:,}" + (f" of {file}" if len(self.text.files) > 1 else "")
        return self.categories[code], location, bytes(line).decode(errors="replace")


@dataclass(frozen=True)
class ParsedText:
    """What the reader of a text format returns. `frame` leaves out bad rows, and `is_cached` if its source is."""

    frame: DataFrame
    classifications: Sequence[LineClassification]
    warnings: Sequence[str] = ()
    is_cached: bool = False


def classify_lines(
    text: TextFiles,
    lines: DataFrame,
    categories: Sequence[LineCategory],
    parse: Callable[[DataFrame], DataFrame] | None = None,
) -> LineClassification:
    """Give each line the first of `categories` whose condition holds. The last condition must be TRUE.

    `parse` receives `lines` with CODE_COLUMN, and returns the frame to count, so that this pass can fill a cache.
    """
    categories = [_TOO_LONG, *categories]
    cases = (f"WHEN {case.condition} THEN {-index if case.is_row else index}" for index, case in enumerate(categories))
    code_sql = f"CASE {' '.join(cases)} END"
    coded = lines.withColumn(CODE_COLUMN, expr(code_sql))
    coded = parse(coded) if parse else coded
    # In one task the count needs no shuffle, which would be a second job.
    partitioned = coded.coalesce(1) if are_small_local_files(text.files) else coded
    count_by_code = dict(map(tuple, partitioned.groupBy(CODE_COLUMN).count().collect()))
    row_count = sum(count for code, count in count_by_code.items() if code < 0)
    counts = {categories[abs(code)]: count for code, count in sorted(count_by_code.items())}
    if _TOO_LONG in counts:
        raise limits.make_row_length_error(format_first_and_count(text.files))
    return LineClassification(text, lines, coded, code_sql, categories, counts, row_count)


def build_undecodable_category(text: TextFiles) -> LineCategory:
    return LineCategory(text.undecodable_sql, f"bytes that are not {text.encoding.upper()}", format_encoding_hint())


def build_full_match_sql(pattern: str) -> str:
    return f"{LINE_COLUMN} RLIKE " + to_sql_literal(rf"\A(?:{pattern})\z")
