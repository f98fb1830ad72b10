"""Exclusion lists: the sources of the causes' rows in a column, measured against earlier traffic."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from tsum_spark.actions.exclusion_candidates import (
    ExclusionCandidate,
    NeverBlockList,
    Suspect,
    build_candidates,
    get_enclosing_targets,
    get_prefix_lengths,
)
from tsum_spark.actions.exclusion_selection import Measurement, Policy, select_exclusions
from tsum_spark.actions.options import ReportOptions
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY
from tsum_spark.core.visitors.source_sizes import find_overrepresented
from tsum_spark.dataset.aggregations.exclusions import BlockedColumn, TargetSums, count_rows_by_source, sum_by_target
from tsum_spark.dataset.aggregations.time_extents import count_distinct_hours, measure_time_extents
from tsum_spark.dataset.aggregations.weights import find_min_weight
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.time_column import find_time_column
from tsum_spark.hierarchy.networks import Target
from tsum_spark.hierarchy.scales import AddressScale, TimeScale
from tsum_spark.progress import log_step
from tsum_spark.report.exports import build_any_pattern_sql
from tsum_spark.results.base import round_count
from tsum_spark.results.exclusions import Exclusion, ExclusionList
from tsum_spark.results.explanation import Cause, Explanation
from tsum_spark.results.pattern import PatternResult, get_hierarchy_kinds
from tsum_spark.results.period import select_actionable_causes as get_suspect_causes
from tsum_spark.results.summary import Anomaly, Summary

MAX_SOURCES = 100_000  # enough for every host of a /16

_NO_BASELINE_REASON = "without a baseline, nothing is known to be safe to block"


@dataclass(frozen=True)
class TrafficSources:
    window: Dataset
    baseline: Dataset | None
    log: Dataset | None = None  # has whole earlier days, where the baseline has only part of each


@dataclass(frozen=True)
class _Comparison:
    """What the lists need of a result."""

    causes: Sequence[Cause | Anomaly]
    growth: float  # the window's ordinary rows for each row of the baseline
    weight: str | None
    baseline_weight: str | None
    outcome: str | None = None
    unverifiable_ids: Collection[str] = ()  # of causes whose sources have no other time to show ordinary traffic


def build_exclusion_lists(
    result: PatternResult, traffic: TrafficSources, settings: ReportOptions
) -> tuple[ExclusionList, ...]:
    """Build a list for each blocked column.

    Args:
        result: An explanation with the causes to act on, or a summary with anomalies.
        traffic: The tables that `result` came from.
        settings: The blocked columns, the limits and the never-block list.
    """
    columns = list(dict.fromkeys(traffic.window.columns.find(name).name for name in settings.block))
    if isinstance(result, Summary):
        comparison, traffic = _compare_anomalies(result, traffic.window)
    else:
        assert isinstance(result, Explanation)
        causes = get_suspect_causes(result)
        comparison = _Comparison(causes, result.growth, result.weight, result.baseline_weight, result.outcome)
    if traffic.baseline is None:
        return build_empty_exclusion_lists(columns, _NO_BASELINE_REASON)
    if not comparison.causes or not columns:
        noun = "anomaly" if isinstance(result, Summary) else "cause"
        return build_empty_exclusion_lists(columns, f"there is no {noun} to act on")
    log_step("Measuring what exclusions would hit")
    scales = traffic.window.find_scales(get_hierarchy_kinds(result))
    time_columns = [name for name, scale in scales.items() if isinstance(scale, TimeScale)]
    time_column = find_time_column(traffic.window, settings.timeline, get_hierarchy_kinds(result))
    earlier, hours = _select_earlier_traffic(traffic, traffic.baseline, time_column)
    never_block = settings.read_never_block()
    event_weight = find_min_weight(traffic.window.frame, traffic.window.build_weight(comparison.weight))
    lists = []
    for column in columns:
        scale = scales.get(column)
        is_address = isinstance(scale, AddressScale)
        proxies = (scale if isinstance(scale, AddressScale) else traffic.window.options).proxy_networks
        policy = Policy(
            settings.block_limit,
            settings.block_ordinary_share,
            time_columns,
            is_address,
            event_weight,
            comparison.unverifiable_ids,
        )
        builder = _ListBuilder(comparison, column, policy, traffic.window, traffic.baseline, earlier, hours)
        lists.append(builder.build_exclusion_list(NeverBlockList([*never_block, *map(str, proxies)])))
    return tuple(lists)


def build_empty_exclusion_lists(columns: Iterable[str], reason: str) -> tuple[ExclusionList, ...]:
    """Return a list without entries for each of `columns`, with `reason` as its note."""
    return tuple(ExclusionList(column=column, notes=(f"The list is empty: {reason}.",)) for column in columns)


def _compare_anomalies(summary: Summary, log: Dataset) -> tuple[_Comparison, TrafficSources]:
    """Take the anomalies' rows as the window, and the rest of `log` as the baseline and the earlier traffic."""
    anomalies = summary.anomalies
    other_rows = summary.rows - sum(anomaly.rows for anomaly in anomalies)
    growth = sum(anomaly.expected for anomaly in anomalies) / (other_rows or 1)
    unverifiable_ids = {anomaly.id for anomaly in anomalies if anomaly.time_column is None}
    is_anomaly = build_any_pattern_sql(anomalies)
    traffic = TrafficSources(log.where(is_anomaly), log.where(f"NOT {is_anomaly}"))
    return _Comparison(anomalies, growth, summary.weight, summary.weight, unverifiable_ids=unverifiable_ids), traffic


