"""Comparing causes whose conditions were fitted to different periods."""

import re
from collections.abc import Sequence
from typing import Any

from tsum_spark.core.search.tokens import WORD_SEPARATORS
from tsum_spark.hierarchy.networks import contains_network, get_networks
from tsum_spark.results.condition import Condition, normalize_code

ANY_LEVEL = ""  # of a condition that the user wrote, which names no level

_MIN_SAME_SHARE = 0.5  # of a cause's values: most of it


def is_same_cause(
    first: Sequence[Condition],
    second: Sequence[Condition],
    first_traits: Sequence[Condition] = (),
    second_traits: Sequence[Condition] = (),
) -> bool:
    """Whether most of one cause lies within the other.

    A search may describe the same rows by other columns, which are then the traits of one of the two.
    """
    return is_within([*first, *first_traits], second, _MIN_SAME_SHARE) or is_within(
        [*second, *second_traits], first, _MIN_SAME_SHARE
    )


def is_within(inner: Sequence[Condition], outer: Sequence[Condition], min_share: float = 1.0) -> bool:
    """Whether each condition of `outer` holds `min_share` of one of `inner`. No conditions contain only none."""
    if not outer:
        return not inner
    return all(any(_measure_overlap(condition, bound) >= min_share for condition in inner) for bound in outer)


def list_values(condition: Condition) -> list[Any]:
    return condition.value if isinstance(condition.value, list) else [condition.value]


def _measure_overlap(inner: Condition, outer: Condition) -> float:
    """Return the share of the values of `inner`, or of its range, that `outer` holds."""
    values, outer_values = list_values(inner), list_values(outer)
    if inner.column.casefold() != outer.column.casefold():
        return 0.0
    if inner.op == outer.op == "range" and all(isinstance(bound, int | float) for bound in values + outer_values):
        return float((min(values[1], outer_values[1]) - max(values[0], outer_values[0])) / (values[1] - values[0]))
    if inner == outer or "range" in (inner.op, outer.op):
        return float(inner == outer)
    if (networks := get_networks(inner)) and (supernets := get_networks(outer)):
        matches = [any(contains_network(supernet, network) for supernet in supernets) for network in networks]
    elif outer.level != ANY_LEVEL and (inner.level != outer.level or inner.op == "contains"):
        return 0.0
    elif outer.op == "contains":
        matches = [str(outer.value) in re.split(WORD_SEPARATORS, str(value)) for value in values]
    else:
        known = set(map(normalize_code, outer_values))
        matches = [normalize_code(value) in known for value in values]
    return sum(matches) / len(matches)
