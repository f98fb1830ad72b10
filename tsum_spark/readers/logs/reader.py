"""Reading access logs, each file by its own format."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import islice

from pyspark.sql import DataFrame

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers import limits
from tsum_spark.readers.csv.syntax import BOM
from tsum_spark.readers.input import EmptyInputError, FrameCache, union_by_name
from tsum_spark.readers.line_classification import (
    CODE_COLUMN,
    LineCategory,
    LineClassification,
    ParsedText,
    build_full_match_sql,
    build_undecodable_category,
    classify_lines,
)
from tsum_spark.readers.lines import LINE_COLUMN, STRIP_BOM_SQL, TextFiles, replace_line_column
from tsum_spark.readers.listing import DataFile, format_first_and_count, list_partition_columns
from tsum_spark.readers.logs.builtin import W3C_HEADER_PREFIX, find_vendor_format, infer_combined_format
from tsum_spark.readers.logs.format_strings import compile_format_string
from tsum_spark.readers.logs.log_format import GROUPS_COLUMN, LogFormat
from tsum_spark.readers.logs.splitting import split_plain_lines
from tsum_spark.readers.options import ReadOptions
from tsum_spark.spark.sql import quote_identifier

_HEAD_LINE_COUNT = 100
_MAX_INFERENCE_LINES = 2000
_ENTRY = LineCategory(f"size({GROUPS_COLUMN}) > 1", is_row=True)
# The error logs of nginx and Apache, and the ELBAccessLogTestFile with which AWS tests its access to a bucket.
_OTHER_LOG_REGEX = re.compile(
    r"\d{4}/\d\d/\d\d [\d:]{8} \[[a-z]+\] |\[\w{3} \w{3} [ \d]\d [\d:.]+ \d{4}\] \[|Enable \w+ for ELB: "
)


def read_log(text: TextFiles, options: ReadOptions, cache: FrameCache | None = None) -> ParsedText:
    groups, other_files = _group_by_format(text, options)
    if not groups:
        source = format_first_and_count(text.files)
        raise EmptyInputError(f"{source} is no access log.") if other_files else EmptyInputError.from_source(source)
    cache = cache if len(groups) == 1 else None  # The hidden columns of several caches could not be matched by name.
    classifications = [
        _parse_lines(replace(text, files=files), log_format, options, cache) for log_format, files in groups.items()
    ]
    frames = [classification.coded.where(f"{CODE_COLUMN} < 0").drop(CODE_COLUMN) for classification in classifications]
    warnings = [f"Passed over {format_first_and_count(other_files)}: no access log."] if other_files else []
    return ParsedText(union_by_name(frames), classifications, warnings, is_cached=cache is not None)


def is_log_head(head: str) -> bool:
    """Whether a file that starts with `head` is in a built-in format, or is one that servers write beside those."""
    lines = _split_head(head)
    is_combined = any(map(infer_combined_format(lines).matches, lines[:3]))
    return is_combined or bool(find_vendor_format(lines)) or _is_other_log(lines)


def is_complete_entry(line: str, head: str, options: ReadOptions) -> bool:
    """Whether `line`, the last of a file that starts with `head`, has all of its fields and closes its quotes."""
    lines = _split_head(head)
    log_format = _find_format(lines, options) or infer_combined_format(lines)
    return log_format.matches(line) and re.sub(r"\\.", "", line).count('"') % 2 == 0


def _split_head(head: str) -> list[str]:
    return [match[0] for match in islice(re.finditer(r"[^\r\n]+", head.removeprefix(BOM)), _HEAD_LINE_COUNT)]


def _is_other_log(lines: list[str]) -> bool:
    """A container writes errors and requests to one stream, which is an access log with bad rows."""
    return any(map(_OTHER_LOG_REGEX.match, lines)) and not any(map(infer_combined_format(lines).matches, lines))


def _find_format(lines: list[str], options: ReadOptions) -> LogFormat | None:
    return compile_format_string(options.log_format) if options.log_format else find_vendor_format(lines)


def _group_by_format(text: TextFiles, options: ReadOptions) -> tuple[dict[LogFormat, list[DataFile]], list[DataFile]]:
    """Also return the files that are no access logs. Files in no other format share one inferred combined format."""
    other_files: list[DataFile] = []
    groups: dict[LogFormat, list[DataFile]] = defaultdict(list)
    combined_files: list[DataFile] = []
    combined_lines: list[str] = []
    for file, head in text.read_heads():
        lines = _split_head(head)
        log_format = _find_format(lines, options)
        if _is_other_log(lines) and not (log_format and any(map(log_format.matches, lines))):
            other_files.append(file)
        elif log_format:
            groups[log_format].append(file)
        elif lines:
            combined_files.append(file)
            combined_lines += lines[: max(1, _MAX_INFERENCE_LINES // len(text.files))]
    if combined_files:
        groups[infer_combined_format(combined_lines)] = combined_files
    return groups, other_files


def _parse_lines(
    text: TextFiles, log_format: LogFormat, options: ReadOptions, cache: FrameCache | None
) -> LineClassification:
    """Parse and classify the lines in one pass. The classification's `coded` frame has the log's columns."""
    limits.check_column_count(len(log_format.columns), format_first_and_count(text.files))
    hint = "" if options.log_format or log_format.header else f"Give its format with {format_option('log_format')}."
    categories = [
        LineCategory(build_full_match_sql(r"\s*+")),
        LineCategory("TRUE", f"other than {log_format.description}", hint),
    ]
    other_header = None
    if log_format.header:
        same_header = r"\s++".join(map(re.escape, log_format.header.split()))
        other_header = LineCategory(build_full_match_sql(rf"(?!{same_header}\s*+\z){W3C_HEADER_PREFIX}.*+"))
        categories[:0] = [other_header, LineCategory(f"startswith({LINE_COLUMN}, '#')")]

    def select_columns(coded: DataFrame) -> DataFrame:
        partition_columns = list_partition_columns(text.files, [name for name, _ in log_format.columns])
        values = [f"{sql} AS {quote_identifier(name)}" for name, sql in log_format.columns]
        entries = coded.selectExpr(*values, *partition_columns, CODE_COLUMN)
        return cache(entries) if cache else entries

    categories = [_ENTRY, build_undecodable_category(text), *categories]
    classification = classify_lines(text, _extract_groups(text, log_format), categories, select_columns)
    if other_header in classification.counts:
        raise InputError(
            f"{format_first_and_count(text.files)} has {W3C_HEADER_PREFIX} lines that differ, so its columns change. "
            "Split the file before each of them, and give all of the parts."
        )
    return classification


def _extract_groups(text: TextFiles, log_format: LogFormat) -> DataFrame:
    """Add GROUPS_COLUMN to the lines. The regular expression sees only those that splitting cannot settle."""
    lines, split_sql = replace_line_column(text.read_lines(), STRIP_BOM_SQL), "NULL"
    if log_format.combined_fields:
        lines, split_sql = split_plain_lines(lines, log_format.combined_fields)
    matched_sql = f"IF({text.undecodable_sql}, NULL, {log_format.build_groups_sql(LINE_COLUMN)})"
    # `explode` of one array keeps the optimizer from matching the line again for each column.
    return lines.selectExpr("*", f"explode(array(coalesce({split_sql}, {matched_sql}))) AS {GROUPS_COLUMN}")
