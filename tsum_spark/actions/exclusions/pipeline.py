"""Building a result's lists: find the suspects of each blocked column, measure them, and pass them to the gate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tsum_spark.actions.exclusions.comparison import Comparison, TrafficSources, build_comparison
from tsum_spark.actions.exclusions.gate import Candidate, apply_gate, count_held_back
from tsum_spark.actions.exclusions.measurement import measure_candidates
from tsum_spark.actions.exclusions.protection import Protection
from tsum_spark.actions.exclusions.suspects import SourceSurvey, find_targets, survey_sources
from tsum_spark.actions.options import ReportOptions
from tsum_spark.dataset.aggregations.exclusions import MAX_SOURCES
from tsum_spark.hierarchy.networks import HOST_PREFIX_LENGTHS, TargetSet, collapse_networks
from tsum_spark.hierarchy.published_ranges import find_provider
from tsum_spark.masking import is_secret_name
from tsum_spark.options import format_option
from tsum_spark.progress import log_step
from tsum_spark.report.formatting import format_share
from tsum_spark.results.base import round_count
from tsum_spark.results.exclusions import Exclusion, ExclusionList
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.pattern import PatternResult
from tsum_spark.results.period import select_actionable_causes
from tsum_spark.results.summary import Summary

MAX_HELD_BACK = 1000

_MIN_CDN_SHARE = 0.2
_ADDITIVE_FIELDS = ("excess", "rows", "ordinary_rows", "conversions", "errors", "window_conversions")


def build_exclusion_lists(
    result: PatternResult, traffic: TrafficSources, settings: ReportOptions
) -> tuple[ExclusionList, ...]:
    """Build a list for each blocked column.

    Args:
        result: An explanation with the causes to act on, or a summary.
        traffic: The tables that `result` came from.
        settings: The blocked columns, the limits and the never-block list.
    """
    assert isinstance(result, Explanation | Summary)
    if not (columns := list(dict.fromkeys(traffic.window.columns.find(name).name for name in settings.block))):
        return ()
    if isinstance(result, Explanation) and traffic.baseline is None:
        return build_empty_exclusion_lists(columns, "without a baseline, nothing is known to be safe to block")
    if isinstance(result, Explanation) and not select_actionable_causes(result):
        return build_empty_exclusion_lists(columns, "there is no cause to act on")
    log_step("Measuring what exclusions would hit")
    comparison = build_comparison(result, traffic, settings.timeline)
    return tuple(_build_list(comparison, column, settings) for column in columns)


def build_empty_exclusion_lists(columns: Iterable[str], reason: str) -> tuple[ExclusionList, ...]:
    """Return a list without entries for each of `columns`, with `reason` as its note."""
    return tuple(ExclusionList(column=column, notes=(f"The list is empty: {reason}.",)) for column in columns)


def _build_list(comparison: Comparison, column: str, settings: ReportOptions) -> ExclusionList:
    if is_secret_name(column):
        return build_empty_exclusion_lists([column], "the column is named like a secret")[0]
    options = comparison.window.options
    protection = Protection(settings, comparison.address_scales.get(column, options).proxy_networks)
    survey = survey_sources(comparison, column)
    targets = find_targets(comparison, survey)
    # The gate would split these networks too, but each part needs figures of its own.
    for network in [target for target, evidence in targets.items() if evidence == "network"]:
        targets |= dict.fromkeys(protection.split(network), targets.pop(network))
    candidates = measure_candidates(comparison, survey, targets) if targets else []
    listed, held_back = apply_gate(sorted(candidates, key=_get_priority), protection, settings)
    return ExclusionList(
        column=column,
        entries=_merge_adjacent(listed),
        held_back=_sort_by_excess(held_back)[:MAX_HELD_BACK],
        earlier_hours=comparison.earlier_hours,
        earlier_rows=round_count(comparison.earlier_rows),
        earlier_conversions=round_count(survey.earlier_conversions) if comparison.result.outcome else None,
        visitor_rows=round_count(survey.sizes.get_quantile(0.5)) if survey.sizes.source_count else None,
        trusted_proxies=tuple(map(str, options.proxy_networks)),
        notes=tuple(_build_notes(comparison, survey, bool(listed), held_back)),
    )


def _get_priority(candidate: Candidate) -> tuple[float, float, float, str]:
    """Networks come before their subnets; then the budget goes to the least ordinary rows per excess row."""
    target, entry = candidate.target, candidate.entry
    host_bits = 0 if isinstance(target, str) else HOST_PREFIX_LENGTHS[target.version] - target.prefixlen
    return -host_bits, entry.ordinary_rows / max(entry.excess, 1e-9), -entry.excess, entry.value


def _merge_adjacent(listed: Sequence[Candidate]) -> tuple[Exclusion, ...]:
    """Merge networks where that adds no address. The first, which is the largest, gives the evidence."""
    networks = TargetSet(collapse_networks([item.target for item in listed if not isinstance(item.target, str)]))
    groups = defaultdict(list)
    for candidate in listed:
        groups[str(next(iter(networks.list_covering(candidate.target)), candidate.target))].append(candidate.entry)
    entries = []
    for value, parts in groups.items():
        counts = {name: [getattr(part, name) for part in parts] for name in _ADDITIVE_FIELDS}
        sums: dict[str, Any] = {name: round_count(sum(items)) for name, items in counts.items() if None not in items}
        patterns = tuple(dict.fromkeys(pattern for part in parts for pattern in part.patterns))
        entries.append(replace(parts[0], value=value, patterns=patterns, **sums))
    return _sort_by_excess(entries)


def _sort_by_excess(entries: Iterable[Exclusion]) -> tuple[Exclusion, ...]:
    return tuple(sorted(entries, key=lambda entry: (-entry.excess, entry.value)))


def _build_notes(
    comparison: Comparison, survey: SourceSurvey, has_entries: bool, held_back: Sequence[Exclusion]
) -> Iterator[str]:
    if not has_entries:
        yield f"The list is empty: no value of {survey.column} has evidence of abuse and is safe to block."
    yield from count_held_back(held_back)
    cdn_rows: dict[tuple[str, str], float] = defaultdict(float)
    for source, sums in survey.totals.items():
        if not isinstance(source, str) and (provider := find_provider(source)) and provider.is_proxy:
            cdn_rows[provider.name, provider.title] += sums.rows
    for (name, title), rows in sorted(cdn_rows.items()):
        if (share := rows / (comparison.result.rows or 1)) >= _MIN_CDN_SHARE:
            yield (
                f"At least {format_share(share)} of the rows come from {title}, which hides the clients' addresses. "
                f"Log X-Forwarded-For, and pass {format_option('trusted_proxy', name)}."
            )
    if survey.is_truncated:
        yield f"Only the {MAX_SOURCES:,} largest sources in the causes' rows were considered."
    if has_entries and (comparison.earlier_hours or 24) < 24:
        yield "The earlier traffic covers less than a day, so blocking may hit more than is shown."
