"""Finding the groups whose own rate changed, one by one, each among the rows that the others leave."""

import math
from dataclasses import replace

import numpy as np

from tsum_spark.core.arrays import sum_by_code
from tsum_spark.core.explain.candidates import find_seeds
from tsum_spark.core.explain.cells import SideSums
from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.ratio.rate_fitting import RateScorer
from tsum_spark.core.ratio.rate_table import RateTable
from tsum_spark.core.search.fitting import fit_pattern, list_parts

_MAX_FAILED_FITS = 4  # a budget of work: seeds come strongest first, so the next would most likely fail too
_MIN_SEED_SCORE_BITS = -6.0  # fitting can recover about the description of one term
# A part whose lift is more than noise has these shares of the denominator and of the expected numerator.
_MIN_PART_SHARE, _MIN_PART_EXPECTED_SHARE = 0.1, 0.01
# A mild lift may be the drift of a column with too few values to measure it. Generated quiet traffic reaches 1.3.
_MAX_MILD_LIFT, _MILD_LIFT_MARGIN_BITS = 1.5, 5.0
_MIN_MINORITY_GAIN_SHARE = 0.9  # of the gain of all rows: a fall to no events at all needs less than 1
_EXACT_REFERENCE_EVENTS = 1e9  # any number so large that the reference has no sampling error


def search_rate_causes(table: RateTable, max_causes: int) -> tuple[list[FittedCause], RateTable]:
    """Return the rises and falls in the order in which they were found, and the table that they leave."""
    table, causes, failure_count = table.estimate_noise(np.zeros(0, np.intp)), list[FittedCause](), 0
    table, queue = _find_seeds(table)
    while queue and len(causes) < max_causes and failure_count < _MAX_FAILED_FITS:
        seed = queue.pop()
        scorer = RateScorer(table.estimate_noise(seed.rows), _get_sign(table, seed))
        group = fit_pattern(scorer, scorer.select_group(seed.pattern, seed.rows))
        tested = table.estimate_noise(group.rows)
        group = tested.select_group(group.pattern, group.rows)
        if _is_cause(tested, group, scorer.sign):
            causes.append(FittedCause(group, tested.residue.find_traits(group), group.excess))
            table, queue = _find_seeds(tested.remove_pattern(group.pattern))
        else:
            failure_count += 1
            is_inside = table.residue.cells.match_pattern(group.pattern, table.residue.unexplained)
            queue = [other for other in queue if not is_inside[other.rows].all()]
    return causes, table


def _find_seeds(table: RateTable) -> tuple[RateTable, list[Subgroup]]:
    """Return the table that the promising seeds stand out in, and those seeds with the strongest last.

    Rates are presumed unchanged, unless a change in all of the cells explains more than any seed does.
    """
    if not table.residue.totals.baseline:
        return table, []
    table = replace(table, common_lift=1.0, overdispersion=1.0)  # its estimate may include the effect of a cause
    everything, axes = table.select_group(()), range(len(table.all_cells.axes))
    # The count search's seeds stand out from the overall lift, which a cause with most of the events sets.
    seeds = [part for sign in (1, -1) for part in list_parts(RateScorer(table, sign), everything, everything, axes)]
    seeds += [table.select_group(seed.pattern, seed.rows) for seed in find_seeds(table.residue, thorough=True)]
    seeds = list({seed.pattern: seed for seed in seeds if len(seed.rows)}.values())
    if _compute_score(table, everything) > max([0, *(_compute_score(table, seed) for seed in seeds)]):
        table = replace(table, common_lift=_estimate_common_lift(table))
    scores = {seed: _compute_score(table, seed) for seed in seeds}
    return table, sorted((seed for seed in seeds if scores[seed] > _MIN_SEED_SCORE_BITS), key=scores.__getitem__)


def _estimate_common_lift(table: RateTable) -> float:
    """Return the change that every large part of the table shares. The overall lift would include the causes'."""
    cells, lifts = table.residue.cells, []
    sides = [side * table.residue.unexplained for side in (cells.window, cells.baseline)]
    for grid in cells.grids:
        parts = [*(sum_by_code(grid.codes, side, grid.size) for side in sides), cells.compute_cell_shares(grid)]
        observed, expected, shares = (np.append(sums, sums.sum() - sums) for sums in parts)
        is_large = (shares > _MIN_PART_SHARE) & (expected > _MIN_PART_EXPECTED_SHARE * parts[1].sum())
        lifts += (observed[is_large] / expected[is_large]).tolist()
    return float(np.clip(1.0, min(lifts), max(lifts))) if any(lifts) else 1.0


def _is_cause(table: RateTable, group: Subgroup, sign: int) -> bool:
    """Its own rate moved in the direction of `sign`, and either further than the others' did, or theirs did not move.

    The second test is for a group that has most of the events, where the others have too few to show a contrast.
    """
    if not len(group.rows) or group.reference.sign != sign or sign * (group.inside.window - group.inside.baseline) <= 0:
        return False
    margin_bits = table.residue.compute_margin_bits(group)
    if (group.inside.compute_smoothed_rate(group.unit) / table.common_lift) ** sign < _MAX_MILD_LIFT:
        return margin_bits > _MILD_LIFT_MARGIN_BITS
    if margin_bits > 0:
        return True
    is_minority = math.prod(map(table.all_cells.compute_term_share, group.pattern)) < 0.5
    overall_gain = table.compute_gain(table.select_group(()), sign, group.unit)
    if table.compute_gain(group, sign, group.unit) <= overall_gain * (_MIN_MINORITY_GAIN_SHARE if is_minority else 1):
        return False
    unchanged = SideSums(table.common_lift * _EXACT_REFERENCE_EVENTS * group.unit, _EXACT_REFERENCE_EVENTS * group.unit)
    return table.residue.compute_margin_bits(replace(group, outside=unchanged)) > 0


def _compute_score(table: RateTable, group: Subgroup) -> float:
    return RateScorer(table, _get_sign(table, group)).compute_score(group, group, group)


def _get_sign(table: RateTable, group: Subgroup) -> int:
    return 1 if group.inside.window >= table.common_lift * group.inside.baseline else -1
