"""From an access log to a report, and on through the commands that the report offers."""

import html
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import SimpleNamespace

import pytest

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks
from tsum_spark import load, read_table
from tsum_spark.cli.main import main

TOKEN = "tk9f3a77c1e5b2d8"
ATTACK_ROWS = 600


@pytest.fixture(scope="module")
def run(spark, tmp_path_factory):
    """Summarize a log in which every request of the attack has a token, and run the commands for its first anomaly."""
    directory = tmp_path_factory.mktemp("drill down")
    clicks = generate_clicks("2026-03-09", hours=48, per_hour=40)
    clicks = clicks.assign(url="/" + clicks.slot)
    attack = generate_attack(
        clicks, "2026-03-10 14:00", 60, ATTACK_ROWS, ip="203.0.113.0/28", url=f"/feed?page=2&access_token={TOKEN}"
    )
    lines = [
        f'{row.ip} - - [{row.click_time:%d/%b/%Y:%H:%M:%S} +0000] "GET {row.url} HTTP/1.1" 200 5 "-" "{row.browser}"\n'
        for row in inject_attacks(clicks, attack).itertuples()
    ]
    (directory / "access.log").write_text("".join(lines))
    output = StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        arguments = [str(directory / "access.log"), "--exclude", "bytes,protocol", "--out", str(directory / "spike")]
        assert main(["summarize", *arguments, "--block", "ip", "--verbose"]) == 0
        report = (directory / "spike" / "report.html").read_text()
        for command in re.findall(r'<pre class="command"[^>]*><code>(.*?)</code>', report)[:2]:
            assert main(shlex.split(html.unescape(command))[1:]) == 0
    return SimpleNamespace(directory=directory, row_count=len(lines), output=output.getvalue())


def test_the_reports_commands_split_the_table(run):
    whole, inside, rest = (load(run.directory / name) for name in ("spike", "spike-1", "spike-without-1"))
    assert (inside.rows, rest.rows) == (ATTACK_ROWS, run.row_count - ATTACK_ROWS)
    assert not rest.anomalies
    assert "bytes" not in [column.name for column in (*whole.columns, *inside.columns, *rest.columns)]
    assert "These are the rows within" in str(inside)


def test_a_logged_token_is_in_no_output(run):
    files = {path: path.read_text() for path in run.directory.glob("spike*/*")}
    assert "access_token=REDACTED" in files[run.directory / "spike" / "report.html"]
    assert [path for path, text in files.items() if TOKEN in text] == []
    assert TOKEN not in run.output


def test_the_first_sentence_says_who_when_and_how_much(run):
    sentence = " ".join(run.output.split())
    assert re.search(r"16 addresses .*?sent 600 rows .*?on 2026-03-10 from 14:00 to 15:00 UTC, against ", sentence)


def test_the_sql_file_starts_with_the_anomaly_and_its_complement(run, spark):
    filters = (run.directory / "spike" / "patterns.sql").read_text().split("\n\n")[1:3]
    log = read_table(spark, str(run.directory / "access.log"))
    assert [log.where(where).count() for where in filters] == [ATTACK_ROWS, run.row_count - ATTACK_ROWS]
