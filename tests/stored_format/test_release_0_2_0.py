"""What release 0.2.0 stored still labels its rows, and its history continues with its incident, list and receipts.

In clicks.csv.gz, 203.0.113.0/29 sends 400 clicks on each of 4 and 5 March. The history ends with 4 March.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests.analyses.watch.response.conftest import webhook  # noqa: F401
from tsum_spark import InputError, backfill, load, read_table, watch
from tsum_spark.actions.selection import build_selection_sql

STORED = Path(__file__).parent / "release_0_2_0"
CLICKS = STORED / "clicks.csv.gz"
STORED_URL = "json://127.0.0.1:47020/hook"
INCIDENT_ID = "cfb50195e97b"


def get_ledger_path(history, url):
    """Return the path at which release 0.2.0 records the deliveries to `url`."""
    fingerprint = hashlib.pbkdf2_hmac("sha256", url.encode(), b"tsum-spark", 100_000, dklen=6).hex()
    return history / "notifications" / f"{fingerprint}.json"


@pytest.mark.parametrize(
    ("directory", "field", "id_column", "where"),
    [
        ("summary", "anomalies", "anomaly_id", "true"),
        ("ratio", "patterns", "pattern_id", "click_time >= '2026-03-04' AND click_time < '2026-03-06'"),
    ],
)
def test_result_labels_the_rows_that_it_counted(spark, directory, field, id_column, where):
    stored = json.loads((STORED / directory / "result.json").read_text())
    labelled = load(STORED / directory).label(read_table(spark, CLICKS).where(where))
    counts = dict(labelled.where(f"{id_column} IS NOT NULL").groupBy(id_column).count().collect())
    assert counts == {finding["id"]: finding["rows"] for finding in stored[field]}
    assert sum(counts.values()) == 800


def test_history_continues_its_incident_list_and_deliveries(spark, tmp_path, webhook):  # noqa: F811
    history = shutil.copytree(STORED / "history", tmp_path / "history")
    get_ledger_path(history, STORED_URL).rename(get_ledger_path(history, webhook.url))
    options = {"period": "1d", "out": history, "block": "ip", "notify": [webhook.url]}

    period = watch(CLICKS, "click_time", at="2026-03-06", **options)

    assert (period.status, period.patterns[0].incident) == ("spike", INCIDENT_ID)
    assert webhook.payloads == []
    assert (history / "exclude-ip.txt").read_text() == "203.0.113.0/29\n"
    assert "203.0.113.0/29" in (history / "exclude-ip.nginx.conf").read_text()

    backfill(CLICKS, "click_time", "2026-03-06", at="2026-03-08", **options)

    index = json.loads((history / "index.json").read_text())
    assert [entry["status"] for entry in index["periods"]] == ["quiet", "spike", "spike", "quiet", "quiet"]
    [incident] = index["incidents"]
    assert (incident["id"], incident["start"], incident["end"]) == (INCIDENT_ID, "2026-03-04 00:00", "2026-03-06 00:00")
    assert [payload["title"] for payload in webhook.payloads] == [f"tsum-spark: incident {INCIDENT_ID} closed"]
    assert (history / "exclude-ip.txt").read_text() == ""


def test_period_without_its_filter_selects_no_rows_of_other_periods(spark):
    with pytest.raises(InputError, match="stored without its filter"):
        build_selection_sql([f"{STORED}/history/2026-03-04T0000_1d#1"], read_table(spark, CLICKS))
