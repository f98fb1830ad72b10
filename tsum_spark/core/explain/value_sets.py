"""Sets of values that act as one, such as a ring of publishers, told apart from values that merely both rose."""

import math

import numpy as np

from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.search.axes import Conjunction, ValueTerm, add_terms, remove_term
from tsum_spark.core.search.significance import compute_drift_evidence
from tsum_spark.core.search.traits import compute_excess_share
from tsum_spark.core.search.value_sets import MAX_VALUE_SET_SIZE

_MEMBER_MARGIN_BITS, _DISSIMILAR_MEMBER_MARGIN_BITS = 2.0, 7.0
_MAX_OUTSIDE_EXCESS_BITS, _MAX_OUTSIDE_EXCESS_SHARE = 8.0, 0.25
_MAX_MEMBER_EXCESS_RATIO, _MAX_MEMBER_LIFT_RATIO = 1.5, 1.25
_MIN_LIFT_EVENTS = 10


def rebuild_value_sets(residue: Residue, group: Subgroup) -> Conjunction:
    """The pattern, with each set made anew from its strongest value and all the values that behave like that one."""
    pattern = group.pattern
    for axis in [term.axis for term in pattern if isinstance(term, ValueTerm)]:
        pattern = _grow_value_set(residue, _select_strongest_value(residue, pattern, axis), axis)
    return pattern


def can_merge_patterns(pattern: Conjunction, other: Conjunction) -> bool:
    """The patterns differ in nothing but the values of one column."""
    different = set(pattern) ^ set(other)
    named = all(isinstance(term, ValueTerm) for term in different)
    return named and len(pattern) == len(other) and len({term.axis for term in different}) <= 1


def _select_strongest_value(residue: Residue, pattern: Conjunction, axis: int) -> Subgroup:
    group = residue.select_group(pattern)
    codes, window, baseline = residue.sum_by_axis(axis, group.rows)
    if len(codes) < 2:
        return group
    strongest = ValueTerm(axis, (int(codes[np.argmax(group.reference.compute_gain(window, baseline))]),))
    return residue.select_group(tuple(strongest if term.axis == axis else term for term in pattern))


def _grow_value_set(residue: Residue, leader: Subgroup, axis: int) -> Conjunction:
    """Members show their excess where the leader does, and nowhere else. The leader's traits become conditions."""
    cells = residue.cells
    [first] = (term for term in leader.pattern if term.axis == axis and isinstance(term, ValueTerm))
    shared_terms = add_terms(remove_term(leader.pattern, first), *residue.find_traits(leader))
    context = residue.select_group(shared_terms)
    codes, window, baseline = residue.sum_by_axis(axis, context.rows)
    net_gains = (
        leader.reference.compute_gain(window, baseline) - cells.compute_value_bits(axis, codes) - _MEMBER_MARGIN_BITS
    )
    candidates = codes[
        np.argsort(-net_gains, kind="stable")[: min(np.count_nonzero(net_gains > 0), MAX_VALUE_SET_SIZE)]
    ]
    has_shared_terms = context.inside.pooled < residue.totals.pooled / 2
    members = set(first.codes)
    for code in set(candidates.tolist()) - members:
        term = ValueTerm(axis, (code,))
        member = residue.select_group(add_terms(shared_terms, term))
        if _is_significant_member(residue, leader, member, term, has_shared_terms) and _has_matching_traits(
            residue, leader, member, term
        ):
            members.add(code)
    return (
        add_terms(shared_terms, ValueTerm(axis, tuple(sorted(members))))
        if len(members) > len(first.codes)
        else leader.pattern
    )


def _is_significant_member(
    residue: Residue, leader: Subgroup, member: Subgroup, term: ValueTerm, has_shared_terms: bool
) -> bool:
    """With shared terms, a member costs only its value. Without, it must itself be a cause of similar size."""
    if not has_shared_terms:
        return _has_similar_size(leader, member) and residue.compute_margin_bits(member) > 0
    bits = compute_drift_evidence(
        member.inside, leader.outside.subtract(member.inside), member.unit, residue.compute_drift(member.pattern)
    )
    margin = _MEMBER_MARGIN_BITS if _has_similar_size(leader, member) else _DISSIMILAR_MEMBER_MARGIN_BITS
    return bits > float(residue.cells.compute_value_bits(term.axis, np.array(term.codes))[0]) + margin


def _has_matching_traits(residue: Residue, leader: Subgroup, member: Subgroup, term: ValueTerm) -> bool:
    whole = residue.select_group((term,))
    elsewhere = whole.inside.subtract(member.inside)
    has_outside_excess = leader.reference.compute_excess(*elsewhere) > member.excess * _MAX_OUTSIDE_EXCESS_SHARE
    if (
        has_outside_excess
        and compute_drift_evidence(elsewhere, whole.outside, whole.unit, residue.compute_drift((term,)))
        > _MAX_OUTSIDE_EXCESS_BITS
    ):
        return False
    return all(
        compute_excess_share(residue.build_contrast(leader.reference), leader.rows, trait) > 0.5
        for trait in residue.find_traits(member)
    )


def _has_similar_size(leader: Subgroup, member: Subgroup) -> bool:
    error = math.sqrt(leader.inside.pooled * leader.unit + member.inside.pooled * member.unit)
    if (
        leader.excess < member.excess * _MAX_MEMBER_EXCESS_RATIO + 2 * error
        and member.excess < leader.excess * _MAX_MEMBER_EXCESS_RATIO
    ):
        return True
    known = all(min(group.inside) >= _MIN_LIFT_EVENTS * group.unit for group in (leader, member))
    lifts = [group.inside.compute_smoothed_rate(group.unit) for group in (leader, member)]
    return known and max(lifts) < min(lifts) * _MAX_MEMBER_LIFT_RATIO
