"""Small files on a local disk, HDFS or an object store, each written whole or not at all."""

import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote, unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from tsum_spark.errors import InputError

PathOrUri: TypeAlias = str | os.PathLike[str]

_URI_REGEX = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:/")
_ARROW_SCHEMES = {"s3a": "s3", "s3n": "s3"}
# An object appears only once its upload is complete, while a rename there is a copy.
_OBJECT_STORES = ("s3", "gcs", "abfs")
_COPY_BUFFER_BYTES = 8 << 20


def to_local_path(path: PathOrUri) -> Path | None:
    """The path on this machine, or None for the URI of another file system."""
    text = os.fspath(path)
    if not _URI_REGEX.match(text):
        return Path(text).expanduser()
    return Path(unquote(re.sub(r"^file:(//[^/]*)?", "", text))) if text.startswith("file:") else None


def to_spark_uri(path: PathOrUri) -> str:
    """A path as Spark should be given it: a cluster would look for a bare one on its own file system."""
    local = to_local_path(path)
    return f"file://{local.absolute().as_posix()}" if local else os.fspath(path)


def join_path(base: PathOrUri, *parts: str) -> str:
    """Unlike pathlib, this keeps the `//` of a URI."""
    return posixpath.join(os.fspath(base), *parts)


def exists(path: PathOrUri) -> bool:
    with _open_file_system(path, "reach") as (file_system, inner_path):
        return bool(file_system.get_file_info(inner_path).type != fs.FileType.NotFound)


@contextmanager
def open_file(path: PathOrUri) -> Iterator[pa.NativeFile]:
    with (
        _open_file_system(path, "read") as (file_system, inner_path),
        file_system.open_input_file(inner_path) as file,
    ):
        yield file


def get_file_size(path: PathOrUri) -> int:
    with open_file(path) as file:
        return int(file.size())


def is_directory(path: PathOrUri) -> bool:
    with _open_file_system(path, "reach") as (file_system, inner_path):
        return bool(file_system.get_file_info(inner_path).type == fs.FileType.Directory)


def list_directory(path: PathOrUri) -> list[str]:
    """The sorted names in a directory; none if there is no such directory."""
    with _open_file_system(path, "list") as (file_system, inner_path):
        return sorted(
            entry.base_name for entry in file_system.get_file_info(fs.FileSelector(inner_path, allow_not_found=True))
        )


def list_file_versions(path: PathOrUri) -> dict[str, str]:
    """Each file below a directory, by its relative path, with a mark that changes when the file is written again."""
    with _open_file_system(path, "list") as (file_system, inner_path):
        entries = file_system.get_file_info(fs.FileSelector(inner_path, allow_not_found=True, recursive=True))
        files = (entry for entry in entries if entry.is_file)
        return {posixpath.relpath(file.path, inner_path): f"{file.mtime_ns}-{file.size}" for file in files}


def delete_path(path: PathOrUri) -> None:
    """Remove a file, or a directory with all in it, if it is there."""
    with _open_file_system(path, "delete") as (file_system, inner_path), suppress(FileNotFoundError):
        if file_system.get_file_info(inner_path).type == fs.FileType.Directory:
            file_system.delete_dir(inner_path)
        else:
            file_system.delete_file(inner_path)


def move_file(path: PathOrUri, target: PathOrUri) -> None:
    """Rename a file within its file system."""
    with _open_file_system(path, "move") as (file_system, inner_path):
        target_path = _resolve_file_system(target)[1]
        if file_system.type_name not in _OBJECT_STORES:
            file_system.move(inner_path, target_path)
            return
        # A move there is one copy request, which S3 limits to 5 GB. A stream is uploaded in parts.
        try:
            with (
                file_system.open_input_stream(inner_path, compression=None) as source,
                file_system.open_output_stream(target_path, compression=None) as destination,
            ):
                shutil.copyfileobj(source, destination, _COPY_BUFFER_BYTES)
        except BaseException:
            with suppress(OSError):
                file_system.delete_file(target_path)  # Closing the stream completed a partial object.
            raise
        file_system.delete_file(inner_path)


def read_bytes(path: PathOrUri) -> bytes:
    with open_file(path) as file:
        return bytes(file.read())


def read_text(path: PathOrUri) -> str:
    try:
        return read_bytes(path).decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (see byte {error.start:,}). Save it as UTF-8.") from None


def write_text(path: PathOrUri, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: PathOrUri, content: bytes) -> None:
    """Replace the file in one step, making its directories."""
    with _open_file_system(path, "write") as (file_system, inner_path):
        if file_system.type_name in _OBJECT_STORES:
            _write_stream(file_system, inner_path, content)
            return
        directory = posixpath.dirname(inner_path)
        file_system.create_dir(directory)
        temporary_path = posixpath.join(directory, f".{uuid.uuid4().hex}.tmp")
        try:
            _write_stream(file_system, temporary_path, content)
            file_system.move(temporary_path, inner_path)
        except BaseException:
            # On HDFS, Arrow deletes the target before it renames, so the temporary file may be the only copy.
            if file_system.type_name != "hdfs":
                with suppress(OSError):
                    file_system.delete_file(temporary_path)
            raise


def _write_stream(file_system: fs.FileSystem, inner_path: str, content: bytes) -> None:
    with file_system.open_output_stream(inner_path, compression=None) as stream:
        stream.write(content)


@contextmanager
def _open_file_system(path: PathOrUri, verb: str) -> Iterator[tuple[fs.FileSystem, str]]:
    try:
        yield _resolve_file_system(path)
    except (OSError, pa.ArrowException) as error:
        number = getattr(error, "errno", None)
        raise InputError(f"Cannot {verb} {path}: {os.strerror(number) if number else error}.") from error


def _resolve_file_system(path: PathOrUri) -> tuple[fs.FileSystem, str]:
    if local := to_local_path(path):
        return fs.LocalFileSystem(), str(local.absolute())
    # Hadoop takes the path of a URI literally, and Arrow expects it escaped.
    uri = urlsplit(os.fspath(path), allow_fragments=False)
    if uri.scheme == "dbfs":
        raise OSError(f"dbfs: URIs are not supported here; use the mounted path, /dbfs{uri.path} or /Volumes/...")
    if uri.scheme == "hdfs" and not uri.netloc:
        return fs.HadoopFileSystem("default", port=0), uri.path  # the name node of `fs.defaultFS`
    scheme = _ARROW_SCHEMES.get(uri.scheme, uri.scheme)
    file_system, inner_path = fs.FileSystem.from_uri(
        f"{scheme}://{uri.netloc}{quote(uri.path)}" + (f"?{uri.query}" if uri.query else "")
    )
    return file_system, inner_path
