"""Does `watch` know the week, keep an incident open, and give the known answer on small awkward logs?"""

import json

from harness import Figures, Run
from timing import get_shared_path

from tsum_spark import backfill, watch
from tsum_spark.results.period import Period

ANSWERS = {
    "weekly-mailer.csv": ("quiet", {"at": "2026-03-10T15:00", "baseline_days": 21}),
    "weekend-attack.csv": ("spike", {"at": "2026-03-07T15:00"}),
    "late-source.csv": ("partial", {"at": "2026-03-10T15:00"}),
}


def is_correct(period: Period, expected_status: str, subnet: str | None) -> bool:
    named = [condition.value for cause in period.patterns if cause.alarm for condition in cause.conditions]
    return period.status == expected_status and (period.status != "spike" or subnet in named)


def measure_seasonal_logs(run: Run) -> Figures:
    """The gate has the logs with a missing publisher and with a Sunday attack."""
    day_count = wrong_count = search_count = 0
    for case in run.select(run.generate_cases("seasonal_logs.py"), slice(0, 4, 3)):
        truth = json.loads((case / "truth.json").read_text())
        for period in backfill(case / "log", "time", "2026-03-23", at="2026-04-06", period="1d", report=False):
            expected_status = truth["statuses"].get(period.start[:10])
            day_count, search_count = day_count + bool(expected_status), search_count + period.searched
            if expected_status and not is_correct(period, expected_status, truth["subnet"]):
                print(f"  {case.name}, {period.start}: {period.finding}", flush=True)
                wrong_count += 1
    return {"wrong_days": wrong_count, "days": day_count, "searches": search_count}


def measure_answers(run: Run) -> Figures:
    wrong_count = 0
    for name, (expected_status, options) in ANSWERS.items():
        period = watch(get_shared_path("logs", name), "time", report=False, **options)
        if period.status != expected_status:
            print(f"  {name}: {period.finding}", flush=True)
            wrong_count += 1
    return {"wrong": wrong_count}


SUITES = {"watch-seasonal": measure_seasonal_logs, "watch-answers": measure_answers}
