"""Running independent passes at the same time, so that the driver plans one while the executors run another."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession

from tsum_spark.spark.settings import is_spark_3

ResultT = TypeVar("ResultT")


def map_concurrently(spark: SparkSession, function: Callable[..., ResultT], *iterables: Iterable[Any]) -> list[ResultT]:
    """Like `map`, through `run_concurrently`."""
    return run_concurrently(spark, [partial(function, *arguments) for arguments in zip(*iterables, strict=True)])


def run_concurrently(spark: SparkSession, calls: Sequence[Callable[[], Any]]) -> list[Any]:
    """Run the first of `calls` in this thread and each other in a new one. An error is raised after all have ended.

    The threads inherit the caller's job group, scheduler pool and context variables. On Spark Connect, whose
    sessions pass these on differently in each version, the calls run in turn.
    """
    if len(calls) < 2 or not isinstance(spark, SparkSession):
        return [call() for call in calls]
    # Unlike those of ThreadPoolExecutor, these threads are daemons, so an interrupt does not wait for them.
    with ThreadPool(len(calls) - 1) as pool:
        results = [pool.apply_async(copy_context().run, [_inherit_job_properties(spark, call)]) for call in calls[1:]]
        try:
            return [calls[0](), *(result.get() for result in results)]
        except Exception:
            for result in results:
                result.wait()
            raise


def _inherit_job_properties(spark: SparkSession, call: Callable[[], Any]) -> Any:
    decorator: Any = inheritable_thread_target if is_spark_3(spark) else inheritable_thread_target(spark)
    return decorator(call)
