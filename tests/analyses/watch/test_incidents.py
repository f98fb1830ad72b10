"""Incidents, their effect on later baselines, and their acceptance, from index entries alone."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from tsum_spark.analyses.watch.cause_matching import is_same_cause, is_within
from tsum_spark.analyses.watch.contamination import IncidentHistory
from tsum_spark.analyses.watch.incidents import derive_incidents
from tsum_spark.analyses.watch.periods import TimeInterval, format_time
from tsum_spark.analyses.watch.suppression import accept_incidents, compute_level, list_suppressions
from tsum_spark.results.condition import Condition, compute_pattern_id
from tsum_spark.results.index import CauseOccurrence, IndexEntry

MONDAY = TimeInterval(datetime(2026, 3, 2), timedelta(days=1))
SUBNET = Condition("ip", "subnet", "=", "203.0.113.0/24")
PUBLISHER = Condition("publisher", "publisher", "=", "newsletter")
AGENT = Condition("agent", "agent", "=", "curl/8.1 (linux)")
STATUSES = {".": "quiet", "?": "partial"}


def build_alarm(*conditions, excess=500.0, **fields):
    return CauseOccurrence(compute_pattern_id(conditions), conditions, excess, material=True, alarm=True, **fields)


def build_entries(calendar, kind="weekday", **alarms):
    """`calendar` has a character for each day from MONDAY: a key of `STATUSES` or of `alarms`, or "v" for volume."""
    entries = []
    for offset, symbol in enumerate(calendar):
        day, causes = MONDAY.shift(offset), (alarms[symbol],) if symbol in alarms else ()
        rows = 1000 if symbol in STATUSES else 1500
        times = format_time(day.start), format_time(day.end)
        entries.append(
            IndexEntry(day.name, "", *times, STATUSES.get(symbol, "spike"), "", rows, causes, rows, 1000, kind)
        )
    return entries


def find_excluded_offsets(entries, accepted=()):
    day = MONDAY.shift(len(entries))
    history = IncidentHistory(entries, derive_incidents(entries), accepted)
    excess = history.find_incident_excess(day, day.list_baseline_candidates(None), is_ratio=False)
    return sorted((excluded.start - MONDAY.start).days for excluded in excess)


def test_an_incident_spans_unassessed_periods_and_closes_on_a_quiet_one():
    entries = build_entries(".a?a.a", a=build_alarm(SUBNET, cost=2.5))
    closed, reopened = derive_incidents(entries)
    assert (closed.start, closed.end, closed.size, closed.cost) == ("2026-03-03 00:00", "2026-03-06 00:00", 1000, 5)
    assert closed.directories == (entries[1].folder, entries[3].folder)
    assert (reopened.end, reopened.key) == (None, closed.key)
    assert reopened.id != closed.id == derive_incidents(entries[:2])[0].id


@pytest.mark.parametrize(
    ("second", "expected_count"),
    [
        (build_alarm(AGENT, PUBLISHER), 1),
        (build_alarm(SUBNET, traits=(AGENT,)), 1),
        (build_alarm(replace(AGENT, op="contains", value="curl")), 1),
        (build_alarm(SUBNET), 2),
        (build_alarm(AGENT, excess=-500.0), 2),
    ],
)
def test_another_description_of_the_same_rows_continues_an_incident(second, expected_count):
    assert len(derive_incidents(build_entries("ab", a=build_alarm(AGENT), b=second))) == expected_count


def test_a_spike_without_a_cause_is_an_incident_and_continues_one():
    [incident] = derive_incidents(build_entries("vav", a=build_alarm(SUBNET)))
    assert (incident.conditions, incident.size) == ((SUBNET,), 1500)


def test_a_word_contains_the_values_that_have_it_and_no_longer_word():
    curl, linux = (replace(AGENT, op="contains", value=word) for word in ("curl", "linux"))
    assert is_within([AGENT], [curl, linux])
    assert not is_within([curl], [replace(AGENT, value="curl")])
    assert not is_same_cause([AGENT], [replace(curl, value="cur")])
    assert not is_same_cause([curl, linux], [replace(curl, value="wget"), linux])


@pytest.mark.parametrize(
    ("calendar", "condition", "expected"),
    [
        ("aaaaaaaaaa", PUBLISHER, [3, 4, 5, 6, 7, 8, 9]),
        ("aaaaaaaa......", PUBLISHER, [0, 7]),
        (".a......", PUBLISHER, []),
        (".a......", SUBNET, [1]),
        (".a.....", PUBLISHER, [1]),
    ],
)
def test_an_incident_stays_out_of_later_baselines_unless_it_may_be_weekly(calendar, condition, expected):
    assert find_excluded_offsets(build_entries(calendar, a=build_alarm(condition))) == expected


def test_a_change_in_volume_from_the_first_weekend_becomes_the_baseline_of_weekdays():
    assert find_excluded_offsets(build_entries("v", kind="other-days")) == []
    assert find_excluded_offsets(build_entries("v", kind="weekday")) == [0]


def test_an_accepted_incident_enters_the_baseline_and_covers_no_further_growth():
    entries = build_entries(".aaa", a=build_alarm(SUBNET))
    [incident] = incidents = derive_incidents(entries)
    assert accept_incidents(["unknown"], incidents, entries, MONDAY.shift(4).start) == ()
    accepted = accept_incidents([incident.id], incidents, entries, MONDAY.shift(4).start)
    assert accepted == accept_incidents([incident.key], incidents, entries, MONDAY.shift(4).start)
    assert find_excluded_offsets(entries, accepted) == []
    [suppression] = list_suppressions([], accepted, entries, MONDAY.shift(4).start, "UTC")
    start = format_time(MONDAY.shift(4).start)
    assert suppression.covers([], [SUBNET], start, compute_level(550, 1550))
    assert not suppression.covers([], [SUBNET], start, compute_level(1000, 2000))
    assert not suppression.covers([], [PUBLISHER], start, compute_level(550, 1550))


def test_the_parts_of_a_split_incident_have_different_ids():
    first, second = derive_incidents(build_entries("a.a", a=build_alarm(SUBNET, incident="stored")))
    assert first.id == "stored" != second.id


def test_a_missing_period_of_an_earlier_release_is_no_incident():
    [entry] = build_entries("?")
    assert derive_incidents([replace(entry, status="missing")]) == []
