"""Whether `summarize` accounts for the peaks of real access logs, and names the bots of two click logs."""

import json

from harness import Figures, Run
from timing import get_shared_path, import_yardstick

from tsum_spark import read_table, summarize

# The gate's three come first: a CDN in front, a site whose largest visitors are scanners, and one with many attackers.
LOGS = (
    *("wordpress-behind-cdn", "small-business", "xmlrpc-target", "photo-blog", "gallery", "personal-site"),
    *("company", "conference", "blog-host", "mobile-api"),
)
BOT_SQL = (
    "region = 'Earth' AND browser = 'Chrome' AND device = 'Android' "
    "AND try_cast(regexp_extract(url, 'ttc=([0-9]+)', 1) AS BIGINT) BETWEEN 15000 AND 17000"
)


def measure_obvious_events(run: Run) -> Figures:
    figures = {"covered": 0, "events": 0, "largest_missed": 0}
    for name in run.select(LOGS, slice(3)):
        log = read_table(run.spark, str(get_shared_path("data", "real-logs", f"{name}.log.gz")))
        summary = summarize(log)
        reports = [anomaly.where for anomaly in summary.anomalies]
        is_covered = [covered for _, covered in import_yardstick("obvious_events").score_reports(log, reports)]
        print(f"  {name}: {sum(is_covered)} of {len(is_covered)} events", *str(summary).splitlines()[:3], sep="\n    ")
        figures["covered"] += sum(is_covered)
        figures["events"] += len(is_covered)
        figures["largest_missed"] += not all(is_covered[:1])
    return figures


def measure_click_bots(run: Run) -> Figures:
    clicks = read_table(run.spark, str(get_shared_path("data", "search-ad-clicks.csv.gz")))
    reports = [anomaly.where for anomaly in summarize(clicks).anomalies]
    installs = read_table(run.spark, str(get_shared_path("logs", "incidents", "installs.csv.gz")))
    injections = summarize(installs, outcome="install_time").to_dict()["anomalies"]
    return {
        "bot_is_first": import_yardstick("score").causes_found(clicks, [BOT_SQL], reports[:1]),
        "injection_is_first": any('"pub-4"' in json.dumps(anomaly["conditions"]) for anomaly in injections[:1]),
    }


SUITES = {"obvious-events": measure_obvious_events, "click-bots": measure_click_bots}
