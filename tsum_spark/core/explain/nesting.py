"""Causes that lie within others: a sharp attack inside a mild, broad change is a cause of its own."""

import math
from dataclasses import replace

import numpy as np

from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.refinement import fit_cause
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.scoring import SideSums
from tsum_spark.core.search.axes import Conjunction, add_terms

MIN_CONTAINMENT_SHARE = 0.9  # the overlap at which the benchmarks take two patterns for the same

# These define a mild change and a sharp one within it. They are judgements, checked on one planted case.
_MAX_CONTAINER_LIFT = 4.0
_MIN_HOT_SPOT_RATIO = 5.0
_MIN_HOT_SPOT_EXCESS_SHARE = 0.05
_MIN_NESTED_LIFT = 2.0


def find_nested_cause(residue: Residue, cause: Subgroup, seeds: list[Subgroup]) -> Subgroup | None:
    """Find a hot spot that must take its rows before `cause` does. The `seeds` are tried in order."""
    if _compute_directed_lift(cause.inside, cause) > _MAX_CONTAINER_LIFT:
        return None
    cells = residue.cells
    within = replace(residue, unexplained=cells.match_pattern(cause.pattern, residue.unexplained))
    for seed in seeds:
        if within.unexplained[seed.rows].mean() >= MIN_CONTAINMENT_SHARE and _is_hot_spot(cells, seed, cause):
            fitted = fit_cause(within, within.select_group(seed.pattern)).pattern
            inherited = (term for term in cause.pattern if not cells.get_columns((term,)) & cells.get_columns(fitted))
            hot_spot = residue.select_group(add_terms(fitted, *inherited))
            return (
                hot_spot if _is_hot_spot(cells, hot_spot, cause) and residue.compute_margin_bits(hot_spot) > 0 else None
            )
    return None


def find_containing_patterns(cells: CellTable, pattern: Conjunction, others: list[Conjunction]) -> list[Conjunction]:
    matched = cells.match_pattern(pattern, np.ones(len(cells), bool))
    rows = np.flatnonzero(matched)
    weights = cells.pooled[rows]
    return [
        other
        for other in others
        if weights @ cells.match_pattern(other, matched)[rows] >= MIN_CONTAINMENT_SHARE * weights.sum()
    ]


def is_distinct_from(residue: Residue, part: Subgroup, container: SideSums) -> bool:
    """A part that merely moved with the whole is no cause. `container` leaves the part's own rows out."""
    within = replace(part, outside=container)
    has_same_sign = within.reference.sign == part.reference.sign
    return (
        has_same_sign
        and _compute_directed_lift(part.inside, within) > _MIN_NESTED_LIFT
        and residue.compute_margin_bits(within) > 0
    )


def _is_hot_spot(cells: CellTable, part: Subgroup, whole: Subgroup) -> bool:
    """Its lift is far higher, and it holds far more of the whole's excess than its share of all rows would."""
    added_terms = (term for term in part.pattern if term not in whole.pattern)
    ordinary_share = math.prod(map(cells.compute_term_share, added_terms)) - part.excess / cells.total_weight
    return (
        _compute_directed_lift(part.inside, whole) > _MIN_HOT_SPOT_RATIO * _compute_directed_lift(whole.inside, whole)
        and part.excess > max(_MIN_HOT_SPOT_RATIO * ordinary_share, _MIN_HOT_SPOT_EXCESS_SHARE) * whole.excess
    )


def _compute_directed_lift(sums: SideSums, group: Subgroup) -> float:
    """Against the group's reference, and above 1 in the group's direction."""
    return float((sums.compute_smoothed_rate(group.unit) / group.reference.rate) ** group.reference.sign)
