"""Hand-built counts, and the assessment of one period from them without Spark."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from tsum_spark.analyses.watch.baseline import estimate_baseline
from tsum_spark.analyses.watch.calibration import calibrate_pool
from tsum_spark.analyses.watch.contamination import IncidentHistory
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.period_result import PeriodContext
from tsum_spark.analyses.watch.periods import TimeInterval
from tsum_spark.analyses.watch.planning import plan_period
from tsum_spark.core.watch.counts import SLICES_PER_PERIOD, LevelValue, PeriodCounts
from tsum_spark.results.condition import Condition
from tsum_spark.results.explanation import Cause

TUESDAY = TimeInterval(datetime(2026, 3, 10, 14), timedelta(hours=1))
NOW = datetime(2026, 4, 1)


def build_counts(rows=6000, minutes=range(SLICES_PER_PERIOD), shares=None, **added_rows):
    """Return the counts of `rows` from two publishers, and of `added_rows` by publisher."""
    by_value = {"large": 0.7 * rows, "small": 0.3 * rows}
    by_value |= {name: by_value.get(name, 0) + count for name, count in added_rows.items()}
    total, timeline = sum(by_value.values()), np.zeros(SLICES_PER_PERIOD)
    timeline[list(minutes)] = total / SLICES_PER_PERIOD
    mix = {LevelValue(0, name): count / total for name, count in by_value.items() if count}
    return PeriodCounts(timeline, timeline, mix | (shares or {}))


def build_cause(excess, name="bot", **fields):
    conditions = (Condition("publisher", "publisher", "=", name),)
    counts = {"matched_rows": excess, "rows": excess, "baseline_rows": 0, "expected": 0.0, "excess": excess}
    rest = {"where": "", "baseline_where": "", "lift": 2.0, "share": 1.0, "material": True}
    return Cause(id=name, conditions=conditions, **counts | rest | fields)


def build_context(period, earlier, /, interval=TUESDAY, incident_excess=None, now=NOW, incidents=(), **options):
    """`earlier` has the counts at this time on the last days, in order, or is a function of any earlier period."""
    plan = plan_period(interval, None, {}, now)
    if callable(earlier):
        log = {other: earlier(other) for day in plan.pool.list_days() for other in day if other < interval}
    else:
        log = dict(zip(interval.list_earlier_days(len(earlier)), earlier, strict=True))
    log = defaultdict(PeriodCounts, log | {interval: period})
    calibration = calibrate_pool(plan.pool, log, lambda _: False, period.numerator is not None)
    days = {day: log[day] for day in plan.candidates if calibration.has_covered(day, log, period)}
    baseline = estimate_baseline(interval, period, days, incident_excess or {}, calibration)
    watch_options = WatchOptions(time="time", since=interval.start, **options)
    history, level_names = IncidentHistory([], incidents), [("publisher", "publisher"), ("campaign", "campaign")]
    return PeriodContext(interval, period, baseline, history, watch_options, now, calibration, level_names)


def assess(period, earlier, /, causes=(), **options):
    """Return the period's result, as if a search had found `causes`."""
    context = build_context(period, earlier, **{"search_all": True} | options)
    return context.build_period(replace(context._build_empty_explanation(), patterns=tuple(causes)))


def list_alarm_ids(period):
    return {cause.id for cause in period.patterns if cause.alarm}
