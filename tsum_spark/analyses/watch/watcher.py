"""One run of `watch`: count all the periods that it needs, then assess each, oldest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from tsum_spark.actions.exclusions import build_empty_exclusion_lists
from tsum_spark.analyses.watch.baseline import Baseline, estimate_baseline, estimate_neighbour_baseline
from tsum_spark.analyses.watch.calibration import Calibration, calibrate_pool
from tsum_spark.analyses.watch.contamination import IncidentHistory
from tsum_spark.analyses.watch.counted_log import CountedLog, open_counted_log, survey_log
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.analyses.watch.incidents import derive_incidents
from tsum_spark.analyses.watch.log_reader import LogReader
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.period_result import PeriodContext
from tsum_spark.analyses.watch.period_search import PeriodSearch
from tsum_spark.analyses.watch.periods import ONE_DAY, TimeInterval, format_time
from tsum_spark.analyses.watch.planning import PeriodPlan, Pool, plan_period
from tsum_spark.analyses.watch.response.responder import Responder
from tsum_spark.analyses.watch.suppression import accept_incidents
from tsum_spark.core.watch.counts import MIN_ALARM_EVENTS, PeriodCounts
from tsum_spark.options import format_option
from tsum_spark.progress import log_share_done
from tsum_spark.results.period import Period

_PERIODS_PER_BATCH = 720  # cached and counted together, which bounds the driver's memory; about as many as their pool


@dataclass(frozen=True)
class Watcher:
    reader: LogReader
    options: WatchOptions
    history: WatchHistory
    now: datetime
    responder: Responder

    def process_periods(self, intervals: Sequence[TimeInterval]) -> Iterator[Period]:
        for first in range(0, len(intervals), _PERIODS_PER_BATCH):
            batch = self._assess_batch(intervals[first : first + _PERIODS_PER_BATCH], intervals[-1])
            for done_count, (period, log) in enumerate(batch, first + 1):
                log_share_done(f"Reached {period.end}", done_count / len(intervals))
                prepared = self.responder.prepare_period(period, log.dataset if log else None)
                yield self.history.record_unless_degraded(prepared)
            self.history.write_index(self.responder.write_current_lists)

    def _assess_batch(
        self, intervals: Sequence[TimeInterval], last: TimeInterval
    ) -> Iterator[tuple[Period, CountedLog | None]]:
        """`last` is the run's last period, which takes the warnings that concern the whole run."""
        days = self.options.baseline_days
        surveyed = {day for interval in intervals for day in (interval, *interval.list_baseline_candidates(days))}
        surveys = survey_log(self.reader, self.options, surveyed)
        plans = [plan_period(interval, days, surveys, self.now) for interval in intervals]
        required = {period for plan in plans for period in (*plan.candidates, *plan.neighbours)}
        required |= {period for pool in {plan.pool for plan in plans} for day in pool.list_days() for period in day}
        calibrations: dict[Pool, Calibration] = {}
        with open_counted_log(self.reader, self.options, required) as log:
            for plan in plans:
                context = self._build_context(plan, log, calibrations)
                period = self._assess_period(context, log)
                warnings = [*self._build_warnings(period, log), *self._build_run_warnings(context, last)]
                yield replace(period, warnings=tuple(warnings)), log

    def _build_context(
        self, plan: PeriodPlan, log: CountedLog | None, calibrations: dict[Pool, Calibration]
    ) -> PeriodContext:
        interval, history = plan.interval, self._build_incident_history(plan.interval)
        if log is None:
            return PeriodContext(interval, PeriodCounts(), None, history, self.options, self.now)
        if plan.pool not in calibrations:
            is_ratio = self.options.numerator is not None
            calibrations[plan.pool] = calibrate_pool(plan.pool, log.counts, history.is_past_first_day, is_ratio)
        calibration = calibrations[plan.pool]
        baseline = self._estimate_baseline(plan, log, history, calibration)
        return PeriodContext(
            interval, log.counts[interval], baseline, history, self.options, self.now, calibration, log.level_names
        )

    def _assess_period(self, context: PeriodContext, log: CountedLog | None) -> Period:
        if log and context.should_search():
            period = PeriodSearch(self.reader, log, self.history).search_period(context)
        else:
            period = context.build_period(None)
        no_lists = build_empty_exclusion_lists(self.options.block, "no cause raised an alarm in this period")
        return replace(
            period,
            evidence=context.add_timeline(period.evidence),
            exclusions=period.exclusions or no_lists,
            skipped_rows=log.log_slice.skipped_rows if log else 0,
        )

    def _build_incident_history(self, interval: TimeInterval) -> IncidentHistory:
        """The period's own stored result counts only for acceptance: a rerun keeps one, and may accept its alarm."""
        entries = self.history.list_entries_before(format_time(interval.start))
        known = [*entries, *filter(None, [self.history.find_entry(interval.name)])]
        accepted = [record for entry in known for record in entry.accepted]
        if self.options.accept:
            accepted += accept_incidents(self.options.accept, derive_incidents(known), known, interval.start)
        alarms = [incident for incident in derive_incidents(entries) if incident.kind == "alarm"]
        return IncidentHistory(entries, alarms, accepted)

    def _estimate_baseline(
        self, plan: PeriodPlan, log: CountedLog, history: IncidentHistory, calibration: Calibration
    ) -> Baseline | None:
        counts = log.counts[plan.interval]
        earlier = {day: log.counts[day] for day in plan.candidates if calibration.has_covered(day, log.counts, counts)}
        incident_excess = history.find_incident_excess(plan.interval, list(earlier), self.options.numerator is not None)
        baseline = estimate_baseline(plan.interval, counts, earlier, incident_excess, calibration)
        if baseline or not counts.record_count:
            return baseline
        return estimate_neighbour_baseline(counts, {period: log.counts[period] for period in plan.neighbours})

    def _build_warnings(self, period: Period, log: CountedLog | None) -> list[str]:
        warnings = [*(log.log_slice.warnings if log else ()), *self.history.warnings, *period.warnings]
        if log and log.undated_count:
            warnings.append(
                f"Rows in no period, since their {self.options.time} is missing or no time: {log.undated_count:,}."
            )
        if not (log and log.periods_with_rows):
            warnings.append(
                f"The earlier days have no rows either. "
                f"To examine an older log, name the time with {format_option('at')}."
            )
        return warnings

    def _build_run_warnings(self, context: PeriodContext, last: TimeInterval) -> Iterator[str]:
        if context.interval != last:
            return
        if context.is_log_thin() and last.length < ONE_DAY:
            yield (
                f"Most periods of this log have fewer than the {MIN_ALARM_EVENTS} rows that an alarm needs. "
                f"To see smaller changes, pass a longer {format_option('period')}."
            )
        known = {name for incident in self.history.list_incidents() for name in (incident.id, *incident.cause_keys)}
        known |= {record.id for record in context.history.accepted}
        option = format_option("accept")
        for name in (name for name in self.options.accept if name not in known):
            yield f"{option} {name!r} is neither the id of an incident in the history nor its cause's key."
