"""Anomalies through the public interface: exact counts, `contains` conditions, output, labels and `explain`."""

import json

import numpy as np
import pandas as pd
import pytest

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks
from tsum_spark import InputError, explain, load, summarize
from tsum_spark.cli.main import main
from tsum_spark.results.condition import Condition
from tsum_spark.spark.session import to_spark_frame

HEADLESS = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/120.0.6099.28"
COLUMNS = ["click_time", "ip", "browser", "publisher", "query", "tags"]

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture(scope="module")
def ordinary():
    rng = np.random.default_rng(3)
    clicks = generate_clicks("2026-03-07", hours=72, per_hour=80)
    words = rng.integers(0, 2000, (len(clicks), 3))
    return clicks.assign(
        query=[f"w{first} w{second}" for first, second, _ in words], tags=[[int(tag) % 40, 99] for tag in words[:, 2]]
    )[COLUMNS]


@pytest.fixture(scope="module")
def attacks(ordinary):
    botnet = generate_attack(ordinary, "2026-03-09 14:00", 60, 900, ip="203.0.113.0/24", browser="Opera")
    keyword = generate_attack(ordinary, "2026-03-08 09:00", 120, 600)
    tagged = generate_attack(ordinary, "2026-03-07 20:00", 45, 300)
    return [
        botnet.assign(browser=np.where(np.arange(900) % 10, HEADLESS, "Opera"))[COLUMNS],
        keyword.assign(query=[f"/s?q=it's+w{index}" for index in range(600)])[COLUMNS],
        tagged.assign(tags=[[*tags, 777] for tags in tagged.tags])[COLUMNS],
    ]


@pytest.fixture(scope="module")
def log(spark, ordinary, attacks):
    return to_spark_frame(inject_attacks(ordinary, *attacks))


@pytest.fixture(scope="module")
def summary(log):
    return summarize(log)


def test_each_attack_is_one_anomaly_with_its_conditions_and_interval(summary, attacks):
    subnet, word, element = summary.anomalies
    assert [anomaly.matched_rows for anomaly in summary.anomalies] == list(map(len, attacks))
    assert subnet.conditions[0].value == "203.0.113.0/24"
    assert subnet.conditions[1].value == ["2026-03-09 14:00:00", "2026-03-09 15:00:00"]
    assert [(trait.condition.value, trait.share) for trait in subnet.traits] == [(HEADLESS, 0.9)]
    assert (word.conditions[0].op, word.conditions[0].value) == ("contains", "it's")
    assert element.conditions[0] == Condition("tags", "tags", "contains", 777)
    assert [anomaly.excess for anomaly in summary.anomalies] == pytest.approx(list(map(len, attacks)), abs=1)


@pytest.mark.parametrize("sample_rows", [None, 4000])
def test_counts_equal_a_recount_in_plain_sql(log, summary, sample_rows):
    result = summarize(log, sample_rows=sample_rows) if sample_rows else summary
    counts = {anomaly.where: anomaly.matched_rows for anomaly in result.anomalies}
    assert len(counts) == 3
    counts |= {f"{a.where} AND {trait.where}": trait.rows for a in result.anomalies for trait in a.traits}
    counts |= {trait.where: trait.rows for trait in result.dominant_values}
    counts |= {source.where: source.rows for source in result.top_sources}
    assert list(log.selectExpr(*(f"count_if({where})" for where in counts)).first()) == list(counts.values())


def test_the_output_leads_with_anomalies_and_names_the_browser(summary):
    lines = str(summary).splitlines()
    assert "203.0.113.0/24" in lines[0]
    text = " ".join(" ".join(lines).split())
    assert text.index("Anomalies (times in UTC)") < text.index("203.0.113.0/24, 2026-03-09 14:00 to 15:00")
    assert text.index("query contains it's") < text.index("Common patterns")
    assert "HeadlessChrome 120.0.6099 on Linux" in text
    assert "bits" not in text


def test_a_table_without_anomalies_says_so_and_gives_explain_no_window(ordinary):
    result = summarize(ordinary[:2500])
    assert (result.anomalies, result.to_dict()["anomalies"]) == ((), [])
    assert "no anomaly" in str(result).splitlines()[0]
    with pytest.raises(InputError, match="no anomaly in time"):
        explain(ordinary[:2500])


def test_a_saved_summary_labels_rows_by_anomaly(summary, ordinary, attacks, tmp_path):
    summary.save(tmp_path / "result.json")
    assert load(tmp_path / "result.json") == summary
    labelled = load(tmp_path / "result.json").label(pd.concat([ordinary, *attacks]))
    ids = [None, *(anomaly.id for anomaly in summary.anomalies)]
    assert labelled.anomaly_id.tolist() == np.repeat(ids, [len(ordinary), *map(len, attacks)]).tolist()


