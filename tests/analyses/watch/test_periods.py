"""Periods, partitions and the identity of causes: no Spark."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tsum_spark import InputError
from tsum_spark.analyses.watch.cause_matching import is_same_cause
from tsum_spark.analyses.watch.options import parse_min_excess
from tsum_spark.analyses.watch.partitions import choose_clock, may_overlap, parse_clock_ranges
from tsum_spark.analyses.watch.periods import (
    TimeInterval,
    get_last_period_end,
    list_intervals,
    parse_duration,
    to_wall_clock,
)
from tsum_spark.results.condition import Condition
from tsum_spark.times import UTC

HOUR = timedelta(hours=1)
PARIS = ZoneInfo("Europe/Paris")


def make_time(hour, day=10, minute=0):
    return datetime(2026, 3, day, hour, minute)


def test_the_default_period_is_the_last_whole_one():
    assert get_last_period_end(make_time(14, minute=59), HOUR) == make_time(14)
    assert get_last_period_end(make_time(14, minute=59), parse_duration("15m")) == make_time(14, minute=45)
    assert get_last_period_end(make_time(14), parse_duration("6 hours")) == make_time(12)


@pytest.mark.parametrize("duration", ["7h", "0m", "2d", "1", "hourly"])
def test_a_period_must_divide_a_day(duration):
    with pytest.raises(ValueError, match="divides a day"):
        parse_duration(duration)


def test_a_time_with_a_zone_moves_to_the_runs_zone():
    assert to_wall_clock(make_time(14).replace(tzinfo=UTC), PARIS) == make_time(15)


def test_a_backfill_leaves_out_the_hour_that_clocks_skip():
    assert [span.start.hour for span in list_intervals(make_time(4, 29), HOUR, make_time(0, 29), PARIS)] == [0, 1, 3]
    assert list_intervals(make_time(3, 29), HOUR, None, PARIS) == [TimeInterval(make_time(1, 29), HOUR)]
    assert TimeInterval(datetime(2026, 10, 25), 24 * HOUR).compute_duration_ratio(PARIS) == 25 / 24


def test_a_backfill_needs_a_whole_period():
    with pytest.raises(InputError, match="No whole period"):
        list_intervals(make_time(4), HOUR, make_time(5), PARIS)


@pytest.mark.parametrize(
    ("partition", "expected"),
    [
        ({"dt": "2026-03-10"}, (make_time(0), make_time(0, 11))),
        ({"ds": "20260310", "hr": "07"}, (make_time(7), make_time(8))),
        ({"region": "eu", "dt": "2026-03-10-23"}, (make_time(23), make_time(0, 11))),
        ({"year": "2026", "month": "3", "day": "10", "hour": "5"}, (make_time(5), make_time(6))),
        ({"log_year": "2026", "log_month": "12"}, (datetime(2026, 12, 1), datetime(2027, 1, 1))),
        ({"hour": "5"}, None),
        ({"dt": None}, None),
        ({"campaign": "20269999"}, None),
    ],
)
def test_a_partitions_name_gives_its_times(partition, expected):
    assert list(parse_clock_ranges(partition).values()) == ([expected] if expected else [])


def test_only_partitions_that_touch_the_range_or_name_no_time_are_kept():
    partitions = [{"dt": "2026-03-10", "hour": str(hour)} for hour in range(12, 17)] + [{"dt": None, "hour": "x"}]

    def list_kept_hours(tolerance):
        return [
            partition["hour"]
            for partition in partitions
            if may_overlap(partition, [(make_time(14), make_time(15))], tolerance)
        ]

    assert list_kept_hours(timedelta()) == ["14", "x"]
    assert list_kept_hours(HOUR) == ["13", "14", "15", "x"]


@pytest.mark.parametrize(
    ("first", "last", "expected_hours"),
    [
        (make_time(14), make_time(14, minute=59), 0),
        (make_time(13, minute=58), make_time(14, minute=59), 1),
        (make_time(19), make_time(19, minute=59), 5),
    ],
)
def test_rows_outside_their_partitions_name_are_noticed(first, last, expected_hours):
    partition = {"install_date": "2026-01-05", "dt": "2026-03-10", "hour": "14"}
    assert choose_clock([(partition, first, last)]) == (("dt", "hour"), expected_hours * HOUR)


def build_conditions(**values):
    return [Condition(name, name, "in" if isinstance(value, list) else "=", value) for name, value in values.items()]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"ip": "203.0.113.0/24"}, {"ip": "203.0.113.128/25"}, True),
        ({"ip": "203.0.113.0/24"}, {"ip": "203.0.113.0/24", "os": "Linux"}, True),
        ({"ip": "203.0.113.0/24"}, {"ip": "203.0.114.0/24"}, False),
        ({"ip": "203.0.113.0/24"}, {"ip": "203.0.0.0/12"}, True),
        ({"publisher": [1, 2, 3, 4]}, {"publisher": [2, 3, 4, 5]}, True),
        ({"publisher": [1, 2, 3, 4]}, {"publisher": [4, 5, 6]}, False),
        ({"country": "US"}, {"country": "US", "slot": "feed"}, True),
        ({"country": "US", "os": "Linux"}, {"country": "US", "slot": "feed"}, False),
        ({"country": "US"}, {}, False),
    ],
)
def test_a_cause_is_known_again_when_it_is_fitted_a_little_differently(one, other, same):
    assert is_same_cause(build_conditions(**one), build_conditions(**other)) is same
    assert is_same_cause(build_conditions(**other), build_conditions(**one)) is same


@pytest.mark.parametrize("given", ["", "-5", "0", "many", "nan", "%"])
def test_a_bad_min_excess_is_refused(given):
    with pytest.raises(ValueError, match="number of rows"):
        parse_min_excess(given)
