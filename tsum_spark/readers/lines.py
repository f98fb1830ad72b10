"""Text files as lines: all of them in Spark, and the first few on the driver."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import broadcast, expr
from pyspark.sql.types import StringType, StructField, StructType

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers import limits, local_text
from tsum_spark.readers.csv.syntax import BOM
from tsum_spark.readers.listing import DataFile, normalize_uri
from tsum_spark.readers.spark_reader import JAVA_CHARSETS_CONF, FileLoader
from tsum_spark.spark.settings import is_spark_3
from tsum_spark.spark.sql import replace_invalid_utf8, to_sql_literal

LINE_COLUMN = "_line"
FILE_COLUMN = "_file"
LINE_NUMBER_COLUMN = "_number"
# Spark removes the byte order mark at the start of a file, but not those of files that were concatenated.
STRIP_BOM_SQL = f"IF(startswith({LINE_COLUMN}, '{BOM}'), substring({LINE_COLUMN}, 2), {LINE_COLUMN})"

_OFFSET_COLUMN = "_offset"
_MAX_HEAD_LINES = 120
_MAX_TOTAL_HEAD_LINES = 200_000
# Java knows Python's other names for encodings.
_JAVA_CHARSET_NAMES = {"cp932": "MS932", "cp949": "MS949", "cp950": "MS950", "mac-roman": "MacRoman"}


@dataclass(frozen=True)
class TextFiles:
    """Files in one encoding, with a known byte order."""

    spark: SparkSession
    files: Sequence[DataFile]
    encoding: str

    @classmethod
    def from_files(cls, spark: SparkSession, files: Sequence[DataFile], encoding: str) -> "TextFiles":
        for file in files:
            if file.compression and not file.uri.endswith(file.compression) and is_spark_3(spark):
                raise InputError(f"{file}: Spark 3 unpacks a file only if it ends in .{file.compression}. Rename it.")
        local_text.check_line_lengths(files)
        if encoding in ("utf-16", "utf-32"):
            _, start = next(read_head_bytes(spark, files[:1]))
            encoding += "-be" if start.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)) else "-le"
        if encoding != "utf-8":
            spark.conf.set(JAVA_CHARSETS_CONF, "true")
        return cls(spark, files, encoding)

    @property
    def charset(self) -> str:
        return _JAVA_CHARSET_NAMES.get(self.encoding, re.sub(r"-([lb]e)$", r"\1", self.encoding))

    @property
    def is_wide(self) -> bool:
        """Whether a line end is other than its byte in ASCII."""
        return self.encode_line_end("\n") != "\n"

    @property
    def undecodable_sql(self) -> str:
        """Decoding puts U+FFFD for bad bytes. In UTF-8 one that the file itself holds can be told from those."""
        if self.encoding == "utf-8":
            return f"{replace_invalid_utf8(LINE_COLUMN)} != {LINE_COLUMN}"
        return f"contains({LINE_COLUMN}, '\ufffd')"

    def encode_line_end(self, line_end: str) -> str:
        return line_end.encode(self.encoding).decode("ascii")

    def read_lines(self, end: str | None = None) -> DataFrame:
        """Each line, its file and split, and the partition columns. By default CR, LF and both end a line."""
        if end is None and self.is_wide:
            return strip_line_ends(self.read_lines("\n"))
        return self._read_decoded({"lineSep": self.encode_line_end(end)} if end else {})

    def read_whole_files(self) -> DataFrame:
        return self._read_decoded({"wholetext": "true"})

    def read_heads(self) -> Iterator[tuple[DataFile, str]]:
        """The first lines of each file. Bad bytes pass here, as they are counted with those of the other lines."""
        for file, start in read_head_bytes(self.spark, self.files, self.encode_line_end("\n")):
            text = start.decode(self.encoding, errors="replace").removeprefix(BOM)
            if re.match(r"[^\n]*\x00", text):
                raise InputError(f"{file} is not {self.encoding.upper()} text. {format_encoding_hint()}")
            if len(start) > limits.MAX_ROW_BYTES and not re.search(r"[\r\n].", text):
                raise limits.make_row_length_error(str(file))
            yield file, text

    def _read_decoded(self, options: dict[str, str]) -> DataFrame:
        raw = _read_raw_text(self.spark, self.files, options)
        text = f"replace(decode(CAST({LINE_COLUMN} AS BINARY), {to_sql_literal(self.charset)}), '{BOM}', '')"
        return raw if self.encoding == "utf-8" else replace_line_column(raw, text)


def format_encoding_hint() -> str:
    return f"Name its encoding with {format_option('encoding')}, such as windows-1252 or utf-16."


def strip_line_ends(lines: DataFrame) -> DataFrame:
    """Cutting at one half of CR LF leaves the other."""
    has_ends = f"endswith({LINE_COLUMN}, '\\r') OR startswith({LINE_COLUMN}, '\\n')"
    return replace_line_column(lines, f"IF({has_ends}, trim(BOTH '\\r\\n' FROM {LINE_COLUMN}), {LINE_COLUMN})")


def replace_line_column(lines: DataFrame, sql: str) -> DataFrame:
    return lines.withColumn(LINE_COLUMN, expr(sql))


def add_line_numbers(lines: DataFrame) -> DataFrame:
    """Number the lines of each file without a shuffle: ids are consecutive in a split, whose lines are counted."""
    if LINE_NUMBER_COLUMN in lines.columns:
        return lines
    with_ids = lines.selectExpr("*", "monotonically_increasing_id() AS _id")
    running_count = f"sum(size) OVER (PARTITION BY {FILE_COLUMN} ORDER BY {_OFFSET_COLUMN})"
    splits = with_ids.groupBy(FILE_COLUMN, _OFFSET_COLUMN).agg(expr("count(*) AS size"), expr("max(_id) AS last_id"))
    shifts = broadcast(splits.selectExpr(FILE_COLUMN, _OFFSET_COLUMN, f"{running_count} - last_id AS _shift"))
    return (
        with_ids.join(shifts, [FILE_COLUMN, _OFFSET_COLUMN])
        .withColumn(LINE_NUMBER_COLUMN, expr("_id + _shift"))
        .drop("_id", "_shift", _OFFSET_COLUMN)
    )


def read_head_bytes(
    spark: SparkSession, files: Sequence[DataFile], end: str = "\n"
) -> Iterator[tuple[DataFile, bytes]]:
    """Local files cost no Spark job, and all others one between them."""
    remote_files = [file for file in files if not local_text.can_open_locally(file)]
    fetched = _fetch_first_lines(spark, remote_files, end) if remote_files else {}
    for file in files:
        yield file, end.encode().join(fetched[file]) if file in fetched else local_text.read_local_head(file)


def _fetch_first_lines(spark: SparkSession, files: Sequence[DataFile], end: str) -> dict[DataFile, list[bytes]]:
    max_lines = max(10, min(_MAX_HEAD_LINES, _MAX_TOTAL_HEAD_LINES // len(files)))
    lines = _read_raw_text(spark, files, {"lineSep": end}).where(f"{_OFFSET_COLUMN} = 0")
    if len(files) > 1:
        lines = add_line_numbers(lines).where(f"{LINE_NUMBER_COLUMN} <= {max_lines}").orderBy(LINE_NUMBER_COLUMN)
    line_start = f"substring(CAST({LINE_COLUMN} AS BINARY), 1, {limits.MAX_ROW_BYTES + 1})"
    rows = lines.limit(max_lines * len(files)).selectExpr(FILE_COLUMN, line_start).collect()
    lines_by_location = defaultdict(list)
    for uri, line in rows:
        lines_by_location[normalize_uri(uri)].append(bytes(line))
    return {file: lines_by_location[file.location] for file in files}


def _read_raw_text(spark: SparkSession, files: Sequence[DataFile], options: dict[str, str]) -> DataFrame:
    split = [f"_metadata.file_path AS {FILE_COLUMN}", f"_metadata.file_block_start AS {_OFFSET_COLUMN}"]
    loader = FileLoader(spark, "text", options)
    return loader.load(files, StructType([StructField(LINE_COLUMN, StringType())]), extra_columns=split)
