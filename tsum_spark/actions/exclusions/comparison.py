"""What a result's lists compare: the window with its causes, the baseline, and the earlier traffic."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tsum_spark.core.visitors.displacement import MINUTES_PER_DAY, replaces_traffic
from tsum_spark.dataset.aggregations.exclusions import SourceTable, count_by_minute
from tsum_spark.dataset.aggregations.weights import find_min_weight
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.time_column import find_time_column
from tsum_spark.hierarchy.scales import AddressScale
from tsum_spark.report.exports import build_any_pattern_sql
from tsum_spark.results.base import round_count
from tsum_spark.results.explanation import Cause, Explanation
from tsum_spark.results.pattern import get_hierarchy_kinds
from tsum_spark.results.period import select_actionable_causes
from tsum_spark.results.summary import Anomaly, Summary


@dataclass(frozen=True)
class TrafficSources:
    window: Dataset
    baseline: Dataset | None
    log: Dataset | None = None  # has whole earlier days, where the baseline has only part of each


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A summary's window is its whole table, and its earlier traffic is the rows outside its anomalies."""

    result: Explanation | Summary
    causes: Sequence[Cause | Anomaly]
    window: Dataset
    earlier: Dataset  # shows what ordinary visitors are like, and what a list would hit
    earlier_weight: str | None
    event_weight: float  # the weight that counts as one row
    address_scales: Mapping[str, AddressScale]
    earlier_rows: float
    earlier_hours: int | None
    period_sql: str  # splits the earlier traffic into periods at least as long as the window
    period_count: int
    replacing_ids: set[str]  # of the causes that replace other traffic
    steady_ids: set[str]  # of the anomalies that run through most of the log, so that no other time shows their sources

    @property
    def volume_ratio(self) -> float:
        """The window's rows outside the causes, for each earlier row."""
        return max(self.result.rows - sum(cause.rows for cause in self.causes), 0) / (self.earlier_rows or 1)

    def bind_column(self, column: str) -> list[SourceTable]:
        """Return the window and the earlier traffic, each by the sources in `column`."""
        sides = (self.window, self.result.weight), (self.earlier, self.earlier_weight)
        is_address = column in self.address_scales
        return [SourceTable(side, column, is_address, weight, self.result.outcome) for side, weight in sides]


def build_comparison(result: Explanation | Summary, traffic: TrafficSources, timeline: str | None) -> Comparison:
    """Count the window and the earlier traffic by minute of the column `timeline`, or of the likeliest time column."""
    window, kinds = traffic.window, get_hierarchy_kinds(result)
    causes: Sequence[Cause | Anomaly]
    if isinstance(result, Summary):
        causes, weight = result.anomalies, result.weight
        earlier = window.where(f"NOT {build_any_pattern_sql(causes)}")
    else:
        assert traffic.baseline
        causes, weight, earlier = select_actionable_causes(result), result.baseline_weight, traffic.baseline
    time_column = find_time_column(window, timeline, kinds)
    time_column = time_column if time_column and earlier.find_time_scale(time_column) else None

    def build_minute_sql(dataset: Dataset) -> str:
        return f"({dataset.get_time_scale(time_column).seconds} DIV 60)" if time_column else "0L"

    counts = count_by_minute(window, build_minute_sql(window), result.weight, [cause.where for cause in causes])
    period = MINUTES_PER_DAY * max(math.ceil(counts.span_minutes / MINUTES_PER_DAY), 1)
    if isinstance(result, Summary):
        earlier_counts, period_sql, period_count = counts.select_pattern(len(causes)), "0L", 1
        earlier_rows = result.rows - sum(cause.rows for cause in causes)
    else:
        choices = [earlier]
        if traffic.log and time_column and len(counts.minutes):
            midnight = counts.minutes.min() // MINUTES_PER_DAY * MINUTES_PER_DAY
            choices.insert(0, traffic.log.where(f"{build_minute_sql(window)} < {midnight}L"))
        # A log may start with a few rows from before that midnight, which must not replace a whole baseline.
        for earlier in choices:
            earlier_counts = count_by_minute(earlier, build_minute_sql(earlier), weight, ())
            if round_count(earlier_counts.rows.sum()) >= result.baseline_rows:
                break
        earlier_rows = max(float(earlier_counts.rows.sum()), result.baseline_rows)
        period_sql, period_count = (
            f"{build_minute_sql(earlier)} DIV {period}L",
            earlier_counts.count_periods(period) or 1,
        )
    scales = window.find_scales(kinds)
    return Comparison(
        result=result,
        causes=causes,
        window=window,
        earlier=earlier,
        earlier_weight=weight,
        event_weight=find_min_weight(window.frame, window.build_weight(result.weight)),
        address_scales={name: scale for name, scale in scales.items() if isinstance(scale, AddressScale)},
        earlier_rows=earlier_rows,
        earlier_hours=earlier_counts.count_periods(60) if time_column else None,
        period_sql=period_sql,
        period_count=period_count,
        replacing_ids={
            cause.id
            for index, cause in enumerate(causes)
            if replaces_traffic(counts, earlier_counts, index, len(causes))
        },
        steady_ids={
            cause.id
            for index, cause in enumerate(causes)
            if isinstance(cause, Anomaly) and cause.time_column is None
            if 2 * counts.select_pattern(index).span_minutes >= counts.span_minutes
        },
    )
