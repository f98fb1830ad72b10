"""Passes that run at the same time."""

from threading import Barrier, Event

import pytest

from tsum_spark import InputError
from tsum_spark.options import format_option, use_command_line_syntax
from tsum_spark.spark.concurrency import map_concurrently, run_concurrently
from tsum_spark.spark.settings import apply_default_conf, get_conf

TIMEOUT_SECONDS = 30


def test_calls_overlap_and_their_results_keep_the_order_of_the_arguments(spark):
    barrier = Barrier(2, timeout=TIMEOUT_SECONDS)

    def count_rows(start, stop):
        barrier.wait()
        return spark.range(start, stop).count()

    assert map_concurrently(spark, count_rows, [0, 5], [10, 8]) == [10, 3]


def test_the_first_calls_error_is_raised_even_if_the_second_fails_earlier(spark):
    second_failed = Event()

    def fail_first():
        second_failed.wait(TIMEOUT_SECONDS)
        raise InputError("first")

    def fail_second():
        second_failed.set()
        raise InputError("second")

    with pytest.raises(InputError, match="first"):
        run_concurrently(spark, [fail_first, fail_second])


def test_threads_inherit_the_job_properties_and_the_option_syntax(spark):
    context = spark.sparkContext
    context.setLocalProperty("spark.scheduler.pool", "reports")
    try:
        with use_command_line_syntax():
            results = map_concurrently(
                spark,
                lambda name: (context.getLocalProperty("spark.scheduler.pool"), format_option(name)),
                ["top", "window_time"],
            )
    finally:
        context.setLocalProperty("spark.scheduler.pool", None)
    assert results == [("reports", "--top"), ("reports", "--window-time")]


def test_a_default_setting_outlasts_an_earlier_block_that_also_applied_it(spark):
    name = "spark.sql.codegen.hugeMethodLimit"
    earlier = apply_default_conf(spark, {name: 8000})
    earlier.__enter__()
    with apply_default_conf(spark, {name: 8000}):
        earlier.__exit__(None, None, None)
        assert get_conf(spark, name) == "8000"
    assert get_conf(spark, name) is None