def _select_earlier_traffic(
    traffic: TrafficSources, baseline: Dataset, time_column: str | None
) -> tuple[Dataset, int | None]:
    """Return the log's days before the window's first, or else the baseline, with the hours that it covers."""
    if time_column is None or not baseline.find_time_scale(time_column):
        return baseline, None
    if traffic.log:
        scale = traffic.window.get_time_scale(time_column)
        extent = measure_time_extents(traffic.window, {time_column: scale}).get(time_column)
        earlier_days = traffic.log.where(
            f"{scale.seconds} < {extent.first // SECONDS_PER_DAY * SECONDS_PER_DAY if extent else 0}L"
        )
        if hours := count_distinct_hours(earlier_days, time_column):
            return earlier_days, hours
    return baseline, count_distinct_hours(baseline, time_column)


@dataclass(frozen=True)
class _ListBuilder:
    comparison: _Comparison
    column: str
    policy: Policy
    window: Dataset
    baseline: Dataset
    earlier: Dataset
    earlier_hours: int | None

    def build_exclusion_list(self, never_block: NeverBlockList) -> ExclusionList:
        suspects = self._count_suspects()
        candidates, protected_count = build_candidates(suspects, self.column, never_block, self.policy.event_weight)
        is_suspect = " OR ".join(f"({cause.where})" for cause in self.comparison.causes)
        window = self._sum_by_candidate(
            self.window, candidates, f"IF({is_suspect}, {self._get_weight_sql(self.window)}, 0)"
        )
        earlier = self._sum_by_candidate(self.earlier, candidates, self._build_conversions_sql())
        baseline = earlier if self.earlier is self.baseline else self._sum_by_candidate(self.baseline, candidates, "0")
        overrepresented = _find_overrepresented_sources(suspects, candidates, baseline)
        measurements = [
            Measurement(
                candidate,
                self._build_entry(candidate, window, baseline, earlier),
                window.by_target[candidate.target].amount,
                candidate.target in overrepresented,
            )
            for candidate in candidates
        ]
        totals = ExclusionList(
            column=self.column,
            earlier_hours=self.earlier_hours,
            earlier_rows=round_count(earlier.total.rows),
            earlier_conversions=round_count(earlier.total.amount) if self.comparison.outcome else None,
            notes=tuple(self._build_notes(suspects, protected_count)),
        )
        return select_exclusions(totals, measurements, self.policy)

    def _count_suspects(self) -> list[Suspect]:
        causes, window = self.comparison.causes, self.window
        predicates = [cause.where for cause in causes]
        row_counts = count_rows_by_source(
            window.frame, self._bind_column(window), predicates, self._get_weight_sql(window), MAX_SOURCES
        )
        return [
            Suspect(cause.id, cause.conditions, cause.expected, counts)
            for cause, counts in zip(causes, row_counts, strict=True)
        ]

    def _build_entry(
        self, candidate: ExclusionCandidate, window: TargetSums, baseline: TargetSums, earlier: TargetSums
    ) -> Exclusion:
        target = candidate.target
        expected = baseline.by_target[target].rows * self.comparison.growth
        return Exclusion(
            value=str(target),
            patterns=tuple(candidate.pattern_ids),
            excess=_round_excess(window.by_target[target].rows - expected, self.policy.event_weight),
            rows=round_count(window.by_target[target].rows),
            ordinary_rows=round_count(earlier.by_target[target].rows),
            conversions=round_count(earlier.by_target[target].amount) if self.comparison.outcome else None,
        )

    def _build_notes(self, suspects: Sequence[Suspect], protected_count: int) -> list[str]:
        notes = []
        if sum(len(suspect.row_counts) for suspect in suspects) == MAX_SOURCES:
            notes.append(f"Only the {MAX_SOURCES:,} commonest values in the causes' rows were considered.")
        if protected_count:
            notes.append(f"Values in the causes' rows that the never-block list protects: {protected_count:,}.")
        if self.earlier_hours is not None and self.earlier_hours < 24:
            notes.append("The earlier traffic covers less than a day, so blocking may hit more than is shown.")
        return notes

    def _build_conversions_sql(self) -> str:
        if self.comparison.outcome is None:
            return "0"
        return f"nanvl({self.earlier.build_outcome(self.comparison.outcome).sql}, 0)"

    def _bind_column(self, source: Dataset) -> BlockedColumn:
        scale = source.get_address_scale(self.column) if self.policy.addresses_only else None
        return BlockedColumn(source.columns.find(self.column), scale)

    def _get_weight_sql(self, source: Dataset) -> str:
        return source.build_weight(
            self.comparison.weight if source is self.window else self.comparison.baseline_weight
        ).sql

    def _sum_by_candidate(self, source: Dataset, candidates: Sequence[ExclusionCandidate], amount: str) -> TargetSums:
        targets = [candidate.target for candidate in candidates]
        return sum_by_target(source.frame, self._bind_column(source), targets, self._get_weight_sql(source), amount)


