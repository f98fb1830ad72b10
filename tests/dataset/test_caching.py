"""A job parses text input once."""

import os

import pytest

from tsum_spark import read_table
from tsum_spark.cli.inputs import open_input
from tsum_spark.cli.summarize import SummarizeArguments
from tsum_spark.dataset.caching import cache_if_text
from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.spark.precomputed import select_sql

CLICKS = "time,ip,os\n10/Mar/2026:19:00:05 +0500,10.0.0.7,iOS\n11/Mar/2026:00:00:00 +0000,10.0.1.0,Android\n"


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "clicks.csv"
    file.write_text(CLICKS)
    os.utime(file, (0, 0))  # An idle file is read in place.
    return file


def test_text_is_parsed_once_and_released_even_if_the_job_fails(spark, path):
    options = SummarizeArguments(inputs=str(path), where="os = 'iOS'")
    with pytest.raises(ZeroDivisionError), open_input(spark, options) as read:  # noqa: PT012
        frame = read.frame
        assert frame.count() == 1
        path.unlink()
        assert [row.ip for row in frame.collect()] == ["10.0.0.7"]
        raise ZeroDivisionError
    assert not frame.storageLevel.useDisk


def test_one_pass_checks_and_caches_a_log(spark, tmp_path):
    log = tmp_path / "access.log"
    log.write_text('192.0.2.1 - - [10/Mar/2026:19:00:05 +0500] "GET / HTTP/1.1" 200 5 "-" "UA"\n\ngarbage\n')
    os.utime(log, (0, 0))
    with open_input(spark, SummarizeArguments(inputs=str(log), skip_bad_rows=True)) as read:
        log.unlink()
        seconds = open_dataset(read.frame, HierarchyOptions()).get_time_scale("time").seconds
        assert list(map(tuple, select_sql(read.frame.drop("time"), "ip", seconds).collect())) == [
            ("192.0.2.1", 1773151205)
        ]
    assert (read.skipped_rows, read.is_text) == (1, False)


def test_passes_read_parsed_times_and_addresses_from_hidden_columns(spark, path):
    with cache_if_text(read_table(spark, path), HierarchyOptions()) as frame:
        dataset = open_dataset(frame, HierarchyOptions())
        expressions = dataset.get_time_scale("time").seconds, dataset.get_address_scale("ip").v4
        # Without the text columns, the expressions can only run if they were substituted.
        parsed = select_sql(frame.drop("time", "ip"), *expressions).collect()
    assert dataset.column_names == ["time", "ip", "os"]
    assert sorted(map(tuple, parsed)) == [(1773151205, 0x0A000007), (1773187200, 0x0A000100)]


def test_parquet_is_not_cached(spark, tmp_path):
    spark.range(1).write.parquet(str(tmp_path / "clicks.csv"))
    options = SummarizeArguments(inputs=str(tmp_path / "clicks.csv"))
    with open_input(spark, options) as read, cache_if_text(read.frame, HierarchyOptions()) as same_frame:
        assert not same_frame.storageLevel.useDisk
