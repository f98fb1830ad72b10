"""Comparing causes whose conditions were fitted to different periods."""

import re
from collections.abc import Sequence
from typing import Any

from tsum_spark.core.search.tokens import WORD_SEPARATORS
from tsum_spark.hierarchy.networks import Network, contains_network, get_networks
from tsum_spark.results.condition import Condition, normalize_code

_PREFIX_TOLERANCE_BITS = 4
_MIN_VALUE_OVERLAP_SHARE = 0.5  # of the larger set of values


def is_same_cause(first: Sequence[Condition], second: Sequence[Condition]) -> bool:
    """Whether the conditions agree pairwise. An address is specific enough that one cause may have more conditions."""
    fewer, more = sorted((first, second), key=len)
    if not all(any(_is_similar_condition(condition, other) for other in more) for condition in fewer):
        return False
    return len(fewer) == len(more) or any(map(get_networks, fewer))


def is_within(inner: Sequence[Condition], outer: Sequence[Condition]) -> bool:
    """Whether `inner` implies every condition of `outer`. An empty `outer` contains only an empty `inner`."""
    if not outer:
        return not inner
    return all(any(_implies(condition, implied) for condition in inner) for implied in outer)


def is_related_cause(first: Sequence[Condition], second: Sequence[Condition]) -> bool:
    """Whether the causes are the same, or one lies within the other."""
    return is_same_cause(first, second) or is_within(first, second) or is_within(second, first)


def _is_similar_condition(first: Condition, second: Condition) -> bool:
    if first.column != second.column:
        return False
    if "contains" in (first.op, second.op):
        return _implies(first, second) or _implies(second, first)
    if (first_networks := get_networks(first)) and (second_networks := get_networks(second)):
        pairs = (first_networks, second_networks), (second_networks, first_networks)
        return all(_compute_matched_share(*pair) >= _MIN_VALUE_OVERLAP_SHARE for pair in pairs)
    first_values, second_values = _list_values(first), _list_values(second)
    if _are_numeric_ranges(first, second):
        return bool(first_values[0] < second_values[1] and second_values[0] < first_values[1])
    min_shared_count = _MIN_VALUE_OVERLAP_SHARE * max(len(first_values), len(second_values))
    return first.level == second.level and len(set(first_values) & set(second_values)) >= min_shared_count


def _compute_matched_share(networks: Sequence[Network], others: Sequence[Network]) -> float:
    """Return the share of `networks` that overlap one of `others` with a similar prefix length."""

    def is_similar(first: Network, second: Network) -> bool:
        is_nested = contains_network(first, second) or contains_network(second, first)
        return is_nested and abs(first.prefixlen - second.prefixlen) <= _PREFIX_TOLERANCE_BITS

    return sum(any(is_similar(network, other) for other in others) for network in networks) / len(networks)


def _implies(inner: Condition, outer: Condition) -> bool:
    if inner.column != outer.column:
        return False
    values, outer_values = _list_values(inner), _list_values(outer)
    if outer.op == "contains" and inner.op in ("=", "in") and inner.level == outer.level:
        return all(str(outer.value) in re.split(WORD_SEPARATORS, str(value)) for value in values)
    if "contains" in (inner.op, outer.op):
        return inner == outer
    if (networks := get_networks(inner)) and (supernets := get_networks(outer)):
        return all(any(contains_network(supernet, network) for supernet in supernets) for network in networks)
    if "range" not in (inner.op, outer.op):
        return inner.level == outer.level and set(map(normalize_code, values)) <= set(map(normalize_code, outer_values))
    if _are_numeric_ranges(inner, outer):
        return bool(outer_values[0] <= values[0] and values[1] <= outer_values[1])
    return inner == outer


def _are_numeric_ranges(first: Condition, second: Condition) -> bool:
    bounds = _list_values(first) + _list_values(second)
    return first.op == second.op == "range" and all(isinstance(bound, int | float) for bound in bounds)


def _list_values(condition: Condition) -> list[Any]:
    return condition.value if isinstance(condition.value, list) else [condition.value]
