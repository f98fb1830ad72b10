"""The scorer by which the shared loop fits a seed, whatever its expectation."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from tsum_spark.core.anomalies.traffic import Traffic
from tsum_spark.core.arrays import IntArray
from tsum_spark.core.search.axes import Conjunction, Term, ValueAxis, ValueTerm
from tsum_spark.core.search.contrast import Contrast
from tsum_spark.core.search.fitting import PatternScorer, fit_pattern
from tsum_spark.core.search.table import AxisTable
from tsum_spark.core.search.terms import find_best_terms, grow_value_set, rank_values

# A larger group is fitted as if it had this many events, so that a condition must gain a few percent.
MAX_FIT_EVENTS = 150


class Group(NamedTuple):
    pattern: Conjunction
    rows: IntArray


@dataclass(frozen=True, eq=False)
class ContrastScorer(PatternScorer[Group]):
    """Scores a group by the gain of `contrast`, less its description."""

    traffic: Traffic
    contrast: Contrast
    axes: Collection[int]  # those that terms may use
    is_same_actor: Callable[[IntArray, IntArray], bool]  # given the rows of two members of a set

    def fit(self, terms: Conjunction) -> Conjunction:
        return fit_pattern(self, self.select_group(terms)).pattern

    @property
    def axis_table(self) -> AxisTable:
        return self.traffic.table

    def select_group(self, pattern: Conjunction, rows: IntArray | None = None) -> Group:
        return Group(pattern, self.traffic.select(pattern) if rows is None else rows)

    def compute_score(self, group: Group, context: Group, focus: Group) -> float:
        sums = (amounts[group.rows].sum() for amounts in (self.contrast.observed, self.contrast.control))
        bits = float(self.contrast.reference.compute_gain(*sums))
        return bits - self.axis_table.compute_description_bits(group.pattern)

    def propose_terms(self, axis: int, context: Group, focus: Group) -> list[Term]:
        if axis not in self.axes:
            return []
        terms = find_best_terms(self.contrast, axis, context.rows, focus.rows, lambda _leader, _code: False)
        if terms and context is not focus and isinstance(self.axis_table.axes[axis], ValueAxis):
            terms.append(self._grow_set(terms[0], context.rows))
        return terms

    def _grow_set(self, leader: Term, context: IntArray) -> Term:
        """Return the set of `leader` and the values that behave like it, such as a ring of publishers."""
        assert isinstance(leader, ValueTerm)
        ranked = [*leader.codes, *rank_values(self.contrast, leader.axis, context)]
        rows = self.traffic.select([grow_value_set(leader.axis, ranked)], context)

        def is_member(*codes: int) -> bool:
            return self.is_same_actor(*(self.traffic.select([ValueTerm(leader.axis, (code,))], rows) for code in codes))

        return grow_value_set(leader.axis, ranked, is_member)


def have_same_traits(traffic: Traffic, rows: IntArray, other_rows: IntArray, within: Conjunction = ()) -> bool:
    """Return whether each group's traits are common in the other, but for the one column that tells them apart."""
    rows, other_rows = traffic.select(within, rows), traffic.select(within, other_rows)
    unshared_columns = {
        traffic.get_column(term)
        for group, other in ((rows, other_rows), (other_rows, rows))
        for term in traffic.find_traits((), group)
        if traffic.weights[traffic.select([term], other)].sum() < traffic.weights[other].sum() / 2
    }
    return len(unshared_columns) <= 1
