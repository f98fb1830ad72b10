"""From counts to what a report says: the order of the causes, their lifts, and their conversions."""

import math
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray
from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.search.axes import SearchAxis, ValueAxis, ValueTerm, is_value_set

_MIN_CONTAINMENT_SHARE = 0.9  # the overlap at which the benchmarks take two patterns for the same
_MIN_REPLACEMENT_EXCESS_SHARE = 0.9  # below 1, as a rollout leaves a few rows with the old value
_MAX_REPLACEMENT_SIZE_RATIO = 2.0  # real values double from day to day


def rank_by_excess(
    matches: BoolArray, sides: Sequence[FloatArray], signs: list[int], rate: float, material: float
) -> list[int]:
    """Order the patterns' indexes by the excess of the rows that each is the first to match, the largest first.

    `matches` is indexed by row and pattern, and `sides` are each row's weight in the window and in the baseline.
    A pattern that lies within another goes before it, unless that would put a small change before a material cause.
    A pattern that is left with no excess is left out.
    """
    window, baseline = sides
    excess = window - rate * baseline
    shared = matches.T @ (matches * (window + baseline)[:, None])
    weights = shared.diagonal()
    within = (shared >= _MIN_CONTAINMENT_SHARE * weights[:, None]) & (weights[:, None] < weights)
    order: list[int] = []
    while len(remaining := np.flatnonzero((sizes := excess @ matches * signs) > 0)):
        best = remaining[np.argmax(sizes[remaining])]
        inner = [
            index for index in remaining if within[index, best] and (sizes[index] >= material or sizes[best] < material)
        ]
        order.append(int(max(inner, key=lambda index: sizes[index], default=best)))
        excess = excess * ~matches[:, order[-1]]
    return order


def match_replacements(causes: Iterable[FittedCause], axes: Sequence[SearchAxis]) -> dict[FittedCause, FittedCause]:
    """From a rise to the drop that it may replace. Each has one partner, the nearest in size."""
    replaceable = [cause for cause in causes if _is_replaceable(cause.group, axes)]
    distances = {
        (rise, drop): abs(math.log(rise.size / drop.size))
        for rise, drop in permutations(replaceable, 2)
        if rise.group.reference.sign > drop.group.reference.sign and _has_matching_axes(rise, drop)
    }
    partners: dict[FittedCause, FittedCause] = {}
    for (rise, drop), distance in sorted(distances.items(), key=lambda entry: entry[1]):
        if distance <= math.log(_MAX_REPLACEMENT_SIZE_RATIO) and rise not in partners and drop not in partners.values():
            partners[rise] = drop
    return partners


def _is_replaceable(group: Subgroup, axes: Sequence[SearchAxis]) -> bool:
    """Whether one side lacks `group`. A set of hosts that takes over from another is a new actor, and not a rename."""
    set_axes = (axes[term.axis] for term in group.pattern if is_value_set(term))
    if any(isinstance(axis, ValueAxis) and axis.is_host for axis in set_axes):
        return False
    side_weight = group.inside.window if group.reference.sign > 0 else group.inside.baseline
    return group.moved_weight > _MIN_REPLACEMENT_EXCESS_SHARE * side_weight


def _has_matching_axes(rise: FittedCause, drop: FittedCause) -> bool:
    """Each is named by values of columns in which the other has a value too, as a condition or as a trait."""
    for one, other in ((rise, drop), (drop, rise)):
        named = {term.axis for term in one.group.pattern if isinstance(term, ValueTerm)}
        if not named or not named <= {term.axis for term in (*other.group.pattern, *other.traits)}:
            return False
    return True
