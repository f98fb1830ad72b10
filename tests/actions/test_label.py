"""`result.label` and the `label` job."""

import csv
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks
from tsum_spark import InputError, load, summarize
from tsum_spark.cli.main import main
from tsum_spark.results.pattern import ColumnType


@pytest.fixture
def files(case, tmp_path):
    case.result.save(tmp_path / "result.json")
    (tmp_path / "log").mkdir()
    case.window.to_parquet(tmp_path / "log" / "clicks.parquet")
    return ["label", str(tmp_path / "result.json"), str(tmp_path / "log")]


def test_a_table_comes_back_as_the_same_kind_with_its_own_rows(case):
    table = case.window.iloc[::-1]
    expected = case.labels.iloc[::-1].where(case.labels.notna(), None)
    pd.testing.assert_frame_equal(case.result.label(table), table.assign(pattern_id=expected))
    assert case.result.label(pa.Table.from_pandas(table), "cause")["cause"].to_pylist() == expected.tolist()


def test_counts_equal_the_results_in_another_process_and_time_zone(spark, tmp_path):
    clicks = generate_clicks("2026-03-08", hours=24, per_hour=40)[["click_time", "ip", "os"]]
    clicks = inject_attacks(
        clicks, generate_attack(clicks, "2026-03-08 02:00", 60, 900, os="Linux").drop(columns="installed")
    )
    clicks.assign(click_time=clicks.click_time.dt.tz_localize("UTC")).to_parquet(tmp_path / "clicks.parquet")
    result = summarize(spark.read.parquet(str(tmp_path / "clicks.parquet")), timezone="America/New_York")
    assert any(condition.column == "click_time" for pattern in result.patterns for condition in pattern.conditions)
    result.save(tmp_path / "result.json")
    assert load(tmp_path) == result

    job = Path(__file__).parents[2] / "jobs" / "label.py"
    submit = (
        "--conf spark.sql.session.timeZone=Asia/Kolkata --driver-java-options -XX:TieredStopAtLevel=1 pyspark-shell"
    )
    done = subprocess.run(
        [sys.executable, job, "result.json", "clicks.parquet", "--out", "labelled", "--json"],
        cwd=tmp_path,
        env=os.environ | {"TZ": "Asia/Kolkata", "PYSPARK_SUBMIT_ARGS": submit},
        capture_output=True,
        check=True,
    )
    expected = {pattern.id: pattern.rows for pattern in result.patterns}
    assert pd.read_parquet(tmp_path / "labelled").pattern_id.value_counts().to_dict() == expected
    assert {pattern["id"]: pattern["rows"] for pattern in json.loads(done.stdout)["patterns"]} == expected


def test_patterns_of_invalid_clicks_count_what_leaks_past_the_filter(spark, tmp_path, capsys):
    accepted = generate_clicks("2026-03-08", hours=24, per_hour=40)
    farms = {"publisher": "pub-900", "slot": "video"}, {"publisher": "pub-901", "slot": "feed"}
    bots = inject_attacks(*(generate_attack(accepted, "2026-03-08", 1440, 500, **farm) for farm in farms))
    bots[150:].to_parquet(tmp_path / "invalid.parquet")
    inject_attacks(accepted, bots[:150]).to_csv(tmp_path / "accepted.csv", index=False)
    columns = ["--columns", "publisher,slot", "--no-report"]
    assert main(["summarize", str(tmp_path / "invalid.parquet"), *columns, "--out", str(tmp_path / "out")]) == 0
    capsys.readouterr()
    assert main(["label", str(tmp_path / "out" / "result.json"), str(tmp_path / "accepted.csv")]) == 0
    assert f"150 of {len(accepted) + 150:,} rows match a pattern." in capsys.readouterr().out


def test_a_code_matches_whether_it_is_text_or_a_number(spark, case):
    first = replace(case.result.patterns[1], conditions=case.result.patterns[1].conditions[:1], where="publisher = 7")
    result = replace(case.result, patterns=(first,), types=(ColumnType("publisher", "bigint"),))
    table = spark.sql("SELECT explode(array('7', 'seven')) AS publisher")
    assert [tuple(row) for row in result.label(table).collect()] == [("7", first.id), ("seven", None)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("'a' AS ip, 'b' AS publisher", "no column 'slot'"),
        ("'a' AS ip, 'b' AS publisher, 1.5D AS slot", "'slot' is double here, and was string"),
        ("'a' AS ip, 'b' AS publisher, 'c' AS slot, 1 AS Pattern_ID", "already has a column"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(spark, case, sql, message):
    with pytest.raises(InputError, match=message):
        case.result.label(spark.sql(f"SELECT {sql}"))


@pytest.mark.parametrize("out", ["log", "log/labelled", "log/clicks.parquet", "result.json", "."])
def test_the_job_overwrites_nothing(files, tmp_path, out):
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    assert main([*files, "--out", str(tmp_path / out)]) == 2
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_a_numbered_result_writes_that_findings_rows_alone(case, files, tmp_path):
    job, result, log = files
    assert main([job, f"{result}#2", log, "--out", str(tmp_path / "rows.parquet")]) == 0
    expected = case.window[case.labels == case.result.patterns[1].id]
    assert sorted(pd.read_parquet(tmp_path / "rows.parquet").ip) == sorted(expected.ip)


def test_csv_output_is_one_file_with_no_formula(case, files, tmp_path):
    cells = ['=HYPERLINK("x")', " two\nlines, ", "-5", "a;@b"]
    rows = case.window[case.labels.notna()].head(4).assign(os=cells, **{"=x": [[1]] * 4})
    rows.to_parquet(tmp_path / "log" / "clicks.parquet")
    assert main([*files, "--out", str(tmp_path / "out.csv")]) == 0
    with (tmp_path / "out.csv").open(newline="") as file:
        written = list(csv.DictReader(file))
    assert [row["os"] for row in written] == ["'" + cells[0], *cells[1:]]
    assert [(row["'=x"], row["pattern_id"]) for row in written] == [("[1]", label) for label in case.labels[rows.index]]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log", "out.csv", "result.json"]