def _round_excess(excess: float, event_weight: float) -> float:
    """Round to about a hundredth of one event's weight."""
    return round(excess, 2 - min(math.floor(math.log10(event_weight)), 0))


def _find_overrepresented_sources(
    suspects: Sequence[Suspect], candidates: Sequence[ExclusionCandidate], baseline: TargetSums
) -> set[Target]:
    """A suspect's ordinary sources are taken to have the baseline's sizes, in proportion to its expected rows.

    The hosts of dense networks are judged apart, so that they are no evidence against other hosts of their size. Where
    they have most of the rows, all the others may be ordinary.
    """
    dense = {candidate.target for candidate in candidates if candidate.is_dense}
    prefix_lengths = get_prefix_lengths(dense)
    sources: set[Target] = set()
    for suspect in suspects:
        inside: dict[Target, float] = {}
        outside: dict[Target, float] = {}
        for target, row_count in suspect.row_counts.items():
            (outside if dense.isdisjoint(get_enclosing_targets(target, prefix_lengths)) else inside)[target] = row_count
        inside_rows, outside_rows = sum(inside.values()), sum(outside.values())
        expected_outside = max(suspect.expected_rows, outside_rows if outside_rows < inside_rows else 0)
        for row_counts, expected_rows in (inside, suspect.expected_rows), (outside, expected_outside):
            scale = expected_rows / (baseline.total.rows or 1)
            expected_histogram = {size_bin: count * scale for size_bin, count in baseline.size_histogram.items()}
            sources |= find_overrepresented(row_counts, expected_histogram)
    return sources
