"""Adding to a result what its report and exports show beyond the counts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

import numpy as np

from tsum_spark.actions.exclusions import TrafficSources, build_exclusion_lists
from tsum_spark.actions.options import EvidenceOptions, ReportOptions
from tsum_spark.actions.ratio_timelines import add_ratio_timelines
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.time_bins import (
    SECONDS_PER_DAY,
    TimeBins,
    choose_time_bins,
    compute_fold_seconds,
    from_seconds,
    refine_time_bins,
)
from tsum_spark.dataset.aggregations.evidence import (
    ALL_ROWS_GROUP,
    EvidenceQuery,
    GroupStatistics,
    GroupTimelines,
    GroupTimeRange,
    aggregate_group_statistics,
    aggregate_timelines,
    aggregate_value_costs,
)
from tsum_spark.dataset.aggregations.time_extents import measure_time_extents
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import confirm_types, open_dataset
from tsum_spark.dataset.time_column import find_time_column
from tsum_spark.hierarchy.scales import AddressScale
from tsum_spark.masking import mask_secrets
from tsum_spark.progress import log_step
from tsum_spark.report.block_formats import request_formats
from tsum_spark.results.base import round_count
from tsum_spark.results.evidence import MAX_EVIDENCE_PATTERNS, CostTable, Evidence, GroupEvidence, TimelineAxis
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.findings import get_findings
from tsum_spark.results.pattern import PatternResult, get_hierarchy_kinds
from tsum_spark.results.period import select_actionable_causes
from tsum_spark.results.summary import get_anomalies
from tsum_spark.spark.concurrency import run_concurrently
from tsum_spark.spark.loaded_sql import check_loaded_sql
from tsum_spark.spark.session import TableLike, to_spark_frame

PatternResultT = TypeVar("PatternResultT", bound=PatternResult)

_MAX_EXAMPLE_COLUMNS = 30
_MAX_BIN_REFINEMENTS = 3
_MAX_DAILY_BINS = 400  # a year and a month, at over two pixels each in a report
_MAX_COST_VALUES = 10_000


def attach_evidence(
    result: PatternResultT,
    table: TableLike,
    baseline: TableLike | None,
    log: TableLike | None,
    options: EvidenceOptions,
) -> PatternResultT:
    """Open a result's tables again, and add evidence from them. Both sides may have been selected from `log`."""
    check_loaded_sql(result)
    window = _reopen_dataset(result, table, options)
    traffic = TrafficSources(
        window,
        None if baseline is None else _reopen_dataset(result, baseline, options),
        None if log is None else replace(window, frame=to_spark_frame(log)),
    )
    return add_evidence(result, traffic, options)


def add_evidence(result: PatternResultT, traffic: TrafficSources, options: ReportOptions) -> PatternResultT:
    def add_report_evidence() -> PatternResultT:
        return collect_evidence(result, traffic.window, traffic.baseline, options) if options.report else result

    calls: list[Callable[[], object]] = [add_report_evidence, partial(build_exclusion_lists, result, traffic, options)]
    reported: PatternResultT
    reported, lists = run_concurrently(traffic.window.frame.sparkSession, calls)
    return replace(reported, exclusions=request_formats(lists, options.block_format))


def _reopen_dataset(result: PatternResult, table: TableLike, options: EvidenceOptions) -> Dataset:
    """Only the types of the columns that the evidence reads are confirmed, which spares reading the others."""
    dataset = open_dataset(table, options.build_hierarchy_options(result))
    names = {name.casefold() for name in (*get_hierarchy_kinds(result), *options.column_names)}
    attributes = [attribute for attribute in dataset.columns.usable if attribute.name.casefold() in names]
    return confirm_types(dataset.select_attributes(attributes, {}))


