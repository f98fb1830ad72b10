"""Thresholds and gaps from a log's own earlier days, on generated counts."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from tests.analyses.watch.counts import NOW, TUESDAY, assess, build_cause, build_context, build_counts
from tsum_spark.analyses.watch.calibration import calibrate_pool
from tsum_spark.analyses.watch.contamination import IncidentHistory
from tsum_spark.analyses.watch.periods import ONE_DAY, TimeInterval
from tsum_spark.analyses.watch.planning import plan_period
from tsum_spark.core.watch.counts import SLICES_PER_PERIOD, PeriodCounts
from tsum_spark.dataset.aggregations.periods import PeriodSurvey
from tsum_spark.results.index import Incident

THURSDAY = TimeInterval(datetime(2026, 3, 12), ONE_DAY)


def draw_counts(interval, visit_rate, visit_size=lambda rng: 1):
    """Return the counts of a Poisson number of visits, each of `visit_size` rows in one slice."""
    rng, timeline = np.random.default_rng(interval.start.timetuple()[:4]), np.zeros(SLICES_PER_PERIOD)
    for index in rng.integers(SLICES_PER_PERIOD, size=rng.poisson(visit_rate)):
        timeline[index] += visit_size(rng)
    return PeriodCounts(timeline, timeline)


def draw_steady_counts(interval):
    return draw_counts(interval, 1000)


def draw_bursty_counts(interval):
    return draw_counts(interval, 6, lambda rng: int(rng.lognormal(1.5, 1.1)) + 1)


def draw_office_counts(interval):
    return draw_counts(interval, 200 * (8 <= interval.start.hour < 18 and not interval.is_weekend))


@pytest.mark.parametrize("draw", [draw_steady_counts, draw_bursty_counts, draw_office_counts])
def test_ordinary_hours_of_a_steady_a_bursty_and_an_office_log_are_quiet(draw):
    log = {period: draw(period) for period in map(TUESDAY.shift, range(-30 * 24, 120))}
    hours = map(TUESDAY.shift, range(0, 120, 5))
    assert {assess(log[hour], log.get, interval=hour).status for hour in hours} == {"quiet"}


def test_the_same_rise_is_a_spike_in_a_steady_log_and_not_in_a_bursty_one():
    assert assess(build_counts(1600), draw_steady_counts).status == "spike"
    assert assess(build_counts(160), draw_bursty_counts).status == "quiet"


@pytest.mark.parametrize("attacked_days", [[1], [1, 2], range(1, 11), range(1, 28, 2)])
def test_earlier_attacks_raise_no_threshold_without_a_history(attacked_days):
    def build_earlier_counts(period):
        is_attacked = (TUESDAY.start.date() - period.start.date()).days in attacked_days and period.start.hour == 9
        return build_counts(bot=20_000 * is_attacked)

    normal = assess(build_counts(), build_earlier_counts).normal
    assert (normal.most_rows, normal.least_excess) == (6000 * 1.25, 6000 * 0.05)


@pytest.mark.parametrize("calendar", ["..a.b", "...ab", ".ab", ".aa", "........ab"])
def test_attack_days_that_are_most_of_the_baseline_hide_no_later_attack(calendar):
    days = [build_counts() if symbol == "." else build_counts(**{symbol: 11_000}) for symbol in calendar]
    period = assess(build_counts(7120, bot=3560), days, [build_cause(3560)], interval=THURSDAY, period="1d")
    assert (period.status, period.normal.rows) == ("spike", 6000)


def test_an_incident_of_ten_days_raises_no_threshold_in_a_bursty_log():
    pool, start = plan_period(TUESDAY, None, {}, NOW).pool, TUESDAY.shift(-12 * 24)
    ordinary = {period: draw_bursty_counts(period) for day in pool.list_days() for period in day}
    attacked = ordinary | {start.shift(hour): draw_counts(start.shift(hour), 3000) for hour in range(10 * 24)}
    incident = Incident(id="", key="", finding="", start=str(start.start), end=str(start.shift(10 * 24).start))
    is_excluded = IncidentHistory([], [incident]).is_past_first_day
    [expected], [actual] = (calibrate_pool(pool, counts, is_excluded, False).tails for counts in (ordinary, attacked))
    assert actual.rise < 1.5 * expected.rise


def test_a_surge_is_a_spike_despite_a_gap_and_the_widest_tail():
    def draw_scanned_counts(interval):
        return draw_counts(interval, 3, lambda rng: 450 if rng.random() < 0.03 else 1)

    assert assess(build_counts(450), draw_scanned_counts).status == "quiet"
    assert assess(build_counts(680, minutes=range(45)), draw_scanned_counts).status == "spike"
    period = assess(build_counts(60_000, minutes=range(30)), draw_steady_counts)
    assert period.status == "spike"
    assert period.finding.endswith("no rows from 14:30 to 15:00.")


@pytest.mark.parametrize(("row_count", "expected"), [(49, "quiet"), (60, "spike")])
def test_a_handful_of_rows_is_never_a_spike(row_count, expected):
    assert (
        assess(build_counts(0, bot=row_count), lambda _: build_counts(2), [build_cause(row_count)]).status == expected
    )


def test_a_short_burst_is_a_spike_although_the_total_hardly_moves():
    timeline = draw_steady_counts(TUESDAY).timeline + 200 * (np.arange(SLICES_PER_PERIOD) == 30)
    assert "busiest twelfth" in assess(PeriodCounts(timeline, timeline), draw_steady_counts).finding


@pytest.mark.parametrize(("draw", "expected"), [(draw_steady_counts, "missing"), (draw_bursty_counts, "quiet")])
def test_an_empty_hour_is_missing_only_where_it_is_unusual(draw, expected):
    assert assess(PeriodCounts(), draw).status == expected


@pytest.mark.parametrize("silent_hours", [12, 5 * 24, 20 * 24])
def test_a_thin_log_that_stopped_is_missing_and_stays_so(silent_hours):
    stop = TUESDAY.shift(-silent_hours)
    assert (
        assess(PeriodCounts(), lambda hour: draw_bursty_counts(hour) if hour < stop else PeriodCounts()).status
        == "missing"
    )


def test_a_shop_that_is_closed_on_sundays_is_quiet_then():
    def draw_shop_counts(interval):
        return draw_counts(interval, 200 * (interval.start.isoweekday() < 7))

    assert assess(PeriodCounts(), draw_shop_counts, interval=TUESDAY.shift(5 * 24)).status == "quiet"


def test_an_aggregated_series_can_miss_its_one_record_and_can_spike():
    def build_record(amount):
        is_first = np.arange(SLICES_PER_PERIOD) == 0
        return PeriodCounts(is_first * 1.0, is_first * amount, amounts={amount})

    def build_earlier_record(interval):
        return build_record(10.0 + interval.start.day % 2)

    periods = PeriodCounts(), build_record(11.0), build_record(30.0)
    assert [assess(period, build_earlier_record).status for period in periods] == ["missing", "quiet", "spike"]


@pytest.mark.parametrize(("draw", "expected"), [(draw_bursty_counts, True), (draw_office_counts, False)])
def test_a_log_is_thin_if_most_of_its_periods_with_rows_cannot_alarm(draw, expected):
    assert build_context(build_counts(), draw).is_log_thin() is expected


@pytest.mark.parametrize(("record_count", "expected"), [(1000, (29, 24)), (10_000, (8, 24)), (10**6, (11, 1))])
def test_a_larger_log_is_calibrated_on_fewer_periods(record_count, expected):
    pool = plan_period(TUESDAY, None, {TUESDAY: PeriodSurvey(record_count, None)}, NOW).pool
    assert (len(pool.first_periods), pool.periods_per_day) == expected


def test_the_baseline_follows_the_logs_own_clock_change():
    days = [*TUESDAY.list_earlier_days(2), TUESDAY]
    surveys = {day: PeriodSurvey(100, timedelta(hours=hours)) for day, hours in zip(days, (1, 2, 2), strict=True)}
    assert [day.start.hour for day in plan_period(TUESDAY, 2, surveys, NOW).candidates] == [15, 14]
