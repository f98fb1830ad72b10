"""Reading parts of local text files on the driver, without a Spark job."""

import gzip
import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BufferedIOBase

from tsum_spark.errors import InputError
from tsum_spark.readers import limits
from tsum_spark.readers.listing import DataFile, are_small_local_files

_FRAME_SIGNATURES = (b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18", b"\xff\x06\x00\x00")
_BLOCK_BYTES = 32_768
_HEAD_LINE_COUNT = 20
_PROBE_INTERVAL_BYTES = 16_000_000


def can_open_locally(file: DataFile) -> bool:
    return file.local is not None and file.compression in (None, "gz")


def read_local_head(file: DataFile) -> bytes:
    with _open_local_file(file) as stream:
        return _read_lines(stream, _HEAD_LINE_COUNT)


def check_block_headers(files: Sequence[DataFile]) -> None:
    """Refuse LZ4 and Snappy files that are not in Hadoop's block format, which starts with two 32-bit lengths.

    Hadoop would take the header of any other format for a length, and allocate that many bytes.
    """
    for file in files:
        if file.local and file.compression in ("lz4", "snappy"):
            with file.local.open("rb") as stream:
                header = stream.read(8)
            if header[:4] in _FRAME_SIGNATURES or int.from_bytes(header[4:], "big") > file.local.stat().st_size:
                raise InputError(
                    f"{file} is not in Hadoop's {file.compression} block format, the only one that Spark reads. "
                    "Decompress it, or compress it with gzip."
                )


def check_line_lengths(files: Sequence[DataFile]) -> None:
    """Spark would run out of memory on such a line before it could measure it."""
    large_files = [file for file in files if can_open_locally(file) and not are_small_local_files([file])]
    with ThreadPoolExecutor() as threads:
        list(threads.map(_probe_line_length, large_files))


def _probe_line_length(file: DataFile) -> None:
    with _open_local_file(file) as stream:
        while text := _read_lines(stream, 1):
            if len(text) > limits.MAX_ROW_BYTES and not _count_line_ends(text):
                raise limits.make_row_length_error(str(file))
            if file.compression:
                stream.read(_PROBE_INTERVAL_BYTES)  # several times faster than gzip's `seek`
            else:
                stream.seek(_PROBE_INTERVAL_BYTES, os.SEEK_CUR)


def _read_lines(stream: BufferedIOBase, line_ends: int) -> bytes:
    text = stream.read(_BLOCK_BYTES)
    while _count_line_ends(text) < line_ends and len(text) <= limits.MAX_ROW_BYTES and (more := stream.read(len(text))):
        text += more
    return text


def _count_line_ends(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r")


@contextmanager
def _open_local_file(file: DataFile) -> Iterator[BufferedIOBase]:
    assert file.local
    try:
        with gzip.open(file.local) if file.compression else file.local.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {file}: {getattr(error, 'strerror', None) or error}.") from None
