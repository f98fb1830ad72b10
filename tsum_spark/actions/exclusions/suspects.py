"""The policy: an entry needs evidence about that source. To match a cause, or to be named by one, is no evidence."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tsum_spark.actions.exclusions.comparison import Comparison
from tsum_spark.core.search.significance import compute_g_bits
from tsum_spark.core.visitors.source_sizes import SizeDistribution, find_oversized_groups
from tsum_spark.dataset.aggregations.exclusions import MAX_SOURCES, SourceSums, measure_source_sizes, sum_by_source
from tsum_spark.hierarchy.networks import HOST_PREFIX_LENGTHS, Network, Target, TargetSet, get_networks, widen_to_host
from tsum_spark.results.exclusions import EvidenceKind
from tsum_spark.results.pattern import Pattern
from tsum_spark.results.summary import Summary
from tsum_spark.spark.concurrency import run_concurrently

# A source must be oversized at half its size, since a ban costs more than a false report. With 2 bits, about 1 in 100
# simulated crowds of lognormal visits gets an entry, and a lone host is listed from about 3 times the largest visit.
_SIZE_MARGIN, _MIN_SIZE_BITS = 2.0, 2.0
_MIN_EVENTS = 10  # where nearly every visitor has one row, a few are still no abuse
_MIN_REJECTED_EVENTS = 50  # a person who follows dead links or mistypes a password stays far below
_LARGE_VISITOR_QUANTILE = 0.9
_MAX_HOST_BITS = 16  # the widest network: a /16 in IPv4, a /48 in IPv6
_MIN_HOST_COUNT = 16
_MIN_NETWORK_BITS = 15  # a /16 has 2**12 subnets of 16 or more hosts to choose from


@dataclass(frozen=True)
class SourceSurvey:
    """The hosts or values of `column` in the window, and what ordinary ones were like earlier."""

    column: str
    by_cause: Sequence[Mapping[Target, SourceSums]]
    unmatched: Mapping[Target, SourceSums]  # the largest sources of the rows that match no cause
    sizes: SizeDistribution
    earlier_conversions: float

    @property
    def is_truncated(self) -> bool:
        return sum(map(len, self.by_cause)) == MAX_SOURCES

    @cached_property
    def totals(self) -> dict[Target, SourceSums]:
        totals: dict[Target, SourceSums] = {}
        for source, sums in (item for group in (*self.by_cause, self.unmatched) for item in group.items()):
            totals[source] = SourceSums(*np.add(totals[source], sums).tolist()) if source in totals else sums
        return totals


def survey_sources(comparison: Comparison, column: str) -> SourceSurvey:
    window, earlier = comparison.bind_column(column)
    calls: list[Callable[[], object]] = [
        partial(sum_by_source, window, [cause.where for cause in comparison.causes]),
        partial(measure_source_sizes, earlier, comparison.period_sql),
    ]
    (*by_cause, unmatched), (sizes, conversions) = run_concurrently(comparison.window.frame.sparkSession, calls)
    return SourceSurvey(column, by_cause, unmatched, sizes, conversions)


def find_targets(comparison: Comparison, survey: SourceSurvey) -> dict[Target, EvidenceKind | None]:
    """Return the suspects with their evidence, and with None what the causes merely name. Networks may be nested."""
    causes = comparison.causes
    named = [_list_named_targets(*pair, survey.column) for pair in zip(causes, survey.by_cause, strict=True)]
    targets: dict[Target, EvidenceKind | None] = {target: None for group in named for target in group}
    if targets and comparison.address_scales and survey.column not in comparison.address_scales:
        # A value such as a user agent has no ordinary size, so it is judged by the addresses that its cause has.
        addresses = survey_sources(comparison, min(comparison.address_scales))
        suspects = TargetSet(_find_suspects(comparison, addresses))
        for cause, values, hosts in zip(causes, named, addresses.by_cause, strict=True):
            if sum(sums.rows for host, sums in hosts.items() if suspects.covers(host)) > cause.rows / 2:
                targets |= dict.fromkeys(values, "addresses")
    return targets | _find_suspects(comparison, survey)


def _find_suspects(comparison: Comparison, survey: SourceSurvey) -> dict[Target, EvidenceKind]:
    if not survey.sizes.source_count:
        return {}
    # The window's ordinary traffic, in earlier periods. A short window may have been picked for one large visit.
    unit, periods = comparison.event_weight, max(comparison.volume_ratio * comparison.period_count, 1)
    # Visitors who return have more rows in more traffic.
    ordinary = replace(survey.sizes, sizes=survey.sizes.sizes * periods)
    large_size = ordinary.get_quantile(_LARGE_VISITOR_QUANTILE)
    matched = {source for group in survey.by_cause for source in group}
    is_large = {host: survey.totals[host].rows > large_size + unit / 2 for host in matched if not isinstance(host, str)}
    networks = TargetSet(_find_oversized_networks(is_large))
    suspects: dict[Target, EvidenceKind] = dict.fromkeys(networks, "network")
    for cause, group in zip(comparison.causes, survey.by_cause, strict=True):
        # A network's hosts are judged apart, so that they are no evidence against bystanders of their size.
        parts: dict[bool, list[Target]] = defaultdict(list)
        for source in group:
            parts[networks.covers(source)].append(source)
        for part in parts.values():
            count = max(len(part), cause.rows / ordinary.mean if survey.is_truncated else 0)
            window_count = count + periods * ordinary.source_count / comparison.period_count
            # The search may have picked a cause, or the sources that it names, from the whole window for their size.
            population = window_count if any(term.level == survey.column for term in cause.conditions) else count
            min_bits = _MIN_SIZE_BITS + math.log2(window_count / population)
            sizes = np.array([group[source].rows for source in part])
            for members in find_oversized_groups(sizes, ordinary, population, _SIZE_MARGIN, min_bits):
                suspects |= {part[index]: "size" for index in members if sizes[index] > (_MIN_EVENTS - 0.5) * unit}
    # A summary has no window to keep to, so every source that probes is a suspect, in an anomaly or not.
    for source in survey.totals if isinstance(comparison.result, Summary) else matched:
        sums = survey.totals[source]
        if sums.is_mostly_rejected and sums.rejected >= max(_MIN_REJECTED_EVENTS * unit, _SIZE_MARGIN * large_size):
            suspects[source] = "rejected"
    is_address = survey.column in comparison.address_scales
    return {target: evidence for target, evidence in suspects.items() if isinstance(target, str) != is_address}


def _list_named_targets(cause: Pattern, sources: Mapping[Target, SourceSums], column: str) -> list[Target]:
    """Return the values and networks in the conditions of `cause` on `column`, given the `sources` of its rows."""
    conditions = [condition for condition in cause.conditions if condition.column == column]
    values: list[Target] = [source for source in sources if isinstance(source, str)]
    # Every row of the cause satisfies its condition, so a condition on raw values names each value found.
    names_values = any(condition.level == column and condition.op != "range" for condition in conditions)
    networks = [widen_to_host(network) for condition in conditions for network in get_networks(condition)]
    return [*(values if names_values else ()), *(networks if len(values) < len(sources) else ())]


def _find_oversized_networks(is_large: Mapping[Network, bool]) -> Iterator[Network]:
    """Yield each network that the hosts fill, and in which most are larger than nine in ten ordinary visitors.

    A carrier's pool is as full, but its addresses have the sizes of one or two visitors.
    """
    roots: dict[Network, list[tuple[int, bool]]] = defaultdict(list)
    for host in is_large:
        roots[host.supernet(_MAX_HOST_BITS)].append((int(host.network_address), is_large[host]))
    pending = [(root, sorted(hosts)) for root, hosts in roots.items()]
    while pending:
        network, hosts = pending.pop()
        if len(hosts) < _MIN_HOST_COUNT:
            continue
        lower, upper = network.subnets()
        split_index = bisect_left(hosts, (int(upper.network_address), False))
        pending += [(lower, hosts[:split_index]), (upper, hosts[split_index:])]
        is_full = 2 * len(hosts) >= 2 ** (HOST_PREFIX_LENGTHS[network.version] - network.prefixlen)
        is_spread = 4 * min(split_index, len(hosts) - split_index) >= len(hosts)
        large_count, chance = sum(flag for _, flag in hosts), _SIZE_MARGIN * (1 - _LARGE_VISITOR_QUANTILE)
        bits = compute_g_bits([large_count, len(hosts) - large_count], len(hosts) * np.array([chance, 1 - chance]))
        if is_full and is_spread and 2 * large_count > len(hosts) and bits.sum() >= _MIN_NETWORK_BITS:
            yield network
