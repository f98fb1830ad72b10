"""Which other periods the assessment of one period needs, decided from a survey of their sizes and UTC offsets."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from tsum_spark.analyses.watch.periods import BASELINE_WEEKS, ONE_DAY, TimeInterval
from tsum_spark.dataset.aggregations.periods import PeriodSurvey

# These bound the cost of calibration in a large log, whose periods vary the least.
_MAX_POOL_RECORDS = 3_000_000  # a budget: their values are counted exactly, at every level
_MAX_POOL_PERIODS = 2_688  # four weeks of quarter hours
_CLOCK_CHANGE = timedelta(hours=1)


@dataclass(frozen=True)
class Pool:
    """The periods on which thresholds are calibrated: the same run of periods on each day."""

    first_periods: tuple[TimeInterval, ...]  # of each day, oldest first; the last day is the assessed one
    periods_per_day: int

    def list_days(self) -> list[list[TimeInterval]]:
        return [list(map(first.shift, range(self.periods_per_day))) for first in self.first_periods]


@dataclass(frozen=True)
class PeriodPlan:
    interval: TimeInterval
    candidates: list[TimeInterval]  # the same time on earlier days, oldest first
    neighbours: list[TimeInterval]  # in case no candidate can be used
    pool: Pool


def plan_period(
    interval: TimeInterval, baseline_days: int | None, surveys: Mapping[TimeInterval, PeriodSurvey], now: datetime
) -> PeriodPlan:
    """The pool is the whole days of the last four weeks, or of the last one; in a large log, only this time of day."""
    candidates = interval.list_baseline_candidates(baseline_days)
    surveyed = {day: surveys[day] for day in (*candidates, interval) if day in surveys}
    shifts = _find_clock_shifts(surveyed) if _CLOCK_CHANGE % interval.length == timedelta() else {}

    def follow_clock(day: TimeInterval) -> TimeInterval:
        shift = shifts[min(shifts, key=lambda known: abs(known.start - day.start))] if shifts else timedelta()
        return TimeInterval(day.start + shift, day.length)

    aligned, periods_per_day = list(map(follow_clock, candidates)), ONE_DAY // interval.length
    record_count = sum(survey.record_count for survey in surveyed.values()) / (len(surveyed) or 1)
    max_day_count = min(_MAX_POOL_PERIODS, _MAX_POOL_RECORDS / (record_count or 1)) / periods_per_day
    day_counts = (min(day_count, baseline_days or day_count) for day_count in (7 * BASELINE_WEEKS, 7))
    pool = Pool((*aligned, interval), 1)
    if day_count := next((count for count in day_counts if count <= max_day_count), 0):
        index_in_day = (interval.start - datetime.min) % ONE_DAY // interval.length
        days = *map(follow_clock, interval.list_earlier_days(day_count)), interval
        pool = Pool(tuple(day.shift(-index_in_day) for day in days), periods_per_day)
    # A single earlier period may be the log's first, which is incomplete.
    neighbours = interval.list_neighbours() if len(surveyed.keys() - {interval}) <= 1 else []
    return PeriodPlan(interval, aligned, [period for period in neighbours if period.end <= now], pool)


def _find_clock_shifts(surveys: Mapping[TimeInterval, PeriodSurvey]) -> dict[TimeInterval, timedelta]:
    """Visitors keep their local hours. Return how much later those were on each day, if the log's clock changed."""
    offsets = {day: survey.utc_offset for day, survey in surveys.items() if survey.utc_offset is not None}
    if not offsets or max(offsets.values()) - min(offsets.values()) != _CLOCK_CHANGE:
        return {}
    return {day: offsets[max(offsets)] - offset for day, offset in offsets.items()}
