"""Parquet and ORC."""

from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tsum_spark import InputError
from tsum_spark.readers.tables import EmptyInputError
from tsum_spark.times import UTC


@pytest.fixture
def write_parquet(write):
    def write_columns(name, **columns):
        path = write(name, b"")
        pq.write_table(pa.table(columns), path)
        return path

    return write_columns


def test_parquet_files_are_merged_by_name_and_integers_widen(write_parquet, read_as_lists, tmp_path):
    write_parquet("id=007/1.parquet", a=pa.array([1], pa.int32()), b=["x"])
    write_parquet("id=008/2.parquet", a=[2**40], c=["y"])
    assert read_as_lists(tmp_path) == [["a", "b", "id", "c"], [1, "x", "007", None], [2**40, None, "008", "y"]]


def test_a_column_of_text_here_and_numbers_there_is_refused(write_parquet, read, tmp_path):
    write_parquet("1.parquet", a=["007"])
    write_parquet("2.parquet", a=[7])
    with pytest.raises(InputError, match=r"'a' is STRING in .*1\.parquet and INT in .*2\.parquet"):
        read(tmp_path)


def test_nanoseconds_become_timestamps_in_every_read(write_parquet, read):
    moment = datetime(2026, 3, 8, 2, 30, 0, 123456)
    micros = round(moment.replace(tzinfo=UTC).timestamp() * 1e6)
    wall, instant = (pa.array([micros * 1000 + 789], pa.timestamp("ns", zone)) for zone in (None, "UTC"))
    path = write_parquet("t.parquet", wall=wall, event=pa.StructArray.from_arrays([instant], ["at"]), count=[5])
    for _ in range(2):
        assert tuple(read(path).frame.selectExpr("wall", "unix_micros(event.at)", "count").first()) == (
            moment,
            micros,
            5,
        )


def test_parquet_without_rows_or_without_its_footer_is_refused(write_parquet, read, write):
    with pytest.raises(EmptyInputError):
        read(write_parquet("empty.parquet", a=pa.array([], pa.int64())))
    with pytest.raises(InputError, match=r"Cannot read .*cut\.parquet"):
        read(write("cut.parquet", write_parquet("whole.parquet", a=[1]).read_bytes()[:-20]))


def test_orc_is_detected_from_its_content(spark, read_as_lists, write, tmp_path):
    spark.sql("SELECT 1 AS a, 'x' AS b").write.orc(str(tmp_path / "orc"))
    assert read_as_lists(write("000000_0", next(tmp_path.glob("orc/*.orc")).read_bytes())) == [["a", "b"], [1, "x"]]
