"""Files on the driver's disk that stand in for an input file: its snapshot, or its unpacked content."""

import atexit
import itertools
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import quote

from pyspark.sql import SparkSession

from tsum_spark.readers.listing import NULL_PARTITION, DataFile
from tsum_spark.readers.storage import to_spark_uri

_FILE_NUMBERS = itertools.count()


def has_local_master(spark: SparkSession) -> bool:
    """Whether tasks can read the driver's temporary files."""
    return isinstance(spark, SparkSession) and str(spark.sparkContext.master).startswith("local")


def allocate_file(source: DataFile, name: str, member: str | None = None) -> tuple[DataFile, Path]:
    """The path has the partition directories of `source`, and none from `name`, which could lead anywhere."""
    root = _create_root()
    directories = (f"{_escape(key)}={_escape(value or NULL_PARTITION)}" for key, value in source.partition)
    path = root.joinpath(*directories, f"{next(_FILE_NUMBERS):06}-{re.sub(r'[^0-9A-Za-z.-]', '_', name)[-100:]}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return DataFile(to_spark_uri(path), path, to_spark_uri(root), source.partition, source.original_path, member), path


def _escape(text: str) -> str:
    """Spark decodes each %XX in a partition directory as one character, so only ASCII may be escaped."""
    return "".join(quote(character, "") if character.isascii() else character for character in text)


@cache
def _create_root() -> Path:
    """DataFrames read their files lazily, so the files last until the process exits."""
    root = tempfile.mkdtemp(prefix="tsum-spark-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return Path(root)
