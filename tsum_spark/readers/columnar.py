"""Reading Parquet and ORC, whose files may differ in their columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr

from tsum_spark.errors import InputError
from tsum_spark.readers import limits, storage
from tsum_spark.readers.input import EmptyInputError, ReadResult, union_by_name
from tsum_spark.readers.listing import DataFile, format_first_and_count
from tsum_spark.readers.spark_reader import NANOSECONDS_AS_LONG_CONF, FileLoader
from tsum_spark.spark.exceptions import SPARK_ERRORS, format_root_cause
from tsum_spark.spark.settings import try_override_conf
from tsum_spark.spark.sql import quote_identifier, to_sql_literal

# Concurrent reads would otherwise infer a schema under each other's value of NANOSECONDS_AS_LONG_CONF.
_SCHEMA_LOCK = Lock()


def read_columnar(spark: SparkSession, files: Sequence[DataFile], format_name: str) -> ReadResult:
    loader = FileLoader(spark, format_name, {"mergeSchema": "true"})
    with _SCHEMA_LOCK:
        try:
            # Left on by an earlier read, this would read nanoseconds as plain integers.
            with try_override_conf(spark, NANOSECONDS_AS_LONG_CONF, False):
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


def _group_by_schema(files: Sequence[DataFile], spark_error: Exception) -> dict[pa.Schema, list[DataFile]]:
    """Read each footer on the driver. If one is unreadable there too, the error also gives `spark_error`."""
    groups = defaultdict(list)
    for file in files:
        try:
            with storage.open_file(file.local or file.uri) as opened:
                groups[pq.read_schema(opened).remove_metadata()].append(file)
        except InputError as error:
            raise InputError(f"{error} Spark reported: {format_root_cause(spark_error)}") from spark_error
    return groups


def _load_by_schema(loader: FileLoader, groups: dict[pa.Schema, list[DataFile]]) -> DataFrame:
    _check_types({schema: members[0] for schema, members in groups.items()})
    frames = []
    for schema, members in groups.items():
        with storage.open_file(members[0].local or members[0].uri) as opened:
            stored = pq.ParquetFile(opened).schema
        nanoseconds = {column.path for column in stored if "timeUnit=nanoseconds" in str(column.logical_type)}
        if nanoseconds:
            loader.spark.conf.set(NANOSECONDS_AS_LONG_CONF, "true")
        conversions = {
            field.name: expr(_build_microseconds_sql(field, quote_identifier(field.name), field.name, nanoseconds))
            for field in schema
        }
        frames.append(_load_merged(loader, members).withColumns(conversions))
    return union_by_name(frames)


def _build_microseconds_sql(field: pa.Field, sql: str, path: str, nanoseconds: set[str]) -> str:
    if pa.types.is_struct(field.type) and any(column.startswith(f"{path}.") for column in nanoseconds):
        members = (
            f"{to_sql_literal(member.name)}, "
            + _build_microseconds_sql(
                member, f"{sql}.{quote_identifier(member.name)}", f"{path}.{member.name}", nanoseconds
            )
            for member in field.type
        )
        return f"IF({sql} IS NULL, NULL, named_struct({', '.join(members)}))"
    if path not in nanoseconds:
        return sql
    micros = f"({sql} - pmod({sql}, 1000)) DIV 1000"
    if field.type.tz:
        return f"timestamp_micros({micros})"
    return f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + make_dt_interval(0, 0, 0, ({micros}) * 0.000001BD)"


def _check_types(schemas: dict[pa.Schema, DataFile]) -> None:
    """Spark would make numbers of text, or floats of integers, to give a column one type."""
    first: dict[str, tuple[pa.DataType, DataFile]] = {}
    for schema, file in schemas.items():
        for name, data_type in _iter_leaf_fields(schema):
            other, other_file = first.setdefault(name.lower(), (data_type, file))
            if _get_type_family(data_type) != _get_type_family(other):
                raise InputError(
                    f"Column {name!r} is {other} in {other_file} and {data_type} in {file}. Give it one type."
                )


def _iter_leaf_fields(fields: Sequence[pa.Field]) -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _iter_leaf_fields(field.flatten())
        elif not pa.types.is_null(field.type):
            yield field.name, field.type


def _get_type_family(data_type: pa.DataType) -> object:
    """Types of one family widen to each other without loss."""
    if pa.types.is_dictionary(data_type):
        return _get_type_family(data_type.value_type)
    if pa.types.is_timestamp(data_type):
        return "instant" if data_type.tz else "wall clock"
    if pa.types.is_large_string(data_type):
        return pa.string()
    return next(
        (test for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal) if test(data_type)),
        data_type,
    )
