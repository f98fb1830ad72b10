"""Can `watch` hold a pager on real traffic? Labelled series, unlabelled logs, and real logs with planted attacks."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, groupby

import numpy as np
import pandas as pd
from harness import Figures, Run
from pyspark.sql import functions as F
from timing import get_shared_path, import_yardstick

from tsum_spark import backfill, read_table, watch
from tsum_spark.results.period import Period

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
ACCESS_LOG_TIME_SQL = "to_timestamp(time, 'dd/MMM/yyyy:HH:mm:ss Z')"
PLANTED_SHARE = 0.15
PLANTED_COLUMNS = [["channel"], ["ip"], ["app", "os"], ["app", "channel"]]
PLANTED_AGENT = "Mozilla/5.0 (compatible; Harvester/2.1)"


def find_outage_hours(periods: Sequence[Period]) -> np.ndarray:
    """Mark the runs of 20 empty hours or more. Two logs lack whole days' files, for which `missing` is right."""
    runs = [list(run) for _, run in groupby(not period.rows for period in periods)]
    return np.array([is_empty and len(run) >= 20 for run in runs for is_empty in run])


def measure_nab(run: Run) -> Figures:
    scorer, directory = import_yardstick("score_alarms"), get_shared_path("data", "nab")
    total = scorer.AlarmScore()
    for name, windows in run.select(list(json.loads((directory / "windows.json").read_text()).items()), slice(1, 8, 3)):
        total += (score := scorer.score_watch(directory / name, windows))
        print(f"  {name}: {score}", flush=True)
    return {"f1": total.f1, **vars(total)}


def measure_real_logs(run: Run) -> Figures:
    """Backfill each log by the hour, from its third day, for up to two weeks."""
    figures: Counter[str] = Counter()
    max_incomplete_share = 0.0
    for path in run.select(sorted(get_shared_path("data", "real-logs").iterdir()), slice(5, 6)):
        seconds = read_table(run.spark, path).selectExpr(f"unix_seconds({ACCESS_LOG_TIME_SQL}) AS seconds")
        first, last = pd.to_datetime(list(seconds.agg(F.min("seconds"), F.max("seconds")).head()), unit="s")
        since = first.floor("D") + 2 * DAY
        if (end := min(last.floor("h"), since + 14 * DAY)) <= since:
            continue
        periods = backfill(path, "time", str(since), at=str(end), report=False)
        min_surge_rows = max(500, 20 * np.median([period.rows for period in periods]))
        is_incomplete = np.array([period.status in ("partial", "missing") for period in periods])
        is_in_outage = find_outage_hours(periods)
        incomplete_share = is_incomplete[~is_in_outage].mean()
        max_incomplete_share = max(max_incomplete_share, float(incomplete_share))
        figures.update(
            hours=len(periods),
            surges=sum(period.rows >= min_surge_rows for period in periods),
            missed_surges=sum(period.rows >= min_surge_rows and period.status != "spike" for period in periods),
            small_alarms=sum(period.rows < 50 and period.status == "spike" for period in periods),
            failed_searches=sum("could not be searched" in f"{it.finding} {it.warnings}" for it in periods),
        )
        ids = {cause.incident for period in periods for cause in period.patterns}
        ids |= {period.incident for period in periods if period.status == "spike"}
        figures["incidents"] += len(ids - {None})
        print(
            f"  {path.name}: {len(periods)} hours, {sum(period.searched for period in periods)} searched, "
            f"{len(ids - {None}) * 168 / len(periods):.1f} incidents a week, {incomplete_share:.1%} incomplete "
            f"({is_incomplete.mean():.1%} with the {is_in_outage.sum()} hours of its absent days)",
            flush=True,
        )
    return {**figures, "max_incomplete_share": max_incomplete_share}


def measure_nginx_hours(run: Run) -> Figures:
    """The events are model-labelled. The gate has the hours around the distributed scan's start."""
    directory = get_shared_path("data", "nginx-log")
    since, end = ("2024-01-29", "2024-02-03 19:00") if run.is_full else ("2024-01-31 03:00", "2024-01-31 10:00")
    periods = backfill(sorted(directory.glob("*.gz")), "time", since, at=end, report=False)
    statuses = pd.Series({pd.Timestamp(period.start, tz="UTC"): period.status for period in periods})
    events = [
        statuses[pd.Timestamp(event["start"]).floor("h") : pd.Timestamp(event["end"])]
        for event in json.loads((directory / "events.json").read_text())
    ]
    outside = statuses.drop(pd.concat(events).index)
    return {
        "missed_events": sum(hours.iloc[0] != "spike" for hours in events if len(hours)),
        "other_alarms": int((outside == "spike").sum()),
        "incomplete": int(outside.isin(["partial", "missing"]).sum()),
    }


def measure_attack_after_attacks(run: Run) -> Figures:
    """1 February of the nginx log gains 78%, and a third of it has a new agent. It follows two attack days."""
    log = read_table(run.spark, sorted(get_shared_path("data", "nginx-log").glob("*.gz"))[2:6])
    log = log.select("time", "ip", "method", "status", "user_agent").localCheckpoint()
    day = log.where("time LIKE '01/Feb%'")
    planted = day.sample(0.59, run.seed).withColumn("user_agent", F.lit(PLANTED_AGENT))
    table = log.union(planted).union(day.sample(0.19, run.seed + 1))
    period = watch(table, "time", period="1d", at="2024-02-02", timezone="Etc/GMT-5", report=False)
    assert period.normal
    return {
        "named": any(cause.alarm and "Harvester" in cause.where for cause in period.patterns),
        "usual_rows": period.normal.rows,
        "cause_threshold": period.normal.least_excess,
    }


def measure_talkingdata(run: Run) -> Figures:
    """The last hours, with attacks planted, each at its own time of day."""
    clicks = pd.read_csv(get_shared_path("data", "talkingdata.csv"), parse_dates=["click_time"])
    rng, end = np.random.default_rng(run.seed), pd.Timestamp("2017-11-09 16:00")
    since = end - (48 if run.is_full else 5) * HOUR
    starts = [end - (back + 24 * int(rng.integers(1 + run.is_full))) * HOUR for back in range(2, 25, 2)]
    attacks = {}
    for start, columns in zip(run.select(starts, slice(2)), cycle(PLANTED_COLUMNS)):
        hour = clicks[clicks.click_time.dt.floor("h") == start]
        values = {name: int(cell) for name, cell in hour[columns].iloc[rng.integers(len(hour))].items()}
        attacks[f"{start:%F %R}"] = hour.sample(frac=PLANTED_SHARE, random_state=rng).assign(**values)
    periods = backfill(pd.concat([clicks, *attacks.values()]), "click_time", str(since), at=str(end), report=False)
    wrong = [period for period in periods if period.status != ("spike" if period.start in attacks else "quiet")]
    for period in wrong:
        print(f"  {period.start}: {period.finding}", flush=True)
    missed_count = sum(period.start in attacks for period in wrong)
    return {"attacks": len(attacks), "missed": missed_count, "other_alarms": len(wrong) - missed_count}


SUITES = {
    "watch-nab": measure_nab,
    "watch-real-logs": measure_real_logs,
    "watch-nginx": measure_nginx_hours,
    "watch-after-attacks": measure_attack_after_attacks,
    "watch-talkingdata": measure_talkingdata,
}
