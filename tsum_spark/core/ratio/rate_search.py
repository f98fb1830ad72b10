"""Finding the groups whose own rate changed, one by one, each among the rows that the others leave."""

import math
from dataclasses import replace

import numpy as np

from tsum_spark.core.arrays import sum_by_code
from tsum_spark.core.explain.candidates import find_seeds
from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.explain.scoring import SideSums
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.ratio.rate_fitting import RateScorer
from tsum_spark.core.ratio.rate_table import RateTable
from tsum_spark.core.search.fitting import fit_pattern, generate_parts

_MAX_SWEEPS = 4
_MAX_FAILED_FITS = 4
_MIN_SEED_NET_GAIN_BITS = -6.0
_MIN_REFERENCE_PART_SHARE = 0.1  # of the denominator, for a part of the table to show the common lift
_MIN_REFERENCE_PART_EXPECTED_SHARE = 0.01
# A mild lift may be the drift of the whole table, or of a column with too few other values to measure it.
_MAX_MILD_LIFT, _MILD_LIFT_MARGIN_BITS = 1.5, 5.0
_NEARLY_ALL_SHARE = 0.8  # of the denominator
_MIN_MINORITY_GAIN_SHARE = 0.9  # of the gain of all rows, for a group with under half of the denominator
_EXACT_REFERENCE_EVENTS = 1e9
_NO_ROWS = np.zeros(0, np.intp)


def search_rate_causes(table: RateTable, max_causes: int) -> list[FittedCause]:
    """Return the rises and falls in the order in which they were found."""
    causes: list[FittedCause] = []
    for sweep in range(_MAX_SWEEPS):
        table = table.estimate_noise(_NO_ROWS)
        table, new_causes = _fit_seeds(table, _find_seeds(table, thorough=sweep > 0), max_causes - len(causes))
        causes += new_causes
        if (sweep and not new_causes) or len(causes) >= max_causes or not min(table.residue.totals):
            break
    return causes


def _estimate_common_lift(table: RateTable) -> float:
    """Return the change that every large part of the table shares. The overall lift would include the causes'."""
    cells, lifts = table.cells, []
    for grid in cells.grids:
        shares = cells.shares[grid.index]
        parts = [
            sum_by_code(grid.codes, side * table.residue.unexplained, grid.size)
            for side in (cells.window, cells.baseline)
        ]
        parts.append(shares if grid.starts is None else np.add.reduceat(shares, grid.starts[:-1]))
        observed, expected, shares = (np.append(sums, sums.sum() - sums) for sums in parts)
        is_large = (shares > _MIN_REFERENCE_PART_SHARE) & (
            expected > _MIN_REFERENCE_PART_EXPECTED_SHARE * parts[1].sum()
        )
        lifts += (observed[is_large] / expected[is_large]).tolist()
    return float(np.clip(1.0, min(lifts), max(lifts))) if any(lifts) else 1.0


def _find_seeds(table: RateTable, thorough: bool) -> list[Subgroup]:
    """Add the best single terms to the count search's seeds, which stand out from the overall lift instead."""
    everything, axes = table.select_group(()), list(range(len(table.cells.axes)))
    seeds = [part for sign in (1, -1) for part in generate_parts(RateScorer(table, sign), everything, everything, axes)]
    return seeds + find_seeds(table.residue, thorough)


def _fit_seeds(table: RateTable, seeds: list[Subgroup], max_causes: int) -> tuple[RateTable, list[FittedCause]]:
    """Fit the seeds, the strongest first. Each cause takes its rows, and with them the seeds that only echoed it."""
    causes: list[FittedCause] = []
    failure_count = 0
    table, queue = _prioritize_seeds(table, seeds)
    while queue and len(causes) < max_causes and failure_count < _MAX_FAILED_FITS:
        seed = queue.pop()
        sign = _get_sign(table, seed)
        group = fit_pattern(
            RateScorer(noisy := table.estimate_noise(seed.rows), sign), noisy.select_group(seed.pattern, seed.rows)
        )
        tested = table.estimate_noise(group.rows)
        group = tested.select_group(group.pattern, group.rows)
        if not _is_cause(tested, group, sign):
            failure_count += 1
            is_inside = table.cells.match_pattern(group.pattern, table.residue.unexplained)
            queue = [other for other in queue if not is_inside[other.rows].all()]
            continue
        causes.append(FittedCause(group, tested.residue.find_traits(group), group.excess))
        table, queue = _prioritize_seeds(tested.remove_pattern(group.pattern), seeds)
    return table, causes


def _is_cause(table: RateTable, group: Subgroup, sign: int) -> bool:
    """Its own rate moved in the direction of `sign`, and either further than the others' did, or theirs did not move.

    The second test is for a group that has most of the events, where the others have too few to show a contrast.
    """
    if not len(group.rows) or group.reference.sign != sign or sign * (group.inside.window - group.inside.baseline) <= 0:
        return False
    margin_bits = table.residue.compute_margin_bits(group)
    lift = group.inside.compute_smoothed_rate(group.unit) / table.common_lift
    if lift**sign < _MAX_MILD_LIFT:
        return margin_bits > _MILD_LIFT_MARGIN_BITS
    if margin_bits > 0:
        return True
    everything = table.select_group(())
    unchanged = SideSums(table.common_lift * _EXACT_REFERENCE_EVENTS * group.unit, _EXACT_REFERENCE_EVENTS * group.unit)
    share = math.prod(map(table.cells.compute_term_share, group.pattern))
    # Nearly all of the traffic is hard to tell from all of it, so it has to pay for its description too.
    gain = _compute_net_gain(table, group) if share > _NEARLY_ALL_SHARE else table.compute_gain(group, sign, group.unit)
    min_gain = table.compute_gain(everything, sign, group.unit) * (_MIN_MINORITY_GAIN_SHARE if share < 0.5 else 1)
    return gain > min_gain and table.residue.compute_margin_bits(replace(group, outside=unchanged)) > 0


def _prioritize_seeds(table: RateTable, seeds: list[Subgroup]) -> tuple[RateTable, list[Subgroup]]:
    """Return the promising seeds on the unexplained cells, the strongest last, and the table that they stand out in.

    Rates are presumed unchanged, unless a change in all of the cells explains more than any seed does.
    """
    table = replace(table, common_lift=1.0, overdispersion=1.0)  # its estimate may include the effect of a cause
    groups = [table.select_group(seed.pattern, seed.rows) for seed in {seed.pattern: seed for seed in seeds}.values()]
    groups = [group for group in groups if len(group.rows)]
    net_gains = {group: _compute_net_gain(table, group) for group in groups}
    if groups and _compute_net_gain(table, table.select_group(())) > max(0, *net_gains.values()):
        table = replace(table, common_lift=_estimate_common_lift(table))
        net_gains = {group: _compute_net_gain(table, group) for group in groups}
    promising = (group for group in groups if net_gains[group] > _MIN_SEED_NET_GAIN_BITS)
    return table, sorted(promising, key=net_gains.__getitem__)


def _compute_net_gain(table: RateTable, group: Subgroup) -> float:
    return RateScorer(table, _get_sign(table, group)).compute_score(group, group, group)


def _get_sign(table: RateTable, group: Subgroup) -> int:
    return 1 if group.inside.window >= table.common_lift * group.inside.baseline else -1
