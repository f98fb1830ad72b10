"""One message when an incident opens and one when it closes, and no URL anywhere else."""

import json
import logging
import shutil
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from apprise.plugins import jira, opsgenie, pagerduty, slack, splunk

from tests.analyses.watch.response.periods import OTHER_SUBNET, SUBNET, build_cause, build_period, run_periods
from tsum_spark import InputError, watch
from tsum_spark.actions.notifications import check_no_urls_among_inputs
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.cli.main import main
from tsum_spark.options import parse_options

ATTACK = build_cause(ip=SUBNET)
RUN_FIRST_HOUR = f"""
import sys
from tests.analyses.watch.response.periods import build_cause, build_period, run_periods
run_periods(sys.argv[1], build_period(0, build_cause(ip="{SUBNET}")), notify=sys.argv[2])
"""


def test_incident_is_announced_once_when_it_opens_and_once_when_it_closes(webhook, tmp_path):
    for hour in (0, 1, 1, 2):
        run_periods(tmp_path, build_period(hour, ATTACK), notify=webhook.url)
    run_periods(tmp_path, build_period(3, status="partial"), notify=webhook.url)
    assert webhook.events == ["opened"]
    for period in (build_period(30), build_period(30), build_period(0, ATTACK), build_period(31)):
        run_periods(tmp_path, period, notify=webhook.url)

    opening, closing = webhook.payloads
    assert opening["title"].replace("opened", "closed") == closing["title"]
    assert (opening["type"], closing["type"]) == ("failure", "success")
    assert opening["message"].splitlines() == [
        "Finding of hour 0.",
        f"Cause: ip = {SUBNET}",
        "Since: 2026-03-01 00:00 UTC; Excess: 400",
        f"Report: {tmp_path}/2026-03-01T0000_1h/report.html",
    ]
    assert "Lasted: 2026-03-01 00:00 to 03:00 UTC; Excess: 1,200" in closing["message"]
    assert Path(closing["message"].partition("Report: ")[2]).is_file()


def test_failed_delivery_keeps_the_result_and_is_retried_for_that_destination_alone(webhook, tmp_path):
    urls = [webhook.url, f"{webhook.url}/second"]
    webhook.get_status = iter([200, 500, 200, 500, 200, 200]).__next__
    period = run_periods(tmp_path, build_period(0, ATTACK), notify=urls)
    assert period.undelivered == 1
    assert "1 notification could not be delivered to notify value 2 (JSON)" in period.warnings[0]
    assert (tmp_path / period.name / "result.json").exists()

    assert run_periods(tmp_path, build_period(30), notify=urls).undelivered == 2
    assert run_periods(tmp_path, build_period(31), notify=urls).undelivered == 0
    assert webhook.events == ["opened", "closed", "opened", "closed"]


def test_incident_that_a_killed_run_stored_is_announced_even_after_it_closed(webhook, tmp_path):
    run_periods(tmp_path, build_period(0, ATTACK), is_killed=True, notify=webhook.url)
    run_periods(tmp_path, build_period(30), notify=webhook.url)
    assert webhook.events == ["opened", "closed"]


def test_process_killed_during_delivery_leaves_no_lock_and_loses_no_message(webhook, tmp_path):
    webhook.get_status = lambda: process.kill()
    process = subprocess.Popen([sys.executable, "-c", RUN_FIRST_HOUR, tmp_path, webhook.url])
    assert process.wait() == -signal.SIGKILL
    webhook.get_status = lambda: 200
    run_periods(tmp_path, build_period(1, ATTACK), notify=webhook.url)
    assert webhook.events == ["opened"]


def test_overlapping_runs_send_one_message(webhook, tmp_path):
    webhook.get_status = lambda: time.sleep(0.5) or 200
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda hour: run_periods(tmp_path, build_period(hour, ATTACK), notify=webhook.url), [0, 0, 1]))
    assert webhook.events == ["opened"]
    assert logging.root.manager.disable == logging.NOTSET


def test_new_destination_is_told_of_open_incidents_only(webhook, tmp_path):
    ongoing = build_cause(ip=OTHER_SUBNET)
    run_periods(tmp_path, build_period(0, ATTACK), build_period(30), build_period(31, ongoing))
    run_periods(tmp_path, build_period(32, ongoing), notify=webhook.url, history_url="https://example.invalid/h")
    [payload] = webhook.payloads
    assert OTHER_SUBNET in payload["message"]
    assert payload["message"].endswith("Report: https://example.invalid/h/2026-03-02T0700_1h/report.html")


