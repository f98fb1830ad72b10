"""Getting a session, and transferring bounded tables to and from it through Arrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.serializers import ArrowStreamSerializer
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from tsum_spark.errors import InputError
from tsum_spark.spark.local_tables import cast_to_spark_types, from_pandas
from tsum_spark.spark.session_checks import check_settings
from tsum_spark.spark.settings import apply_default_conf
from tsum_spark.spark.strings import escape_invalid_strings

TableLike: TypeAlias = DataFrame | pd.DataFrame | pa.Table

_HAS_ARROW_API = hasattr(DataFrame, "toArrow")  # from Spark 4.0
_BATCH_ROWS = 10_000
_TUNING_CONF = {
    # The JVM does not compile methods above this size, and interprets them over ten times more slowly.
    "spark.sql.codegen.hugeMethodLimit": 8000,
    # Otherwise a costly subexpression of two conditions runs on every row, before the cheap tests that guard it.
    "spark.sql.subexpressionElimination.skipForShortcutExpr": True,
    # Otherwise a filter reads all its columns before its first condition, which doubles the time of a sample.
    "spark.sql.subexpressionElimination.filterExec.enabled": False,
    # Its cost grows exponentially with a projection's aliases: planning one sample of an access log took 14 s.
    "spark.sql.constraintPropagation.enabled": False,
    # Spark 4's default. In 3.5 a time that nearly fits its pattern raises an error, even in try_to_timestamp.
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
}


def get_session() -> SparkSession:
    """Return the active session or a new one, which runs on `local[*]` unless a master is configured."""
    return SparkSession.getActiveSession() or SparkSession.builder.appName("tsum-spark").getOrCreate()


def to_spark_frame(table: TableLike) -> DataFrame:
    """Convert `table` to a Spark DataFrame, and check its session's settings. Every entry point calls this."""
    if isinstance(table, pd.DataFrame):
        table = from_pandas(table)
    if isinstance(table, pa.Table):
        table = from_arrow(get_session(), table)
    # Connect's DataFrame is no subclass of the classic one in Spark 3.5.
    if not hasattr(table, "sparkSession"):
        raise InputError(f"A table must be a Spark or pandas DataFrame or an Arrow table, got {type(table).__name__}.")
    check_settings(table.sparkSession)
    return table


def from_arrow(spark: SparkSession, table: pa.Table) -> DataFrame:
    table = cast_to_spark_types(table)
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    if _HAS_ARROW_API:
        return spark.createDataFrame(table, schema)
    if isinstance(spark, SparkSession):
        return _stream_to_jvm(spark, table, schema)
    # Connect 3.5. Python objects, since pandas' own types would turn a missing integer into NaN and NaN into missing.
    return spark.createDataFrame(list(zip(*(column.to_pylist() for column in table.columns), strict=True)), schema)


def _stream_to_jvm(spark: Any, table: pa.Table, schema: StructType) -> DataFrame:
    """Use Spark 3.5's internal Arrow transfer, as its public one converts through pandas' lossy types."""
    jvm = spark._jvm
    batches = spark.sparkContext._serialize_to_jvm(
        table.to_batches(_BATCH_ROWS) or [pa.RecordBatch.from_pylist([], table.schema)],
        ArrowStreamSerializer(),
        jvm.PythonSQLUtils.readArrowStreamFromFile,
        lambda: jvm.ArrowIteratorServer(),
    )
    return DataFrame(jvm.PythonSQLUtils.toDataFrame(batches, schema.json(), spark._jsparkSession), spark)


def collect_arrow(frame: DataFrame) -> pa.Table:
    """Collect `frame` on the driver. The caller must bound its size."""
    return escape_invalid_strings(_collect_arrow(frame))


def _collect_arrow(frame: DataFrame) -> pa.Table:
    source: Any = frame
    with apply_default_conf(frame.sparkSession, _TUNING_CONF):
        if _HAS_ARROW_API:
            return source.toArrow()
        # Spark 3.5 labels instants with the session's zone, which would show in a condition's value.
        if hasattr(type(frame), "_to_table"):
            return cast_to_spark_types(source._to_table()[0])
        batches = source._collect_as_arrow()
        return (
            cast_to_spark_types(pa.Table.from_batches(batches))
            if batches
            else to_arrow_schema(frame.schema).empty_table()
        )


@contextmanager
def cache_temporarily(
    frame: DataFrame, level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER
) -> Iterator[DataFrame]:
    """Cache `frame` for the duration of the block, unless it is cached already or the platform forbids caching."""
    if frame.is_cached:
        yield frame
        return
    try:
        with apply_default_conf(frame.sparkSession, _TUNING_CONF):
            frame.persist(level)
    except PySparkException:
        yield frame
        return
    try:
        yield frame
    finally:
        frame.unpersist()