def collect_evidence(
    result: PatternResultT,
    window: Dataset,
    baseline: Dataset | None,
    settings: ReportOptions,
    over: TimeBins | None = None,
) -> PatternResultT:
    """Return `result` with its evidence. `over` fixes the timelines' bins, which otherwise span the window's times."""
    log_step("Gathering timelines and example rows")
    query, address_column = _build_evidence_query(result, window, settings)
    statistics = aggregate_group_statistics(query)
    overall = statistics.get(ALL_ROWS_GROUP, GroupStatistics())
    time_column = next(iter(overall.times), None)
    groups = statistics.keys() - {ALL_ROWS_GROUP}
    hashes = sorted({row_hash for group in groups for row_hash in statistics[group].example_hashes})
    if time_column is None:
        bins = TimeBins(0, 1, 0)
        timelines = aggregate_timelines(query, "-1", bins, hashes, result.timezone)
        usual = timelines.rows
    else:
        extent = overall.times[time_column]
        bins, timelines = _measure_refined_timelines(query, time_column, extent, over, hashes, result.timezone)
        usual = _estimate_expected_timelines(result, baseline, time_column, bins, timelines.rows)

    def build_group_evidence(group: int, counts: FloatArray, usual_counts: Iterable[float] = ()) -> GroupEvidence:
        group_statistics = statistics.get(group, GroupStatistics())
        extent = group_statistics.times.get(time_column or "")
        return GroupEvidence(
            timeline=tuple(map(round_count, counts.tolist())),
            usual=tuple(float(f"{count:.4g}") for count in usual_counts),
            first_seen=str(from_seconds(extent.first)) if extent else None,
            last_seen=str(from_seconds(extent.last)) if extent else None,
            addresses=group_statistics.addresses if address_column else None,
            cost=group_statistics.cost if settings.cost and not group_statistics.invalid_cost_count else None,
            examples=tuple(timelines.examples.get(group, ())),
        )

    evidence = Evidence(
        axis=TimelineAxis(time_column, str(from_seconds(bins.start)), bins.size) if time_column else None,
        address_column=address_column,
        cost_column=window.columns.find(settings.cost).name if settings.cost else None,
        example_columns=tuple(column.name for column in query.example_columns),
        overall=build_group_evidence(ALL_ROWS_GROUP, timelines.rows.sum(axis=0), usual.sum(axis=0)),
        patterns=tuple(map(build_group_evidence, range(len(query.wheres)), timelines.rows, usual)),
        anomalies=tuple(map(build_group_evidence, query.anomaly_groups, timelines.anomaly_rows)),
    )
    warning = (
        f"Rows in which {evidence.cost_column} is no number: {overall.invalid_cost_count:,}. "
        "A sum that would need them is not given."
    )
    warnings = (*result.warnings, warning) if overall.invalid_cost_count else result.warnings
    result = _add_cost_table(replace(result, evidence=evidence, warnings=warnings), window, query, settings)
    return cast(PatternResultT, add_ratio_timelines(result, window)) if isinstance(result, Explanation) else result


def _build_evidence_query(
    result: PatternResult, window: Dataset, settings: ReportOptions
) -> tuple[EvidenceQuery, str | None]:
    scales = window.find_scales(get_hierarchy_kinds(result))
    time_column = find_time_column(window, settings.timeline, get_hierarchy_kinds(result))
    address_column = next((name for name, scale in scales.items() if isinstance(scale, AddressScale)), None)
    weight = window.build_weight(result.weight)
    query = EvidenceQuery(
        frame=weight.filter_nonzero(window.frame),
        wheres=[pattern.where for pattern in result.patterns[:MAX_EVIDENCE_PATTERNS]],
        weight=weight.sql,
        seconds={time_column: window.get_time_scale(time_column).seconds} if time_column else {},
        address=window.get_address_scale(address_column).address if address_column else None,
        cost=_build_cost_sql(window, settings.cost) if settings.cost else None,
        example_columns=[
            window.columns.find(name) for name in _choose_example_columns(result, window, settings, time_column)
        ],
        anomaly_wheres=[anomaly.where for anomaly in get_anomalies(result)[:MAX_EVIDENCE_PATTERNS]],
    )
    return query, address_column


def _add_cost_table(
    result: PatternResultT, window: Dataset, query: EvidenceQuery, settings: ReportOptions
) -> PatternResultT:
    if not (settings.cost_by and query.cost and result.evidence):
        return result
    column = window.columns.find(settings.cost_by)
    findings = select_actionable_causes(result) if isinstance(result, Explanation) else get_findings(result)
    wheres = [finding.where for finding in findings]
    rows = aggregate_value_costs(query.frame, wheres, column.sql, query.weight, query.cost, _MAX_COST_VALUES + 1)
    table = CostTable(
        column.name,
        tuple(get_findings(result).index(finding) + 1 for finding in findings),
        tuple(replace(row, value=row.value and mask_secrets(row.value)) for row in rows[:_MAX_COST_VALUES]),
    )
    warning = f"The cost table has only the {_MAX_COST_VALUES:,} costliest values of {column.name}."
    warnings = (*result.warnings, warning) if rows[_MAX_COST_VALUES:] else result.warnings
    return replace(result, evidence=replace(result.evidence, costs=table), warnings=warnings)


