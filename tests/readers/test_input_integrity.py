"""Inputs that could lose or duplicate rows: transaction logs, live files, corrupt files and session settings."""

import os
import shutil
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import AnalysisException

from tsum_spark import InputError
from tsum_spark.cli.inputs import open_input
from tsum_spark.cli.outputs import emit_result
from tsum_spark.readers import storage
from tsum_spark.readers.path_overlap import check_outside_input
from tsum_spark.spark.settings import override_conf

ENTRY = '10.0.0.1 - {} [10/Mar/2026:03:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "UA"\n'


@pytest.fixture
def remote_uri(spark, tmp_path):
    """`tmp_path` as the URI of a file system that only Spark can list."""
    host = f"mount{abs(hash(tmp_path))}"
    with override_conf(spark, f"fs.viewfs.mounttable.{host}.link./data", tmp_path.as_uri()):
        yield f"viewfs://{host}/data"


def test_uncommitted_files_of_a_streaming_sink_are_not_read(spark, read_as_lists, write, tmp_path, remote_uri):
    stream = spark.readStream.csv(str(write("source/1.csv", "1,1\n").parent), "a string, day string")
    writer = stream.writeStream.partitionBy("day").option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(str(tmp_path / "sink"), "json").awaitTermination()
    write("sink/day=1/part-00000-aborted.json", '{"a":"2"}\n')
    assert read_as_lists(tmp_path / "sink") == [["a", "day"], ["1", "1"]]
    assert read_as_lists(f"{remote_uri}/sink/day=1") == [["a"], ["1"]]
    assert read_as_lists((tmp_path / "sink").rename(tmp_path / "moved [1]")) == [["a", "day"], ["1", "1"]]


@pytest.mark.parametrize("log_file", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_paths_into_a_table_with_a_log_are_refused(read, write, tmp_path, remote_uri, log_file):
    write("t/day=1/1.parquet", "PAR1")
    write(f"t/{log_file}", "{}")
    for path in (tmp_path / "t/day=1", tmp_path / "t/*/*.parquet", f"{remote_uri}/t/day=1"):
        with pytest.raises(InputError, match="name in the catalog"):
            read(path)


def test_a_uri_with_one_slash_is_not_a_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert storage.to_spark_uri("hdfs:/x") == "hdfs:/x"
    with pytest.raises(InputError, match="/dbfs/x/result"):
        storage.write_text("dbfs:/x/result.json", "{}")
    assert not list(tmp_path.iterdir())


def test_an_output_directory_inside_the_input_is_refused():
    for output_directory, path in [("logs/out", "logs"), ("logs", "logs/*.csv"), ("s3://b/logs/out", "s3a://b/logs")]:
        options = SimpleNamespace(out=output_directory, inputs=[path])
        with pytest.raises(InputError, match="would change the input"), open_input(None, options):
            pass
    check_outside_input(".", ["patterns.csv"], ["clicks.csv", "logs"])
    check_outside_input("logs/out", ["patterns.csv"], ["logs/*.csv"])


@pytest.mark.parametrize(("name", "line"), [("access.log", ENTRY.format("-")), ("log.jsonl", '{"a":"xyz"}\n')])
def test_every_pass_sees_the_same_complete_lines_of_a_live_log(read, write, name, line):
    path = write(name, line * 2 + line[:-3])
    result = read(path)
    assert (result.frame.count(), result.skipped_rows) == (2, 0)
    assert result.warnings == (f"{path}: left out the last line, which is not completely written.",)
    path.write_text(line * 5)
    assert len(result.frame.collect()) == 2


def test_a_partial_last_row_of_a_growing_csv_is_left_out(read_as_lists, write, monkeypatch):
    path = write("live.csv", "a,b\n1,22\n3,4")
    copy_file = shutil.copyfile

    def copy_then_append(source, target):
        copy_file(source, target)
        path.write_text("a,b\n1,22\n3,44\n")

    monkeypatch.setattr(shutil, "copyfile", copy_then_append)
    assert read_as_lists(path) == [["a", "b"], ["1", "22"]]


def test_a_file_that_changes_between_passes_is_named(read, write):
    path = write("idle.csv", "a\n1\n")
    os.utime(path, (0, 0))
    result = read(path)
    path.write_text("a\n2\n")
    with pytest.raises(InputError, match=r"idle\.csv changed"):
        emit_result(None, None, result)


def test_a_user_name_may_hold_any_text(read, write):
    users = ["[", "a [1] b", "x [10/Mar/2020:00:00:00 +0000]", " ", "\\\u2028", '""']
    rows = read(write("access.log", "".join(map(ENTRY.format, users)))).frame.collect()
    assert [(row.user, row.time) for row in rows] == [(user, "10/Mar/2026:03:00:00 +0000") for user in users]


def test_a_corrupt_parquet_file_is_named_even_with_ignore_corrupt_files(spark, read, write, tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "1.parquet")
    write("2.parquet", (tmp_path / "1.parquet").read_bytes()[:-20])
    with override_conf(spark, "spark.sql.files.ignoreCorruptFiles", True):
        with pytest.raises(InputError, match=r"Cannot read \S*2\.parquet"):
            read(tmp_path)
        with pytest.raises(InputError, match="ignoreCorruptFiles"):
            read("clicks", format="table")


def test_overlapping_overrides_restore_the_original_setting(spark):
    name = "spark.sql.caseSensitive"
    first, second = override_conf(spark, name, "true"), override_conf(spark, name, "true")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert spark.conf.get(name) == "true"
    second.__exit__(None, None, None)
    assert spark.conf.get(name) == "false"


def test_a_platform_may_refuse_every_setting(spark, read_as_lists, write, remote_uri, monkeypatch):
    write("csv/1.csv", "a,b\n" + "1,x\n" * 200)
    write("csv/2.csv", "b,a\ny,2\n")
    json_path = write("t.jsonl", '[{"id":1}]\n{"ID":2}\n')
    spark.sql("SELECT 7 AS a").createOrReplaceTempView("restricted_clicks")

    get_setting = type(spark.conf).get

    def refuse_setting(self, key, *values):
        if "dataframe" in key.lower():  # PySpark itself reads these, to describe errors.
            return get_setting(self, key, *values)
        raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")

    for method in ("get", "set"):
        monkeypatch.setattr(type(spark.conf), method, refuse_setting)
    assert read_as_lists(f"{remote_uri}/csv") == [["a", "b"], *[["1", "x"]] * 200, ["2", "y"]]
    assert read_as_lists(json_path) == [["id"], ["1"], ["2"]]
    assert read_as_lists("restricted_clicks") == [["a"], [7]]


def test_an_lz4_frame_file_is_refused(read, write):
    with pytest.raises(InputError, match=r"t\.csv\.lz4 is not in Hadoop's lz4 block format"):
        read(write("t.csv.lz4", pa.compress(b"a\n1\n", "lz4", asbytes=True)))
