"""Adding to a result what its report and exports show beyond the counts."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from pyspark.sql import DataFrame

from tsum_spark.actions.exclusions import TrafficSources, build_exclusion_lists
from tsum_spark.actions.options import EvidenceOptions, ReportOptions
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY, TimeBins, choose_time_bins, from_seconds
from tsum_spark.dataset.aggregations.evidence import (
    ALL_ROWS_GROUP,
    EvidenceQuery,
    GroupStatistics,
    aggregate_group_statistics,
    aggregate_timelines,
    aggregate_value_costs,
)
from tsum_spark.dataset.caching import cache_if_text
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.metric import Amount
from tsum_spark.dataset.named_parameters import check_named_parameters
from tsum_spark.dataset.preparation import confirm_types, open_dataset
from tsum_spark.dataset.time_column import find_time_column
from tsum_spark.errors import InputError
from tsum_spark.hierarchy.scales import AddressScale
from tsum_spark.options import parse_options
from tsum_spark.progress import log_step
from tsum_spark.report.block_formats import request_formats
from tsum_spark.report.exports import build_any_pattern_sql
from tsum_spark.results.base import Count, round_count
from tsum_spark.results.evidence import MAX_EVIDENCE_PATTERNS, Evidence, GroupEvidence, TimelineAxis
from tsum_spark.results.explanation import Explanation, RatioTimeline
from tsum_spark.results.findings import select_actionable_findings
from tsum_spark.results.pattern import PatternResult, get_hierarchy_kinds
from tsum_spark.results.summary import get_anomalies
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.concurrency import run_concurrently
from tsum_spark.spark.loaded_sql import check_loaded_sql
from tsum_spark.spark.session import TableLike
from tsum_spark.spark.sql_validation import check_expression

PatternResultT = TypeVar("PatternResultT", bound=PatternResult)

_MAX_EXAMPLE_COLUMNS = 30
_MAX_COST_VALUES = 10_000


def attach_evidence(
    result: PatternResultT,
    table: TableLike,
    baseline: TableLike | None,
    log: TableLike | None,
    keywords: Mapping[str, Any],
) -> PatternResultT:
    """Open a result's tables again, and add evidence from them. Both sides may have been selected from `log`."""
    options = parse_options(EvidenceOptions, keywords)
    check_loaded_sql(result)
    hierarchy_options = options.build_hierarchy_options(result)
    names = {name.casefold() for name in (*get_hierarchy_kinds(result), *options.column_names)}
    with ExitStack() as caches:

        def open_frame(source: TableLike) -> DataFrame:
            return caches.enter_context(cache_if_text(source, hierarchy_options))

        def reopen_dataset(source: TableLike) -> Dataset:
            """Only the types of the columns that the evidence reads are confirmed, which spares reading the others."""
            dataset = open_dataset(open_frame(source), hierarchy_options)
            attributes = [attribute for attribute in dataset.columns.usable if attribute.name.casefold() in names]
            return confirm_types(dataset.select_attributes(attributes, {}))

        window, earlier = reopen_dataset(table), None if baseline is None else reopen_dataset(baseline)
        check_named_parameters(options, *(side.frame for side in (window, earlier) if side))
        whole_log = replace(window, frame=open_frame(log)) if log is not None and options.block else None
        return add_evidence(result, TrafficSources(window, earlier, whole_log), options)


def add_evidence(result: PatternResultT, traffic: TrafficSources, options: ReportOptions) -> PatternResultT:
    def add_report_evidence() -> PatternResultT:
        return collect_evidence(result, traffic.window, traffic.baseline, options) if options.report else result

    calls: list[Callable[[], object]] = [add_report_evidence, partial(build_exclusion_lists, result, traffic, options)]
    reported: PatternResultT
    reported, lists = run_concurrently(traffic.window.frame.sparkSession, calls)
    return replace(reported, exclusions=request_formats(lists, options.block_format))