def _build_cost_sql(window: Dataset, name: str) -> str:
    number = window.build_number_sql(name, "cost column")
    return f"coalesce({number}, IF({window.columns.find(name).sql} IS NULL, NULL, double('NaN')))"


def _choose_example_columns(
    result: PatternResult, window: Dataset, settings: ReportOptions, time_column: str | None
) -> list[str]:
    """Choose among the columns that the job used, since an excluded column may hold sensitive data."""
    outcome = getattr(result, "outcome", None)
    named = [
        condition.column for pattern in (*get_anomalies(result), *result.patterns) for condition in pattern.conditions
    ]
    named += [window.columns.find(name).name for name in (time_column, settings.cost, result.weight, outcome) if name]
    selected = list(dict.fromkeys([*named, *(column_type.column for column_type in result.types)]))[
        :_MAX_EXAMPLE_COLUMNS
    ]
    return [name for name in window.column_names if name in selected]


def _measure_refined_timelines(
    query: EvidenceQuery, column: str, extent: GroupTimeRange, over: TimeBins | None, hashes: Sequence[int], zone: str
) -> tuple[TimeBins, GroupTimelines]:
    def round_to_days(bins: TimeBins) -> TimeBins:
        first, last = (
            time // SECONDS_PER_DAY for time in (max(bins.start, extent.first), min(bins.end - 1, extent.last))
        )
        days = (last - first) // _MAX_DAILY_BINS + 1
        daily = TimeBins(first * SECONDS_PER_DAY, days * SECONDS_PER_DAY, (last - first) // days + 1)
        return daily if extent.is_daily and extent.first < extent.last else bins

    seconds, bins = query.seconds[column], over or round_to_days(choose_time_bins(extent.first, extent.last))
    timelines = aggregate_timelines(query, f"{seconds} - {bins.start}L", bins, hashes, zone)
    for _ in range(_MAX_BIN_REFINEMENTS):
        finer = refine_time_bins(bins, timelines.rows.sum(axis=0))
        if not finer or (finer := round_to_days(finer)).size >= bins.size:
            break
        refined = aggregate_timelines(query, f"{seconds} - {finer.start}L", finer)
        bins, timelines = finer, replace(refined, examples=timelines.examples)
    return bins, timelines


def _estimate_expected_timelines(
    result: PatternResult, baseline: Dataset | None, time: str, bins: TimeBins, rows: FloatArray
) -> FloatArray:
    """Estimate each group's timeline from the baseline, or in a summary from the shape of all rows."""
    if not isinstance(result, Explanation):
        return np.outer(rows.sum(axis=1), rows.sum(axis=0) / rows.sum())
    if baseline is None or not (scale := baseline.find_time_scale(time)):
        return np.zeros((len(rows), 0))
    weight, seconds = baseline.build_weight(result.baseline_weight), scale.seconds
    query = EvidenceQuery(
        baseline.frame, [cause.baseline_where for cause in result.patterns[:MAX_EVIDENCE_PATTERNS]], weight.sql, {}
    )
    # A window of a day or more is always folded by whole days, which spares a pass.
    extent = (
        measure_time_extents(baseline, {time: scale}).get(time) if bins.end - bins.start < SECONDS_PER_DAY else None
    )
    fold = compute_fold_seconds(bins, extent.first, extent.last) if extent else compute_fold_seconds(bins, 0, 0)
    earlier = aggregate_timelines(query, f"pmod({seconds} - {bins.start}L, {fold}L)", bins).rows
    # The rest sets the scale, as it does for `expected`, so that a spike does not raise its own baseline.
    ordinary = -1 if rows[-1].any() and earlier[-1].any() else slice(None)
    return earlier * rows[ordinary].sum() / earlier[ordinary].sum() if earlier.any() else np.zeros((len(rows), 0))
