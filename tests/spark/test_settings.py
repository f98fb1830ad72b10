"""Session settings and time zones."""

from pathlib import Path
from types import SimpleNamespace
from zoneinfo import available_timezones

import pandas as pd
import pytest
from pyspark.errors import PySparkException

from tsum_spark import InputError, explain, generalize, load, summarize, watch
from tsum_spark.cli.main import main
from tsum_spark.spark.exceptions import SPARK_ERRORS
from tsum_spark.spark.session_checks import check_settings
from tsum_spark.spark.settings import apply_default_conf, get_conf, override_conf

STORED = Path(__file__).parents[1] / "stored_format" / "release_0_1_0"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("spark.sql.legacy.timeParserPolicy", "legacy"),
        ("spark.sql.parser.escapedStringLiterals", "true"),
        ("spark.sql.timestampType", "TIMESTAMP_NTZ"),
        ("spark.sql.parser.quotedRegexColumnNames", "true"),
        ("spark.sql.legacy.interval.enabled", "true"),
    ],
)
def test_unsupported_setting_is_refused_by_name_at_every_entry_point(spark, capsys, name, value):
    table, result = spark.range(3), load(STORED / "summary")
    entry_points = [
        lambda: summarize(pd.DataFrame({"id": [1]})),
        lambda: explain(table, table),
        lambda: generalize(table, columns=["id"]),
        lambda: watch(table, "id"),
        lambda: watch(STORED / "clicks.csv", "click_time"),
        lambda: result.label(table),
        lambda: result.with_evidence(table),
    ]
    with override_conf(spark, name, value):
        for entry_point in entry_points:
            with pytest.raises(InputError, match=name):
                entry_point()
        assert main(["label", str(STORED / "summary"), str(STORED / "clicks.csv")]) == 2
    assert name in capsys.readouterr().err


def test_unreadable_settings_are_skipped_and_the_rest_checked():
    def get_setting(name, default):
        if name != "spark.sql.timestampType":
            raise PySparkException("CONFIG_NOT_AVAILABLE")
        return "TIMESTAMP_NTZ"

    with pytest.raises(InputError, match="timestampType"):
        check_settings(SimpleNamespace(conf=SimpleNamespace(get=get_setting)))


def test_optional_settings_are_skipped_where_the_platform_refuses_them(spark):
    static_name, name = "spark.sql.warehouse.dir", "spark.sql.files.openCostInBytes"
    original = get_conf(spark, static_name)
    with override_conf(spark, static_name, "elsewhere"), apply_default_conf(spark, {name: 7}):
        assert (get_conf(spark, static_name), get_conf(spark, name)) == (original, "7")
    assert get_conf(spark, name) is None


@pytest.mark.skipif("Factory" not in available_timezones(), reason="needs a zone that Python has and Java lacks")
def test_time_zone_that_java_lacks_is_refused(spark):
    table = spark.range(100).selectExpr("timestamp_seconds(id * 3600) AS time")
    with pytest.raises(SPARK_ERRORS, match="Factory"):
        summarize(table, timezone="Factory")
    assert summarize(table, timezone="Asia/Kolkata").rows == 100
