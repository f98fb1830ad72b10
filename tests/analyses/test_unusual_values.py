"""Values and column names that Spark accepts, and that Python or Spark's SQL parser mishandles."""

from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tsum_spark import explain, generalize, load, read_table, summarize
from tsum_spark.cli.main import main
from tsum_spark.times import UTC

STORED = Path(__file__).parents[1] / "stored_format" / "release_0_1_0"
FREQUENT_ROW = {
    "agent": b"caf\xe9",
    "day": 2_932_897,  # 10000-01-01
    "instant": 2_932_897 * 86_400 * 10**6,
    "local": -800_000 * 86_400 * 10**6,
    "${campaign}": "spring",
}
TYPES = {
    "agent": pa.string(),
    "day": pa.date32(),
    "instant": pa.timestamp("us", "UTC"),
    "local": pa.timestamp("us"),
    "${campaign}": pa.string(),
}


@pytest.fixture(scope="module")
def tables(spark, tmp_path_factory):
    """A window of 300 copies of FREQUENT_ROW among 200 other rows, and a baseline of those 200."""
    other_values = {
        "agent": [b"caf\xe8", b"caf\\xe9"] * 100,
        "${campaign}": ["summer", "winter"] * 100,
    }
    columns = {
        name: pa.array([value] * 300 + other_values.get(name, [20_000, 20_001] * 100))
        for name, value in FREQUENT_ROW.items()
    }
    columns["day"] = columns["day"].cast(pa.int32())
    table = pa.table({name: column.view(TYPES[name]) for name, column in columns.items()})
    directory = tmp_path_factory.mktemp("unusual_values")
    pq.write_table(table, directory / "window.parquet")
    pq.write_table(table[300:], directory / "baseline.parquet")
    return [read_table(spark, directory / name) for name in ("window.parquet", "baseline.parquet")]


def test_summary_of_unusual_values_is_saved_and_labels_its_rows(tables, tmp_path):
    window, _ = tables
    summarize(window, auto_hierarchies=False).with_evidence(window).export(tmp_path)
    result = load(tmp_path)
    pattern = result.patterns[0]
    values = {condition.column: condition.value for condition in pattern.conditions}
    assert values == {
        "agent": r"caf\xe9",
        "day": "+10000-01-01",
        "instant": "+10000-01-01 00:00:00+00:00",
        "local": "-0221-09-04 00:00:00",
        "${campaign}": "spring",
    }
    assert pattern.rows == result.label(window).where(f"pattern_id = '{pattern.id}'").count() == 300


@pytest.mark.parametrize("column", ["agent", "day", "${campaign}"])
def test_unusual_value_is_a_cause(tables, column):
    cause = explain(*tables, columns=[column], auto_hierarchies=False).patterns[0]
    assert cause.rows == tables[0].where(cause.where).count() == 300


def test_unusual_values_are_explained_with_automatic_hierarchies(tables):
    result = explain(*tables).with_evidence(*tables)
    assert result.patterns[0].rows == tables[0].where(result.patterns[0].where).count() == 300


def test_unusual_values_are_generalized(tables):
    assert generalize(tables[0], columns=["agent", "day", "${campaign}"]).rows == 500


def test_label_writes_timestamps_that_pyarrow_reads_unchanged(spark, tmp_path):
    times = [datetime(9999, 12, 31, tzinfo=UTC), datetime(1, 1, 2, tzinfo=UTC)]
    pq.write_table(pa.table({"ip": ["a", "b"], "seen": times}), tmp_path / "in.parquet")
    output = tmp_path / "out.parquet"
    assert main(["label", str(STORED / "explanation"), str(tmp_path / "in.parquet"), "--out", str(output)]) == 0
    assert pq.read_table(output)["seen"].to_pylist() == times
