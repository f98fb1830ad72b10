"""Default exclusion lists: the innocent addresses that they hit, and the share of each attack that they block."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from ipaddress import ip_address, ip_network
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness import Figures, Run
from pyspark.sql import DataFrame
from timing import get_shared_path, import_yardstick

from tsum_spark import backfill, explain, read_table, summarize

LAST_DAY = "2026-03-05"  # of innocent_traffic.py, whose events start at 14:00
# The right entries for the incident files, from their README.
INCIDENT_ENTRIES = {
    "classroom.csv": ["203.0.113.9/32"],
    "retry.log": [],
    "crawler.log": ["203.0.113.9/32"],
    "masked-zero.log": [],
    "gateway.log": [],
}
ASSET_REGEX = re.compile(r"\.(css|js|png|jpe?g|gif|svg|ico|webp|woff2?|ttf)(\?|$)", re.IGNORECASE)


def list_with_explain(window: DataFrame, baseline: DataFrame, **options: Any) -> list[str]:
    result = explain(window, baseline, **options).with_evidence(window, baseline, block="ip", report=False)
    return [entry.value for entry in result.exclusions[0].entries]


def list_with_summarize(log: DataFrame, **options: Any) -> list[str]:
    result = summarize(log, **options).with_evidence(log, block="ip", report=False)
    return [entry.value for entry in result.exclusions[0].entries]


def list_last_day(job: str, log: DataFrame, **options: Any) -> list[str]:
    """Return the entries of `job`; for `watch`, its current list after the event's first three hours."""
    if job == "summarize":
        return list_with_summarize(log, **options)
    if job == "explain":
        return list_with_explain(log.where(f"time >= '{LAST_DAY}'"), log.where(f"time < '{LAST_DAY}'"), **options)
    with TemporaryDirectory() as history:
        since, at = f"{LAST_DAY} 14:00", f"{LAST_DAY} 17:00"
        backfill(log, "time", since, at=at, period="1h", out=history, block="ip", report=False, **options)
        return Path(history, "exclude-ip.txt").read_text().split()


def select_covered(addresses: Sequence[str], entries: Sequence[str]) -> set[str]:
    networks = list(map(ip_network, entries))
    return {address for address in addresses if any(ip_address(address) in network for network in networks)}


def measure_innocent_traffic(run: Run) -> Figures:
    cases = {case.name[3:]: case for case in run.generate_cases("innocent_traffic.py")}
    trials = [(job, scenario) for job in ("summarize", "explain", "watch") for scenario in cases]
    gate_trials = [("summarize", "unknown-proxy"), ("explain", "carrier-pool"), ("explain", "botnet-in-crowd")]
    scores = []
    for job, scenario in trials if run.is_full else gate_trials:
        outcome = json.loads((cases[scenario] / "truth.json").read_text())["outcome"]
        entries = list_last_day(job, run.read_parquet(cases[scenario] / "log"), outcome=outcome)
        scores.append(import_yardstick("innocent_traffic").score_exclusions(cases[scenario], entries))
        print(f"  {job} {scenario}: {scores[-1]}", flush=True)
    return {
        "innocent_addresses": sum(score["innocent_count"] for score in scores),
        "min_attacker_share": min(score["attacker_share"] for score in scores),
    }


def measure_visitor_traffic(run: Run) -> Figures:
    scores = []
    for case in run.select(run.generate_cases("visitor_traffic.py", "--cases", "7"), slice(5, 7)):
        entries = list_with_explain(run.read_parquet(case / "window"), run.read_parquet(case / "baseline"))
        scores.append(import_yardstick("visitor_traffic").score_exclusions(case, entries))
        print(f"  {case.name}: {scores[-1]}", flush=True)
    return {
        "min_attack_share": min(score["attack_share"] for score in scores),
        "max_next_day_share": max(score["ordinary_share"] for score in scores),
    }


def measure_incident_lists(run: Run) -> Figures:
    wrong_count = 0
    for name, expected in run.select(list(INCIDENT_ENTRIES.items()), slice(2)):
        log = read_table(run.spark, get_shared_path("logs", "incidents", f"{name}.gz"))
        outcome = "signed_up" if "signed_up" in log.columns else None
        result = explain(log, window_time="2026-03-10..2026-03-11", outcome=outcome)
        sides = log.where(result.window_filter), log.where(result.baseline_filter)
        entries = result.with_evidence(*sides, block="ip", report=False).exclusions[0].entries
        wrong_count += [entry.value for entry in entries] != expected
    return {"wrong_lists": wrong_count}


def measure_real_log_lists(run: Run) -> Figures:
    """A listed address is innocent if half of its requests are for page assets, or it is known infrastructure."""
    ranges = json.loads(get_shared_path("yardstick", "infrastructure.json").read_text())
    paths = sorted(get_shared_path("data", "real-logs").iterdir())
    figures: Figures = Counter()
    for path in paths if run.is_full else [path for path in paths if path.name.startswith("small-business")]:
        log = read_table(run.spark, path).cache()
        entries, requests = list_with_summarize(log), log.select("ip", "url").toPandas()
        log.unpersist()
        requests = requests[requests.ip.str.fullmatch(r"[\d.]+|[\da-f]*:[\da-f:]+", na=False)]
        asset_shares = (
            requests.url.fillna("").map(lambda url: bool(ASSET_REGEX.search(url))).groupby(requests.ip).mean()
        )
        listed = select_covered(asset_shares.index, entries)
        infrastructure = select_covered(sorted(listed), [cidr for group in ranges.values() for cidr in group])
        figures["innocent_addresses"] += len(infrastructure | {ip for ip in listed if asset_shares[ip] >= 0.5})
        name = path.name.removesuffix(".log.gz")
        figures[f"{name}_listed"] = len(listed)
        figures[f"{name}_listed_of_largest_10"] = len(listed & set(requests.ip.value_counts().index[:10]))
    return figures


def measure_distributed_scan(run: Run) -> Figures:
    """The scan of 31 January in nginx-log, against the day before."""
    directory = get_shared_path("data", "nginx-log")
    window, baseline = (read_table(run.spark, directory / f"access-2024-01-{day}.log.gz").cache() for day in (31, 30))
    event = max(json.loads((directory / "events.json").read_text()), key=lambda event: event["addresses"])
    row_counts = dict(window.where(event["where"]).groupBy("ip").count().collect())
    listed = select_covered(list(row_counts), list_with_explain(window, baseline))
    for table in window, baseline:
        table.unpersist()
    return {"attack_share": sum(row_counts[ip] for ip in listed) / sum(row_counts.values()), "hosts": len(listed)}


SUITES = {
    "innocent-traffic": measure_innocent_traffic,
    "visitor-lists": measure_visitor_traffic,
    "incident-lists": measure_incident_lists,
    "real-log-lists": measure_real_log_lists,
    "distributed-scan-list": measure_distributed_scan,
}
