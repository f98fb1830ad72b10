"""Passing listed files to one of Spark's readers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from tsum_spark.readers.input import union_by_name
from tsum_spark.readers.listing import DataFile, escape_glob
from tsum_spark.spark.settings import try_override_conf
from tsum_spark.spark.sql import quote_identifier, to_sql_literal

# These two stay on once a file has needed them, since its rows are read later.
JAVA_CHARSETS_CONF = "spark.sql.legacy.javaCharsets"
NANOSECONDS_AS_LONG_CONF = "spark.sql.legacy.parquet.nanosAsLong"

# These override the session's settings of the same names, which would drop rows without an error.
STRICT_OPTIONS = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
# Hadoop cannot form the name of the checksum file for a local name with a colon.
_NO_CHECKSUM_OPTIONS = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}


@dataclass(frozen=True)
class FileLoader:
    spark: SparkSession
    format: str
    options: Mapping[str, str] = field(default_factory=dict)

    def infer_schema(self, files: Sequence[DataFile]) -> StructType:
        with self._use_serial_listing(files):
            return self._load(files, None, {}).schema

    def load(self, files: Sequence[DataFile], schema: StructType, extra_columns: Sequence[str] = ()) -> DataFrame:
        """The files' columns, their partition values as text, and the expressions in `extra_columns`."""
        column_names = {name.lower() for name in schema.names}
        has_name_conflict = any(key.lower() in column_names for file in files for key, _ in file.partition)
        batches = defaultdict(list)
        for file in files:
            batches[file.partition if has_name_conflict else (file.base, *dict(file.partition))].append(file)
        load_batch = self._load_with_constants if has_name_conflict else self._load_with_partitions
        with self._use_serial_listing(files):
            return union_by_name([load_batch(batch, schema, extra_columns) for batch in batches.values()])

    def _load_with_partitions(
        self, files: Sequence[DataFile], schema: StructType, extra_columns: Sequence[str]
    ) -> DataFrame:
        keys = [StructField(key, StringType()) for key, _ in files[0].partition]
        frame = self._load(files, StructType([*schema, *keys]), {"basePath": files[0].base} if keys else {})
        return frame.selectExpr("*", *extra_columns) if extra_columns else frame

    def _load_with_constants(
        self, files: Sequence[DataFile], schema: StructType, extra_columns: Sequence[str]
    ) -> DataFrame:
        """Spark would let a directory's value replace the file's column of that name."""
        column_names = {name.lower() for name in schema.names}
        values = [
            f"CAST({to_sql_literal(value)} AS STRING) AS {quote_identifier(key)}"
            for key, value in files[0].partition
            if key.lower() not in column_names
        ]
        return self._load(files, schema, {}).selectExpr("*", *values, *extra_columns)

    def _load(
        self, files: Sequence[DataFile], schema: StructType | None, extra_options: Mapping[str, str]
    ) -> DataFrame:
        has_colon = any(file.local and ":" in file.local.name for file in files)
        reader = self.spark.read.options(
            **self.options, **extra_options, **STRICT_OPTIONS, **(_NO_CHECKSUM_OPTIONS if has_colon else {})
        )
        escaped_paths = [escape_glob(file.uri) for file in files]
        return reader.load(escaped_paths, self.format, schema)

    def _use_serial_listing(self, files: Sequence[DataFile]) -> AbstractContextManager[None]:
        """Given over 32 paths, Spark starts a task for each, which only pays on a remote store."""
        if not all(file.local for file in files):
            return nullcontext()
        return try_override_conf(self.spark, "spark.sql.sources.parallelPartitionDiscovery.threshold", len(files) + 1)
