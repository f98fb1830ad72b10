"""A period's status: whether it is complete, and which of its causes raise an alarm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tsum_spark.analyses.watch.baseline import Baseline
from tsum_spark.analyses.watch.cause_matching import is_same_cause
from tsum_spark.analyses.watch.cause_tracking import drop_time_conditions
from tsum_spark.analyses.watch.findings import FindingFormatter
from tsum_spark.analyses.watch.options import WatchOptions, parse_min_excess
from tsum_spark.core.watch.counts import MIN_FREQUENT_VALUE_SHARE, PeriodCounts
from tsum_spark.core.watch.series import MIN_ADDED_FRACTION
from tsum_spark.core.watch.thresholds import Expectation
from tsum_spark.results.explanation import Cause, Explanation
from tsum_spark.results.index import Incident
from tsum_spark.results.period import PeriodStatus, WatchedCause

_SIGN_FRACTION = 0.7  # of the threshold on a cause; a margin, since a search's excess is not exactly that of the counts
_CONTINUATION_FRACTION = 0.5  # of the threshold: hysteresis, so that an attack near it is one incident and not many
_CONTINUATION_LIFT = 3.0  # an open cause this far above its expected rows has not stopped; ordinary channels double
_COMBINED_THRESHOLD_MULTIPLIER = 2  # for the sum of causes that each stay under the threshold, so it takes three


@dataclass(frozen=True)
class PeriodAssessment:
    status: PeriodStatus
    finding: str
    alarms: Sequence[Cause] = ()


@dataclass(frozen=True)
class AlarmRule:
    """The thresholds of one period that has rows and a baseline."""

    counts: PeriodCounts
    baseline: Baseline
    formatter: FindingFormatter
    options: WatchOptions  # its `min_excess` replaces every threshold and a cause's `material`
    incompleteness: str | None  # the finding, if the period has a gap or is not over
    open_incidents: Sequence[Incident]
    accepted_level: float  # the change in the total that an accepted incident without a cause allows, as a multiple

    @property
    def total(self) -> float:
        """The observed amount that alarms are based on: rows, their weight, or a ratio's numerator."""
        return (self.counts.numerator or self.counts).rows

    @cached_property
    def thresholds(self) -> Expectation:
        expected = self.baseline.metric
        if self.options.min_excess is None:
            return expected
        is_rise_in_volume = self.options.signs != (-1,) and not self.baseline.numerator
        excess, is_share = parse_min_excess(self.options.min_excess)
        if is_share:
            excess *= self.total if is_rise_in_volume else max(self.total, expected.total)
        bounds = {"min_total": expected.total - excess, "max_total": expected.total + excess}
        return replace(expected, **bounds, max_peak=math.inf, min_excess=excess)

    def _list_possible_signs(self) -> list[int]:
        """Missing rows hide no rise, but are no drop and no change in a rate. A handful of rows is no alarm."""
        volume, is_partial = self.baseline.volume, self._describe_missing_rows() is not None
        return [
            sign
            for sign in self.options.signs
            if not is_partial or (sign > 0 and not self.baseline.numerator)
            if self.options.min_excess or abs(self.counts.rows if sign > 0 else volume.total) >= volume.min_alarm_total
        ]

    @cached_property
    def may_alarm(self) -> bool:
        """Whether the counts are compatible with an alarm. Only then does a backfill search the period.

        A single run has the same condition, so that their statuses agree.
        """
        if self.options.search_all or any(incident.conditions for incident in self.open_incidents):
            return bool(self._list_possible_signs())
        thresholds = self.thresholds
        min_share = _SIGN_FRACTION * thresholds.min_excess / (max(self.total, thresholds.total) or math.inf)
        # The counts omit infrequent values, and the shares of a contaminated baseline include the incident's rows.
        is_unknown = min_share <= MIN_FREQUENT_VALUE_SHARE or self.baseline.is_contaminated
        return any(
            self._find_volume_trigger(sign, 0.0, "")
            or (min_share <= 1 and (is_unknown or self.baseline.estimate_cause_share(sign) >= min_share))
            for sign in self._list_possible_signs()
        )

    def assess_period(self, causes: Sequence[WatchedCause], result: Explanation) -> PeriodAssessment:
        missing_rows = self._describe_missing_rows()
        signs = self._list_possible_signs() if self.may_alarm else []
        if spikes := [spike for sign in signs if (spike := self._find_spike(causes, result, sign))]:
            finding = " ".join(filter(None, [*(spike.finding for spike in spikes), missing_rows]))
            return PeriodAssessment("spike", finding, [cause for spike in spikes for cause in spike.alarms])
        if missing_rows:
            return PeriodAssessment("partial", missing_rows)
        return PeriodAssessment("quiet", self.formatter.format_quiet(causes))

    def _describe_missing_rows(self) -> str | None:
        """A low total is a drop instead, if drops are watched."""
        is_drop_watched = -1 in self.options.signs and not self.baseline.numerator
        is_low = 0 < self.counts.rows < self.baseline.min_complete_rows and not is_drop_watched
        is_partial = self.baseline.can_show_missing_rows and (is_low or self.baseline.missing_sources)
        return self.incompleteness or (self.formatter.format_partial() if is_partial else None)

    def _find_spike(self, causes: Sequence[WatchedCause], result: Explanation, sign: int) -> PeriodAssessment | None:
        min_excess, is_rise_in_volume = self.thresholds.min_excess, sign > 0 and not self.baseline.numerator

        def get_excess(cause: Cause) -> float:
            if not is_rise_in_volume:
                return sign * cause.excess
            usual_rows = self.baseline.volume.total * cause.baseline_rows / (result.baseline_rows or math.inf)
            return min(cause.excess, (cause.rows - usual_rows) / MIN_ADDED_FRACTION)

        def is_alarm(cause: Cause) -> bool:
            conditions = drop_time_conditions(cause, result)
            lengths = (
                len(incident.directories)
                for incident in self.open_incidents
                if incident.size * cause.excess > 0 and is_same_cause(incident.conditions, conditions)
            )
            period_count = min(lengths, default=0)
            if period_count and is_rise_in_volume and cause.lift >= _CONTINUATION_LIFT:
                return True
            return get_excess(cause) >= (_CONTINUATION_FRACTION if period_count > 1 else 1) * min_excess

        def is_replacement(cause: Cause) -> bool:
            """A renamed value adds no traffic. A known value whose rise shows in the total coincides with a drop."""
            is_added = sign * (self.total - self.thresholds.total) >= MIN_ADDED_FRACTION * abs(cause.excess)
            return bool(cause.may_replace) and not (cause.baseline_rows and is_added)

        changes = [
            cause
            for cause in causes
            if get_excess(cause) > 0 and not cause.acknowledged
            if (cause.material or self.options.min_excess) and not is_replacement(cause)
        ]
        if alarms := list(filter(is_alarm, changes)):
            return PeriodAssessment("spike", self.formatter.format_alarms(alarms), alarms)

        acknowledged = [cause.excess for cause in causes if cause.acknowledged]
        accepted = self.baseline.metric.total * self.accepted_level
        ignored = sum(excess for excess in (*acknowledged, accepted) if sign * excess > 0)
        trigger = self._find_volume_trigger(sign, ignored, "unacknowledged " if acknowledged else "")
        combined, max_combined = sum(map(get_excess, changes)), _COMBINED_THRESHOLD_MULTIPLIER * min_excess
        if not trigger and not self.options.min_excess and combined >= max_combined > 0:
            trigger = self.formatter.format_trigger("the causes' combined excess", combined, max_combined)
        if not trigger:
            return None
        if alarms := [cause for cause in changes if cause.material]:
            return PeriodAssessment("spike", f"{self.formatter.format_alarms(alarms)} {trigger}", alarms)
        disjoint = [column.column for column in result.left_out if column.separates_sides]
        return PeriodAssessment("spike", f"{self.formatter.format_total_change(sign, disjoint)} {trigger}")

    def _find_volume_trigger(self, sign: int, ignored_excess: float, qualifier: str) -> str | None:
        """Return the sentence that states how the total or its peak, less `ignored_excess`, passes its threshold."""
        limits, total, peak = self.thresholds, self.total - ignored_excess, self.counts.peak - ignored_excess
        if limits.is_exceeded(total, sign):
            measure = qualifier + ("numerator" if self.baseline.numerator else "volume")
            return self.formatter.format_trigger(measure, total, limits.max_total if sign > 0 else limits.min_total)
        # Rows that arrive late, and then all at once, add nothing to the total.
        if sign > 0 and not self.baseline.numerator and peak >= limits.max_peak and total > limits.total:
            return self.formatter.format_trigger("the busiest twelfth of the period", peak, limits.max_peak)
        return None
