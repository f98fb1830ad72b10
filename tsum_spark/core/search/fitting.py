"""Local search from a rough pattern: refit each term, add the best further one, and prune those that add nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.search.axes import Conjunction, RangeTerm, Term, add_terms, remove_term
from tsum_spark.core.search.table import AxisTable

_MAX_ITERATIONS = 8  # an iteration adds at most one term; the loop usually ends sooner, on a repeated pattern


class RowGroup(Protocol):
    @property
    def pattern(self) -> Conjunction: ...

    @property
    def rows(self) -> IntArray: ...


Group = TypeVar("Group", bound=RowGroup)


class PatternScorer(ABC, Generic[Group]):
    """An expectation and its noise model, as the fitting loop needs them.

    Each step cuts a `context` by one term. The `focus` is the group being fitted, which lies within the context.
    """

    @property
    @abstractmethod
    def axis_table(self) -> AxisTable: ...

    @abstractmethod
    def select_group(self, pattern: Conjunction, rows: IntArray | None = None) -> Group:
        """Return the group of `pattern`, which may be empty. `rows`, if given, are those that match it."""

    @abstractmethod
    def propose_terms(self, axis: int, context: Group, focus: Group) -> Iterable[Term]:
        """Return the terms on `axis` that are worth scoring, usually those of `find_best_terms`."""

    @abstractmethod
    def compute_score(self, group: Group, context: Group, focus: Group) -> float:
        """Return the bits that `group` saves, less its description. Only scores of one step are compared."""

    def compute_term_benefit(self, context: Group, part: Group) -> float:
        """Return what the one term that cuts `part` from `context` gains. A term is kept if that is positive."""
        return self.compute_score(part, context, part) - self.compute_score(context, context, part)


def fit_pattern(scorer: PatternScorer[Group], group: Group) -> Group:
    """Return a local optimum of `scorer` near `group`."""
    seen: set[Conjunction] = set()
    while group.pattern not in seen and len(seen) < _MAX_ITERATIONS and len(group.rows):
        seen.add(group.pattern)
        for term in group.pattern:
            group = _refit_term(scorer, group, term)
        group = _prune_terms(scorer, add_best_term(scorer, group))
    return group


def add_best_term(scorer: PatternScorer[Group], group: Group) -> Group:
    """Add the best term on a column that `group` does not use yet, if any has a benefit."""
    parts = list_parts(scorer, group, group, scorer.axis_table.list_unused_axes(group.pattern))
    beneficial = [part for part in parts if scorer.compute_term_benefit(group, part) > 0]
    return max(beneficial, key=lambda part: scorer.compute_score(part, group, group), default=group)


def list_parts(scorer: PatternScorer[Group], context: Group, focus: Group, axes: Iterable[int]) -> list[Group]:
    """Cut `context` by each term that `scorer` proposes on `axes`."""
    return [
        scorer.select_group(add_terms(context.pattern, term), scorer.axis_table.filter_rows(term, context.rows))
        for axis in axes
        for term in scorer.propose_terms(axis, context, focus)
    ]


def _refit_term(scorer: PatternScorer[Group], group: Group, term: Term) -> Group:
    """Replace `term` with the best condition on its column: other bounds, other members or another level."""
    table, context = scorer.axis_table, scorer.select_group(remove_term(group.pattern, term))
    parts = list_parts(scorer, context, group, table.columns[table.axes[term.axis].column])
    # Another group may lie on the same column, and is no refit of this one.
    options = [part for part in parts if len(table.filter_rows(term, part.rows))]
    # A range is always replaced by its refit, which breaks ties in favour of the narrower.
    if not (isinstance(term, RangeTerm) and any(new.axis == term.axis for part in options for new in part.pattern)):
        options.insert(0, group)
    return max(options, key=lambda option: scorer.compute_score(option, context, group))


def _prune_terms(scorer: PatternScorer[Group], group: Group) -> Group:
    while len(group.pattern) > 1:
        contexts = [scorer.select_group(remove_term(group.pattern, term)) for term in group.pattern]
        benefits = [scorer.compute_term_benefit(context, group) for context in contexts]
        if min(benefits) > 0:
            break
        group = contexts[benefits.index(min(benefits))]
    return group
