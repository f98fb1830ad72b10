"""Sets of values that act as one, such as a ring of publishers, told apart from values that merely both rose."""

import math

import numpy as np

from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.search.axes import Conjunction, ValueTerm, add_terms, remove_term
from tsum_spark.core.search.significance import CHANCE_MARGIN_BITS, compute_drift_evidence
from tsum_spark.core.search.terms import grow_value_set, rank_values
from tsum_spark.core.search.traits import compute_excess_share

# Tuned on generated rings of 3 to 7 publishers, and on Squeeze's cases of several causes in one column.
_SIMILAR_MEMBER_MARGIN_BITS, _MAX_MEMBER_EXCESS_RATIO = 2.0, 1.5


def rebuild_value_set(residue: Residue, group: Subgroup, axis: int) -> Conjunction:
    """Return the pattern, with its term on `axis` made anew from the strongest value and those that behave like it.

    Members show their excess where the strongest value does. Its traits become conditions.
    """
    if not (leading := rank_values(residue.build_contrast(group.reference), axis, group.rows)[:1]):
        return group.pattern
    first = ValueTerm(axis, tuple(leading))
    leader = residue.select_group(tuple(first if term.axis == axis else term for term in group.pattern))
    contrast = residue.build_contrast(leader.reference)
    context = residue.select_group(add_terms(remove_term(leader.pattern, first), *residue.find_traits(leader)))

    def is_member(_: int, code: int) -> bool:
        term = ValueTerm(axis, (code,))
        member = residue.select_group(add_terms(context.pattern, term), residue.cells.filter_rows(term, context.rows))
        is_similar = _has_similar_size(leader, member)
        # Within a narrow context, a member costs only its value. Otherwise it must be a cause of similar size itself.
        if context.inside.pooled < residue.totals.pooled / 2:
            others, drift = leader.outside.subtract(member.inside), residue.compute_drift(member.pattern)
            bits = compute_drift_evidence(member.inside, others, member.unit, drift)
            margin = _SIMILAR_MEMBER_MARGIN_BITS if is_similar else CHANCE_MARGIN_BITS
            is_significant = bits > residue.cells.compute_value_bits(axis, np.array(term.codes))[0] + margin
        else:
            is_significant = is_similar and residue.compute_margin_bits(member) > 0
        return is_significant and all(
            compute_excess_share(contrast, leader.rows, trait) > 0.5 for trait in residue.find_traits(member)
        )

    ring = grow_value_set(axis, leading + rank_values(contrast, axis, context.rows), is_member)
    return add_terms(context.pattern, ring) if len(ring.codes) > 1 else leader.pattern


def _has_similar_size(leader: Subgroup, member: Subgroup) -> bool:
    error = math.sqrt(leader.inside.pooled * leader.unit + member.inside.pooled * member.unit)
    return (
        leader.excess < member.excess * _MAX_MEMBER_EXCESS_RATIO + 2 * error
        and member.excess < leader.excess * _MAX_MEMBER_EXCESS_RATIO
    )
