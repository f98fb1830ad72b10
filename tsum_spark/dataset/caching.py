"""Caching parsed text, so that a job parses it only once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark import StorageLevel
from pyspark.sql import DataFrame

from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.spark.session import TableLike, cache_temporarily, to_spark_frame
from tsum_spark.spark.settings import apply_default_conf

_TEXT_FILE_REGEX = re.compile(r"[._](csv|tsv|json|jsonl|ndjson|log)\b[^/]*$", re.IGNORECASE)
_CACHE_CONF_PREFIX = "spark.sql.inMemoryColumnarStorage"
# A task that writes or reads a cache on disk holds 100 batches (spark.serializer.objectStreamReset). For an access log
# that is about 40 MB; with batches of 200,000 cells, two tasks on 3M lines exhausted the default heap.
_BATCH_CELLS = 25_000


@contextmanager
def mark_for_caching(frame: DataFrame, options: HierarchyOptions) -> Iterator[DataFrame]:
    """Yield `frame`, marked for caching with its parsed times and addresses in hidden columns."""
    frame = open_dataset(frame, options).precompute_scales().frame
    batch_rows = max(_BATCH_CELLS // len(frame.columns), 1)
    # Compression would take twice as long as splitting a log's lines. On disk, the cache leaves the heap free.
    settings = {f"{_CACHE_CONF_PREFIX}.batchSize": batch_rows, f"{_CACHE_CONF_PREFIX}.compressed": False}
    with apply_default_conf(frame.sparkSession, settings), cache_temporarily(frame, StorageLevel.DISK_ONLY) as cached:
        yield cached


@contextmanager
def cache_parsed_text(frame: DataFrame, options: HierarchyOptions) -> Iterator[DataFrame]:
    """Like `mark_for_caching`, but fill the cache at once."""
    with mark_for_caching(frame, options) as cached:
        # Otherwise the next `read_head` would parse the first partition alone, while the other cores wait.
        cached.count()
        yield cached


@contextmanager
def cache_if_text(table: TableLike, options: HierarchyOptions) -> Iterator[DataFrame]:
    """Yield `table` as a frame, through `cache_parsed_text` if it reads text files and the caller has not cached it."""
    frame = to_spark_frame(table)
    if frame is table and not frame.is_cached and any(map(_TEXT_FILE_REGEX.search, frame.inputFiles()[:1])):
        with cache_parsed_text(frame, options) as cached:
            yield cached
    else:
        yield frame
