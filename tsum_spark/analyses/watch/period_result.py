"""Building a period's result from its counts, its explanation, the history and the user's options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from tsum_spark.analyses.watch.baseline import Baseline
from tsum_spark.analyses.watch.calibration import Calibration
from tsum_spark.analyses.watch.cause_matching import is_within
from tsum_spark.analyses.watch.cause_tracking import drop_time_conditions, find_first_occurrence, find_gone_causes
from tsum_spark.analyses.watch.contamination import IncidentHistory
from tsum_spark.analyses.watch.findings import FindingFormatter
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.periods import TimeInterval, format_time
from tsum_spark.analyses.watch.status import AlarmRule, PeriodAssessment
from tsum_spark.analyses.watch.suppression import Suppression, compute_level, list_suppressions
from tsum_spark.core.watch.counts import SLICES_PER_PERIOD, PeriodCounts
from tsum_spark.results.base import round_count
from tsum_spark.results.condition import Condition, compute_pattern_id
from tsum_spark.results.evidence import Evidence, GroupEvidence, TimelineAxis
from tsum_spark.results.explanation import Cause, Explanation, ExplanationRemainder, MetricChange, round_significant
from tsum_spark.results.period import BaselineSummary, ExcludedDay, MissingSource, Period, WatchedCause


@dataclass(frozen=True)
class PeriodContext:
    """All that is known of a period before its causes are searched for."""

    interval: TimeInterval
    counts: PeriodCounts
    baseline: Baseline | None
    history: IncidentHistory
    options: WatchOptions
    now: datetime
    calibration: Calibration
    level_names: Sequence[tuple[str, str]] = ()  # the column and the level for each level index of `counts`

    def should_search(self) -> bool:
        """A single period is searched in any case, to list its small changes. A bare series has no causes."""
        if not (self.baseline and self.counts.record_count and self.level_names):
            return False
        return self._rule.may_alarm or (self.options.since is None and self._incompleteness is None)

    def is_log_thin(self) -> bool:
        """Whether most earlier periods that have rows have too few for an alarm."""
        return bool(self.baseline and 0 < self.calibration.tails[0].total_offset < self.baseline.volume.min_alarm_total)

    def build_period(self, explanation: Explanation | None) -> Period:
        """Assess the period. `explanation` is None if it was not searched."""
        is_searched, explanation = explanation is not None, explanation or self._build_empty_explanation()
        causes = [self._build_watched_cause(cause, explanation) for cause in explanation.patterns]
        assessment = self._assess_period(causes, explanation)
        causes = [replace(cause, alarm=cause in assessment.alarms) for cause in causes]
        present = [drop_time_conditions(cause, explanation) for cause in causes]
        start = format_time(self.interval.start)
        input_filter = f"({self.options.where})" if self.options.where else None
        return Period(
            **vars(replace(explanation, patterns=tuple(causes), input_filter=input_filter)),
            name=self.interval.name,
            start=start,
            end=format_time(self.interval.end),
            status=assessment.status,
            finding=assessment.finding,
            searched=is_searched,
            normal=self._summarize_baseline(),
            gone=find_gone_causes(self.history.entries, present) if assessment.status in ("spike", "quiet") else (),
            missing_sources=self._missing_sources,
            accepted=tuple(record for record in self.history.accepted if record.since == start),
        )

    def add_timeline(self, evidence: Evidence | None) -> Evidence:
        """The counts give the timeline of all rows. The baseline's is not rescaled, so a rise in volume shows."""
        evidence = evidence or Evidence(overall=GroupEvidence())
        timelines = [counts.timeline for counts in self.baseline.periods.values()] if self.baseline else [np.zeros(0)]
        overall = replace(
            evidence.overall,
            timeline=tuple(map(round_count, self.counts.timeline.tolist())),
            usual=tuple(float(f"{total:.4g}") for total in np.mean(timelines, axis=0)),
        )
        step_seconds = int(self.interval.length.total_seconds()) // SLICES_PER_PERIOD
        axis = TimelineAxis(self.options.time, str(self.interval.start), step_seconds)
        return replace(evidence, axis=axis, overall=overall)

    @cached_property
    def _rule(self) -> AlarmRule:
        assert self.baseline
        levels = (known.accepted.level for known in self._suppressions if known.accepted and not known.conditions)
        level, incidents = max(levels, key=abs, default=0.0), self.history.open_incidents
        return AlarmRule(
            self.counts, self.baseline, self._formatter, self.options, self._incompleteness, incidents, level
        )

    @cached_property
    def _incompleteness(self) -> str | None:
        interval = self.interval
        if interval.end > self.now:
            return f"The period is not over: it ends at {interval.end:%Y-%m-%d %H:%M}."
        gap = self.calibration.gaps.get(interval)
        if not (gap and self.baseline and self.baseline.can_show_missing_rows):
            return None
        start, end = (interval.start + interval.length * edge / SLICES_PER_PERIOD for edge in (gap.start, gap.stop))
        return f"Only part of the period has arrived: no rows from {start:%H:%M} to {end:%H:%M}."

    @cached_property
    def _suppressions(self) -> list[Suppression]:
        options, history = self.options, self.history
        start = self.interval.start
        return list_suppressions(options.acknowledge, history.accepted, history.entries, start, options.timezone)

    @cached_property
    def _formatter(self) -> FindingFormatter:
        total_name = self.options.denominator or self.options.weight
        return FindingFormatter(self.counts, self.baseline, self._missing_sources, total_name, self.options.numerator)

    @cached_property
    def _missing_sources(self) -> tuple[MissingSource, ...]:
        """Largest first. Of a column's levels that have the same share, the finest names the source."""
        shares = self.baseline.missing_sources if self.baseline and self.counts.record_count else {}
        sources, levels_by_column = [], dict[str, str]()
        for (level_index, value), share in sorted(shares.items(), key=lambda item: (-round(item[1], 2), item[0][0])):
            column, level = self.level_names[level_index]
            if levels_by_column.setdefault(column, level) == level:
                sources.append(MissingSource(Condition(column, level, "=", value), share))
        return tuple(sources)

    def _assess_period(self, causes: Sequence[WatchedCause], explanation: Explanation) -> PeriodAssessment:
        if not self.counts.record_count and self._is_silence_unusual():
            return PeriodAssessment("missing", self._formatter.format_missing())
        if self.baseline is None:
            warming_up = "Warming up: no earlier day has this whole period to compare it with."
            return PeriodAssessment(
                "partial" if self._incompleteness else "warming-up", self._incompleteness or warming_up
            )
        return self._rule.assess_period(causes, explanation)

    def _is_silence_unusual(self) -> bool:
        """An empty period needs evidence to be missing, unless the log has no rows before it either."""
        if not (self.calibration.first_period and self.calibration.first_period < self.interval):
            return True
        # A log that is large, or aggregated, is never empty by chance, however many outages it has had.
        is_low = self.baseline and self.baseline.is_large and self.baseline.min_complete_rows > 0
        return self.interval in self.calibration.gaps or bool(is_low)

    def _build_empty_explanation(self) -> Explanation:
        baseline_counts = self.baseline.periods.values() if self.baseline else ()
        rows, baseline_rows = round_count(self.counts.rows), round_count(sum(day.rows for day in baseline_counts))
        explanation = Explanation(
            rows=rows,
            baseline_rows=baseline_rows,
            baseline_length=len(baseline_counts) or None,
            weight=self.options.weight,
            baseline_weight=self.options.weight,
            timezone=self.options.timezone,
            direction=self.options.direction,
            patterns=(),
            rest=ExplanationRemainder(rows, baseline_rows),
        )
        if not (self.counts.numerator and rows and baseline_rows):
            return explanation
        rate = self.counts.numerator.rows / rows
        baseline_rate = sum(day.numerator.rows for day in baseline_counts if day.numerator) / baseline_rows
        names = self.options.numerator, self.options.denominator or self.options.weight
        metric = MetricChange("ratio", rate, baseline_rate, rate - baseline_rate, *names)
        explanation = replace(explanation, metric=metric, rest=replace(explanation.rest, contribution=metric.change))
        # With a denominator of its own, the counts are sums of that, and only the number of records is known.
        if self.options.denominator:
            rows, baseline_rows = int(self.counts.record_count), int(sum(day.record_count for day in baseline_counts))
            rest = replace(explanation.rest, rows=rows, baseline_rows=baseline_rows)
            return replace(explanation, rows=rows, baseline_rows=baseline_rows, rest=rest)
        return explanation

    def _build_watched_cause(self, cause: Cause, explanation: Explanation) -> WatchedCause:
        conditions = drop_time_conditions(cause, explanation)
        first = find_first_occurrence(conditions, cause.material, self.history.entries)
        start, key = format_time(self.interval.start), compute_pattern_id(conditions)
        # A cause that has outgrown its first occurrence gets its own key, so the key in a report always covers it.
        if first and is_within(conditions, first[1].conditions):
            key = compute_pattern_id(first[1].conditions)
        level = compute_level(cause.excess, (self.counts.numerator or self.counts).rows)
        reasons = (it.reason for it in self._suppressions if it.covers((cause.id, key), cause.conditions, start, level))
        return WatchedCause(
            **vars(cause),
            key=key,
            state="recurring" if first else "new",
            since=first[0].start if first else start,
            alarm=False,
            acknowledged=next(reasons, None),
        )

    def _summarize_baseline(self) -> BaselineSummary | None:
        if (baseline := self.baseline) is None:
            return None
        return BaselineSummary(
            days=tuple(format_time(day.start) for day in sorted(baseline.periods)),
            set_aside=tuple(ExcludedDay(format_time(day.start), why) for day, why in sorted(baseline.excluded.items())),
            rows=round_significant(baseline.volume.total),
            fewest_rows=round_significant(baseline.min_complete_rows),
            most_rows=round_significant(self._rule.thresholds.max_total),
            least_excess=round_significant(self._rule.thresholds.min_excess),
            kind=baseline.kind,
            numerator=round_significant(baseline.numerator.total) if baseline.numerator else None,
            observed_numerator=round_count(self.counts.numerator.rows) if self.counts.numerator else None,
        )