def test_a_saved_anomaly_may_only_select_rows(summary, log, tmp_path):
    document = summary.to_dict()
    document["anomalies"][0]["where"] = "reflect('java.lang.String', 'valueOf', 1) = '1'"
    (tmp_path / "result.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="reflect"):
        load(tmp_path / "result.json").label(log)


def test_the_report_has_each_anomalys_timeline(summary, log, attacks):
    result = summary.with_evidence(log)
    assert [sum(facts.timeline) for facts in result.evidence.anomalies] == list(map(len, attacks))
    assert [facts.addresses for facts in result.evidence.anomalies] == [attack.ip.nunique() for attack in attacks]
    assert sum(result.evidence.overall.timeline) == summary.rows
    assert all(anomaly.id in result.to_html() for anomaly in summary.anomalies)


def test_blocking_lists_the_subnet_and_not_the_ordinary_addresses_of_other_anomalies(summary, log, ordinary):
    [exclusions] = summary.with_evidence(log, report=False, block=["ip"]).exclusions
    assert [(entry.value, entry.rows) for entry in exclusions.entries] == [("203.0.113.0/24", 900)]
    assert exclusions.earlier_rows == len(ordinary)


def test_a_subnet_with_no_other_time_to_compare_is_held_back_as_one_network(log):
    untimed = log.drop("click_time")
    [exclusions] = summarize(untimed).with_evidence(untimed, report=False, block=["ip"]).exclusions
    assert not exclusions.entries
    assert [entry.value for entry in exclusions.held_back if entry.value.startswith("203.0.")] == ["203.0.113.0/24"]
    assert "may be a carrier" in exclusions.held_back[0].held_back


def test_explain_without_a_window_takes_the_strongest_anomalys_interval(log, ordinary):
    result = explain(log)
    in_interval = ordinary.click_time.between("2026-03-09 14:00", "2026-03-09 15:00", inclusive="left")
    assert result.rows == 900 + in_interval.sum()
    assert "203.0.113." in result.patterns[0].where
    text = " ".join(str(result).split())
    assert "(ip (subnet) = 203.0.113.0/24): click_time from 2026-03-09 14:00 to 15:00 UTC" in text


def test_explain_names_a_word_and_an_element_but_not_a_pages_new_size(ordinary, attacks):
    rng = np.random.default_rng(4)
    window, baseline = pd.concat([ordinary[::2], *attacks[1:]]), ordinary[1::2]
    window, baseline = (
        side.drop(columns="click_time").assign(
            bytes=np.where(rng.random(len(side)) < 0.3, page_size, rng.integers(100, 400, len(side)))
        )
        for side, page_size in ((window, 151_197), (baseline, 150_757))
    )
    result = explain(window, baseline)
    assert [(cause.conditions[0].op, cause.matched_rows) for cause in result.patterns] == [
        ("contains", 600),
        ("contains", 300),
    ]
    assert [column.column for column in result.left_out if "measurement" in column.reason] == ["bytes"]


def test_dominant_values_lead_without_empty_columns(tmp_path, capsys):
    hosts = ["203.0.113.9"] * 590 + [f"100.64.{index % 250}.{index // 250}" for index in range(410)]
    pd.DataFrame({"ip": hosts * 2, "status": ["404"] * 1000 + ["200"] * 1000, "user": None}).to_csv(
        tmp_path / "log.csv", index=False
    )
    assert main(["summarize", str(tmp_path / "log.csv"), "--where", "status = '404'"]) == 0
    printed = capsys.readouterr().out
    assert "ip = 203.0.113.9 (59.0%)" in " ".join(printed.split()).partition("Dominant values: ")[2]
    assert "user" not in printed


@pytest.mark.parametrize("sample_rows", [None, 5000])
def test_an_outcome_is_counted_exactly_and_its_delay_is_a_condition(ordinary, sample_rows):
    rng = np.random.default_rng(5)
    clicks = ordinary[["click_time", "ip", "publisher"]]
    spam, injected = clicks[::5].assign(publisher="spam"), clicks[1::20].assign(publisher="pub-2")
    delays = [rng.integers(30, 900, len(clicks)) / (rng.random(len(clicks)) < 0.5).clip(1e-9), np.inf, 4]
    parts = [part.assign(delay=delay) for part, delay in zip((clicks, spam, injected), delays, strict=True)]
    table = pd.concat(parts, ignore_index=True)
    delay = table.pop("delay")
    table["install_time"] = table.click_time + pd.to_timedelta(delay.where(delay < 900), unit="s")
    result = summarize(table, outcome="install_time", sample_rows=sample_rows)
    first, second = result.anomalies
    usual_rate = (delay[: len(clicks)] < 900).mean()
    assert (first.conditions[0].value, first.basis, first.outcome.observed) == ("spam", "conversions", 0)
    assert first.outcome.expected == pytest.approx(usual_rate * len(spam), rel=0.01)
    assert {condition.column for condition in second.conditions} == {"publisher", "seconds to convert"}
    assert second.outcome.observed == second.matched_rows == len(injected)
    assert to_spark_frame(table).where(second.where).count() == len(injected)
    source = result.top_sources[0]
    assert source.conversion_share == pytest.approx(table.install_time[table.ip == source.value].notna().mean())
    assert "seconds to convert" in result.with_evidence(table).to_html()


def test_top_sources_have_their_rows_user_agent_and_errors_and_totals_get_a_hint():
    rows = [("203.0.113.9", "curl/8", 404)] * 30 + [("203.0.113.9", "Firefox", 200)] * 10
    table = pd.DataFrame([*rows, *[("198.51.100.7", "Safari", 200)] * 20], columns=["ip", "user_agent", "status"])
    result = summarize(table.assign(clicks=np.arange(60) % 7 + 1))
    assert [(s.column, s.value, s.rows, s.user_agent, s.error_share) for s in result.top_sources] == [
        ("ip", "203.0.113.9", 40, "curl/8", 0.75),
        ("ip", "198.51.100.7", 20, "Safari", 0),
    ]
    assert "'clicks' looks like a total" in result.warnings[0]
    with pytest.raises(InputError, match="The outcome 'user_agent' must be a number of zero or more"):
        summarize(table, outcome="user_agent")