def collect_evidence(
    result: PatternResultT,
    window: Dataset,
    baseline: Dataset | None,
    settings: ReportOptions,
    fixed_bins: TimeBins | None = None,
) -> PatternResultT:
    """Return `result` with its evidence. Without `fixed_bins`, the timelines span the window's times."""
    log_step("Gathering timelines and example rows")
    time_column = find_time_column(window, settings.timeline, get_hierarchy_kinds(result))
    scales = window.find_scales(get_hierarchy_kinds(result))
    address_column = next((name for name, scale in scales.items() if isinstance(scale, AddressScale)), None)
    amounts, warnings = _build_amounts(result, window)
    query = EvidenceQuery(
        frame=window.frame.where(" OR ".join(f"{amount.sql} != 0" for amount in amounts)),
        wheres=[pattern.where for pattern in result.patterns[:MAX_EVIDENCE_PATTERNS]],
        amounts=[amount.sql for amount in amounts],
        seconds=window.get_time_scale(time_column).seconds if time_column else "bigint(NULL)",
        address=window.get_address_scale(address_column).address if address_column else None,
        cost=_build_cost_sql(window, settings.cost) if settings.cost else None,
        example_columns=_choose_example_columns(result, window, settings, time_column),
        anomaly_wheres=[anomaly.where for anomaly in get_anomalies(result)[:MAX_EVIDENCE_PATTERNS]],
    )
    statistics = defaultdict(GroupStatistics, aggregate_group_statistics(query))
    overall = statistics.pop(ALL_ROWS_GROUP, GroupStatistics())
    hashes = sorted({row_hash for group in statistics.values() for row_hash in group.example_hashes})
    bins = TimeBins(0, 1, 0)
    if overall.first is not None:
        bins = fixed_bins or choose_time_bins(*overall.extent, overall.is_daily)
    sums, examples = aggregate_timelines(query, bins, hashes=hashes, zone=result.timezone)
    for amount, total in zip(amounts, sums.sum(axis=(1, 2)), strict=True):
        amount.check_total(window.frame, total)
    by_pattern = sums[:, : query.anomaly_groups.start]
    usual: FloatArray = np.zeros((len(by_pattern[0]), 0))
    if not isinstance(result, Explanation) and by_pattern[0].any():
        usual = np.outer(by_pattern[0].sum(axis=1), by_pattern[0].sum(axis=0) / by_pattern[0].sum())
    elif isinstance(result, Explanation) and baseline and time_column and bins.count:
        usual = _estimate_baseline_timelines(result, baseline, time_column, bins, by_pattern[0])

    def build_group_evidence(group: int, counts: FloatArray, usual_counts: Iterable[float] = ()) -> GroupEvidence:
        facts = overall if group == ALL_ROWS_GROUP else statistics[group]
        return GroupEvidence(
            timeline=_round_counts(counts),
            usual=tuple(float(f"{count:.4g}") for count in usual_counts),
            first_seen=None if facts.first is None else str(from_seconds(facts.first)),
            last_seen=None if facts.last is None else str(from_seconds(facts.last)),
            addresses=facts.addresses if address_column else None,
            cost=facts.cost if settings.cost else None,
            examples=tuple(examples.get(group, ())),
        )

    cost_by = window.columns.find(settings.cost_by) if settings.cost_by else None
    findings_sql = build_any_pattern_sql(select_actionable_findings(result))
    costs = aggregate_value_costs(query, findings_sql, cost_by.sql, _MAX_COST_VALUES + 1) if cost_by else []
    axis = TimelineAxis(time_column, str(from_seconds(bins.start)), bins.size) if time_column and bins.count else None
    evidence = Evidence(
        axis=axis,
        address_column=address_column,
        cost_column=window.columns.find(settings.cost).name if settings.cost else None,
        example_columns=tuple(column.name for column in query.example_columns),
        overall=build_group_evidence(ALL_ROWS_GROUP, by_pattern[0].sum(axis=0), usual.sum(axis=0)),
        patterns=tuple(map(build_group_evidence, range(len(query.wheres)), by_pattern[0], usual)),
        anomalies=tuple(build_group_evidence(group, sums[0, group]) for group in query.anomaly_groups),
        cost_by=cost_by.name if cost_by else None,
        costs=tuple(costs[:_MAX_COST_VALUES]),
    )
    if overall.invalid_cost_count:
        warnings.append(
            f"Rows in which {evidence.cost_column} is no number: {overall.invalid_cost_count:,}. "
            "A sum that would need them is not given."
        )
    if costs[_MAX_COST_VALUES:]:
        warnings.append(f"The cost table has only the {_MAX_COST_VALUES:,} costliest values of {evidence.cost_by}.")
    changes: dict[str, Any] = {"evidence": evidence, "warnings": (*result.warnings, *warnings)}
    if amounts[1:] and axis:
        ratios = [by_pattern[1:].sum(axis=1), *by_pattern[1:, :-1].swapaxes(0, 1)]
        changes["ratio_timelines"] = tuple(RatioTimeline(*map(_round_counts, ratio)) for ratio in ratios)
    return replace(result, **changes)