def test_incident_whose_first_period_changes_keeps_its_id_and_is_not_announced_again(webhook, tmp_path):
    run_periods(tmp_path, build_period(1, ATTACK), build_period(2, ATTACK), notify=webhook.url)
    run_periods(tmp_path, build_period(0, ATTACK), notify=webhook.url)
    [incident] = json.loads((tmp_path / "index.json").read_text())["incidents"]
    assert (incident["start"], incident["id"]) == ("2026-03-01 00:00", webhook.payloads[0]["title"].split()[-2])
    for name in ("2026-03-01T0000_1h", "2026-03-01T0100_1h"):
        shutil.rmtree(tmp_path / name)
    run_periods(tmp_path, build_period(3, ATTACK), build_period(30), notify=webhook.url)
    assert webhook.events == ["opened", "closed"]
    assert len({payload["title"].split()[-2] for payload in webhook.payloads}) == 1


def test_incident_that_a_rerun_removes_is_closed(webhook, tmp_path):
    for period in (build_period(0, ATTACK), build_period(0), build_period(1)):
        run_periods(tmp_path, period, notify=webhook.url)
    assert webhook.events == ["opened", "closed"]
    assert webhook.payloads[1]["message"].startswith("Withdrawn")


def test_cause_that_returns_is_a_new_incident(webhook, tmp_path):
    for period in (build_period(0, ATTACK), build_period(30), build_period(60, ATTACK)):
        run_periods(tmp_path, period, notify=webhook.url)
    assert webhook.events == ["opened", "closed", "opened"]


def test_run_without_a_history_announces_its_own_incidents(webhook):
    run_periods(None, build_period(0, ATTACK), build_period(30), notify=[webhook.url, webhook.url])
    assert webhook.events == ["opened", "closed"]


