"""Which causes an acknowledged key covers, and when two sets of addresses are one cause."""

from dataclasses import replace
from datetime import date, datetime

import pytest

from tsum_spark.analyses.watch.cause_matching import is_same_cause, is_within
from tsum_spark.analyses.watch.contamination import IncidentHistory
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.period_result import PeriodContext
from tsum_spark.analyses.watch.periods import TimeInterval
from tsum_spark.analyses.watch.suppression import Acknowledgement, list_suppressions
from tsum_spark.core.watch.counts import PeriodCounts
from tsum_spark.results.condition import Condition, compute_pattern_id
from tsum_spark.results.explanation import Cause, Explanation, ExplanationRemainder
from tsum_spark.results.index import CauseOccurrence, IndexEntry
from tsum_spark.times import UTC


def build_conditions(**values):
    return tuple(
        Condition(name, name, "in" if isinstance(value, list) else "=", value) for name, value in values.items()
    )


def track_cause(conditions, known, key):
    """Track a cause after a period that had the cause `known`, with `key` acknowledged."""
    start, end = datetime(2026, 3, 10, 14), datetime(2026, 3, 10, 15)
    occurrence = CauseOccurrence(compute_pattern_id(known), known, 500.0, material=True, alarm=True)
    entries = [IndexEntry("13", "", "2026-03-10 13:00", "2026-03-10 14:00", "spike", "", 1000, (occurrence,))]
    acknowledgement = Acknowledgement(cause=key, reason="load test", until="2026-03-11")
    options = WatchOptions(time="time", acknowledge=[acknowledgement])
    context = PeriodContext(
        TimeInterval(start, end - start), PeriodCounts(), None, IncidentHistory(entries, []), options, end, None
    )
    counts = {"matched_rows": 9, "rows": 9, "baseline_rows": 0, "expected": 0.0, "excess": 9.0, "lift": 9, "share": 1}
    cause = Cause(id="c", conditions=conditions, where="", baseline_where="", material=True, **counts)
    result = Explanation(
        rows=9, baseline_rows=9, direction="up", growth=1, patterns=(), rest=ExplanationRemainder(0, 9)
    )
    return context._build_watched_cause(cause, result)


@pytest.mark.parametrize(
    ("values", "is_covered"),
    [
        ({"ip": "203.0.113.0/24", "os": "Android"}, True),
        ({"ip": "203.0.113.128/25", "os": "Android", "slot": "feed"}, True),
        ({"ip": "203.0.112.0/20"}, False),
        ({"ip": "203.0.112.0/23", "os": "Android"}, False),
        ({"ip": "203.0.113.0/24"}, False),
    ],
)
def test_an_acknowledged_key_covers_only_causes_within_it(values, is_covered):
    known, conditions = build_conditions(ip="203.0.113.0/24", os="Android"), build_conditions(**values)
    cause = track_cause(conditions, known, compute_pattern_id(known))
    assert bool(cause.acknowledged) is is_covered
    assert track_cause(conditions, known, cause.key).acknowledged


def test_ranges_nest_and_a_cause_without_conditions_contains_no_other():
    outer = Condition("bytes", "bytes", "range", [0, 100])
    assert is_within([replace(outer, value=[10, 20])], [outer])
    assert not is_within([replace(outer, value=[90, 110])], [outer])
    assert not is_within([outer], [])


def covers_cause(known, conditions, start):
    return any(it.covers([], conditions, "", 1) for it in list_suppressions([known], [], [], start, "Europe/Paris"))


def test_an_acknowledgement_covers_only_what_lies_within_it():
    known = Acknowledgement(values={"IP": "203.0.113.0/24", "app": [7, 8]}, reason="load test", until="2026-03-10")
    start = datetime(2026, 3, 10)
    assert covers_cause(known, build_conditions(ip="203.0.113.9", app="7", os="Linux"), start)
    assert not covers_cause(known, build_conditions(ip="203.0.112.0/23", app=7), start)
    assert not covers_cause(known, build_conditions(ip="203.0.113.9", app=[7, 9]), start)
    assert not covers_cause(known, build_conditions(app=7), start)


@pytest.mark.parametrize("until", ["2026-03-10", date(2026, 3, 10), datetime(2026, 3, 10, 23, tzinfo=UTC)])
def test_an_acknowledgement_lasts_through_its_last_day(until):
    known = Acknowledgement(values={"app": 7}, reason="launch", until=until)
    assert covers_cause(known, build_conditions(app=7), datetime(2026, 3, 10, 23))
    assert not covers_cause(known, build_conditions(app=7), datetime(2026, 3, 11))


@pytest.mark.parametrize(("shared_count", "expected"), [(1, False), (25, False), (26, True)])
def test_sets_of_addresses_are_one_cause_only_if_they_share_half(shared_count, expected):
    first, second = ([f"10.0.{start + index}.1" for index in range(51)] for start in (0, 51 - shared_count))
    assert is_same_cause(build_conditions(ip=first), build_conditions(ip=second)) is expected
