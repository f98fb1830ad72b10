"""From the paths that a user gives to the files that they stand for."""

import glob
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from tsum_spark.errors import InputError
from tsum_spark.readers import storage
from tsum_spark.spark.sql import quote_identifier

_COMPRESSIONS = ("gz", "bz2", "zst", "lz4", "snappy", "deflate")
# A generous guess at how much larger compressed text is when read.
_ASSUMED_COMPRESSION_RATIO = 50
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_HIDDEN_FILE_REGEX = re.compile(r"\..*|_[^=]*|.*\._COPYING_")
_MARKER_FILE_REGEX = re.compile(r"\..*|~\$.*|_(SUCCESS|temporary|started|committed|(common_|spark_)?metadata).*")
_DOCUMENT_FILE_REGEX = re.compile(r"(readme|license).*|.*\.(md|html|pdf|png|toml|ya?ml|py|sql|sh)", re.IGNORECASE)
_SCHEME_SEPARATOR_REGEX = re.compile(":/+")


@dataclass(frozen=True)
class DataFile:
    """`partition` holds the `key=value` directories between `base` and the file.

    A temporary file has the path or URI of its `source`. If that is an archive, `member` is its name there.
    """

    uri: str
    local: Path | None
    base: str
    partition: tuple[tuple[str, str | None], ...]
    source: str | None = None
    member: str | None = None

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def location(self) -> str:
        return _SCHEME_SEPARATOR_REGEX.sub(":/", self.uri, count=1)

    @property
    def compression(self) -> str | None:
        suffix = self.uri.rpartition(".")[2].lower()
        return suffix if suffix in _COMPRESSIONS else None

    @property
    def original_path(self) -> str:
        return self.source or str(self.local or self.uri)

    def __str__(self) -> str:
        path = self.original_path.removeprefix(f"{Path.cwd()}{os.sep}")
        return f"{path} ({self.member.rpartition('/')[2]})" if self.member else path


@dataclass(frozen=True)
class FileListing:
    files: tuple[DataFile, ...]
    skipped_paths: tuple[str, ...] = ()


def list_files(spark: SparkSession, path: str) -> FileListing | None:
    """None if there is no such path. Spark lists what is not on this machine, as it holds the credentials."""
    local = storage.to_local_path(path)
    if local and (matches := _expand_glob(local)):
        return _list_local(local, matches)
    try:
        uris = spark.read.format("binaryFile").load(path, recursiveFileLookup=True).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return None
        raise
    return FileListing(tuple(_build_data_file(unquote(uri), None, path) for uri in sorted(uris)))


def check_no_compressed_copy(files: Sequence[DataFile]) -> None:
    """Refuse files whose paths differ only in compression, as an interrupted log rotation leaves them."""
    file_by_path: dict[str, DataFile] = {}
    for file in files:
        path = posixpath.join(posixpath.dirname(file.original_path), file.member) if file.member else file.original_path
        other = file_by_path.setdefault(path.rpartition(".")[0] if file.compression else path, file)
        # Several archives may each have a member of one name.
        if other is not file and not (other.member and file.member):
            raise InputError(f"{file} may be a copy of {other}, whose rows would count twice. Choose one with a glob.")


def is_document_name(name: str) -> bool:
    return bool(_DOCUMENT_FILE_REGEX.fullmatch(name))


def escape_glob(path: str) -> str:
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def normalize_uri(reported: str) -> str:
    """The `location` of a file from the URI that Spark reports, which is escaped and has slashes of its own."""
    return _SCHEME_SEPARATOR_REGEX.sub(":/", unquote(reported), count=1)


def format_first_and_count(files: Sequence[object]) -> str:
    return str(files[0]) + (f" (and {len(files) - 1:,} more)" if len(files) > 1 else "")


def are_small_local_files(files: Sequence[DataFile], max_bytes: int = 1_000_000) -> bool:
    """Sizes are known of local files alone."""
    return sum(_estimate_unpacked_size(file.local) if file.local else max_bytes for file in files) < max_bytes


def is_total_size_below(paths: Sequence[str], max_bytes: int) -> bool:
    """Whether the paths are all on this machine, and unpack to less than `max_bytes`. It needs no session."""
    matches = [_expand_glob(local) if (local := storage.to_local_path(path)) else [] for path in paths]
    files = (file for match in chain(*matches) for file in chain([match], match.rglob("*")))
    sizes = (_estimate_unpacked_size(file) for file in files if file.is_file())
    return all(matches) and all(total < max_bytes for total in accumulate(sizes))


def _estimate_unpacked_size(path: Path) -> int:
    is_packed = path.suffix[1:].lower() in (*_COMPRESSIONS, "parquet", "orc", "avro", "zip", "xz", "xlsx")
    return path.stat().st_size * (_ASSUMED_COMPRESSION_RATIO if is_packed else 1)


def list_partition_columns(files: Sequence[DataFile], column_names: Sequence[str]) -> list[str]:
    """The keys of the files' directories as SQL, except those among the files' `column_names`."""
    existing = {name.lower() for name in column_names}
    keys = {key.lower(): key for file in files for key, _ in file.partition}
    return [quote_identifier(key) for lower, key in keys.items() if lower not in existing]


def _expand_glob(path: Path) -> list[Path]:
    """A name that exists is taken as it is, even if it would do as a glob."""
    if os.path.lexists(path):
        return [path]
    return [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207


def _list_local(input_path: Path, matches: Sequence[Path]) -> FileListing:
    files, skipped_paths = [], []
    is_literal = matches == [input_path]
    if is_literal and input_path.is_file() and _HIDDEN_FILE_REGEX.fullmatch(input_path.name):
        raise InputError(f"{input_path}: Spark does not read a file whose name starts with _ or a dot. Rename it.")
    for path in _walk_files(sorted(input_path.iterdir()) if is_literal and input_path.is_dir() else matches):
        if _MARKER_FILE_REGEX.fullmatch(path.name):
            continue
        if _HIDDEN_FILE_REGEX.fullmatch(path.name) or (path != input_path and is_document_name(path.name)):
            skipped_paths.append(str(path))
        elif path.is_file():
            absolute = Path(os.path.abspath(path))  # noqa: PTH100
            files.append(_build_data_file(storage.to_spark_uri(absolute), absolute, str(input_path.absolute())))
        else:
            raise InputError(f"{path} is not a regular file, which Spark needs in order to read it more than once.")
    return FileListing(tuple(files), tuple(skipped_paths))


def _walk_files(paths: Sequence[Path]) -> Iterator[Path]:
    """The files at or below the paths. A hidden directory stands for itself."""
    for path in paths:
        yield from (
            _walk_files(sorted(path.iterdir()))
            if path.is_dir() and not _HIDDEN_FILE_REGEX.fullmatch(path.name)
            else [path]
        )


def _build_data_file(uri: str, local: Path | None, input_path: str) -> DataFile:
    """As in Spark, a directory that the user's own path names makes no column."""
    named_keys = {directory.partition("=")[0] for directory in input_path.split("/") if "=" in directory}
    *directories, _ = uri.split("/")
    partition: list[tuple[str, str | None]] = []
    while directories:
        key, _, value = directories[-1].partition("=")
        if key and value and key not in named_keys:
            partition.insert(0, (unquote(key), None if value == NULL_PARTITION else unquote(value)))
        elif partition:
            break
        directories.pop()
    return DataFile(uri, local, "/".join(directories), tuple(partition))
