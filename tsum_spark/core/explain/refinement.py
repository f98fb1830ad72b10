"""From a rough pattern to one that is as tight as the evidence allows, with no condition that adds nothing."""

import math
from dataclasses import dataclass

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.value_sets import rebuild_value_set
from tsum_spark.core.search.axes import Conjunction, Term, ValueTerm, is_value_set
from tsum_spark.core.search.fitting import PatternScorer, fit_pattern
from tsum_spark.core.search.significance import compute_drift_evidence
from tsum_spark.core.search.table import AxisTable
from tsum_spark.core.search.terms import find_best_terms

# Tuned on attacks planted in real clicks, which otherwise get a condition that only picks their busiest part.
_MIN_ODDS_RATIO, _MAX_VALUE_SET_ROW_SHARE, _MIN_VALUE_SET_EXCESS_SHARE = 2.0, 0.4, 0.7


def fit_cause(residue: Residue, seed: Subgroup) -> Subgroup:
    group = fit_pattern(CountScorer(residue, allow_sets=True), seed)
    pattern = group.pattern
    for axis in [term.axis for term in pattern if isinstance(term, ValueTerm)]:
        pattern = rebuild_value_set(residue, residue.select_group(pattern), axis)
    return group if pattern == group.pattern else fit_pattern(CountScorer(residue), residue.select_group(pattern))


@dataclass(frozen=True)
class CountScorer(PatternScorer[Subgroup]):
    """Scores a group by how far its ratio of window to baseline is from that of the other unexplained rows."""

    residue: Residue
    allow_sets: bool = False

    @property
    def axis_table(self) -> AxisTable:
        return self.residue.cells

    def select_group(self, pattern: Conjunction, rows: IntArray | None = None) -> Subgroup:
        return self.residue.select_group(pattern, rows)

    def propose_terms(self, axis: int, context: Subgroup, focus: Subgroup) -> list[Term]:
        is_refit = context is not focus
        if is_refit and any(term.axis == axis and isinstance(term, ValueTerm) for term in focus.pattern):
            return []
        contrast = self.residue.build_contrast(focus.reference)
        terms = find_best_terms(contrast, axis, context.rows, focus.rows)

        def is_usable_set(term: Term) -> bool:
            # A list of values is easily found that has a higher lift than the whole, but it must hold the excess too.
            excess = contrast.sum_excess(self.axis_table.filter_rows(term, focus.rows))
            return excess > _MIN_VALUE_SET_EXCESS_SHARE * focus.excess

        can_add_set = self.allow_sets and not is_refit
        return [term for term in terms if not is_value_set(term) or (can_add_set and is_usable_set(term))]

    def compute_score(self, group: Subgroup, context: Subgroup, focus: Subgroup) -> float:
        gain = float(focus.reference.compute_gain(*group.inside))
        return gain - self.axis_table.compute_description_bits(group.pattern)

    def compute_term_benefit(self, context: Subgroup, part: Subgroup) -> float:
        """The rows that the term leaves out must be ordinary."""
        residue, table = self.residue, self.axis_table
        gain = float(part.reference.compute_gain(*part.inside) - part.reference.compute_gain(*context.inside))
        [term] = (term for term in part.pattern if term not in context.pattern)
        others = context.inside.subtract(part.inside)
        share = table.compute_term_share(term)
        # Excess that is spread over a column as all traffic is has nothing in common there, whatever the lifts.
        is_selective = part.excess * (1 - share) > _MIN_ODDS_RATIO * part.reference.compute_excess(*others) * share
        if not is_selective or (is_value_set(term) and share > _MAX_VALUE_SET_ROW_SHARE):
            return -math.inf
        contrast_bits = compute_drift_evidence(part.inside, others, part.unit, residue.compute_drift((term,)))
        cost = table.compute_description_bits(part.pattern) - table.compute_description_bits(context.pattern)
        return min(gain, contrast_bits) - max(cost, 1.0)
