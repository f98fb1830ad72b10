"""The scorer with which a pattern is fitted to the rows whose rate moved."""

from dataclasses import dataclass

import numpy as np

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.ratio.rate_table import RateTable
from tsum_spark.core.search.axes import Conjunction, Term, ValueAxis, is_value_set
from tsum_spark.core.search.contrast import ReferenceRate
from tsum_spark.core.search.fitting import PatternScorer
from tsum_spark.core.search.table import AxisTable
from tsum_spark.core.search.terms import find_best_terms

# Against the strongest value, a set's member has nearly the same log lift, or half of it and a quarter of its excess.
# Any other is a cause of its own. Chosen on RobustSpot, where the lift alone gives F1 0.73 and this 0.76.
_SAME_LOG_LIFT_SHARE, _MIN_LOG_LIFT_SHARE, _MIN_EXCESS_SHARE = 0.85, 0.5, 0.25
_MAX_SET_SHARE = 0.9  # of the denominator; a longer list is all traffic
# Beside other terms, a longer list only leaves out the values that moved less. As in the count search.
_MAX_NESTED_SET_SHARE = 0.4


@dataclass(frozen=True)
class RateScorer(PatternScorer[Subgroup]):
    """Scores a rise in the rate, if `sign` is 1, or a fall."""

    table: RateTable
    sign: int

    @property
    def axis_table(self) -> AxisTable:
        return self.table.residue.cells

    def select_group(self, pattern: Conjunction, rows: IntArray | None = None) -> Subgroup:
        return self.table.select_group(pattern, rows)

    def compute_score(self, group: Subgroup, context: Subgroup, focus: Subgroup) -> float:
        gain = self.table.compute_gain(group, self.sign, focus.unit)
        return gain - self.axis_table.compute_description_bits(group.pattern)

    def compute_term_benefit(self, context: Subgroup, part: Subgroup) -> float:
        if any(self._is_broad_set(term, _MAX_NESTED_SET_SHARE) for term in part.pattern if term not in context.pattern):
            return -np.inf
        return self.compute_score(part, context, context) - self.compute_score(context, context, context)

    def propose_terms(self, axis: int, context: Subgroup, focus: Subgroup) -> list[Term]:
        reference = ReferenceRate(self.table.common_lift, focus.unit, self.sign)
        contrast = self.table.residue.build_contrast(reference)
        codes, observed, expected = contrast.sum_by_axis(axis, context.rows)
        log_lifts = np.log((observed + reference.unit / 2) / (expected * reference.rate + reference.unit / 2))
        excesses = reference.compute_excess(observed, expected)

        def is_member(leader_code: int, code: int) -> bool:
            pair = codes.searchsorted([leader_code, code])
            (leader_lift, lift), (leader_excess, excess) = self.sign * log_lifts[pair], excesses[pair]
            is_large = excess >= _MIN_EXCESS_SHARE * leader_excess
            return bool(lift >= (_MIN_LOG_LIFT_SHARE if is_large else _SAME_LOG_LIFT_SHARE) * leader_lift)

        rows = context.rows if isinstance(self.axis_table.axes[axis], ValueAxis) else focus.rows
        terms = find_best_terms(contrast, axis, context.rows, rows, is_member)
        return [term for term in terms if not self._is_broad_set(term, _MAX_SET_SHARE)]

    def _is_broad_set(self, term: Term, max_share: float) -> bool:
        return is_value_set(term) and self.axis_table.compute_term_share(term) > max_share
