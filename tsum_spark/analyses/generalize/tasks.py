"""The paper's Par_All_Gen: path combinations as Spark tasks."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from tsum_spark.core.generalize.all_gen import score_task
from tsum_spark.core.generalize.lattice import Int64Array, Lattice
from tsum_spark.core.generalize.measures import STATISTICS_DTYPE, StateScorer, StateStatistics
from tsum_spark.core.generalize.plan import RollupTask, plan_tasks
from tsum_spark.core.generalize.relation import SourceRelation
from tsum_spark.spark.session import collect_arrow

ArrowColumns: TypeAlias = list[pa.Array]

# Starting Python workers takes about a second, and scheduling a task some tens of milliseconds.
_MAX_SERIAL_SECONDS = 2.0
_SECONDS_PER_WORKER = 0.25
_MAX_CORES = 4096


def score_states(
    spark: SparkSession,
    source: SourceRelation,
    shape: tuple[int, ...],
    tasks: Sequence[RollupTask],
    scorer: StateScorer,
) -> StateStatistics:
    """Score the states of `tasks`: on the driver if there is one task, and otherwise on the executors."""
    if len(tasks) == 1:
        return score_task(source, shape, tasks[0], scorer)

    def score_serialized(task: RollupTask) -> Iterator[ArrowColumns]:
        yield [pa.array([score_task(source, shape, task, scorer).tobytes()])]

    results = collect_arrow(run_tasks(spark, tasks, score_serialized, pa.schema({"statistics": pa.binary()})))
    return np.frombuffer(b"".join(results["statistics"].to_pylist()), STATISTICS_DTYPE)


def plan_worker_tasks(
    spark: SparkSession, lattice: Lattice, states: Int64Array, source: SourceRelation, worker_count: int | None
) -> list[RollupTask]:
    """Plan tasks for `worker_count` workers; by default, for as many cores as the estimated work can use."""
    if worker_count is None:
        [serial_task] = plan_tasks(lattice, states, len(source))
        if serial_task.seconds < _MAX_SERIAL_SECONDS:
            return [serial_task]
        worker_count = min(_count_cores(spark), math.ceil(serial_task.seconds / _SECONDS_PER_WORKER))
    return plan_tasks(lattice, states, len(source), worker_count)


def run_tasks(
    spark: SparkSession,
    tasks: Sequence[RollupTask],
    run_task: Callable[[RollupTask], Iterable[ArrowColumns]],
    schema: pa.Schema,
) -> DataFrame:
    def process_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[ArrowColumns]:
        for index in (index for batch in batches for index in batch["id"].to_pylist()):
            yield from run_task(tasks[index])

    return map_batches(spark.range(len(tasks), numPartitions=len(tasks)), process_batches, schema)


def map_batches(
    frame: DataFrame, transform: Callable[[Iterable[pa.RecordBatch]], Iterable[ArrowColumns]], schema: pa.Schema
) -> DataFrame:
    """Apply `transform` on the executors. It may refer only to `core`, as they may lack the other dependencies."""

    def to_record_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.RecordBatch.from_arrays(columns, schema=schema) for columns in transform(batches))

    # Executors need not have this package, so its functions and classes are sent with the task.
    cloudpickle.register_pickle_by_value(import_module("tsum_spark"))
    return frame.mapInArrow(to_record_batches, from_arrow_schema(schema))


def _count_cores(spark: SparkSession) -> int:
    """Return the default parallelism. Connect does not expose it, but a range has that many partitions."""
    [(last_partition,)] = spark.range(_MAX_CORES).selectExpr("spark_partition_id()").tail(1)
    return int(last_partition) + 1
