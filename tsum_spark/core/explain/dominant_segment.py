"""A segment that is most of the traffic, and moved.

It sets the overall rate, so against that rate the other rows seem to have moved the other way, and among a few values
its own movement passes for drift. Only the null rate, at which nothing changed at all, tells the two readings apart.
"""

import math
from dataclasses import replace

import numpy as np

from tsum_spark.core.arrays import IntArray, sum_by_code
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.dispersion import estimate_noise
from tsum_spark.core.explain.nesting import find_containing_patterns
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.scoring import SideSums
from tsum_spark.core.explain.search import FittedCause, SearchResult
from tsum_spark.core.search.axes import ValueAxis, ValueTerm, add_terms
from tsum_spark.core.search.significance import compute_drift_evidence

_MIN_BASELINE_SHARE = 0.35
_MIN_CHANGE_SHARE = 0.5
_MIN_LIFT = 1.4  # against the other rows; and for another cause, against the null rate or the segment
_MAX_DRIFT = 0.07  # of each term, which makes `_MIN_LIFT` about five standard deviations
_MIN_SIGMAS = 3.0
_MAX_TERMS = 3
_MIN_TERM_GAIN_RATIO = 1.1


def add_dominant_segment(result: SearchResult) -> SearchResult:
    """Add such a segment to the causes, and drop those that only mirrored it or were parts of it."""
    cells = result.residue.cells
    totals = SideSums(*(float(side @ cells.expansion_factors) for side in (cells.window, cells.baseline)))
    sign = 1 if totals.window > cells.null_rate * totals.baseline else -1
    # A sharp attack also lifts every large segment that it falls in, so causes that did move keep their rows.
    moved = [cause for cause in result.findings if _has_moved(cause.group, cells.null_rate, sign)]
    unexplained = np.ones(len(cells), bool)
    for cause in moved:
        unexplained = unexplained & ~cells.match_pattern(cause.group.pattern, unexplained)
    residue = replace(result.residue, unexplained=unexplained)
    segment = _find_segment(residue, sign, _MIN_BASELINE_SHARE * float(cells.baseline @ unexplained))
    if segment is None or not _is_significant(residue, segment, sign):
        return result

    outside = replace(residue, unexplained=~cells.match_pattern(segment.pattern, np.ones(len(cells), bool)))
    causes = [cause for cause in moved if _is_distinct(outside, cause.group, segment)]
    causes.append(FittedCause(segment, residue.find_traits(segment), residue.estimate_table_excess(segment)))
    residue = replace(residue, unexplained=unexplained & outside.unexplained)
    return replace(result, findings=sorted(causes, key=lambda cause: -cause.size), residue=residue)


def _has_moved(group: Subgroup, null_rate: float, total_sign: int) -> bool:
    group_sign = group.reference.sign
    return group_sign == total_sign or _compute_log_lift(group, null_rate) * group_sign > math.log(_MIN_LIFT)


def _find_segment(residue: Residue, sign: int, min_baseline: float) -> Subgroup | None:
    """Add the best value greedily, while the segment keeps `min_baseline` and the contrast grows."""
    cells, segment, max_gain = residue.cells, residue.select_group(()), 0.0
    while len(segment.pattern) < _MAX_TERMS:
        parts = []
        for index in cells.list_unused_axes(segment.pattern):
            if isinstance(axis := cells.axes[index], ValueAxis):
                sums = sum_by_code(axis.codes[segment.rows], cells.baseline[segment.rows], axis.size)
                terms = (ValueTerm(index, (int(code) + 1,)) for code in np.flatnonzero(sums[1:] > min_baseline))
                parts += [residue.select_group(add_terms(segment.pattern, term)) for term in terms]
        gains = {
            part: compute_drift_evidence(part.inside, part.outside, 1, 0)
            for part in parts
            if part.reference.sign == sign
        }
        best = max(gains, key=gains.__getitem__, default=None)
        if best is None or gains[best] <= _MIN_TERM_GAIN_RATIO * max_gain:
            break
        segment, max_gain = best, gains[best]
    return segment if segment.pattern else None


def _is_significant(residue: Residue, segment: Subgroup, sign: int) -> bool:
    """It holds most of the change, and moved further from the null rate than the other rows, beyond chance."""
    cells, null_rate = residue.cells, residue.cells.null_rate
    change, total_change = (sums.window - null_rate * sums.baseline for sums in (segment.inside, residue.totals))
    if sign * change <= _MIN_CHANGE_SHARE * abs(total_change):
        return False
    other_rows = np.setdiff1d(residue.rows, segment.rows, assume_unique=True)
    error = math.sqrt(sum(_estimate_log_lift_variance(cells, rows) for rows in (segment.rows, other_rows)))
    if sign * _compute_log_lift(segment, segment.reference.rate) < max(math.log(_MIN_LIFT), _MIN_SIGMAS * error):
        return False
    if sign * _compute_log_lift(segment, null_rate) < abs(math.log(segment.reference.rate / null_rate)):
        return False
    noise = estimate_noise(cells, residue.rows, residue.noise.visitor_column)
    drifts = {grid: min(drift, _MAX_DRIFT) for grid, drift in noise.drift.items()}
    tested = replace(residue, noise=replace(noise, drift=drifts))
    # Few patterns are this large, so the segment need not pay for its description.
    margin_bits = tested.compute_margin_bits(tested.select_group(segment.pattern))
    return margin_bits + cells.compute_description_bits(segment.pattern) > 0


def _estimate_log_lift_variance(cells: CellTable, rows: IntArray) -> float:
    """Estimate it from the scatter of the cells' shares, which in an aggregated table is far above chance."""
    window, baseline = cells.window[rows], cells.baseline[rows]
    if not (window.any() and baseline.any()):
        return 0.0
    return float(np.square(window / window.sum() - baseline / baseline.sum()).sum())


def _is_distinct(outside: Residue, group: Subgroup, segment: Subgroup) -> bool:
    """A cause within the segment must differ from it, and any other must still stand out beside it."""
    if find_containing_patterns(outside.cells, group.pattern, [segment.pattern]):
        segment_rate = segment.inside.compute_smoothed_rate(segment.unit)
        return group.reference.sign * _compute_log_lift(group, segment_rate) > math.log(_MIN_LIFT)
    remainder = outside.select_group(group.pattern)
    return remainder.reference.sign == group.reference.sign and outside.compute_margin_bits(remainder) > 0


def _compute_log_lift(group: Subgroup, rate: float) -> float:
    return math.log(group.inside.compute_smoothed_rate(group.unit) / rate)
