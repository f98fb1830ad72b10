"""A period's status: whether it is complete, and which of its causes raise an alarm."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tsum_spark.analyses.watch.baseline import Baseline
from tsum_spark.analyses.watch.findings import FindingFormatter
from tsum_spark.analyses.watch.min_excess import MinExcess
from tsum_spark.core.watch.counts import MIN_FREQUENT_VALUE_SHARE, PeriodCounts
from tsum_spark.core.watch.series import MIN_ADDED_FRACTION
from tsum_spark.core.watch.thresholds import Expectation
from tsum_spark.results.explanation import Cause
from tsum_spark.results.period import PeriodStatus

_SIGN_FRACTION = 0.7  # of the threshold on a cause; a margin, since a search's excess is not exactly that of the counts
_CONTINUATION_FRACTION = 0.5  # of the threshold: hysteresis, so that an attack near it is one incident and not many
_CONTINUATION_LIFT = 3.0  # an open cause this far above its expected rows has not stopped; ordinary channels double
_COMBINED_THRESHOLD_MULTIPLIER = 2  # for the sum of causes that each stay under the threshold, so it takes three


@dataclass(frozen=True)
class PeriodAssessment:
    status: PeriodStatus
    finding: str
    alarms: frozenset[str] = frozenset()  # the ids of the causes that raise an alarm


@dataclass(frozen=True)
class ClassifiedCauses:
    unsuppressed: Sequence[Cause] = ()
    suppressed: Sequence[Cause] = ()  # acknowledged or accepted; their excess does not count
    open_period_counts: Mapping[str, int] = field(default_factory=dict)  # by cause id: its open incident's length
    accepted_excess: float = 0.0  # of the total, from an accepted incident that has no cause
    baseline_rows: float = 0.0  # of the baseline that was searched


@dataclass(frozen=True)
class AlarmRule:
    """The thresholds of one period that has rows and a baseline."""

    counts: PeriodCounts
    baseline: Baseline
    formatter: FindingFormatter
    signs: tuple[int, ...]  # 1 if a rise raises an alarm, -1 if a drop does
    min_excess: MinExcess | None = None  # the user's, which replaces every threshold and a cause's `material`
    incompleteness: str | None = None  # the finding, if the period has a gap or is not over

    @property
    def total(self) -> float:
        """The observed amount that alarms are based on: rows, their weight, or a ratio's numerator."""
        return (self.counts.numerator or self.counts).rows

    @property
    def thresholds(self) -> Expectation:
        expected = self.baseline.metric
        if self.min_excess is None:
            return expected
        is_rise_in_volume = self.signs != (-1,) and not self.baseline.numerator
        excess = self.min_excess.to_row_count(self.total if is_rise_in_volume else max(self.total, expected.total))
        bounds = {"min_total": expected.total - excess, "max_total": expected.total + excess}
        return replace(expected, **bounds, max_peak=math.inf, min_excess=excess)

    def list_possible_signs(self) -> list[int]:
        """Missing rows hide no rise, but are no drop and no change in a rate. A handful of rows is no alarm."""
        volume, is_partial = self.baseline.volume, self._describe_missing_rows() is not None
        return [
            sign
            for sign in self.signs
            if not is_partial or (sign > 0 and not self.baseline.numerator)
            if self.min_excess or abs(self.counts.rows if sign > 0 else volume.total) >= volume.min_alarm_total
        ]

    def has_alarm_sign(self) -> bool:
        """Whether the counts are compatible with an alarm. Only then does a backfill search the period."""
        thresholds = self.thresholds
        min_share = _SIGN_FRACTION * thresholds.min_excess / (max(self.total, thresholds.total) or math.inf)
        # The counts omit infrequent values, and the shares of a contaminated baseline include the incident's rows.
        is_unknown = min_share <= MIN_FREQUENT_VALUE_SHARE or self.baseline.is_contaminated
        return any(
            self._find_volume_trigger(sign, 0.0, "")
            or (min_share <= 1 and (is_unknown or self.baseline.estimate_cause_share(sign) >= min_share))
            for sign in self.list_possible_signs()
        )

    def assess_period(self, causes: ClassifiedCauses, may_alarm: bool = True) -> PeriodAssessment:
        missing_rows = self._describe_missing_rows()
        signs = self.list_possible_signs() if may_alarm else []
        if spikes := [spike for sign in signs if (spike := self._find_spike(causes, sign))]:
            finding = " ".join(filter(None, [*(spike.finding for spike in spikes), missing_rows]))
            return PeriodAssessment("spike", finding, frozenset().union(*(spike.alarms for spike in spikes)))
        if missing_rows:
            return PeriodAssessment("partial", missing_rows)
        return PeriodAssessment("quiet", self.formatter.format_quiet(len(causes.suppressed), len(causes.unsuppressed)))

    def _describe_missing_rows(self) -> str | None:
        """A low total is a drop instead, if drops are watched."""
        is_drop_watched = -1 in self.signs and not self.baseline.numerator
        is_low = 0 < self.counts.rows < self.baseline.min_complete_rows and not is_drop_watched
        is_partial = self.baseline.can_show_missing_rows and (is_low or self.baseline.missing_sources)
        return self.incompleteness or (self.formatter.format_partial() if is_partial else None)

    def _find_spike(self, causes: ClassifiedCauses, sign: int) -> PeriodAssessment | None:
        min_excess, is_rise_in_volume = self.thresholds.min_excess, sign > 0 and not self.baseline.numerator

        def get_excess(cause: Cause) -> float:
            if not is_rise_in_volume:
                return sign * cause.excess
            usual_rows = self.baseline.volume.total * cause.baseline_rows / (causes.baseline_rows or math.inf)
            return min(cause.excess, (cause.rows - usual_rows) / MIN_ADDED_FRACTION)

        def is_alarm(cause: Cause) -> bool:
            period_count = causes.open_period_counts.get(cause.id, 0)
            if period_count and is_rise_in_volume and cause.lift >= _CONTINUATION_LIFT:
                return True
            return get_excess(cause) >= (_CONTINUATION_FRACTION if period_count > 1 else 1) * min_excess

        def is_replacement(cause: Cause) -> bool:
            """A renamed value adds no traffic. A known value whose rise shows in the total coincides with a drop."""
            is_added = sign * (self.total - self.thresholds.total) >= MIN_ADDED_FRACTION * abs(cause.excess)
            return bool(cause.may_replace) and not (cause.baseline_rows and is_added)

        changes = [
            cause
            for cause in causes.unsuppressed
            if get_excess(cause) > 0 and (cause.material or self.min_excess) and not is_replacement(cause)
        ]
        if alarms := list(filter(is_alarm, changes)):
            return PeriodAssessment("spike", self.formatter.format_alarms(alarms), _collect_ids(alarms))

        suppressed = [*(cause.excess for cause in causes.suppressed), causes.accepted_excess]
        ignored = sum(excess for excess in suppressed if sign * excess > 0)
        trigger = self._find_volume_trigger(sign, ignored, "unacknowledged " if causes.suppressed else "")
        combined, max_combined = sum(map(get_excess, changes)), _COMBINED_THRESHOLD_MULTIPLIER * min_excess
        if not trigger and not self.min_excess and combined >= max_combined > 0:
            trigger = self.formatter.format_trigger("the causes' combined excess", combined, max_combined)
        if not trigger:
            return None
        if alarms := [cause for cause in changes if cause.material]:
            return PeriodAssessment("spike", f"{self.formatter.format_alarms(alarms)} {trigger}", _collect_ids(alarms))
        return PeriodAssessment("spike", f"{self.formatter.format_total_change(sign)} {trigger}")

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


def _collect_ids(causes: Sequence[Cause]) -> frozenset[str]:
    return frozenset(cause.id for cause in causes)
