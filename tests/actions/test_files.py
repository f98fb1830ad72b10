"""Saved results and exports."""

import csv
import json
from dataclasses import replace

import pytest

from tsum_spark import InputError, load
from tsum_spark.report.exports import build_exclusion_file_names
from tsum_spark.report.spreadsheet import format_csv
from tsum_spark.results.exclusions import ExclusionList


def test_a_result_with_its_evidence_loads_as_it_was_saved(case, tmp_path):
    case.full.export(tmp_path)
    assert load(tmp_path / "result.json") == load(tmp_path) == case.full
    assert load(tmp_path).to_html() == (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 2, "kind": "summary"}', "has result format 2"),
        ('{"format": 1, "kind": "poem"}', "unknown kind 'poem'"),
        ('{"format": 1, "kind": "summary"}', "is damaged: rows"),
        ('{"format": 1, "ki', "not JSON"),
        ("[1]", "not a saved result"),
    ],
)
def test_a_file_that_is_no_result_of_this_format_is_refused(tmp_path, content, message):
    (tmp_path / "result.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "result.json")


def test_a_result_with_fields_of_a_later_version_still_loads(case, tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(case.result.to_dict() | {"added_later": 1}))
    assert load(tmp_path) == case.result


def test_the_sql_filters_select_each_pattern_and_the_clean_rows(case, tmp_path):
    case.full.export(tmp_path)
    filters = (tmp_path / "patterns.sql").read_text().split("\n\n")[1:]
    assert [case.frames[0].where(where).count() for where in filters] == [400, 300, len(case.window) - 700]


def test_the_csv_and_the_lists_hold_the_results_figures(case, tmp_path):
    case.full.export(tmp_path)
    patterns, publishers = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines(keepends=True)))
        for name in ("patterns.csv", "exclude-publisher.csv")
    )
    assert [(row["rows"], row["where"]) for row in patterns] == [(str(p.rows), p.where) for p in case.result.patterns]
    assert [(row["value"], row["block"]) for row in publishers] == [("pub-1", "no")]
    assert (tmp_path / "exclude-ip.txt").read_text() == "203.0.113.128/25\n203.0.113.0/26\n"
    assert not (tmp_path / "exclude-publisher.txt").read_text()


def test_a_second_run_removes_its_old_lists_and_no_other_file(case, tmp_path):
    (tmp_path / "exclude-mine.txt").write_text("kept")
    case.full.export(tmp_path)
    replace(case.full, exclusions=()).export(tmp_path)
    names = ["exclude-mine.txt", "patterns.csv", "patterns.sql", "report.html", "result.json"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names


def test_result_json_is_not_written_when_another_file_cannot_be(case, tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        case.full.export(tmp_path)
    assert not (tmp_path / "result.json").exists()


def test_a_columns_name_cannot_lead_out_of_the_directory():
    names = build_exclusion_file_names([ExclusionList(column=name) for name in ("../../x", "a b", "A/b")])
    assert names == ["exclude-_x", "exclude-a_b", "exclude-a_b.3"]


def test_no_cell_is_a_formula_and_numbers_stay_numbers():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=x", "  =x", "-1.5", "a=b", -3]
    [header, row] = csv.reader(format_csv(["=name"], [cells]).splitlines())
    assert header == ["'=name"]
    assert row == ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "'\t=x", "'  =x", "-1.5", "a=b", "-3"]


def test_block_formats_are_exported_for_addresses_and_removed_with_their_result(case, tmp_path):
    case.result.with_evidence(*case.frames, report=False, block="ip", block_format="nginx").export(tmp_path)
    assert "203.0.113.0/24 1;" in (tmp_path / "exclude-ip.nginx.conf").read_text()
    case.full.export(tmp_path)
    assert not (tmp_path / "exclude-ip.nginx.conf").exists()
