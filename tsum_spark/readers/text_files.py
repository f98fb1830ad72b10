"""Reading CSV, JSON Lines and access logs, any of which may still be growing."""

import json
from collections.abc import Sequence

from pyspark.sql import SparkSession

from tsum_spark.masking import is_secret_name
from tsum_spark.readers.csv.reader import read_csv
from tsum_spark.readers.input import EmptyInputError, FrameCache, ReadResult
from tsum_spark.readers.json.reader import read_json
from tsum_spark.readers.line_classification import ParsedText
from tsum_spark.readers.lines import TextFiles
from tsum_spark.readers.listing import DataFile, format_first_and_count
from tsum_spark.readers.local_text import read_local_head
from tsum_spark.readers.logs.reader import is_complete_entry, read_log
from tsum_spark.readers.options import ReadOptions
from tsum_spark.readers.snapshots import Snapshot, check_unchanged, record_versions, snapshot_live_files

TEXT_FORMATS = ("csv", "json", "log")


def read_text_files(
    spark: SparkSession,
    files: Sequence[DataFile],
    format_name: str,
    options: ReadOptions,
    max_bad_row_share: float,
    cache: FrameCache | None,
) -> ReadResult:
    """Read live files from snapshots, without a last line that is still being written."""
    snapshots = snapshot_live_files(spark, files)
    files = [snapshots[file].file if file in snapshots else file for file in files]
    versions = record_versions(files)
    unterminated = [snapshot for snapshot in snapshots.values() if snapshot.partial_line]

    def parse_files() -> ParsedText:
        text = TextFiles.from_files(spark, files, options.encoding)
        if format_name == "log":
            # A cache would keep a line that is removed below.
            return read_log(text, options, None if unterminated else cache)
        return read_csv(text, options) if format_name == "csv" else read_json(text)

    parsed = parse_files()
    partial = [
        snapshot
        for snapshot in unterminated
        if snapshot.has_source_grown()
        or (format_name != "csv" and _ends_in_malformed_line(snapshot, format_name, options))
    ]
    if partial:
        for snapshot in partial:
            snapshot.remove_partial_line()
        parsed = parse_files()
    check_unchanged(versions)
    skipped_rows = _count_bad_rows(parsed, 1.0 if options.skip_bad_rows else max_bad_row_share)
    if not any(part.row_count for part in parsed.classifications):
        raise EmptyInputError.from_source(format_first_and_count(files), skipped_rows)
    warnings = [f"{snapshot.source}: left out the last line, which is not completely written." for snapshot in partial]
    return ReadResult(parsed.frame, skipped_rows, (*parsed.warnings, *warnings), versions, not parsed.is_cached)


def _count_bad_rows(parsed: ParsedText, max_share: float) -> int:
    """Raise InputError if the bad rows are more than `max_share` of all rows. Any positive share allows one."""
    bad_row_count = sum(part.bad_row_count for part in parsed.classifications)
    line_count = bad_row_count + sum(part.row_count for part in parsed.classifications)
    if bad_row_count > max(max_share * line_count, int(max_share > 0)):
        first_part = next(part for part in parsed.classifications if part.bad_row_count)
        # The cells of a bad row have no names, so a secret among them could not be masked.
        raise first_part.make_bad_rows_error(show_excerpt=not any(map(is_secret_name, parsed.frame.columns)))
    return bad_row_count


def _ends_in_malformed_line(snapshot: Snapshot, format_name: str, options: ReadOptions) -> bool:
    line = snapshot.partial_line.decode(errors="replace")
    if format_name == "log":
        return not is_complete_entry(line, read_local_head(snapshot.file).decode(errors="replace"), options)
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        # The last line of an indented array is no JSON value either.
        return line.startswith("{") and not line.rstrip().endswith("}]")
    return False
