"""The one reader of all jobs."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession

from tsum_spark.errors import InputError
from tsum_spark.options import document_options, parse_options
from tsum_spark.readers import limits
from tsum_spark.readers.columnar import read_columnar
from tsum_spark.readers.derived_columns import add_derived_columns
from tsum_spark.readers.formats import detect_format
from tsum_spark.readers.input import EmptyInputError as EmptyInputError
from tsum_spark.readers.input import FrameCache, union_by_name
from tsum_spark.readers.input import ReadResult as ReadResult
from tsum_spark.readers.listing import FileListing, check_no_compressed_copy, format_first_and_count, list_files
from tsum_spark.readers.options import ReadOptions
from tsum_spark.readers.snapshots import record_versions
from tsum_spark.readers.spark_reader import STRICT_OPTIONS
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.readers.text_files import TEXT_FORMATS, read_text_files
from tsum_spark.readers.transaction_logs import select_committed_files
from tsum_spark.readers.unpacking import unpack_files
from tsum_spark.spark.exceptions import format_root_cause
from tsum_spark.spark.session_checks import check_settings
from tsum_spark.spark.settings import get_conf

PartitionValues: TypeAlias = Mapping[str, str | None]

_TABLE_NAME_REGEX = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`)){0,2}")


@document_options(ReadOptions)
def read_table(spark: SparkSession, path: PathOrUri | Sequence[PathOrUri], **options: Any) -> DataFrame:
    """Read a table as the jobs do. Whatever is left out, such as skipped rows, is reported in a Python warning.

    Args:
        spark: The session to read with.
        path: Files, directories, globs or URIs of one format, or catalog tables.
        **options: The fields of `ReadOptions`.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else path
    read = read_input(spark, [os.fspath(item) for item in paths], parse_options(ReadOptions, options))
    notes = [f"Bad rows left out: {read.skipped_rows:,}."] if read.skipped_rows else []
    for note in (*notes, *read.warnings):
        warnings.warn(note, stacklevel=2)
    return read.frame


def read_input(
    spark: SparkSession,
    paths: Sequence[str],
    options: ReadOptions,
    keep: Callable[[PartitionValues], bool] | None = None,
    *,
    max_bad_row_share: float = 0.0,
    cache: FrameCache | None = None,
) -> ReadResult:
    """Check the input and return its rows.

    Args:
        spark: The session to read with.
        paths: Files, directories, globs or URIs of one format, or catalog tables.
        options: How to read them.
        keep: Files in `key=value` directories that it rejects are never opened.
        max_bad_row_share: If positive, one bad row, or this share of all rows, is skipped without `skip_bad_rows`.
        cache: Applied to a log's parsed lines before they are counted, so that one pass checks and caches them.
    """
    check_settings(spark)
    with _translate_read_errors(paths):
        listing = _list_input_files(spark, paths, options)
        if listing is None:
            return add_derived_columns(_read_catalog(spark, paths))
        files = [file for file in listing.files if not (keep and file.partition) or keep(dict(file.partition))]
        unpacked = unpack_files(spark, files, options)
        skipped_paths = (*listing.skipped_paths, *unpacked.skipped_paths)
        notes = [f"Passed over {format_first_and_count(skipped_paths)}: hidden, or not data."] if skipped_paths else []
        if not unpacked.files:
            raise EmptyInputError(" ".join([f"{format_first_and_count(paths)} has no rows.", *notes]))
        files = list(unpacked.files)
        check_no_compressed_copy(files)
        if (format_name := detect_format(spark, files, options)) in TEXT_FORMATS:
            read = read_text_files(spark, files, format_name, options, max_bad_row_share, cache)
        else:
            versions = record_versions(files)
            read = replace(read_columnar(spark, files, format_name), versions=versions)
        return add_derived_columns(replace(read, warnings=(*notes, *read.warnings)))


def _list_input_files(spark: SparkSession, paths: Sequence[str], options: ReadOptions) -> FileListing | None:
    """None if the paths name tables in the catalog. A file that two paths reach is listed once."""
    if not paths or not all(paths):
        raise InputError("No input was given. Name a file, a directory, a glob or a table.")
    if options.format == "table":
        return None
    listings = {path: list_files(spark, path) for path in paths}
    missing = [path for path, listing in listings.items() if listing is None]
    if len(missing) == len(listings) and all(_is_catalog_table(spark, path) for path in missing):
        return None
    if missing:
        raise InputError(f"There is no such file, directory or table: {format_first_and_count(missing)}.")
    files = {file.uri: file for listing in listings.values() if listing for file in listing.files}
    skipped_paths = {name: None for listing in listings.values() if listing for name in listing.skipped_paths}
    return select_committed_files(spark, FileListing(tuple(files.values()), tuple(skipped_paths)))


def _is_catalog_table(spark: SparkSession, name: str) -> bool:
    try:
        return bool(_TABLE_NAME_REGEX.fullmatch(name)) and spark.catalog.tableExists(name)
    except AnalysisException:
        return False


def _read_catalog(spark: SparkSession, names: Sequence[str]) -> ReadResult:
    for name in (f"spark.sql.files.{option}" for option in STRICT_OPTIONS):
        if str(get_conf(spark, name)).lower() == "true":
            source = format_first_and_count(names)
            raise InputError(f"{name}=true could drop rows of the table {source}. Set it to false.")
    try:
        frame = union_by_name([spark.table(name) for name in names])
        limits.check_schema(frame.schema, format_first_and_count(names))
    except AnalysisException as error:
        raise InputError(f"Cannot read the table {format_first_and_count(names)}: {format_root_cause(error)}") from None
    if frame.isEmpty():
        raise EmptyInputError.from_source(format_first_and_count(names))
    return ReadResult(frame)


@contextmanager
def _translate_read_errors(paths: Sequence[str]) -> Iterator[None]:
    """The reader's SQL accepts any text, so a Spark error in it comes from a damaged or forbidden file."""
    try:
        yield
    except OSError as error:
        if not error.filename:
            raise
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except (PySparkException, Py4JJavaError) as error:
        raise InputError(f"Cannot read {format_first_and_count(paths)}: {format_root_cause(error)}") from error
