"""Directories in which a transaction log, not the listing, says which files hold the table's rows."""

import posixpath
import re
from collections import defaultdict

from pyspark.sql import SparkSession

from tsum_spark.errors import InputError
from tsum_spark.readers.listing import DataFile, FileListing, escape_glob
from tsum_spark.readers.storage import to_local_path, to_spark_uri
from tsum_spark.spark.exceptions import SPARK_ERRORS

_SINK_LOG = "_spark_metadata"
_TABLE_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")
_PARTITION_DIRECTORIES_REGEX = re.compile(r"(/[^/=]+=[^/]*)+$")


def select_committed_files(spark: SparkSession, listing: FileListing) -> FileListing:
    """Drop a Structured Streaming sink's uncommitted files, and refuse the files of a Delta, Hudi or Iceberg table."""
    files_by_ancestor = defaultdict(list)
    for file in listing.files:
        for ancestor in _list_ancestors(file):
            files_by_ancestor[ancestor].append(file)
    uncommitted: dict[DataFile, None] = {}
    for root, files in files_by_ancestor.items():
        if any(file.name.endswith((".parquet", ".orc")) for file in files) and _has_match(spark, root, *_TABLE_LOGS):
            raise InputError(f"{root} is a table with a transaction log. Give its name in the catalog.")
        parts = [file for file in files if file.name.startswith("part-")]
        if parts and _has_match(spark, root, _SINK_LOG):
            # Given the root directory of a sink, Spark lists the files in its log. Their names hold a UUID, so unlike
            # the logged paths they identify the files of a sink that has been moved.
            committed = spark.read.format("binaryFile").load(to_spark_uri(root)).inputFiles()
            committed_names = set(map(posixpath.basename, committed))
            uncommitted |= dict.fromkeys(file for file in parts if file.name not in committed_names)
    committed_files = tuple(file for file in listing.files if file not in uncommitted)
    return FileListing(committed_files, (*listing.skipped_paths, *map(str, uncommitted)))


def _list_ancestors(file: DataFile) -> list[str]:
    """On a remote store each directory costs requests, so `key=value` directories are left out there."""
    if file.local:
        return list(map(str, file.local.resolve().parents))
    segments = _PARTITION_DIRECTORIES_REGEX.sub("", posixpath.dirname(file.uri)).split("/")
    return ["/".join(segments[:length]) for length in range(3 if "://" in file.uri else 2, len(segments) + 1)]


def _has_match(spark: SparkSession, directory: str, *patterns: str) -> bool:
    """Whether any of the glob `patterns` matches in `directory`, which the credentials need not cover."""
    try:
        if local := to_local_path(directory):
            return any(any(local.glob(pattern)) for pattern in patterns)
        # Spark hides these names from its listings, but no match at all is an error.
        spark.read.format("binaryFile").load(f"{escape_glob(directory)}/{{{','.join(patterns)}}}").inputFiles()
    except (PermissionError, *SPARK_ERRORS):
        return False
    return True
