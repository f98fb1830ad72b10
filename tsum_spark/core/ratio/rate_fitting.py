"""The scorer with which a pattern is fitted to the rows whose rate moved."""

from dataclasses import dataclass

import numpy as np

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.ratio.rate_table import RateTable
from tsum_spark.core.search.axes import Conjunction, Term, ValueAxis, ValueTerm
from tsum_spark.core.search.contrast import ReferenceRate
from tsum_spark.core.search.fitting import PatternScorer
from tsum_spark.core.search.significance import compute_drift_evidence
from tsum_spark.core.search.table import AxisTable
from tsum_spark.core.search.terms import find_best_terms

_MIN_UNPAID_GAIN_RATIO = 1.25
_MIN_MEMBER_LOG_LIFT_SHARE = 0.7  # of the strongest value's; a milder change is a cause of its own
_MEMBER_LIFT_SIGMAS = 2.0
_MEMBER_MARGIN_BITS = 4.0
_MAX_SET_SHARE = 0.9  # of the denominator
_MAX_NESTED_SET_SHARE = 0.4


@dataclass(frozen=True)
class RateScorer(PatternScorer[Subgroup]):
    """Scores a rise in the rate, if `sign` is 1, or a fall."""

    table: RateTable
    sign: int

    @property
    def axis_table(self) -> AxisTable:
        return self.table.cells

    def select_group(self, pattern: Conjunction, rows: IntArray | None = None) -> Subgroup:
        return self.table.select_group(pattern, rows)

    def compute_score(self, group: Subgroup, context: Subgroup, focus: Subgroup) -> float:
        gain = self.table.compute_gain(group, self.sign, focus.unit)
        return gain - self.axis_table.compute_description_bits(group.pattern)

    def compute_term_benefit(self, context: Subgroup, part: Subgroup) -> float:
        """The gain must pay for the term. A table of few cells bounds the gain, so there the sums may pay instead."""
        cells = self.axis_table
        [term] = (term for term in part.pattern if term not in context.pattern)
        if isinstance(term, ValueTerm) and term.codes[1:] and cells.compute_term_share(term) > _MAX_NESTED_SET_SHARE:
            return -np.inf
        term_bits = cells.compute_description_bits(part.pattern) - cells.compute_description_bits(context.pattern)
        part_gain, context_gain = (self.table.compute_gain(group, self.sign, context.unit) for group in (part, context))
        gain = part_gain - context_gain
        if part_gain > context_gain * _MIN_UNPAID_GAIN_RATIO:
            left_out, drift = context.inside.subtract(part.inside), self.table.residue.compute_drift((term,))
            gain = max(gain, compute_drift_evidence(part.inside, left_out, part.unit, drift))
        return gain - max(term_bits, 1.0)

    def propose_terms(self, axis: int, context: Subgroup, focus: Subgroup) -> list[Term]:
        reference = ReferenceRate(self.table.common_lift, focus.unit, self.sign)
        contrast = self.table.residue.build_contrast(reference)
        codes, observed, expected = contrast.sum_by_axis(axis, context.rows)
        net_gains = reference.compute_gain(observed, expected) - self.axis_table.compute_value_bits(axis, codes)
        smoothed = np.array([observed, expected * reference.rate]) + reference.unit / 2
        log_lifts, variances = self.sign * np.log(smoothed[0] / smoothed[1]), (reference.unit / smoothed).sum(axis=0)

        def is_member(leader_code: int, code: int) -> bool:
            pair = codes.searchsorted([leader_code, code])
            tolerance = max(
                (1 - _MIN_MEMBER_LOG_LIFT_SHARE) * log_lifts[pair].max(),
                _MEMBER_LIFT_SIGMAS * np.sqrt(variances[pair].sum()),
            )
            return bool(np.ptp(log_lifts[pair]) <= tolerance and net_gains[pair[1]] > _MEMBER_MARGIN_BITS)

        def is_broad_set(term: Term) -> bool:
            # Within a pattern, a list of most of its rows' values only leaves out those that happened to move less.
            if not (isinstance(term, ValueTerm) and term.codes[1:]):
                return False
            is_nested_broad = (
                context.pattern and expected @ term.match_codes(codes) > _MAX_NESTED_SET_SHARE * expected.sum()
            )
            return bool(is_nested_broad or self.axis_table.compute_term_share(term) > _MAX_SET_SHARE)

        rows = context.rows if isinstance(self.axis_table.axes[axis], ValueAxis) else focus.rows
        return [
            term for term in find_best_terms(contrast, axis, context.rows, rows, is_member) if not is_broad_set(term)
        ]
