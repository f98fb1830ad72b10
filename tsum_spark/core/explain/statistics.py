"""From counts to what a report says: the order of the causes, their lifts, and their conversions."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray
from tsum_spark.core.explain.nesting import MIN_CONTAINMENT_SHARE
from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.search.axes import ValueTerm

_MIN_REPLACEMENT_EXCESS_SHARE = 0.9  # below 1, as a rollout leaves a few rows with the old value
_MAX_REPLACEMENT_SIZE_RATIO = 2.0  # real values double from day to day


@dataclass(frozen=True)
class PatternOverlaps:
    """Rows, or groups of them, by the patterns that they match."""

    matches: BoolArray  # [row, pattern]
    window: FloatArray
    baseline: FloatArray


def rank_by_excess(overlaps: PatternOverlaps, signs: list[int], rate: float, material: float) -> list[int]:
    """Order the patterns' indexes by the excess of the rows that each is the first to match, the largest first.

    A pattern that lies within another goes before it, unless that would put a small change before a material cause.
    A pattern that is left with no excess is left out.
    """
    excess = overlaps.window - rate * overlaps.baseline
    matches = overlaps.matches
    shared = matches.T @ (matches * (overlaps.window + overlaps.baseline)[:, None])
    within = (shared >= MIN_CONTAINMENT_SHARE * shared.diagonal()[:, None]) & (
        shared.diagonal()[:, None] < shared.diagonal()
    )
    order: list[int] = []
    while len(remaining := np.flatnonzero((sizes := excess @ matches * signs) > 0)):
        best = remaining[np.argmax(sizes[remaining])]
        inner = [
            index for index in remaining if within[index, best] and (sizes[index] >= material or sizes[best] < material)
        ]
        order.append(int(max(inner, key=lambda index: sizes[index], default=best)))
        excess = excess * ~matches[:, order[-1]]
    return order


def compute_lift(rows: float, baseline_rows: float, rate: float, row_weight: float) -> float:
    """Finite: where the baseline has nothing, as if it had half a row."""
    return rows / (rate * (baseline_rows or row_weight / 2))


def match_replacements(findings: list[FittedCause]) -> dict[FittedCause, FittedCause]:
    """From a rise to the drop that it may replace. Each has one partner, the nearest in size."""
    distances = {
        (rise, drop): abs(math.log(rise.size / drop.size))
        for rise, drop in permutations(findings, 2)
        if _is_absent_from_baseline(rise.group)
        and _is_absent_from_window(drop.group)
        and _has_matching_axes(rise, drop)
    }
    partners: dict[FittedCause, FittedCause] = {}
    for rise, drop in sorted(distances, key=distances.__getitem__):
        if (
            distances[rise, drop] <= math.log(_MAX_REPLACEMENT_SIZE_RATIO)
            and rise not in partners
            and drop not in partners.values()
        ):
            partners[rise] = drop
    return partners


def _is_absent_from_baseline(group: Subgroup) -> bool:
    return group.reference.sign > 0 and group.excess > _MIN_REPLACEMENT_EXCESS_SHARE * group.inside.window


def _is_absent_from_window(group: Subgroup) -> bool:
    return (
        group.reference.sign < 0
        and group.excess > _MIN_REPLACEMENT_EXCESS_SHARE * group.reference.rate * group.inside.baseline
    )


def _has_matching_axes(rise: FittedCause, drop: FittedCause) -> bool:
    """Each is named by values of columns in which the other has a value too, as a condition or as a trait."""
    for one, other in ((rise, drop), (drop, rise)):
        named = {term.axis for term in one.group.pattern if isinstance(term, ValueTerm)}
        if not named or not named <= {term.axis for term in (*other.group.pattern, *other.traits)}:
            return False
    return True
