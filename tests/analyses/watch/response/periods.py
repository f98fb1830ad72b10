"""Hand-built hourly periods, and a run of `watch` that stores them without reading a log."""

from datetime import datetime, timedelta

from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.watcher import Watcher
from tsum_spark.options import parse_options
from tsum_spark.results.base import HierarchyInfo
from tsum_spark.results.condition import Condition, compute_pattern_id
from tsum_spark.results.exclusions import Exclusion, ExclusionList
from tsum_spark.results.explanation import ExplanationRemainder
from tsum_spark.results.pattern import Trait
from tsum_spark.results.period import Period, WatchedCause

SUBNET, OTHER_SUBNET = "203.0.113.0/24", "198.51.100.0/24"


def build_cause(traits=(), where="TRUE", rows=400, expected=0, **values):
    conditions = tuple(Condition(name, name, "=", value) for name, value in values.items())
    key = compute_pattern_id(conditions)
    return WatchedCause(
        id=key,
        key=key,
        conditions=conditions,
        where=where,
        baseline_where=where,
        matched_rows=rows,
        rows=rows,
        baseline_rows=expected,
        expected=expected,
        excess=rows - expected,
        lift=rows / (expected + 1),
        share=1,
        material=True,
        traits=tuple(Trait(Condition(name, name, "=", value), 1) for name, value in dict(traits).items()),
        state="new",
        since="2026-03-01 00:00",
        alarm=True,
    )


def build_period(hour, *causes, status=None, listed=None, ordinary_rows=0):
    """`listed` holds the entries, all of the first cause; by default each cause's own `ip` is listed."""
    start = datetime(2026, 3, 1) + timedelta(hours=hour)
    addresses = {term.value: cause for cause in causes for term in cause.conditions if term.column == "ip"}
    entries = tuple(
        Exclusion(
            value=value,
            patterns=(cause.id,),
            excess=cause.excess,
            rows=cause.rows,
            ordinary_rows=ordinary_rows,
            conversions=None,
        )
        for value, cause in (addresses if listed is None else dict.fromkeys(listed, causes[0])).items()
    )
    return Period(
        rows=1000,
        baseline_rows=600,
        direction="up",
        rest=ExplanationRemainder(600, 600),
        hierarchies=(HierarchyInfo("ip", ("ip",), (), True),),
        name=f"{start:%Y-%m-%dT%H%M}_1h",
        start=f"{start:%F %R}",
        end=f"{start + timedelta(hours=1):%F %R}",
        status=status or ("spike" if causes else "quiet"),
        finding=f"Finding of hour {hour}.",
        searched=True,
        normal=None,
        patterns=causes,
        exclusions=(ExclusionList(column="ip", entries=entries, earlier_rows=10_000),),
    )


def run_periods(out, *periods, log=None, is_killed=False, **options):
    """Return the last period as the run would. A killed run ends as soon as its results are stored."""
    watcher = Watcher([], out, parse_options(WatchOptions, {"time": "time", **options}), datetime(2027, 1, 1))
    stored = [watcher.store_period(period, log) for period in periods]
    if is_killed:
        return None
    watcher.history.write_index(watcher.list_tracker.write_lists)
    return watcher.notifier.send_notifications(stored)[-1]
