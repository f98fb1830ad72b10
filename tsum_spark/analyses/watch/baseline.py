"""What is expected of a period, estimated from the counts of other periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tsum_spark.analyses.watch.calibration import Calibration
from tsum_spark.analyses.watch.periods import TimeInterval
from tsum_spark.core.watch.cause_signs import estimate_cause_share
from tsum_spark.core.watch.counts import LevelValue, PeriodCounts
from tsum_spark.core.watch.missing_sources import find_missing_sources
from tsum_spark.core.watch.selection import find_outliers, find_similar
from tsum_spark.core.watch.series import ASSESSED_INDEX, MIN_MAJORITY_PERIODS, PeriodSeries, build_metric_series
from tsum_spark.core.watch.tails import estimate_tails
from tsum_spark.core.watch.thresholds import CalibratedSeries, Expectation
from tsum_spark.results.period import BaselineKind

INCOMPLETE, UNUSUAL, DISSIMILAR = "incomplete", "unusual", "dissimilar"

_MIN_NEIGHBOURS = MIN_MAJORITY_PERIODS + 1  # the first or last of a log may be incomplete
_MIN_LARGE_TOTAL_MULTIPLE = 4  # of the least total that is an alarm: twice what crawlers sent small sites hourly
# Multiples of the least change that is an alarm. No tail shows what a first weekend is like, and neighbouring periods
# differ by the daily cycle, whose peak is up to three times the median.
_WEAK_BASELINE_MULTIPLIER, _NEIGHBOUR_MULTIPLIER = 2, 8


@dataclass(frozen=True)
class Baseline:
    kind: BaselineKind
    periods: Mapping[TimeInterval, PeriodCounts]
    excluded: Mapping[TimeInterval, str]  # the reason for each candidate that is not in `periods`
    volume: Expectation  # of the rows, their weight, or a ratio's denominator
    numerator: Expectation | None
    all_series: Sequence[PeriodSeries]  # of the assessed period and its candidates, for both of those amounts
    indexes: Sequence[int]  # the rows of `periods` in the series
    is_contaminated: bool = False  # a search must remove an incident's rows from `periods`
    min_complete_rows: float = 0.0  # below this, rows are missing
    missing_sources: Mapping[LevelValue, float] = field(default_factory=dict)  # the usual share of each

    @property
    def metric(self) -> Expectation:
        """The expectation that alarms are based on."""
        return self.numerator or self.volume

    @property
    def is_large(self) -> bool:
        return self.volume.total >= _MIN_LARGE_TOTAL_MULTIPLE * self.volume.min_alarm_total

    @property
    def can_show_missing_rows(self) -> bool:
        """One crawler can be most of a small log for a day or two, and its leaving is no loss of rows."""
        return self.is_large or (self.kind != "neighbours" and len(self.periods) >= MIN_MAJORITY_PERIODS)

    def estimate_cause_share(self, sign: int) -> float:
        """Return the largest cause that the counts suggest, as a share. Any change in mix can move a ratio."""
        signs = (1, -1) if self.numerator else (sign,)
        return max(estimate_cause_share(series, self.indexes, sign) for series in self.all_series for sign in signs)


def estimate_baseline(
    interval: TimeInterval,
    period: PeriodCounts,
    earlier: Mapping[TimeInterval, PeriodCounts],
    incident_excess: Mapping[TimeInterval, float | None],
    calibration: Calibration,
) -> Baseline | None:
    """Return None if no period of `earlier`, the same time on earlier days and oldest first, is complete.

    `incident_excess` has the periods that belong to an incident: their excess, or None if it cannot be removed.
    """
    is_ratio = period.numerator is not None
    # A period without rows has a volume of 0, but no rate.
    days = [day for day in earlier if day not in calibration.gaps and (earlier[day].rows or not is_ratio)]
    if not days:
        return None
    counts = [period, *(_subtract_rows(earlier[day], incident_excess.get(day) or 0.0) for day in days)]
    days_by_index = dict(enumerate(days, 1))
    multiplier = 1 if len(days) >= MIN_MAJORITY_PERIODS else _WEAK_BASELINE_MULTIPLIER
    all_series = build_metric_series(counts, is_ratio)
    measures = [CalibratedSeries(*pair, multiplier) for pair in zip(all_series, calibration.tails, strict=False)]
    selection = _select_periods(interval, days_by_index, incident_excess, measures)
    if selection.kind == "other-days":
        measures = [replace(measure, floor_multiplier=_WEAK_BASELINE_MULTIPLIER) for measure in measures]

    # One earlier week is too noisy a level, if other days resemble it.
    references = selection.anchors if len(selection.anchors) > 1 else selection.indexes, selection.peers
    volume, *numerator = (measure.estimate_expectation(ASSESSED_INDEX, *references) for measure in measures)
    reasons = dict.fromkeys(earlier, INCOMPLETE) | dict.fromkeys(days, DISSIMILAR)
    reasons |= dict.fromkeys([*incident_excess, *map(days_by_index.__getitem__, selection.outliers)], UNUSUAL)
    periods = {days_by_index[index]: counts[index] for index in selection.indexes}
    return Baseline(
        kind=selection.kind,
        periods=periods,
        excluded={day: reason for day, reason in reasons.items() if day not in periods},
        volume=volume,
        numerator=next(iter(numerator), None),
        all_series=all_series,
        indexes=selection.indexes,
        is_contaminated=not periods.keys().isdisjoint(incident_excess),
        min_complete_rows=_compute_min_complete_rows(measures[0], selection),
        missing_sources=_find_missing_sources(all_series[0], selection.peers, volume, period),
    )


def estimate_neighbour_baseline(
    period: PeriodCounts, neighbours: Mapping[TimeInterval, PeriodCounts]
) -> Baseline | None:
    """Estimate a baseline from the periods before and after `period`, for a log that has no earlier day."""
    intervals = dict(enumerate((interval for interval, counts in neighbours.items() if counts.rows), 1))
    if len(intervals) < _MIN_NEIGHBOURS:
        return None
    present, is_ratio = {interval: neighbours[interval] for interval in intervals.values()}, bool(period.numerator)
    all_series = build_metric_series([period, *present.values()], is_ratio)
    dates = np.array([interval.start.toordinal() for interval in present])
    tails = estimate_tails(list(present.values()), dates, np.arange(len(present)), is_ratio)
    measures = [CalibratedSeries(*pair, _NEIGHBOUR_MULTIPLIER) for pair in zip(all_series, tails, strict=True)]
    outliers = find_outliers(measures, list(intervals), [], list(intervals))
    indexes = [index for index in intervals if index not in outliers] or list(intervals)
    volume, *numerator = (measure.estimate_expectation(ASSESSED_INDEX, indexes) for measure in measures)
    periods = {intervals[index]: present[intervals[index]] for index in indexes}
    excluded = {interval: UNUSUAL for interval in present if interval not in periods}
    return Baseline("neighbours", periods, excluded, volume, next(iter(numerator), None), all_series, indexes)


@dataclass(frozen=True)
class _Selection:
    """Indexes are rows of the series, oldest first."""

    kind: BaselineKind
    anchors: list[int]  # the periods of `kind`
    indexes: list[int]  # those, and the other periods that resemble them
    peers: list[int]  # the ordinary periods of the same day type, or else `indexes`
    outliers: list[int]


def _select_periods(
    interval: TimeInterval,
    days: Mapping[int, TimeInterval],
    incident_excess: Mapping[TimeInterval, float | None],
    measures: Sequence[CalibratedSeries],
) -> _Selection:
    """Take the most specific kind of baseline that has periods, and add the other ordinary periods that are similar."""
    same_type = [index for index, day in days.items() if day.is_weekend == interval.is_weekend]
    same_weekday = [index for index in same_type if days[index].start.weekday() == interval.start.weekday()]
    groups: dict[BaselineKind, list[int]] = {"weekday": same_weekday, "day-type": same_type, "other-days": list(days)}
    ordinary = [index for index, day in days.items() if day not in incident_excess]
    outliers: list[int] = []
    for kind, group in groups.items():
        members, witnesses = ([index for index in part if index in ordinary] for part in (group, same_type))
        outliers += find_outliers(measures, members, witnesses, ordinary)
        ordinary = [index for index in ordinary if index not in outliers]
        if anchors := [index for index in group if index in ordinary]:
            similar = find_similar(measures, anchors, [index for index in ordinary if index not in group])
            indexes = sorted([*anchors, *similar])
            return _Selection(
                kind, anchors, indexes, [peer for peer in same_type if peer in ordinary] or indexes, outliers
            )
        # Periods of an incident serve without its rows, before the periods of a less specific kind do.
        if removable := [index for index in group if incident_excess.get(days[index]) is not None]:
            return _Selection(kind, removable, removable, removable, outliers)
    return _Selection("other-days", list(days), list(days), list(days), outliers)


def _subtract_rows(counts: PeriodCounts, excess: float) -> PeriodCounts:
    if not 0 < excess <= counts.rows:
        return counts
    return replace(counts, timeline=counts.timeline * (1 - excess / counts.rows))


def _compute_min_complete_rows(volume: CalibratedSeries, selection: _Selection) -> float:
    """A fall must be twice as large as a drop. It stops being `partial` once most days of this type have it."""
    lenient = replace(volume, floor_multiplier=volume.floor_multiplier * _WEAK_BASELINE_MULTIPLIER)
    every_day = range(1, len(volume.series.totals))
    min_rows = lenient.estimate_expectation(ASSESSED_INDEX, selection.indexes, selection.peers, every_day).min_total
    if len(selection.indexes) < MIN_MAJORITY_PERIODS:
        # So few periods may be attacks themselves, and the end of an attack is no loss of rows.
        gains = (volume.series.compare_shares(index, [ASSESSED_INDEX], 1) for index in selection.indexes)
        min_rows *= 1 - max(float(gain.max(initial=0.0)) for gain in gains) * bool(volume.series.record_counts[0])
    return max(min_rows, 0.0)


def _find_missing_sources(
    series: PeriodSeries, peers: Sequence[int], volume: Expectation, period: PeriodCounts
) -> dict[LevelValue, float]:
    """A source is missing if it is as large as a cause that is an alarm, and the total lacks a quarter of it."""
    if not (period.rows and volume.total >= volume.min_alarm_total and volume.total > 0):
        return {}
    missing = find_missing_sources(series, peers, volume.min_excess / volume.total)
    return {value: share for value, share in missing.items() if period.rows < volume.total * (1 - share / 4)}
