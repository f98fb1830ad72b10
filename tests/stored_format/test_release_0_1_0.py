"""What release 0.1.0 stored still labels its rows, and its history continues."""

import json
import shutil
from pathlib import Path

import pytest

from tsum_spark import load, read_table, watch

STORED = Path(__file__).parent / "release_0_1_0"
SPIKE_PERIOD = "history/2026-03-04T0000_1d"


@pytest.mark.parametrize("directory", ["summary", "explanation", SPIKE_PERIOD])
def test_result_labels_the_rows_that_it_counted(spark, directory):
    stored = json.loads((STORED / directory / "result.json").read_text())
    clicks = read_table(spark, STORED / "clicks.csv")
    window = clicks if directory == "summary" else clicks.where("click_time LIKE '2026-03-04%'")
    counts = dict(load(STORED / directory).label(window).groupBy("pattern_id").count().collect())
    assert counts == {pattern["id"]: pattern["rows"] for pattern in stored["patterns"]} | {None: stored["rest"]["rows"]}


def test_history_continues(spark, tmp_path):
    history = shutil.copytree(STORED / "history", tmp_path / "history")
    stored_index = json.loads((history / "index.json").read_text())

    period = watch(STORED / "clicks.csv", "click_time", period="1d", at="2026-03-06", out=history)

    cause = period.patterns[0]
    assert (period.status, cause.alarm, cause.baseline_rows) == ("spike", True, 0)
    assert (cause.state, cause.since) == ("recurring", "2026-03-03 00:00")
    assert cause.key == stored_index["causes"][0]["key"]
    statuses = [entry["status"] for entry in json.loads((history / "index.json").read_text())["periods"]]
    assert statuses == [*(entry["status"] for entry in stored_index["periods"]), period.status]
    [incident] = json.loads((history / "index.json").read_text())["incidents"]
    assert (incident["id"], incident["start"], incident["end"]) == (cause.incident, "2026-03-03 00:00", None)
    assert incident["size"] == 600


def test_stored_reason_keeps_its_meaning_in_the_headline(tmp_path):
    stored = json.loads((STORED / "explanation" / "result.json").read_text())
    left_out = [
        {"column": "batch", "reason": "it only tells the window from the baseline"},
        {"column": "version", "reason": "it has one value throughout"},
    ]
    (tmp_path / "result.json").write_text(json.dumps(stored | {"patterns": [], "left_out": left_out}))
    assert "leaving aside batch, in which" in " ".join(str(load(tmp_path)).split())
