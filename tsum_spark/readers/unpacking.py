"""Converting the files that Spark cannot open (zip, xz and xlsx) to temporary files that it can."""

import csv
import lzma
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from pyspark.sql import SparkSession

from tsum_spark.errors import InputError
from tsum_spark.readers import limits, storage
from tsum_spark.readers.listing import DataFile, FileListing, is_document_name
from tsum_spark.readers.options import ReadOptions
from tsum_spark.readers.temporary_files import allocate_file, has_local_master
from tsum_spark.readers.workbooks import read_sheet

_PACKED_SUFFIX_REGEX = re.compile(r"\.(zip|xz|xlsx|xlsm)$", re.IGNORECASE)
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
# Directories, and the metadata that macOS and Windows add to an archive.
_IGNORED_MEMBER_REGEX = re.compile(r"(.*/)?(__MACOSX/.*|\.[^/]*|_SUCCESS|Thumbs\.db|desktop\.ini|)")
_COPY_BUFFER_BYTES = 1 << 20
# zipfile raises RuntimeError for a password, and openpyxl KeyError or SyntaxError for a damaged workbook.
_UNPACK_ERRORS = (
    *(OSError, EOFError, RuntimeError, KeyError, SyntaxError, ValueError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def unpack_files(spark: SparkSession, files: Sequence[DataFile], options: ReadOptions) -> FileListing:
    """Replace each zip, xz or xlsx file among `files` by its content."""
    packed_files = [file for file in files if _PACKED_SUFFIX_REGEX.search(file.name)]
    if not packed_files:
        return FileListing(tuple(files))
    if not has_local_master(spark):
        raise InputError(
            f"{packed_files[0]} must be unpacked on the driver, whose disk only a local master can read. "
            "Convert it to CSV, plain or gzip."
        )
    unpacker = _Unpacker(options)
    unpacked_files = tuple(unpacked for file in files for unpacked in unpacker.unpack_file(file))
    return FileListing(unpacked_files, tuple(unpacker.skipped_paths))


@dataclass
class _Unpacker:
    options: ReadOptions
    skipped_paths: list[str] = field(default_factory=list)
    byte_count: int = 0

    def unpack_file(self, file: DataFile) -> list[DataFile]:
        if not (match := _PACKED_SUFFIX_REGEX.search(file.name)):
            return [file]
        suffix = match[0].lower()
        if file.member and suffix not in _WORKBOOK_SUFFIXES:
            raise InputError(f"{file} is an archive inside an archive. Extract it first.")
        with storage.open_file(file.local or file.uri) as stream:
            if not stream.size():
                return []
            try:
                if suffix in _WORKBOOK_SUFFIXES:
                    return [self._convert_workbook(file, stream)]
                if suffix == ".xz":
                    members = [self._write_member(file, file.name[: -len(suffix)], _decompress_xz(stream))]
                else:
                    members = list(self._extract_zip(file, stream))
            except InputError:
                raise
            except _UNPACK_ERRORS as error:
                raise InputError(f"Cannot unpack {file}: {str(error).rstrip('.')}.") from error
        return [unpacked for member in members for unpacked in self.unpack_file(member)]

    def _extract_zip(self, file: DataFile, stream: IO[bytes]) -> Iterator[DataFile]:
        with zipfile.ZipFile(stream) as archive:
            members = [info for info in archive.infolist() if not _IGNORED_MEMBER_REGEX.fullmatch(info.filename)]
            _check_unpacked_size(file, self.byte_count + sum(info.file_size for info in members))
            for info in members:
                if is_document_name(posixpath.basename(info.filename)):
                    self.skipped_paths.append(f"{file} ({info.filename})")
                    continue
                with archive.open(info) as content:
                    yield self._write_member(file, info.filename, iter(partial(content.read, _COPY_BUFFER_BYTES), b""))

    def _write_member(self, file: DataFile, member: str, blocks: Iterable[bytes]) -> DataFile:
        unpacked, path = allocate_file(file, posixpath.basename(member), member)
        with path.open("wb") as target:
            for block in blocks:
                self.byte_count += target.write(block)
                _check_unpacked_size(file, self.byte_count)
        return unpacked

    def _convert_workbook(self, file: DataFile, stream: IO[bytes]) -> DataFile:
        with zipfile.ZipFile(stream) as archive:
            _check_unpacked_size(file, self.byte_count + sum(info.file_size for info in archive.infolist()))
        sheet_name, rows, other_names = read_sheet(stream, self.options.sheet, str(file))
        self.skipped_paths += [f"the sheet {name!r} of {file}" for name in other_names]
        unpacked, path = allocate_file(file, "sheet.csv", f"{file.member or file.name}/{sheet_name}")
        with path.open("w", encoding=self.options.encoding, newline="") as target:
            writer = csv.writer(target, delimiter=self.options.delimiter or ",")
            for row in rows:
                self.byte_count += writer.writerow(row)
                _check_unpacked_size(file, self.byte_count)
        return unpacked


def _decompress_xz(stream: IO[bytes]) -> Iterator[bytes]:
    """Unlike `lzma.open`, go on after the zero bytes that may pad a stream, and fail on any other trailing bytes."""
    decompressor = lzma.LZMADecompressor()
    while block := stream.read(_COPY_BUFFER_BYTES):
        while block or not (decompressor.eof or decompressor.needs_input):
            if decompressor.eof:
                if not (block := block.lstrip(b"\0")):
                    break
                decompressor = lzma.LZMADecompressor()
            yield decompressor.decompress(block, _COPY_BUFFER_BYTES)
            block = decompressor.unused_data
    if not decompressor.eof:
        raise EOFError("it ends before the end of its last stream")


def _check_unpacked_size(file: DataFile, byte_count: int) -> None:
    if byte_count > limits.MAX_UNPACKED_BYTES:
        raise InputError(f"{file} is past the limit of {limits.MAX_UNPACKED_BYTES:,} unpacked bytes. Extract it first.")
