"""One pass that classifies every line of text as a row, a line to ignore, or a bad row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers import limits
from tsum_spark.readers.java_regex import use_atomic_repeats
from tsum_spark.readers.lines import (
    FILE_COLUMN,
    LINE_COLUMN,
    LINE_NUMBER_COLUMN,
    TextFiles,
    add_line_numbers,
    format_encoding_hint,
)
from tsum_spark.readers.listing import are_small_local_files, format_first_and_count, normalize_uri
from tsum_spark.spark.sql import build_in_sql, to_sql_literal

CODE_COLUMN = "_code"

_MAX_EXCERPT_CHARS = 100
# Rows have negative codes. The code of any other line is the index of its category.
_SLOW_PATH_CODE, _FAST_PATH_CODE = -1, -2


@dataclass(frozen=True)
class LineCategory:
    """Lines that are not rows. With an `error`, which completes "line 3 has …", they are bad rows."""

    condition: str
    error: str = ""
    hint: str = ""


_TOO_LONG = LineCategory(f"octet_length({LINE_COLUMN}) > {limits.MAX_ROW_BYTES}")


@dataclass(frozen=True)
class LineRules:
    """A line has the first category whose condition holds, and is a row if none does.

    `fast_paths` are cheap conditions that accept most rows. `categories` are tested on the other lines, and
    `overriding` on every line.
    """

    fast_paths: Sequence[str]
    categories: Sequence[LineCategory]
    overriding: Sequence[LineCategory] = ()


@dataclass(frozen=True)
class LineClassification:
    """`coded` is the frame that was counted. `all_fast_path` is whether the first fast path accepted every row."""

    text: TextFiles
    lines: DataFrame
    coded: DataFrame
    code_sql: str
    categories: Sequence[LineCategory]
    counts: dict[LineCategory, int]
    row_count: int
    all_fast_path: bool

    @property
    def bad_row_count(self) -> int:
        return sum(count for category, count in self.counts.items() if category.error)

    def select_valid_rows(self) -> DataFrame:
        """Later passes test only for the categories that occur."""
        if self.bad_row_count:
            return self.lines.where(f"{self.code_sql} < 0")
        return self.lines.where(" AND ".join(f"NOT ({category.condition})" for category in self.counts) or "TRUE")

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
    text: TextFiles, lines: DataFrame, rules: LineRules, parse: Callable[[DataFrame], DataFrame] | None = None
) -> LineClassification:
    """`parse` receives `lines` with CODE_COLUMN, and returns the frame to count, so that this pass can fill a cache."""
    overriding = [_TOO_LONG, *rules.overriding]
    categories = [*overriding, build_undecodable_category(text), *rules.categories]
    cases = [f"WHEN {category.condition} THEN {code}" for code, category in enumerate(categories)]
    cases[len(overriding) : len(overriding)] = [
        f"WHEN {condition} THEN {_FAST_PATH_CODE - index}" for index, condition in enumerate(rules.fast_paths)
    ]
    code_sql = f"CASE {' '.join(cases)} ELSE {_SLOW_PATH_CODE} END"
    coded = lines.withColumn(CODE_COLUMN, expr(code_sql))
    coded = parse(coded) if parse else coded
    # In one task the count needs no shuffle, which would be a second job.
    partitioned = coded.coalesce(1) if are_small_local_files(text.files) else coded
    count_by_code = dict(map(tuple, partitioned.groupBy(CODE_COLUMN).count().collect()))
    row_count = sum(count for code, count in count_by_code.items() if code < 0)
    counts = {categories[code]: count for code, count in sorted(count_by_code.items()) if code >= 0}
    if _TOO_LONG in counts:
        raise limits.make_row_length_error(format_first_and_count(text.files))
    all_fast_path = count_by_code.get(_FAST_PATH_CODE, 0) == row_count
    return LineClassification(text, lines, coded, code_sql, categories, counts, row_count, all_fast_path)


def build_undecodable_category(text: TextFiles) -> LineCategory:
    return LineCategory(text.undecodable_sql, f"bytes that are not {text.encoding.upper()}", format_encoding_hint())


def build_full_match_sql(pattern: str) -> str:
    return f"{LINE_COLUMN} RLIKE " + to_sql_literal(rf"\A(?:{use_atomic_repeats(pattern)})\z")
