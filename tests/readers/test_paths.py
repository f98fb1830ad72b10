"""Files, directories, globs, partitions, other file systems and the catalog."""

import pytest
from pyarrow import fs

from tsum_spark import InputError, read_table
from tsum_spark.readers import storage
from tsum_spark.readers.tables import EmptyInputError
from tsum_spark.spark.settings import override_conf


def test_a_name_that_exists_is_no_glob_and_no_uri(read_as_lists, write):
    write("br1.csv", "a\nwrong\n")
    paths = [write(name, f"a\n{number}\n") for number, name in enumerate(["br[1].csv", "s p,%20#.csv", "t10:00.csv"])]
    assert sorted(read_as_lists(*paths)[1:]) == [["0"], ["1"], ["2"]]


def test_a_directory_is_read_to_any_depth_and_what_is_passed_over_is_named(read, write, tmp_path):
    for name, text in {"1.csv": "a\n1\n", "sub/2.csv": "a\n2\n", "_3.csv": "a\n3\n", "_SUCCESS": ""}.items():
        write(name, text)
    result = read(tmp_path, tmp_path / "[0-9].csv")
    assert sorted(row.a for row in result.frame.collect()) == ["1", "2"]
    assert result.warnings == (f"Passed over {tmp_path / '_3.csv'}: hidden, or not data.",)


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        ([], "clicks.csv", "no such file, directory or table"),
        ([], "*.csv", "no such file, directory or table"),
        ([], "", "has no rows"),
        (["_t.csv"], "_t.csv", "Rename it"),
        (["t.xls"], "t.xls", "xls files are not read"),
        (["1.csv", "2.jsonl"], "", "differ in format"),
        (["1.parquet", "_delta_log/0.json"], "", "name in the catalog"),
    ],
)
def test_paths_that_give_no_table_are_refused(read, write, tmp_path, names, given, message):
    for name in names:
        write(name, "a\n1\n")
    with pytest.raises(InputError, match=message):
        read(tmp_path / given)


@pytest.mark.parametrize(("suffix", "text"), [("csv", "a\n1\n"), ("jsonl", '{"a":1}\n')])
def test_partitions_that_are_rejected_are_never_opened(read_as_lists, write, tmp_path, suffix, text):
    write(f"day=01/at=03%3A00/part.{suffix}", text)
    write(f"day=02/at=__HIVE_DEFAULT_PARTITION__/part.{suffix}", b"\xff\0")
    assert read_as_lists(tmp_path, keep=lambda partition: partition["day"] == "01") == [
        ["a", "day", "at"],
        ["1", "01", "03:00"],
    ]
    offered = []
    with pytest.raises(EmptyInputError):
        read_as_lists(tmp_path, keep=offered.append)  # returns None, which rejects the partition
    assert offered == [{"day": "01", "at": "03:00"}, {"day": "02", "at": None}]


def test_a_directory_makes_no_column_if_the_path_names_it_or_the_file_has_it(read_as_lists, write, tmp_path):
    write("site=a/day=01/hour=03/part.csv", "day\n2026-03-01\n")
    assert read_as_lists(tmp_path / "site=a") == [["day", "hour"], ["2026-03-01", "03"]]


def test_another_file_system_is_listed_and_read_through_spark(spark, read_as_lists, write, tmp_path):
    write("day=01/s p.csv", "Title\na;b\n1;x\n")
    write("day=02/part.csv", "b,a\ny,2\n")
    with override_conf(spark, "fs.viewfs.mounttable.mounted.link./logs", tmp_path.as_uri()):
        assert read_as_lists("viewfs://mounted/logs") == [["a", "b", "day"], ["1", "x", "01"], ["2", "y", "02"]]
        assert read_as_lists("viewfs://mounted/logs/day=01/*.csv") == [["a", "b"], ["1", "x"]]
    with pytest.raises(InputError, match="No FileSystem for scheme"):
        read_as_lists("unheard-of://logs/clicks.csv")


def test_a_name_that_is_no_path_is_a_table_in_the_catalog(spark, read_as_lists):
    spark.sql("SELECT 7 AS a").createOrReplaceTempView("reader_clicks")
    assert read_as_lists("reader_clicks") == [["a"], [7]]
    with pytest.raises(InputError, match="Cannot read the table"):
        read_as_lists("reader_taps", format="table")


def test_read_table_takes_the_flags_of_the_jobs_and_warns_of_what_it_leaves_out(spark, write):
    path = write("t.csv", "1,x\n2\n3,z\n")
    with pytest.warns(UserWarning, match="Bad rows left out: 1"):
        assert read_table(spark, path, header=False, skip_bad_rows=True).count() == 2
    with pytest.raises(InputError, match="seperator"):
        read_table(spark, path, seperator=";")


def test_an_hdfs_uri_without_a_host_is_on_the_default_name_node(tmp_path, monkeypatch):
    def connect(host, port):
        assert (host, port) == ("default", 0)  # libhdfs then reads `fs.defaultFS`.
        return fs.LocalFileSystem()

    monkeypatch.setattr(fs, "HadoopFileSystem", connect)
    storage.write_text(f"hdfs://{tmp_path}/result.json", "{}")
    assert (tmp_path / "result.json").read_text() == "{}"