def _round_counts(counts: FloatArray) -> tuple[Count, ...]:
    return tuple(map(round_count, counts.tolist()))


def _build_amounts(result: PatternResult, window: Dataset) -> tuple[list[Amount], list[str]]:
    """Return the weight, and for a ratio its numerator and denominator, with any warning."""
    weight, metric = window.build_weight(result.weight), window.metric
    if isinstance(result, Explanation) and result.metric.numerator and metric.numerator is None:
        numerator, denominator = result.metric.numerator, result.metric.denominator
        try:
            # The result may have come from a file, so its expressions are checked before they run.
            for text in filter(None, (numerator, denominator)):
                if text.casefold() not in map(str.casefold, window.column_names):
                    check_expression(text, f"The expression {text!r}")
            metric = window.build_metric(
                result.weight, None, numerator, None if denominator == result.weight else denominator
            )
        except InputError as error:
            return [weight], [f"The ratio has no timeline. {error}"]
    return [weight, *metric.ratio_amounts.values()], []


def _build_cost_sql(window: Dataset, name: str) -> str:
    number = window.build_number_sql(name, "cost column")
    return f"coalesce({number}, IF({window.columns.find(name).sql} IS NULL, NULL, double('NaN')))"


def _choose_example_columns(
    result: PatternResult, window: Dataset, settings: ReportOptions, time_column: str | None
) -> list[ColumnRef]:
    """Choose among the columns that the job used, since an excluded column may hold sensitive data."""
    outcome = getattr(result, "outcome", None)
    named = [
        condition.column for pattern in (*get_anomalies(result), *result.patterns) for condition in pattern.conditions
    ]
    named += [window.columns.find(name).name for name in (time_column, settings.cost, result.weight, outcome) if name]
    selected = list(dict.fromkeys([*named, *(column_type.column for column_type in result.types)]))
    return [window.columns.find(name) for name in window.column_names if name in selected[:_MAX_EXAMPLE_COLUMNS]]


def _estimate_baseline_timelines(
    result: Explanation, baseline: Dataset, time_column: str, bins: TimeBins, rows: FloatArray
) -> FloatArray:
    """Wrap each group's baseline rows onto `bins`, and scale them to the window's `rows`."""
    if not (scale := baseline.find_time_scale(time_column)):
        return np.zeros((len(rows), 0))
    wheres = [cause.baseline_where for cause in result.patterns[:MAX_EVIDENCE_PATTERNS]]
    query = EvidenceQuery(baseline.frame, wheres, [baseline.build_weight(result.baseline_weight).sql], scale.seconds)
    length, quarter = bins.end - bins.start, bins.count // 4
    earlier = aggregate_timelines(query, bins, math.ceil(length / SECONDS_PER_DAY) * SECONDS_PER_DAY)[0][0]
    if length < SECONDS_PER_DAY and not earlier[:, quarter : bins.count - quarter].any():
        # The baseline lies at another time of day, so it is wrapped by the window's length instead of whole days.
        earlier = aggregate_timelines(query, bins, length)[0][0]
    # The rest sets the scale, as it does for `expected`, so that a spike does not raise its own baseline.
    ordinary = -1 if rows[-1].any() and earlier[-1].any() else slice(None)
    return earlier * rows[ordinary].sum() / earlier[ordinary].sum() if earlier.any() else np.zeros((len(rows), 0))
