"""One run of `watch`: count all the periods that it needs, then assess each, oldest first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from tsum_spark.actions.exclusions import build_empty_exclusion_lists
from tsum_spark.analyses.watch.baseline import estimate_baseline, estimate_neighbour_baseline
from tsum_spark.analyses.watch.calibration import Calibration, calibrate_pool
from tsum_spark.analyses.watch.contamination import IncidentHistory
from tsum_spark.analyses.watch.counted_log import CountedLog, open_counted_log, survey_log
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.analyses.watch.incidents import derive_incidents
from tsum_spark.analyses.watch.log_reader import LogInput, LogReader
from tsum_spark.analyses.watch.options import WatchOptions
from tsum_spark.analyses.watch.period_result import PeriodContext
from tsum_spark.analyses.watch.period_search import PeriodSearch
from tsum_spark.analyses.watch.periods import ONE_DAY, TimeInterval, format_time
from tsum_spark.analyses.watch.planning import PeriodPlan, Pool, plan_period
from tsum_spark.analyses.watch.response.list_tracker import ListTracker
from tsum_spark.analyses.watch.response.notifier import Notifier
from tsum_spark.analyses.watch.suppression import accept_incidents
from tsum_spark.core.watch.counts import MIN_ALARM_EVENTS, PeriodCounts
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.options import format_option
from tsum_spark.progress import log_share_done
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.report.block_formats import request_formats
from tsum_spark.results.period import Period

_PERIODS_PER_BATCH = 720  # cached and counted together, which bounds the driver's memory; about as many as their pool


class Watcher:
    def __init__(self, log: LogInput, out: PathOrUri | None, options: WatchOptions, now: datetime) -> None:
        self.options, self.now = options, now
        self.reader, self.history = LogReader(log, options, out), WatchHistory(out)
        self.notifier, self.list_tracker = Notifier(self.history, options), ListTracker(self.history, options, now)

    def process_periods(self, intervals: Sequence[TimeInterval]) -> Iterator[Period]:
        for first in range(0, len(intervals), _PERIODS_PER_BATCH):
            batch = self._process_batch(intervals[first : first + _PERIODS_PER_BATCH], intervals[-1])
            for done_count, period in enumerate(batch, first + 1):
                log_share_done(f"Reached {period.end}", done_count / len(intervals))
                yield period
            self.history.write_index(self.list_tracker.write_lists)

    def store_period(self, period: Period, log: Dataset | None) -> Period:
        """Store `period` with its incident ids, list formats and block effects. `log` includes its rows, if any."""
        self.notifier.record_examined_period(period)
        period = replace(period, exclusions=request_formats(period.exclusions, self.options.block_format))
        period = self.list_tracker.add_block_effects(self.history.add_incident_ids(period), log)
        return self.history.record_unless_degraded(period)

    def _process_batch(self, intervals: Sequence[TimeInterval], last: TimeInterval) -> Iterator[Period]:
        """`last` is the run's last period, which takes the warnings that concern the whole run."""
        days = self.options.baseline_days
        surveyed = {day for interval in intervals for day in (interval, *interval.list_baseline_candidates(days))}
        surveys = survey_log(self.reader, surveyed)
        plans = [plan_period(interval, days, surveys, self.now) for interval in intervals]
        required = {period for plan in plans for period in (*plan.candidates, *plan.neighbours)}
        required |= {period for pool in {plan.pool for plan in plans} for day in pool.list_days() for period in day}
        calibrations: dict[Pool, Calibration] = {}
        with open_counted_log(self.reader, required) as log:
            for plan in plans:
                context = self._build_context(plan, log, calibrations)
                period = self._assess_period(context, log)
                warnings = [*self._build_warnings(period, log), *self._build_run_warnings(context, last)]
                yield self.store_period(replace(period, warnings=tuple(warnings)), log.dataset if log else None)

    def _build_context(
        self, plan: PeriodPlan, log: CountedLog | None, calibrations: dict[Pool, Calibration]
    ) -> PeriodContext:
        interval, history = plan.interval, self._build_incident_history(plan.interval)
        all_counts, level_names = (log.counts, log.level_names) if log else (defaultdict(PeriodCounts), ())
        counts, is_ratio = all_counts[interval], self.options.numerator is not None
        if plan.pool not in calibrations:
            calibrations[plan.pool] = calibrate_pool(plan.pool, all_counts, history.is_past_first_day, is_ratio)
        calibration = calibrations[plan.pool]
        earlier = {day: all_counts[day] for day in plan.candidates if calibration.has_covered(day, all_counts, counts)}
        incident_excess = history.find_incident_excess(interval, list(earlier), is_ratio)
        baseline = estimate_baseline(interval, counts, earlier, incident_excess, calibration)
        if counts.record_count and not baseline:
            baseline = estimate_neighbour_baseline(counts, {period: all_counts[period] for period in plan.neighbours})
        return PeriodContext(interval, counts, baseline, history, self.options, self.now, calibration, level_names)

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
