"""The expectation of time: a pattern has the rate that it has at other times."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.core.anomalies.candidates import DEFAULT_RATIO, FIT_RATIO, MAX_LIFT, Candidate, estimate_tolerated_ratio
from tsum_spark.core.anomalies.timeline import MAX_ACTIVE_SHARE, Timeline
from tsum_spark.core.anomalies.traffic import Timelines, Traffic
from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import Conjunction, RangeTerm, add_terms
from tsum_spark.core.search.contrast import Contrast, ReferenceRate
from tsum_spark.core.search.significance import compute_poisson_evidence

# Of all traffic during its bursts, for them to be peaks. Without it, ten real logs get 20 more reports of mere visits.
_MIN_PEAK_SHARE = 0.25


def find_surge(traffic: Traffic, terms: Conjunction) -> Candidate | None:
    """Return exactly `terms` with an interval, if they surge: significantly in visits, or else materially in rows.

    With no terms, that is a peak of all traffic.
    """
    rows = traffic.select(terms)
    if traffic.timelines is None or traffic.weights[rows].sum() < traffic.min_rows:
        return None
    pattern = _Pattern(traffic, traffic.timelines, terms, rows)
    candidate = pattern.find_significant_surge() or pattern.find_material_surge()
    if candidate is None or not terms:
        return candidate
    # A value that most rows have at any time describes a peak only if the other rows did not rise with it.
    [span] = (term for term in candidate.terms if term.axis == traffic.time_index)
    inside = traffic.weights[traffic.select([span])].sum()
    outside = traffic.weights.sum() - inside
    other_inside = inside - candidate.observed
    other_outside = outside - (traffic.weights[rows].sum() - candidate.observed)
    is_incidental = other_outside < outside / 2 and 2 * other_inside * outside >= other_outside * inside
    return None if is_incidental else candidate


def build_interval_contrast(
    traffic: Traffic, timeline: Timeline, counts: FloatArray, interval: RangeTerm, unit: float
) -> Contrast:
    """Contrast the amounts inside `interval` with those outside. The traffic other than `counts` sets the ratio."""
    exposures, is_inside = timeline.exposures - counts, interval.match_codes(timeline.axis.codes)
    rate = exposures[timeline.match_bins(interval)].sum() / exposures[~timeline.match_bins(interval)].sum()
    outside = timeline.amounts * (~is_inside & (timeline.axis.codes > 0))
    return Contrast(traffic.table, timeline.amounts * is_inside, outside, ReferenceRate(FIT_RATIO * rate, unit, 1))


@dataclass(frozen=True, eq=False)
class _Pattern:
    traffic: Traffic
    timelines: Timelines
    terms: Conjunction
    rows: IntArray

    def find_significant_surge(self) -> Candidate | None:
        """Test the strongest burst of visits. A burst at the same time of every day predicts itself, and fails."""
        traffic, timeline = self.traffic, self.timelines.visits
        counts = timeline.count(self.rows)
        if not (burst := timeline.find_burst(counts, FIT_RATIO if self.terms else DEFAULT_RATIO)):
            return None
        is_inside = timeline.match_bins(burst)
        observed, expected = (
            sums[is_inside].sum() for sums in (counts, timeline.estimate_usual_counts(counts, is_inside, burst))
        )
        min_bits = traffic.threshold * traffic.estimate_dispersion(traffic.select([burst], self.rows))

        def is_significant(ratio: float) -> bool:
            bits = timeline.compute_evidence(counts, burst, ratio), compute_poisson_evidence(observed, ratio * expected)
            return min(bits) >= min_bits

        # A pattern that holds most ordinary traffic has no other traffic to be compared with: daytime is no surge.
        is_majority = counts[~is_inside].sum() > timeline.volumes[~is_inside].sum() / 2
        is_long = np.average(is_inside, weights=timeline.axis.durations) > MAX_ACTIVE_SHARE
        if not is_significant(FIT_RATIO) or (is_majority and is_long):
            return None
        contrast = build_interval_contrast(traffic, timeline, counts, burst, 1.0)
        ratio = estimate_tolerated_ratio(traffic, self.terms, contrast.observed, contrast.control)
        ratio = max(ratio, DEFAULT_RATIO) if is_majority else ratio
        candidate = self._join_bursts(burst)[0]
        return candidate if is_significant(ratio) and candidate.observed >= ratio * candidate.expected else None

    def find_material_surge(self) -> Candidate | None:
        """Accept bursts of rows, however few their visitors, if they are much of the table or oversized sessions."""
        traffic, timeline = self.traffic, self.timelines.rows
        if not (burst := timeline.find_burst(timeline.count(self.rows), DEFAULT_RATIO)):
            return None
        candidate, is_active = self._join_bursts(burst)
        is_brief = np.average(is_active, weights=timeline.axis.durations) <= MAX_ACTIVE_SHARE
        is_large = (is_brief and candidate.observed >= traffic.material_rows) or self._is_oversized(candidate)
        if not (is_large and candidate.observed >= DEFAULT_RATIO * candidate.expected):
            return None
        # Any few visitors are likely to share a common value, or one of a column that has few, such as a method.
        value_count = math.prod(traffic.table.axes[term.axis].size for term in self.terms)
        rarity = min(traffic.visits.sum() / traffic.visits[self.rows].sum(), value_count)
        return replace(candidate, max_lift=float(np.clip(rarity, DEFAULT_RATIO, MAX_LIFT)))

    def _join_bursts(self, burst: RangeTerm) -> tuple[Candidate, BoolArray]:
        """Extend `burst` over the pattern's other bursts, if they are peaks and few of its rows lie between them.

        Return the candidate, and the bins of its bursts.
        """
        timeline, all_rows = self.timelines.rows, self.timelines.all_rows
        counts, is_burst = timeline.count(self.rows), timeline.match_bins(burst)
        is_active, span = timeline.find_active_bins(counts, burst)
        burst_count, active_count = counts[is_burst].sum(), counts[is_active].sum()
        between_count = counts[span.low : span.high].sum() - active_count
        is_peak = active_count >= _MIN_PEAK_SHARE * all_rows.volumes[is_active].sum()
        if not (self.terms and is_peak and active_count - burst_count >= (DEFAULT_RATIO - 1) * between_count):
            is_active, span = is_burst, burst
        # Rows that another anomaly accounts for still show that the pattern is present at other times.
        history = all_rows.count(self.traffic.match_all_rows(self.terms)) if self.terms else counts
        usual = timeline.estimate_usual_counts(history, is_active, span)
        observed, expected = (float(sums[span.low : span.high].sum()) for sums in (counts, usual))
        likeness = self._measure_likeness(self.traffic.select([span], self.rows))
        return Candidate(add_terms(self.terms, span), "time", observed, expected, likeness=likeness), is_active

    def _is_oversized(self, candidate: Candidate) -> bool:
        """Return whether most rows of `candidate` are oversized sessions that lie mostly within it."""
        traffic, rows = self.traffic, self.traffic.select(candidate.terms, self.rows)
        if traffic.sessions is None:
            return False
        codes = traffic.sessions.codes[rows]
        is_contained = sum_by_code(codes, traffic.visits[rows])[codes] > 0.5
        return bool(np.average(is_contained & traffic.is_oversized[rows], weights=traffic.weights[rows]) > 0.8)

    def _measure_likeness(self, rows: IntArray) -> float:
        """Return how far the bursts of `rows` are one actor: 1 if they all have the same mix of visitors or clients.

        It compares the chance that two rows agree with that chance for two rows of the same time.
        """
        traffic, axis = self.traffic, self.timelines.rows.axis
        if traffic.visitors is None or traffic.client_axis is None:
            return 1.0
        weights, bins = traffic.weights[rows], axis.coarse_codes[axis.codes[rows]]

        def compute_agreement(groups: IntArray, codes: IntArray) -> float:
            keys = np.unique(groups * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
            return float(weights @ (sum_by_code(keys, weights)[keys] / sum_by_code(groups, weights)[groups]))

        identities = traffic.visitors[rows], traffic.client_axis.codes[rows]
        return math.sqrt(max(compute_agreement(0 * bins, ids) / compute_agreement(bins, ids) for ids in identities))
