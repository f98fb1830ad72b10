"""Giving every pass the same rows: files that may be growing are copied, and other local files are checked."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from pyspark.sql import SparkSession

from tsum_spark.errors import InputError
from tsum_spark.readers import limits
from tsum_spark.readers.listing import DataFile, format_first_and_count
from tsum_spark.readers.temporary_files import allocate_file, has_local_master

# A large log is appended to often, and is costly to copy, so its idle timeout is shorter.
_LARGE_FILE_BYTES = 100_000_000
_LARGE_FILE_IDLE_SECONDS = 60
_SMALL_FILE_IDLE_SECONDS = 3600

FileVersion: TypeAlias = tuple[int, int]  # the size, and the time of modification in nanoseconds


@dataclass(frozen=True)
class Snapshot:
    """`file` is a private copy of the first `size` bytes of `source`. `partial_line` is an unterminated last line."""

    source: Path
    file: DataFile
    size: int
    partial_line: bytes

    def has_source_grown(self) -> bool:
        version = get_version(self.source)
        return version is not None and version[0] > self.size

    def remove_partial_line(self) -> None:
        os.truncate(str(self.file.local), self.size - len(self.partial_line))


def get_version(path: Path) -> FileVersion | None:
    """Return None if `path` does not exist."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


def record_versions(files: Sequence[DataFile]) -> dict[Path, FileVersion | None]:
    """Return the current version of each local file that is read in place."""
    return {file.local: get_version(file.local) for file in files if file.local and not file.source}


def check_unchanged(versions: Mapping[Path, FileVersion | None]) -> None:
    if changed := [path for path, version in versions.items() if get_version(path) != version]:
        raise InputError(
            f"{format_first_and_count(changed)} changed while it was being read. Run the job again, or on a copy."
        )


def snapshot_live_files(spark: SparkSession, files: Sequence[DataFile]) -> dict[DataFile, Snapshot]:
    """Copy each recently modified text file among `files`.

    Spark cannot stop reading at a byte offset, so only a copy hides appended lines. Only a local master can read it.
    """
    if not has_local_master(spark):
        return {}
    uncompressed = {file: file.local for file in files if file.local and not (file.compression or file.source)}
    return {file: _copy_file(file, path) for file, path in uncompressed.items() if _may_be_live(path)}


def _may_be_live(path: Path) -> bool:
    status = path.stat()
    timeout = _LARGE_FILE_IDLE_SECONDS if status.st_size > _LARGE_FILE_BYTES else _SMALL_FILE_IDLE_SECONDS
    return time.time() - status.st_mtime < timeout


def _copy_file(file: DataFile, source: Path) -> Snapshot:
    copy, target = allocate_file(file, file.name)
    try:
        shutil.copyfile(source, target)
    except OSError as error:
        target.unlink(missing_ok=True)
        raise InputError(f"Cannot read {source} into a snapshot in {target.parent}: {error.strerror}.") from error
    size = target.stat().st_size
    with target.open("rb") as stream:
        stream.seek(max(0, size - limits.MAX_ROW_BYTES))
        tail = stream.read()
    last_line_end = max(tail.rfind(b"\n"), tail.rfind(b"\r"))
    # NUL bytes mean UTF-16 or UTF-32, where a line end is not one byte.
    has_line_end = last_line_end >= 0 and b"\0" not in tail[last_line_end - 1 :]
    return Snapshot(source, copy, size, tail[last_line_end + 1 :] if has_line_end else b"")
