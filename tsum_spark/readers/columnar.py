"""Reading Parquet and ORC, whose files may differ in their columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from threading import Lock
from typing import NamedTuple

import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from tsum_spark.errors import InputError
from tsum_spark.readers import limits, storage
from tsum_spark.readers.derived_columns import replace_field
from tsum_spark.readers.input import EmptyInputError, ReadResult, union_by_name
from tsum_spark.readers.listing import DataFile, format_first_and_count
from tsum_spark.readers.spark_reader import NANOSECONDS_AS_LONG_CONF, FileLoader
from tsum_spark.spark.exceptions import SPARK_ERRORS, format_root_cause
from tsum_spark.spark.settings import override_conf
from tsum_spark.spark.sql import quote_identifier

# Concurrent reads would otherwise infer a schema under each other's value of NANOSECONDS_AS_LONG_CONF.
_SCHEMA_LOCK = Lock()
# Types of one family widen to each other without loss. The keys are Parquet's logical types, or else physical ones.
_FAMILY_BY_TYPE = {"INT32": "INT", "INT64": "INT", "DOUBLE": "FLOAT", "INT96": "TIMESTAMP"}


class _StoredColumn(NamedTuple):
    path: str
    family: str
    physical_type: str
    logical_type: str


def read_columnar(spark: SparkSession, files: Sequence[DataFile], format_name: str) -> ReadResult:
    loader = FileLoader(spark, format_name, {"mergeSchema": "true"})
    with _SCHEMA_LOCK:
        try:
            # Left on by an earlier read, this would read nanoseconds as plain integers.
            with override_conf(spark, NANOSECONDS_AS_LONG_CONF, False):
                frame = _load_merged(loader, files)
        except SPARK_ERRORS as error:
            if format_name != "parquet":
                raise
            # Spark goes first because the driver may have no credentials for a remote store.
            frame = _load_by_schema(loader, _group_by_schema(files, error))
    if frame.isEmpty():
        raise EmptyInputError.from_source(format_first_and_count(files))
    return ReadResult(frame)


def _load_merged(loader: FileLoader, files: Sequence[DataFile]) -> DataFrame:
    schema = loader.infer_schema(files)
    limits.check_schema(schema, format_first_and_count(files))
    return loader.load(files, schema)


def _group_by_schema(
    files: Sequence[DataFile], spark_error: Exception
) -> dict[tuple[_StoredColumn, ...], list[DataFile]]:
    """Read each footer on the driver. If one is unreadable there too, the error also gives `spark_error`."""
    groups = defaultdict(list)
    for file in files:
        try:
            with storage.open_file(file.local or file.uri) as opened:
                groups[tuple(map(_describe_column, pq.ParquetFile(opened).schema))].append(file)
        except InputError as error:
            raise InputError(f"{error} Spark reported: {format_root_cause(spark_error)}") from spark_error
    return groups


def _describe_column(column: pq.ColumnSchema) -> _StoredColumn:
    logical_type = column.logical_type
    name = column.physical_type if logical_type.type == "NONE" else logical_type.type
    family = "TIMESTAMP_NTZ" if "isAdjustedToUTC=false" in str(logical_type) else _FAMILY_BY_TYPE.get(name, name)
    return _StoredColumn(column.path, family, column.physical_type, str(logical_type))


def _load_by_schema(loader: FileLoader, groups: dict[tuple[_StoredColumn, ...], list[DataFile]]) -> DataFrame:
    frames = []
    first_by_path: dict[str, tuple[str, DataFile]] = {}
    for columns, files in groups.items():
        # Spark would make numbers of text, or floats of integers, to give a column one type.
        for column in (column for column in columns if column.logical_type != "Null"):
            family, file = first_by_path.setdefault(column.path.lower(), (column.family, files[0]))
            if family != column.family:
                raise InputError(
                    f"Column {column.path!r} is {family} in {file} and {column.family} in {files[0]}. Give it one type."
                )
        nanosecond_columns = [column for column in columns if "timeUnit=nanoseconds" in column.logical_type]
        if nanosecond_columns:
            loader.spark.conf.set(NANOSECONDS_AS_LONG_CONF, "true")
        frames.append(reduce(_convert_nanoseconds, nanosecond_columns, _load_merged(loader, files)))
    return union_by_name(frames)


def _convert_nanoseconds(frame: DataFrame, column: _StoredColumn) -> DataFrame:
    """Cut a timestamp to microseconds. In an array or a map it stays an integer."""
    if re.search(r"\.(list|key_value)\.", column.path):
        return frame
    path = [column.path] if column.path in frame.columns else column.path.split(".")
    sql = ".".join(map(quote_identifier, path))
    micros = f"({sql} - pmod({sql}, 1000)) DIV 1000"
    wall_time = f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + make_dt_interval(0, 0, 0, ({micros}) * 0.000001BD)"
    return replace_field(frame, path, wall_time if column.family == "TIMESTAMP_NTZ" else f"timestamp_micros({micros})")
