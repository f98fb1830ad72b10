"""The scorer with which a pattern is fitted to the rows whose rate moved."""

from dataclasses import dataclass

import numpy as np

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.ratio.rate_table import RateTable
from tsum_spark.core.search.axes import Conjunction, Term, ValueAxis, ValueTerm
from tsum_spark.core.search.contrast import ReferenceRate
from tsum_spark.core.search.fitting import PatternScorer
from tsum_spark.core.search.table import AxisTable
from tsum_spark.core.search.terms import find_best_terms

# Of the strongest value's: a member is nearer to it than to no change. A milder change is a cause of its own.
_MIN_MEMBER_LOG_LIFT_SHARE = 0.5
# Of the expected numerator. A longer list only leaves out the values that happened to move less: without this limit,
# F1 on half of RobustSpot's incidents falls from 0.69 to 0.57.
_MAX_SET_SHARE = 0.4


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
        return self.compute_score(part, context, context) - self.compute_score(context, context, context)

    def propose_terms(self, axis: int, context: Subgroup, focus: Subgroup) -> list[Term]:
        reference = ReferenceRate(self.table.common_lift, focus.unit, self.sign)
        contrast = self.table.residue.build_contrast(reference)
        codes, observed, expected = contrast.sum_by_axis(axis, context.rows)
        log_lifts = np.log((observed + reference.unit / 2) / (expected * reference.rate + reference.unit / 2))

        def is_member(leader_code: int, code: int) -> bool:
            leader_lift, lift = self.sign * log_lifts[codes.searchsorted([leader_code, code])]
            return bool(lift >= _MIN_MEMBER_LOG_LIFT_SHARE * leader_lift)

        def is_broad_set(term: Term) -> bool:
            is_set = isinstance(term, ValueTerm) and len(term.codes) > 1
            return is_set and expected @ term.match_codes(codes) > _MAX_SET_SHARE * expected.sum()

        rows = context.rows if isinstance(self.axis_table.axes[axis], ValueAxis) else focus.rows
        terms = find_best_terms(contrast, axis, context.rows, rows, is_member)
        return [term for term in terms if not is_broad_set(term)]
