"""Each figure means what its sentence says, and each condition selects the rows that were counted."""

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import types as T

from tsum_spark import explain
from tsum_spark.analyses.explain.headline import format_headline
from tsum_spark.dataset.outcome import build_conversions_sql
from tsum_spark.hierarchy.build import build_graphs
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.queries import TableQueries
from tsum_spark.inference.column_types import InferredTime
from tsum_spark.report.formatting import format_value
from tsum_spark.results.condition import Condition
from tsum_spark.results.explanation import Cause, Explanation, ExplanationRemainder
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.columns import resolve_columns

NULL_MARKERS = [None, "", " ", "-", "NULL", "None", "N/A", "NaN", "NaT", "\\N", "0", "0000-00-00 00:00:00"]


def build_cause(value, rows, baseline_rows, share):
    return Cause(
        id=value,
        conditions=(Condition("os", "os", "=", value),),
        where="TRUE",
        baseline_where="TRUE",
        matched_rows=rows,
        rows=rows,
        baseline_rows=baseline_rows,
        expected=baseline_rows,
        excess=rows - baseline_rows,
        lift=rows / baseline_rows,
        share=share,
        material=True,
    )


def build_explanation(direction, *causes):
    return Explanation(
        rows=1000 + sum(cause.rows for cause in causes),
        baseline_rows=1000 + sum(cause.baseline_rows for cause in causes),
        direction=direction,
        patterns=causes,
        rest=ExplanationRemainder(1000, 1000),
    )


def test_a_drop_larger_than_the_window_is_set_against_what_was_expected():
    result = build_explanation("down", build_cause("iOS", 100, 3000, 1.0))
    assert "had 100 rows, against 3,000 expected" in format_headline(result)


def test_long_values_that_differ_anywhere_print_differently():
    agent = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120 Safari/537.36"
    assert agent in format_value(agent)
    printed = {format_value("a" * index + "b" + "a" * (999 - index)) for index in range(1000)}
    assert len(printed) == 1000
    assert max(map(len, printed)) <= 250


@pytest.mark.parametrize(
    ("reading", "conversion"), [(InferredTime(), "09/03/2026 00:27"), (None, "2026-03-09"), (None, "1")]
)
def test_no_null_marker_is_a_conversion(spark, reading, conversion):
    values = [conversion, *NULL_MARKERS, "0001-01-01T00:00:00Z"]
    frame = spark.createDataFrame(pd.DataFrame({"installed": values}))
    sql = build_conversions_sql(ColumnRef("installed", "installed", T.StringType()), reading, None)
    assert [row[0] for row in frame.selectExpr(sql).collect()] == [1] + [0] * (len(values) - 1)


def test_an_epoch_of_zero_is_no_conversion(spark):
    frame = spark.sql("SELECT explode(array(1773000000D, 0D, -1D, double('NaN'), NULL)) AS installed")
    sql = build_conversions_sql(ColumnRef("installed", "installed", T.DoubleType()), InferredTime(), None)
    assert [row[0] for row in frame.selectExpr(sql).collect()] == [1, 0, 0, 0, 0]


def test_where_recounts_on_a_case_insensitive_column(spark):
    if spark.version < "4":
        pytest.skip("collations need Spark 4")
    ordinary = ["Android", "android", "iOS", "Linux", "Windows"] * 100
    window, baseline = (
        spark.createDataFrame(pd.DataFrame({"os": values})).selectExpr("collate(os, 'UTF8_LCASE') AS os")
        for values in (ordinary + ["android"] * 600, ordinary)
    )
    [cause] = explain(window, baseline).patterns
    assert (cause.conditions[0].value, cause.rows, window.where(cause.where).count()) == ("android", 700, 700)


def test_where_recounts_negative_zero_in_parquet(spark, tmp_path):
    ordinary = [-0.0, 1.0, 2.0, 3.0, 4.0] * 100
    pd.DataFrame({"bid": ordinary + [-0.0] * 600}).to_parquet(tmp_path / "window.parquet")
    window = spark.read.parquet(str(tmp_path / "window.parquet"))
    [cause] = explain(window, pd.DataFrame({"bid": ordinary})).patterns
    assert (cause.rows, window.where(cause.where).count()) == (700, 700)


def test_a_range_from_zero_selects_negative_zero_in_parquet(spark, tmp_path):
    pd.DataFrame({"bid": [-0.0, -1.5] * 100}).to_parquet(tmp_path / "bids.parquet")
    frame = spark.read.parquet(str(tmp_path / "bids.parquet"))
    [graph] = build_graphs(TableQueries(frame), resolve_columns(frame).usable, {}, HierarchyOptions({"bid": "number"}))
    assert frame.where(graph.scale.select_interval(0, 1).where).count() == 100


def test_a_single_ipv6_subnet_in_ipv4_traffic_is_a_cause(spark):
    rng = np.random.default_rng(0)
    ordinary = [f"10.{second}.{third}.1" for second, third in rng.integers(0, 256, (2000, 2))]
    bots = [f"2001:db8:1:2::{host:x}" for host in range(1, 601)]
    [cause] = explain(pd.DataFrame({"ip": ordinary[:1000] + bots}), pd.DataFrame({"ip": ordinary[1000:]})).patterns
    assert (cause.conditions[0].value, cause.rows) == ("2001:db8:1:2::/64", 600)
