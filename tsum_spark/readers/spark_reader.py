"""Passing listed files to one of Spark's readers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from tsum_spark.readers.input import union_by_name
from tsum_spark.readers.listing import DataFile, escape_glob
from tsum_spark.spark.settings import override_conf
from tsum_spark.spark.sql import quote_identifier, to_sql_literal

# These two stay on once a file has needed them, since its rows are read later.
JAVA_CHARSETS_CONF = "spark.sql.legacy.javaCharsets"
NANOSECONDS_AS_LONG_CONF = "spark.sql.legacy.parquet.nanosAsLong"

_PARALLEL_LISTING_CONF = "spark.sql.sources.parallelPartitionDiscovery.threshold"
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
        return self._load(files).schema

    def load(self, files: Sequence[DataFile], schema: StructType, extra_columns: Sequence[str] = ()) -> DataFrame:
        """The files' columns, their partition values as text, and the expressions in `extra_columns`."""
        column_names = {name.lower() for name in schema.names}
        has_name_conflict = any(key.lower() in column_names for file in files for key, _ in file.partition)
        batches = defaultdict(list)
        for file in files:
            batches[file.partition if has_name_conflict else (file.base, *dict(file.partition))].append(file)

        def load_batch(batch: Sequence[DataFile]) -> DataFrame:
            partition = {key: value for key, value in batch[0].partition if key.lower() not in column_names}
            if partition and not has_name_conflict:
                keys = [StructField(key, StringType()) for key in partition]
                frame = self._load(batch, StructType([*schema, *keys]), basePath=batch[0].base)
                return frame.selectExpr("*", *extra_columns)
            # Spark would let a directory's value replace the file's column of that name.
            constants = [f"string({to_sql_literal(partition[key])}) AS {quote_identifier(key)}" for key in partition]
            return self._load(batch, schema).selectExpr("*", *constants, *extra_columns)

        return union_by_name(list(map(load_batch, batches.values())))

    def _load(self, files: Sequence[DataFile], schema: StructType | None = None, **options: str) -> DataFrame:
        if any(file.local and ":" in file.local.name for file in files):
            options |= _NO_CHECKSUM_OPTIONS
        reader = self.spark.read.options(**self.options, **options, **STRICT_OPTIONS)
        # Given over 32 paths, Spark starts a task for each, which only pays on a remote store.
        serial_listing = override_conf(self.spark, _PARALLEL_LISTING_CONF, len(files) + 1)
        with serial_listing if all(file.local for file in files) else nullcontext():
            return reader.load([escape_glob(file.uri) for file in files], self.format, schema)
