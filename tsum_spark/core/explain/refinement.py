"""From a rough pattern to one that is as tight as the evidence allows, with no condition that adds nothing."""

from dataclasses import replace

import numpy as np

from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.scoring import ReferenceRate, SideSums, compute_log_likelihood_ratio
from tsum_spark.core.explain.terms import find_best_terms
from tsum_spark.core.explain.value_sets import rebuild_value_sets
from tsum_spark.core.search.axes import Conjunction, Term, ValueTerm, add_terms, remove_term

_MAX_FIT_ITERATIONS = 8
_MAX_DRIFT_SIGMAS = 2.0  # standard deviations
_MAX_VALUE_SET_ROW_SHARE = 0.4  # of all rows
_MIN_ODDS_RATIO = 2.0
_MIN_VALUE_SET_EXCESS_SHARE = 0.7


def fit_pattern(residue: Residue, seed: Subgroup) -> Subgroup:
    group = _optimize_terms(residue, seed, allow_sets=True)
    pattern = rebuild_value_sets(residue, group)
    if pattern == group.pattern:
        return group
    with_sets = _optimize_terms(residue, residue.select_group(pattern), allow_sets=False)
    return group if residue.compute_margin_bits(with_sets) <= 0 < residue.compute_margin_bits(group) else with_sets


def _optimize_terms(residue: Residue, group: Subgroup, allow_sets: bool) -> Subgroup:
    seen: set[Conjunction] = set()
    while group.pattern not in seen and len(seen) < _MAX_FIT_ITERATIONS and len(group.rows):
        seen.add(group.pattern)
        for term in group.pattern:
            group = _refit_term(residue, group, term)
        group = _prune_terms(residue, add_best_term(residue, group, allow_sets))
    return group


def _refit_term(residue: Residue, group: Subgroup, term: Term) -> Subgroup:
    """Replace `term` with the best condition on its column: other bounds, another prefix length or another level."""
    axes = residue.cells.columns[residue.cells.axes[term.axis].column]
    axes = [axis for axis in axes if axis != term.axis or not isinstance(term, ValueTerm)]
    if not axes:
        return group
    context = residue.select_group(remove_term(group.pattern, term))
    reference = _estimate_local_reference(residue, context, group.inside)
    candidates = (
        candidate for axis in axes for candidate in find_best_terms(residue, axis, context.rows, group.rows, reference)
    )
    options = [_filter_group(residue, context, candidate) for candidate in candidates if not _is_value_set(candidate)]
    # A range is always replaced by its refit, which breaks ties in favour of the narrower.
    if not any(new.axis == term.axis for option in options for new in option.pattern):
        options.insert(0, group)
    return max(options, key=lambda option: _compute_net_gain(residue, option, reference))


def add_best_term(residue: Residue, group: Subgroup, allow_sets: bool) -> Subgroup:
    """Add the best further condition to `group`, if any saves more bits than it costs."""
    reference = group.reference
    outside = residue.cells.list_unused_axes(group.pattern)
    candidates = (
        candidate for axis in outside for candidate in find_best_terms(residue, axis, group.rows, group.rows, reference)
    )
    options = {
        candidate: _filter_group(residue, group, candidate)
        for candidate in candidates
        if allow_sets or not _is_value_set(candidate)
    }
    # A list of values is easily found that has a higher lift than the whole, but it must hold the excess too.
    eligible = [
        part
        for candidate, part in options.items()
        if not _is_value_set(candidate) or part.excess > _MIN_VALUE_SET_EXCESS_SHARE * group.excess
    ]
    beneficial = [option for option in eligible if _compute_term_benefit(residue, group, option) > 0]
    return max(beneficial, key=lambda option: _compute_net_gain(residue, option, reference), default=group)


def _prune_terms(residue: Residue, group: Subgroup) -> Subgroup:
    while len(group.pattern) > 1:
        wider = [residue.select_group(remove_term(group.pattern, term)) for term in group.pattern]
        benefits = [_compute_term_benefit(residue, context, group) for context in wider]
        if min(benefits) > 0:
            break
        group = wider[int(np.argmin(benefits))]
    return group


def _compute_term_benefit(residue: Residue, context: Subgroup, part: Subgroup) -> float:
    """Bits saved by the condition that cuts `part` from `context`: the rows that it leaves out must be ordinary."""
    reference = _estimate_local_reference(residue, context, part.inside)
    gain = float(reference.compute_gain(*part.inside) - reference.compute_gain(*context.inside))
    [term] = (term for term in part.pattern if term not in context.pattern)
    others = context.inside.subtract(part.inside)
    contrast_bits = compute_log_likelihood_ratio(part.inside, others, part.unit, residue.compute_drift((term,)))
    cost = residue.cells.compute_description_bits(part.pattern) - residue.cells.compute_description_bits(
        context.pattern
    )
    selective = _is_selective(residue, term, part.inside, others, reference)
    return min(gain, contrast_bits) * selective - max(cost, 1.0)


def _is_selective(residue: Residue, term: Term, inside: SideSums, others: SideSums, reference: ReferenceRate) -> bool:
    """Excess that is spread over a column as all traffic is has nothing in common there, whatever the lifts."""
    share = residue.cells.compute_term_share(term)
    if _is_value_set(term) and share > _MAX_VALUE_SET_ROW_SHARE:
        return False
    inside_excess, outside_excess = reference.compute_excess(*inside), reference.compute_excess(*others)
    return bool(inside_excess * (1 - share) > _MIN_ODDS_RATIO * outside_excess * share)


def _estimate_local_reference(residue: Residue, context: Subgroup, inside: SideSums) -> ReferenceRate:
    """Ordinary, within a context, is what its other rows do, as far as drift could have taken them."""
    overall = replace(context, inside=inside, outside=residue.totals.subtract(inside)).reference
    others = context.inside.subtract(inside)
    rate = (others.window + overall.unit * overall.rate) / (others.baseline + overall.unit)
    allowance = float(np.exp(_MAX_DRIFT_SIGMAS * residue.compute_drift(context.pattern)))
    return replace(overall, rate=min(max(rate, overall.rate / allowance), overall.rate * allowance))


def _filter_group(residue: Residue, group: Subgroup, term: Term) -> Subgroup:
    matched = term.match_codes(residue.cells.axes[term.axis].codes[group.rows])
    return residue.select_group(add_terms(group.pattern, term), group.rows[matched])


def _compute_net_gain(residue: Residue, group: Subgroup, reference: ReferenceRate) -> float:
    return float(reference.compute_gain(*group.inside)) - residue.cells.compute_description_bits(group.pattern)


def _is_value_set(term: Term) -> bool:
    return isinstance(term, ValueTerm) and len(term.codes) > 1
