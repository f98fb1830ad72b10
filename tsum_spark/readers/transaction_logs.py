"""Directories in which a transaction log, not the listing, says which files hold the table's rows."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from pyspark.sql import SparkSession

from tsum_spark.errors import InputError
from tsum_spark.readers.listing import DataFile, FileListing, escape_glob
from tsum_spark.readers.storage import to_spark_uri
from tsum_spark.spark.exceptions import SPARK_ERRORS

_SINK_LOG = "_spark_metadata"
_TABLE_LOG_GLOBS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")
_LOG_FILE = re.compile(r"(.*?)/(_delta_log|\.hoodie|metadata(?=/[^/]*\.metadata\.json$))/.*")
_PARTITION_DIRECTORIES = re.compile(r"(/[^/=]+=[^/]*)+$")


def select_committed_files(spark: SparkSession, listing: FileListing) -> FileListing:
    """Drop a Structured Streaming sink's uncommitted files, and refuse the files of a Delta, Hudi or Iceberg table."""
    uncommitted: dict[DataFile, None] = {}
    for root, log_name, files in (*_find_local_logs(listing.files), *_find_remote_logs(spark, listing.files)):
        if log_name == _SINK_LOG:
            # Given the root directory of a sink, Spark lists the files in its log. Their names hold a UUID, so unlike
            # the logged paths they identify the files of a sink that has been moved.
            committed = spark.read.format("binaryFile").load(to_spark_uri(root)).inputFiles()
            committed_names = set(map(posixpath.basename, committed))
            parts = (file for file in files if file.name.startswith("part-"))
            uncommitted |= dict.fromkeys(file for file in parts if file.name not in committed_names)
        elif any(file.name.endswith((".parquet", ".orc")) for file in files):
            raise InputError(f"{root} is a table with a log ({log_name}). Give its name in the catalog.")
    files = [file for file in listing.files if file not in uncommitted]
    return FileListing(tuple(files), (*listing.skipped_paths, *map(str, uncommitted)))


def _find_local_logs(files: Sequence[DataFile]) -> Iterator[tuple[str, str, list[DataFile]]]:
    """Yield the root directory, name and data files of each log in an ancestor directory of `files`."""
    files_by_ancestor: dict[Path, list[DataFile]] = {}
    for file in files:
        for ancestor in file.local.resolve().parents if file.local else ():
            files_by_ancestor.setdefault(ancestor, []).append(file)
    for ancestor, descendants in files_by_ancestor.items():
        for pattern in (_SINK_LOG, *_TABLE_LOG_GLOBS):
            with suppress(PermissionError):
                if any(ancestor.glob(pattern)):
                    yield str(ancestor), pattern.partition("/")[0], descendants


def _find_remote_logs(spark: SparkSession, files: Sequence[DataFile]) -> Iterator[tuple[str, str, list[DataFile]]]:
    """As `_find_local_logs`, with one glob for each directory level."""
    remote_files = [file for file in files if not file.local]
    directories = {f"{_get_table_root(file)}/" for file in remote_files}
    if not directories:
        return
    common = os.path.commonprefix(list(directories)).split("/")[:-1]  # noqa: RUF071
    depth = max(directory.count("/") for directory in directories)
    segments = [*map(escape_glob, common), *["*"] * (depth - len(common))]
    logs: set[tuple[str, str]] = set()
    for length in range(3 if common[1:2] == [""] else 1, depth + 1):
        pattern = "/".join([*segments[:length], "{" + ",".join(_TABLE_LOG_GLOBS) + "}"])
        # No match is an error in Spark, and credentials often do not cover the ancestors of the input.
        with suppress(*SPARK_ERRORS):
            uris = spark.read.format("binaryFile").load(pattern, recursiveFileLookup=True).inputFiles()
            logs.update((match[1], match[2]) for uri in uris if (match := _LOG_FILE.fullmatch(unquote(uri))))
    # Spark hides the files of a sink's log from every listing, so only the directory's existence can be tested.
    for root in {_get_table_root(file) for file in remote_files if file.name.startswith("part-")}:
        with suppress(*SPARK_ERRORS):
            spark.read.format("binaryFile").load(f"{escape_glob(root)}/{_SINK_LOG}").inputFiles()
            logs.add((root, _SINK_LOG))
    for root, log_name in sorted(logs):
        if descendants := [file for file in remote_files if file.uri.startswith(f"{root}/")]:
            yield root, log_name, descendants


def _get_table_root(file: DataFile) -> str:
    return _PARTITION_DIRECTORIES.sub("", posixpath.dirname(file.uri))
