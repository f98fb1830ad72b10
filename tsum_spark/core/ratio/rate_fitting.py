"""From a rough pattern to the smallest one that holds all the rows whose rate moved."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsum_spark.core.explain.residual import Subgroup
from tsum_spark.core.explain.scoring import compute_log_likelihood_ratio
from tsum_spark.core.explain.terms import MAX_VALUE_SET_SIZE, find_best_terms
from tsum_spark.core.ratio.rate_table import RateTable
from tsum_spark.core.search.axes import Conjunction, Term, ValueAxis, ValueTerm, add_terms, remove_term

_MAX_FIT_ITERATIONS = 8
_MIN_UNPAID_GAIN_RATIO = 1.25
_MEMBER_MARGIN_BITS = 4.0
_MIN_MEMBER_LOG_LIFT_SHARE = 0.7  # of the strongest value's; a milder change is a cause of its own
_MEMBER_LIFT_SIGMAS = 2.0
_MAX_SET_SHARE = 0.9  # of the denominator
_MAX_NESTED_SET_SHARE = 0.4


@dataclass(frozen=True)
class RateFitter:
    """Local search for a rise in the rate, if `sign` is 1, or for a fall."""

    table: RateTable
    sign: int

    def fit_pattern(self, seed: Subgroup) -> Subgroup:
        group = self.table.select_group(seed.pattern, seed.rows)
        visited: set[Conjunction] = set()
        while group.pattern not in visited and len(visited) < _MAX_FIT_ITERATIONS and len(group.rows):
            visited.add(group.pattern)
            for term in group.pattern:
                group = self._refit_term(group, term)
            group = self._prune_terms(self._add_best_term(group))
        return group

    def compute_gain(self, group: Subgroup, unit: float | None = None) -> float:
        return self.table.compute_gain(group, self.sign, unit or group.unit)

    def compute_net_gain(self, group: Subgroup, unit: float | None = None) -> float:
        return self.compute_gain(group, unit) - self.table.cells.compute_description_bits(group.pattern)

    def generate_parts(self, context: Subgroup, focus: Subgroup, axes: list[int]) -> Iterator[Subgroup]:
        """Cut `context` by the best terms on each of `axes` for the change that `focus` has."""
        table, reference = self.table, self.table.get_reference(focus, self.sign)
        for axis in axes:
            terms: list[Term]
            if isinstance(table.cells.axes[axis], ValueAxis):
                terms = self._find_value_terms(axis, context, focus.unit)
            else:
                terms = find_best_terms(table.residue, axis, context.rows, focus.rows, reference)
            for term in terms:
                is_match = term.match_codes(table.cells.axes[axis].codes[context.rows])
                yield table.select_group(add_terms(context.pattern, term), context.rows[is_match])

    def _refit_term(self, group: Subgroup, term: Term) -> Subgroup:
        """Try other bounds, members and levels on the column of `term`."""
        cells = self.table.cells
        context = self.table.select_group(remove_term(group.pattern, term))
        parts = self.generate_parts(context, group, cells.columns[cells.axes[term.axis].column])
        # Another cause may lie on the same column, and is no refit of this one.
        overlapping = [part for part in parts if np.isin(part.rows, group.rows, kind="table").any()]
        return max([*overlapping, group], key=lambda part: self.compute_net_gain(part, group.unit))

    def _add_best_term(self, group: Subgroup) -> Subgroup:
        parts = self.generate_parts(group, group, self.table.cells.list_unused_axes(group.pattern))
        useful = [part for part in parts if self._is_term_useful(group, part)]
        return max(useful, key=lambda part: self.compute_net_gain(part, group.unit), default=group)

    def _prune_terms(self, group: Subgroup) -> Subgroup:
        while len(group.pattern) > 1:
            contexts = [self.table.select_group(remove_term(group.pattern, term)) for term in group.pattern]
            wider = [context for context in contexts if not self._is_term_useful(context, group)]
            if not wider:
                break
            unit = group.unit
            group = max(wider, key=lambda context: self.compute_net_gain(context, unit))
        return group

    def _is_term_useful(self, context: Subgroup, part: Subgroup) -> bool:
        """The gain must pay for the term. A table of few cells bounds the gain, so there the sums may pay instead."""
        cells = self.table.cells
        [term] = (term for term in part.pattern if term not in context.pattern)
        if (
            isinstance(term, ValueTerm)
            and len(term.codes) > 1
            and cells.compute_term_share(term) > _MAX_NESTED_SET_SHARE
        ):
            return False
        term_bits = cells.compute_description_bits(part.pattern) - cells.compute_description_bits(context.pattern)
        part_gain, context_gain = self.compute_gain(part, context.unit), self.compute_gain(context)
        if part_gain > context_gain + max(term_bits, 1.0):
            return True
        if part_gain <= context_gain * _MIN_UNPAID_GAIN_RATIO:
            return False
        left_out = context.inside.subtract(part.inside)
        return (
            compute_log_likelihood_ratio(part.inside, left_out, part.unit, self.table.residue.compute_drift((term,)))
            > term_bits
        )

    def _find_value_terms(self, axis: int, context: Subgroup, unit: float) -> list[Term]:
        """Return the strongest value, and the set of all values whose rate moved about as far."""
        table = self.table
        codes, observed, expected = table.residue.sum_by_axis(axis, context.rows)
        if not len(codes):
            return []
        gains = table.get_reference(context, self.sign).compute_gain(observed, expected) * context.unit / unit
        net_gains = gains - table.cells.compute_value_bits(axis, codes)
        order = np.argsort(-net_gains, kind="stable")[:MAX_VALUE_SET_SIZE]
        strongest = ValueTerm(axis, (int(codes[order[0]]),))
        candidates = order[net_gains[order] > _MEMBER_MARGIN_BITS]
        if len(candidates) < 2:
            return [strongest]
        smoothed = observed[candidates] + unit / 2, expected[candidates] * table.common_lift + unit / 2
        log_lifts = self.sign * np.log(smoothed[0] / smoothed[1])
        errors = np.sqrt(unit / smoothed[0] + unit / smoothed[1])
        tolerance = np.maximum(
            (1 - _MIN_MEMBER_LOG_LIFT_SHARE) * np.maximum(log_lifts, log_lifts[0]),
            _MEMBER_LIFT_SIGMAS * np.hypot(errors, errors[0]),
        )
        members = candidates[np.abs(log_lifts - log_lifts[0]) <= tolerance]
        value_set = ValueTerm(axis, tuple(sorted(codes[members].tolist())))
        if len(members) < 2 or table.cells.compute_term_share(value_set) > _MAX_SET_SHARE:
            return [strongest]
        # Within a pattern, a list of most of its rows' values only leaves out those that happened to move less.
        is_broad = context.pattern and expected[members].sum() > _MAX_NESTED_SET_SHARE * expected.sum()
        return [strongest] if is_broad else [strongest, value_set]
