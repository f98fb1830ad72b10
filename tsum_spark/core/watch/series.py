"""Comparing periods by their total and by the shares of their values. No result depends on the amount's unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.significance import compute_evidence
from tsum_spark.core.watch.counts import LevelValue, PeriodCounts

ASSESSED_INDEX = 0  # the row of the assessed period, in a series that has one
MIN_MAJORITY_PERIODS = 3  # the fewest whose median ignores an outlier
NOISE_SIGMAS = 5.0  # of counting noise: chance passes it once in 3 million comparisons, or a year of 400 values an hour
MIN_ADDED_FRACTION = 0.5  # most of an excess must be additional rows, and not a larger share of fewer rows
_MIN_PERIOD_SPECIFIC_SHARE = 0.9  # of a period: all of it, less a margin for the values that are not frequent


@dataclass(frozen=True)
class PeriodSeries:
    """One row for each period. Methods take row indexes: `index` is compared with `others`."""

    totals: FloatArray  # the amount for each unit of exposure
    peaks: FloatArray
    exposures: FloatArray  # the period's duration ratio; for a ratio, its denominator
    record_counts: FloatArray
    is_weighted: bool  # the records differ in amount, so their number does not determine the noise
    dispersion: float  # of the record counts: 1 in a log of events, and near 0 in a pre-aggregated table
    event_amount: float  # the least that one event adds to a total; near 0 in a pre-aggregated table
    values: Sequence[LevelValue]
    levels: NDArray[np.int64]  # the level index of each of `values`
    shares: FloatArray  # periods by `values`; 0 for a value that is not frequent, or is period-specific

    def get_typical_total(self, indexes: Sequence[int]) -> float:
        return float(np.median(self.totals[list(indexes)]))

    def estimate_total_noise(self, others: Sequence[int]) -> float:
        """Return the relative standard deviation of a period's total that counting noise causes."""
        record_count = max(float(np.median(self.record_counts[list(others)])), 1.0)
        return math.sqrt(self.dispersion * (1 + 1 / len(others)) / record_count)

    def get_usual_shares(self, others: Sequence[int], sign: int = 1) -> FloatArray:
        """Return each value's median share. Of two middle shares, take the one that minimizes a change of `sign`."""
        middle = len(others) // 2 if sign > 0 else (len(others) - 1) // 2
        usual: FloatArray = np.sort(self.shares[list(others)], axis=0)[middle]
        return usual

    def compare_shares(
        self, index: int, others: Sequence[int], sign: int, min_sigmas: float = NOISE_SIGMAS
    ) -> FloatArray:
        """Return each value's excess (`sign` 1) or deficit (-1) against `others`, as a share of period `index`."""
        if not (self.values and self.record_counts[index]):
            return np.zeros(len(self.values))
        other_count = float(self.record_counts[list(others)].sum())
        return self.measure_changes(index, self.get_usual_shares(others, sign), other_count, sign, min_sigmas)

    def measure_changes(
        self, index: int, usual: FloatArray, usual_count: float, sign: int, min_sigmas: float = NOISE_SIGMAS
    ) -> FloatArray:
        """Return each value's change from the `usual` shares of `usual_count` records; 0 within the counting noise."""
        shares, count = self.shares[index], float(self.record_counts[index])
        changes: FloatArray = np.maximum(sign * (shares - usual), 0.0)
        if self.is_weighted or not (usual_count and count):
            return changes
        sides = [(shares * count, count), (usual * usual_count, usual_count)][::sign]
        bits = compute_evidence(sides[0][0], sides[1][0], sides[0][1], sides[1][1])
        return np.where(bits >= min_sigmas**2 / (2 * math.log(2)), changes, 0.0)

    def measure_largest_excess(
        self, index: int, usual: FloatArray, usual_count: float, usual_total: float, sign: int
    ) -> float:
        """Return the largest amount by which one value moved. A share that moved only as others did is no cause."""
        excess = self.measure_changes(index, usual, usual_count, sign) * self.totals[index]
        added = sign * (self.shares[index] * self.totals[index] - usual * usual_total)
        return float(np.minimum(excess, added / MIN_ADDED_FRACTION).max(initial=0.0) * self.exposures[index])


def build_metric_series(periods: Sequence[PeriodCounts], is_ratio: bool) -> list[PeriodSeries]:
    """Return the series of the volume, and then that of a ratio's numerator."""
    # A log without time zones may have rows in the hour that the run's zone skips.
    volume = _build_series(periods, [period.duration_ratio or 1.0 for period in periods])
    if not is_ratio:
        return [volume]
    numerators = [period.numerator or PeriodCounts() for period in periods]
    return [volume, _build_series(numerators, [period.rows or 1.0 for period in periods])]


def _build_series(periods: Sequence[PeriodCounts], exposures: Sequence[float]) -> PeriodSeries:
    values = list(dict.fromkeys(value for period in periods for value in period.shares))
    columns = {value: column for column, value in enumerate(values)}
    shares = np.zeros((len(periods), len(values)))
    for row, period in zip(shares, periods, strict=True):
        row[[columns[value] for value in period.shares]] = list(period.shares.values())
    levels = np.array([level_index for level_index, _ in values], dtype=np.int64)
    shares[:, _find_period_specific_values(shares, levels)] = 0.0
    amounts = {amount for period in periods for amount in period.amounts} or {1.0}
    record_counts = np.array([period.record_count for period in periods])
    present = record_counts[record_counts > 0]
    dispersion = min(float(present.var() / present.mean()), 1.0) if len(amounts) > 1 else 1.0
    return PeriodSeries(
        totals=np.array([period.rows for period in periods]) / exposures,
        peaks=np.array([period.peak for period in periods]) / exposures,
        exposures=np.array(exposures, dtype=float),
        record_counts=record_counts,
        is_weighted=len(amounts) > 1,
        dispersion=dispersion,
        event_amount=dispersion * min(amounts),
        values=values,
        levels=levels,
        shares=shares,
    )


def _find_period_specific_values(shares: FloatArray, levels: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the levels whose values are new in most periods, such as a file name or a batch id."""
    if not len(levels):
        return np.zeros(0, dtype=bool)
    unique_shares = shares * ((shares > 0).sum(axis=0) == 1)
    votes = np.sum([np.bincount(levels, row) > _MIN_PERIOD_SPECIFIC_SHARE for row in unique_shares], axis=0)
    return np.asarray(votes > max(len(shares) / 2, 2))[levels]
