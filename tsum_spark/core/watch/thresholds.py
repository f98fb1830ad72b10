"""What a period should be, and the alarm thresholds around that: from the log's own tails, within fixed bounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsum_spark.core.watch.counts import MIN_ALARM_EVENTS, MIN_EXPECTED_EVENTS
from tsum_spark.core.watch.series import MIN_MAJORITY_PERIODS, NOISE_SIGMAS, PeriodSeries
from tsum_spark.core.watch.tails import Tails

# The least change that is worth an alarm, however steady the log is. These are policy, not statistics.
_MIN_CAUSE_SHARE, _MIN_TOTAL_CHANGE, _MIN_PEAK_CHANGE = 0.05, 0.25, 1.0
# A surge is an alarm however bursty the log is: this many records, and these multiples of the log's median period and
# of the usual total. Nobody disputes 20 times the median, and at 10 a real log's earlier median hid such hours.
_SURGE_RECORDS, _SURGE_MEDIAN_MULTIPLE, _SURGE_USUAL_MULTIPLE = 500, 5, 2


@dataclass(frozen=True)
class Expectation:
    """What one amount of a period should be, in the amount's unit."""

    total: float
    min_total: float  # below this, the total is a drop
    max_total: float  # from this on, the total is a spike
    max_peak: float
    min_excess: float  # from this on, a cause is a spike
    min_alarm_total: float  # a period with less, and with less expected, raises no alarm

    def is_exceeded(self, total: float, sign: int) -> bool:
        return total >= self.max_total if sign > 0 else total < self.min_total


@dataclass(frozen=True)
class CalibratedSeries:
    series: PeriodSeries
    tails: Tails
    floor_multiplier: float = 1.0  # above 1 for a baseline that is short, or of other days or times

    def estimate_expectation(self, index: int, *references: Sequence[int]) -> Expectation:
        """Estimate period `index` from the first of `references`. An alarm must stand out from each of them."""
        series, tails = self.series, self.tails
        exposure, observed = float(series.exposures[index]), float(series.totals[index] * series.exposures[index])
        levels = [series.get_typical_total(indexes) * exposure for indexes in references]
        high, low = max(levels), min(levels)
        peak = max(float(np.median(series.peaks[list(indexes)])) for indexes in references) * exposure
        noise = NOISE_SIGMAS * min(map(series.estimate_total_noise, references))
        min_change, min_excess = _MIN_TOTAL_CHANGE * self.floor_multiplier, MIN_EXPECTED_EVENTS * series.event_amount

        rise = max(tails.rise * (abs(high) + tails.total_offset), max(min_change, noise) * abs(high), min_excess)
        # One or two periods that were surges themselves do not make a surge usual.
        majority = references[-1] if len(references[-1]) >= MIN_MAJORITY_PERIODS else range(1, len(series.totals))
        surge = max(
            _SURGE_RECORDS * abs(observed) / series.record_counts[index] if series.record_counts[index] else np.inf,
            _SURGE_MEDIAN_MULTIPLE * tails.median_total,
            max(_SURGE_USUAL_MULTIPLE, 1 + min_change) * abs(series.get_typical_total(majority)) * exposure,
        )
        max_total = float(
            np.nextafter(high, np.inf) if not rise else min(high + rise, max(surge, levels[0] * (1 + min_change)))
        )
        # The square root of a count has constant variance, which matters for the lower tail of small counts.
        min_total = min(
            (low - tails.drop * tails.total_offset) / (1 + tails.drop),
            low - abs(low) * (1 - min(1 / (1 + min_change), max(1 - noise / 2, 0.0) ** 2)),
        )
        peak_rise = max(tails.peak * (peak + tails.peak_offset), _MIN_PEAK_CHANGE * self.floor_multiplier * peak)
        # The threshold on a cause measures ordinary variation, which a flood does not increase.
        scale = max(min(observed, max_total), abs(levels[0]))
        return Expectation(
            total=levels[0],
            min_total=min_total,
            max_total=max_total,
            max_peak=peak + max(peak_rise, MIN_ALARM_EVENTS * series.event_amount) if tails.peak else np.inf,
            min_excess=max(
                _MIN_CAUSE_SHARE * self.floor_multiplier * scale,
                tails.cause * max(high, series.event_amount),
                min_excess,
            ),
            min_alarm_total=MIN_ALARM_EVENTS * series.event_amount,
        )

    def measure_deviation(self, index: int, others: Sequence[int], sign: int) -> float:
        """Return the rise (`sign` 1) or drop (-1) of period `index`, in total or in mix, where 1 is an alarm."""
        series, expected = self.series, self.estimate_expectation(index, others)
        total = float(series.totals[index] * series.exposures[index])
        margin = (expected.max_total if sign > 0 else expected.min_total) - expected.total
        usual, usual_count = series.get_usual_shares(others, sign), float(series.record_counts[list(others)].sum())
        largest = series.measure_largest_excess(index, usual, usual_count, series.get_typical_total(others), sign)
        return max((total - expected.total) / (margin or np.inf), largest / (expected.min_excess or np.inf))
