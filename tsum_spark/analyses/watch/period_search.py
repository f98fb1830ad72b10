"""Searching one period for causes, and collecting their evidence and exclusion lists."""

from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import reduce

from pyspark.sql import DataFrame

from tsum_spark.actions.evidence import collect_evidence
from tsum_spark.actions.exclusions import build_exclusion_lists
from tsum_spark.analyses.explain.options import ExplainOptions
from tsum_spark.analyses.explain.pipeline import run_explain
from tsum_spark.analyses.watch.baseline import DISSIMILAR
from tsum_spark.analyses.watch.contamination import build_incident_rows_sql
from tsum_spark.analyses.watch.counted_log import CountedLog
from tsum_spark.analyses.watch.history import WatchHistory
from tsum_spark.analyses.watch.log_reader import LogReader, build_time_ranges_sql
from tsum_spark.analyses.watch.period_result import PeriodContext
from tsum_spark.analyses.watch.periods import ONE_DAY, TimeInterval, TimeRange, format_time, merge_ranges
from tsum_spark.core.search.time_bins import TimeBins, to_seconds
from tsum_spark.core.watch.counts import SLICES_PER_PERIOD
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.errors import InputError
from tsum_spark.masking import mask_secrets
from tsum_spark.progress import log_step
from tsum_spark.results.period import Period, select_actionable_causes
from tsum_spark.spark.exceptions import SPARK_ERRORS
from tsum_spark.spark.loaded_sql import check_loaded_sql
from tsum_spark.spark.precomputed import filter_sql
from tsum_spark.times import parse_iso_time

_DEFAULT_ORDINARY_DAYS = 7  # the earlier days on which an exclusion list's collateral is measured
_MAX_ADDED_PERIODS = 48  # for a baseline of a handful of rows; each is a term of its filter


@dataclass(frozen=True)
class PeriodSearch:
    reader: LogReader
    log: CountedLog
    history: WatchHistory

    def search_period(self, context: PeriodContext) -> Period:
        """A period that cannot be searched stops no run. Its counts can still raise an alarm, but it is not quiet."""
        try:
            return self._explain_period(context)
        except SPARK_ERRORS:
            raise  # the next period would fail too
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else repr(error)
            period, problem = context.build_period(None), f"The period could not be searched: {mask_secrets(reason)}"
            if period.status == "quiet":
                return replace(period, status="partial", finding=problem)
            return replace(period, warnings=(*period.warnings, problem))

    def _explain_period(self, context: PeriodContext) -> Period:
        interval, options = context.interval, self.log.options
        if (baseline := self._select_baseline_rows(context)) is None:
            return context.build_period(None)
        log_step(f"Examining {format_time(interval.start)}")
        # `collect_evidence` sums the cost, and only for the periods that are reported.
        explain_options = options.model_copy(update={"cost": None}).extract(ExplainOptions)
        explanation, traffic = run_explain(self.log.select_periods([interval]).frame, baseline, explain_options)
        window_filter = build_time_ranges_sql(self.log.dataset, options.time, [(interval.start, interval.end)])
        period = context.build_period(replace(explanation, window_filter=window_filter))
        # Evidence takes several Spark jobs, which a backfill spends only on spikes.
        is_reported = period.status == "spike" or options.since is None or options.search_all
        if is_reported and (options.cost or (options.report and period.patterns)):
            step_seconds = int(interval.length.total_seconds()) // SLICES_PER_PERIOD
            bins = TimeBins(to_seconds(interval.start), step_seconds, SLICES_PER_PERIOD)
            period = collect_evidence(period, traffic.window, traffic.baseline, options, bins)
        if not (options.block and select_actionable_causes(period)):
            return period
        traffic = replace(traffic, log=self._select_ordinary_days(context))
        return replace(period, exclusions=build_exclusion_lists(period, traffic, options))

    def _select_baseline_rows(self, context: PeriodContext) -> DataFrame | None:
        """A baseline of a handful of rows shows no mix, so the latest periods of at most median size are added."""
        assert context.baseline
        baseline, calibration = context.baseline, context.calibration
        added: list[TimeInterval] = []
        if (total := sum(counts.rows for counts in baseline.periods.values())) <= baseline.volume.min_alarm_total:
            added = [
                period
                for period, counts in calibration.periods.items()
                if 0 < counts.rows <= calibration.tails[0].total_offset and period not in baseline.periods
            ][-_MAX_ADDED_PERIODS:]
        if not (total or added):
            return None
        if not baseline.is_contaminated or baseline.numerator:
            return self.log.select_periods([*baseline.periods, *added]).frame
        frames = map(self._select_rows_outside_incidents, baseline.periods)
        return reduce(lambda first, second: first.union(second), frames, self.log.select_periods(added).frame)

    def _select_rows_outside_incidents(self, interval: TimeInterval) -> DataFrame:
        frame = self.log.select_periods([interval]).frame
        if not (spike := self.history.load_spike(interval.name)):
            return frame
        check_loaded_sql(spike)
        column_sql = [column.sql for column in self.log.dataset.columns.usable]
        return filter_sql(frame, f"NOT ({build_incident_rows_sql(spike, column_sql)})")

    def _select_ordinary_days(self, context: PeriodContext) -> Dataset | None:
        """Return the whole days before the period's, and its baseline, without the periods that were spikes."""
        assert context.baseline
        midnight = datetime.combine(context.interval.start.date(), time())
        days = midnight - (self.log.options.baseline_days or _DEFAULT_ORDINARY_DAYS) * ONE_DAY, midnight
        ranges = merge_ranges(
            [days, *((day.start, day.end) for day in context.baseline.periods if day.start < midnight)]
        )
        if (source := self._read_ranges(ranges)) is None:
            return None
        unusual = [day for day, reason in context.baseline.excluded.items() if reason != DISSIMILAR]
        unusual += context.baseline.periods if context.baseline.is_contaminated else []
        spikes = [(day.start, day.end) for day in unusual]
        spikes += [
            (parse_iso_time(entry.start), parse_iso_time(entry.end))
            for entry in context.history.entries
            if entry.status == "spike" and entry.end > format_time(ranges[0][0])
        ]
        included, excluded = (build_time_ranges_sql(source, self.log.options.time, part) for part in (ranges, spikes))
        return source.where(f"({included}) AND NOT ({excluded})")

    def _read_ranges(self, ranges: list[TimeRange]) -> Dataset | None:
        cached = merge_ranges((interval.start, interval.end) for interval in self.log.counts)
        if merge_ranges([*cached, *ranges]) == cached:
            return self.log.dataset
        log_slice = self.reader.read_ranges(ranges)
        return log_slice.source if log_slice else None
