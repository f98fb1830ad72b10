"""Detecting the format of files from their names, or else from the start of the first one."""

import re
from collections.abc import Sequence

from pyspark.sql import SparkSession

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers.csv.layout import infer_layout
from tsum_spark.readers.csv.syntax import BOM
from tsum_spark.readers.lines import read_head_bytes
from tsum_spark.readers.listing import DataFile
from tsum_spark.readers.local_text import check_block_headers
from tsum_spark.readers.logs.reader import is_log_head
from tsum_spark.readers.options import InputFormat, ReadOptions

_FORMAT_BY_SUFFIX: dict[str, InputFormat] = {
    **dict.fromkeys(("csv", "tsv", "psv", "tab"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    "orc": "orc",
}
_UNSUPPORTED_SUFFIX_REGEX = re.compile(r"\.(xlsb?|ods|tar(\.\w+)?|tgz|7z|rar|avro|feather)$", re.IGNORECASE)
# A time of day or an IPv4 address marks a log entry. No header has one.
_LOG_ENTRY_REGEX = re.compile(r"\d\d:\d\d:\d\d|\d+\.\d+\.\d+\.\d+")


def detect_format(spark: SparkSession, files: Sequence[DataFile], options: ReadOptions) -> InputFormat:
    if options.format not in ("parquet", "orc"):
        check_block_headers([file for file in files if not re.search(r"\.(parquet|orc)\b", file.name)])
    if options.format or options.log_format:
        return options.format or "log"
    file_by_format: dict[InputFormat, DataFile] = {}
    for file in files:
        if match := _UNSUPPORTED_SUFFIX_REGEX.search(file.name):
            raise InputError(f"{file}: {match[0]} files are not read. Give CSV, xlsx, JSON Lines, Parquet or ORC.")
        _, *suffixes = file.name.lower().split(".")
        if formats := [_FORMAT_BY_SUFFIX[suffix] for suffix in suffixes if suffix in _FORMAT_BY_SUFFIX]:
            file_by_format.setdefault(formats[-1], file)
    if len(file_by_format) > 1:
        raise InputError(
            f"{' and '.join(map(str, file_by_format.values()))} differ in format. "
            f"Choose files of one with a glob, or pass {format_option('format')}."
        )
    if file_by_format:
        return next(iter(file_by_format))
    heads = ((file, head) for file, head in read_head_bytes(spark, files[:10]) if head)
    return _detect_format_from_content(*next(heads, (files[0], b"")), options)


def _detect_format_from_content(file: DataFile, head: bytes, options: ReadOptions) -> InputFormat:
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"ORC") and b"\0" in head:
        return "orc"
    text = head.decode(options.encoding, errors="replace").removeprefix(BOM).lstrip()
    if re.match(r"(\[\s*)?\{", text):
        return "json"
    if is_log_head(text):
        return "log"
    # The CSV reader reports an empty file, and NUL bytes, which mean another encoding.
    if options.delimiter or options.names or not text or "\0" in text or _is_delimited_table(text, options):
        return "csv"
    raise InputError(
        f"{file} is not CSV, JSON Lines, or a log in a known format. It starts with {text.splitlines()[0][:100]!r}. "
        f"Give a log's nginx or Apache format string with {format_option('log_format')}. For a table, pass "
        f"{format_option('delimiter')}, {format_option('header', False)}, "
        f"or {format_option('format', 'csv')} if it has one column."
    )


def _is_delimited_table(text: str, options: ReadOptions) -> bool:
    layout = infer_layout(text, options)
    if layout is None or layout.width < 2:
        return False
    return not (options.header and _LOG_ENTRY_REGEX.search(layout.rows[0].text))