def test_closing_message_resolves_the_pagerduty_alert(webhook, tmp_path, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{webhook.address}/")
    run_periods(tmp_path, build_period(0, ATTACK), build_period(30), notify="pagerduty://routingkey@apikey")
    assert [payload["event_action"] for payload in webhook.payloads] == ["trigger", "resolve"]
    assert webhook.payloads[0]["dedup_key"] == webhook.payloads[1]["dedup_key"]


def run_overlapping_incidents(out, url):
    """Open two incidents, and close the first, each in a run of its own."""
    other = build_cause(ip=OTHER_SUBNET)
    for period in (build_period(0, ATTACK), build_period(1, ATTACK, other), build_period(2, other)):
        assert run_periods(out, period, notify=url).undelivered == 0


@pytest.mark.parametrize(
    ("endpoints", "url"), [(opsgenie.OPSGENIE_API_LOOKUP, "opsgenie://key"), (jira.JIRA_API_LOOKUP, "jira://key")]
)
def test_closing_message_closes_its_own_opsgenie_or_jira_alert(webhook, tmp_path, monkeypatch, endpoints, url):
    monkeypatch.setitem(endpoints, "us", f"http://{webhook.address}/alerts")
    run_overlapping_incidents(tmp_path, url)
    assert webhook.paths == ["/alerts", "/alerts", "/alerts/request-1/close?identifierType=id"]


def test_closing_message_resolves_its_own_splunk_incident(webhook, tmp_path, monkeypatch):
    monkeypatch.setattr(splunk.NotifySplunk, "notify_url", f"http://{webhook.address}/")
    run_overlapping_incidents(tmp_path, "splunk://route@apikey/entity")
    first, second, closing = webhook.payloads
    assert closing["message_type"] == "RECOVERY"
    assert closing["entity_id"] == first["entity_id"] != second["entity_id"]


def test_slow_webhook_gets_its_message_once(webhook, tmp_path):
    webhook.get_status = lambda: time.sleep(5) or 200
    assert run_periods(tmp_path, build_period(0, ATTACK), notify=webhook.url).undelivered == 0


def test_redirect_is_no_delivery(webhook, tmp_path):
    webhook.get_status = lambda: 301
    period = run_periods(tmp_path, build_period(0, ATTACK), notify=webhook.url)
    assert period.undelivered == 1
    assert "redirected" in period.warnings[0]


def test_comma_separated_urls_are_each_notified(webhook, tmp_path):
    run_periods(tmp_path, build_period(0, ATTACK), notify=f"{webhook.url}/a,{webhook.url}/b")
    assert [path[-1] for path in webhook.paths] == ["a", "b"]


def test_silence_is_announced_once_and_leaves_an_alarm_open(webhook, tmp_path):
    silence = [build_period(hour, status="missing") for hour in (1, 2, 2, 3)]
    for period in (build_period(0, ATTACK), *silence, build_period(4, ATTACK)):
        run_periods(tmp_path, period, notify=webhook.url)
    assert webhook.events == ["opened", "opened", "closed"]
    assert webhook.payloads[2]["title"] == webhook.payloads[1]["title"].replace("opened", "closed")
    assert webhook.payloads[2]["message"].startswith("The log has rows again.")


def test_failed_runs_are_announced_once_and_leave_an_alarm_open(spark, webhook, tmp_path):
    run_periods(tmp_path, build_period(0, ATTACK), notify=webhook.url)
    for _ in range(2):
        with pytest.raises(InputError, match="no such file"):
            watch("absent.csv", "time", out=tmp_path, notify=webhook.url)
    assert webhook.events == ["opened", "opened"]
    assert "no such file" in webhook.payloads[1]["message"]
    run_periods(tmp_path, build_period(1, ATTACK), notify=webhook.url)
    assert webhook.payloads[2]["title"] == webhook.payloads[1]["title"].replace("opened", "closed")
    assert len(webhook.payloads) == 3


def test_a_failure_to_start_spark_is_announced_once(webhook, tmp_path, monkeypatch):
    def fail_to_start(*arguments):
        raise InputError("Spark needs Java 17.")

    monkeypatch.setattr("tsum_spark.cli.main.start_spark", fail_to_start)
    for _ in range(2):
        assert main(["watch", "log.csv", "--time", "time", "--out", str(tmp_path), "--notify", webhook.url]) == 2
    [payload] = webhook.payloads
    assert "Spark needs Java 17." in payload["message"]


def test_a_logged_secret_is_in_no_message_and_not_in_the_index_page(webhook, tmp_path):
    run_periods(tmp_path, build_period(0, build_cause(url="/a?access_token=hunter2hunter2")), notify=webhook.url)
    assert "access_token" in webhook.payloads[0]["message"]
    assert "hunter2" not in webhook.payloads[0]["message"] + (tmp_path / "index.html").read_text()


def test_logged_text_cannot_mention_a_slack_channel(webhook, tmp_path, monkeypatch):
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{webhook.address}")
    cause = build_cause(agent="<!channel> <@U123> <https://example.invalid|click>")
    run_periods(tmp_path, build_period(0, cause), notify="slack://TA/BB/CC")
    text = webhook.payloads[0]["attachments"][0]["text"]
    assert "channel" in text
    assert not set("<>@") & set(text)


@pytest.mark.parametrize("status", [200, 500, None])
def test_url_from_the_environment_reaches_no_file_result_or_log(webhook, tmp_path, monkeypatch, caplog, status):
    monkeypatch.setenv("ALERT_URL", webhook.url)
    webhook.get_status = lambda: status
    with caplog.at_level(1):
        period = run_periods(tmp_path, build_period(0, ATTACK), notify="env:ALERT_URL")
    assert period.undelivered == (status != 200)
    files = [f"{path} {path.read_text()}" for path in tmp_path.rglob("*") if path.is_file()]
    options = repr(parse_options(WatchOptions, {"time": "time", "notify": webhook.url}))
    assert webhook.token not in " ".join([*files, period.to_json(), str(period), caplog.text, options])


@pytest.mark.parametrize(
    "value", ["unknown://s3cr3t", "slack://s3cr3t", "s3cr3t", [["json://s3cr3t"]], b"json://s3cr3t", "env:x://s3cr3t"]
)
def test_invalid_url_is_refused_before_reading_without_being_quoted(value, caplog):
    with caplog.at_level(1), pytest.raises(InputError, match="notify value 1 is not a valid Apprise URL") as error:
        watch("absent.csv", "time", notify=value)
    assert "s3cr3t" not in "".join(traceback.format_exception(error.value)) + caplog.text


def test_unset_variable_and_missing_extra_are_named(monkeypatch):
    monkeypatch.delenv("ALERT_URL", raising=False)
    with pytest.raises(InputError, match="ALERT_URL, which is unset"):
        watch("absent.csv", "time", notify="env:ALERT_URL")
    monkeypatch.setitem(sys.modules, "apprise.utils.parse", None)
    with pytest.raises(InputError, match=r"pip install 'tsum-spark\[notify\]'"):
        watch("absent.csv", "time", notify="json://127.0.0.1/")


def test_usage_errors_do_not_quote_a_url(tmp_path, capsys):
    url, config = "json://127.0.0.1/s3cr3t", tmp_path / "watch.toml"
    config.write_text(f'timezone = ["{url}"]')
    for arguments in (["--notfy", url], [f"--notfy={url}"], ["--config", str(config)]):
        assert main(["watch", "absent.csv", "--time", "time", *arguments]) == 2
    with pytest.raises(InputError, match="before each URL") as error:
        check_no_urls_among_inputs(["s3a://bucket/log", url], [url])
    assert "s3cr3t" not in capsys.readouterr().err + str(error.value)
