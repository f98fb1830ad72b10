"""Coordinate ascent from a seed to the terms that are most over-represented within an anchor.

The anchor is a time interval for a surge, and one of the terms for a combination.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tsum_spark.core.anomalies.timeline import accumulate
from tsum_spark.core.anomalies.traffic import TokenGrid, Traffic
from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import (
    AxisGrid,
    Conjunction,
    PrefixAxis,
    RangeAxis,
    RangeTerm,
    Term,
    ValueTerm,
    add_terms,
    remove_term,
)
from tsum_spark.core.search.significance import compute_evidence
from tsum_spark.core.search.tokens import ContainsTerm, TokenAxis

_MAX_ITERATIONS = 5
_TERM_BITS = 8.0
# Of equivalent descriptions, an address identifies an actor best, and a range of a measurement worst.
_TOKEN_BITS, _RANGE_BITS, _PREFIX_BITS = 2.0, 8.0, -2.0
_MAX_SET_SIZE = 200
_MAX_SET_SHARE = 0.3  # of the traffic outside the anchor
_MAX_RANGE_EDGES = 48
_MIN_RETAINED_SHARE = 0.5
_PREFIX_TOLERANCE, _PREFIX_TOLERANCE_BITS = 0.005, 3.0


@dataclass(frozen=True, eq=False)
class AnchorFit:
    traffic: Traffic
    anchor: Term
    total_inside: float
    total_outside: float
    odds_ratio: float  # the association that counts as no evidence
    dispersion: float
    axes: list[int]  # those that terms may use
    is_same_actor: Callable[[IntArray, IntArray], bool]  # given the rows of two members of a set

    @cached_property
    def _amounts(self) -> tuple[FloatArray, FloatArray]:
        """Each row's visits inside and outside the anchor."""
        codes, visits = self.traffic.axes[self.anchor.axis].codes, self.traffic.visits
        is_inside = self.anchor.match_codes(codes)
        return visits * is_inside, visits * (~is_inside & (codes > 0))

    @cached_property
    def _grids(self) -> dict[int, AxisGrid]:
        return {grid.index: grid for grid in self.traffic.grids}

    def fit(self, terms: Conjunction) -> Conjunction:
        """Replace, add and drop terms until none of these raises the score."""
        for _ in range(_MAX_ITERATIONS):
            previous = terms
            for term in previous:
                terms = self._replace_term(terms, term)
            terms = self._drop_terms(self._add_term(terms))
            if terms == previous:
                break
        return terms

    def compute_score(self, terms: Conjunction, rows: IntArray | None = None) -> float:
        """Return the evidence for `terms`, which match only within `rows`, less their description length."""
        rows = self.traffic.select(terms, rows)
        evidence = self._compute_evidence(*(amounts[rows].sum() for amounts in self._amounts))
        return float(evidence) - sum(map(self._compute_term_bits, terms))

    def _compute_evidence(self, inside: ArrayLike, outside: ArrayLike) -> FloatArray:
        return (
            compute_evidence(inside, outside, self.total_inside, self.total_outside, self.odds_ratio) / self.dispersion
        )

    def _compute_term_bits(self, term: Term) -> float:
        axis = self.traffic.axes[term.axis]
        if isinstance(term, ContainsTerm):
            return _TERM_BITS + _TOKEN_BITS
        if isinstance(term, ValueTerm):
            return _TERM_BITS + (len(term.codes) - 1) * math.log2(axis.size)
        return _TERM_BITS + (_PREFIX_BITS if isinstance(axis, PrefixAxis) else _RANGE_BITS)

    def _replace_term(self, terms: Conjunction, term: Term) -> Conjunction:
        """Try other bounds, members and levels on the column of `term`."""
        others, column = remove_term(terms, term), self.traffic.get_column(term)
        context = self.traffic.select(others)
        focus = self.traffic.select([term], context)
        axes = [index for index in self.axes if self.traffic.axes[index].column == column]
        proposals = self._propose_terms(axes, context, focus)
        # A proposal on the same axis already accounts for the term itself, and prefers the tighter of equal spans.
        if not (isinstance(term, RangeTerm) and any(proposal.axis == term.axis for proposal in proposals)):
            proposals.insert(0, term)
        return self._select_best([add_terms(others, proposal) for proposal in proposals], context)

    def _add_term(self, terms: Conjunction) -> Conjunction:
        rows, columns = self.traffic.select(terms), set(map(self.traffic.get_column, terms))
        axes = [index for index in self.axes if self.traffic.axes[index].column not in columns]
        options = [add_terms(terms, proposal) for proposal in self._propose_terms(axes, rows, rows)]
        return self._select_best([terms, *options], rows)

    def _drop_terms(self, terms: Conjunction) -> Conjunction:
        while len(terms) > 1:
            best = self._select_best([terms, *(remove_term(terms, term) for term in terms)], self.traffic.rows)
            if best == terms:
                break
            terms = best
        return terms

    def _select_best(self, options: list[Conjunction], rows: IntArray) -> Conjunction:
        return max(dict.fromkeys(options), key=lambda terms: self.compute_score(terms, rows))

    def _propose_terms(self, axes: list[int], context: IntArray, focus: IntArray) -> list[Term]:
        """Return the terms on each of `axes` that best separate the excess of `focus` from the rest of `context`."""
        # Most rows are on one side of the anchor only, so each sum skips its zeros.
        inside, outside = self._amounts
        parts = [(inside, context), (outside, context), (inside, focus)]
        nonzero = [(kept := rows[amounts[rows] != 0], amounts[kept]) for amounts, rows in parts]
        min_retained = _MIN_RETAINED_SHARE * nonzero[2][1].sum()
        proposals: list[Term] = []
        for index in axes:
            focused = self._sum_by_code(index, *nonzero[2])
            if focused.sum() > min_retained:
                inside, outside = (self._sum_by_code(index, *part) for part in nonzero[:2])
                proposals += self._propose_axis_terms(index, context, (inside, outside, focused), min_retained)
        return proposals

    def _sum_by_code(self, index: int, rows: IntArray, amounts: FloatArray) -> FloatArray:
        """Sum by code of one axis, or by token. Code 0, which no term selects, gets 0."""
        axis = self.traffic.axes[index]
        sums = sum_by_code(axis.codes[rows], amounts, axis.size)
        sums[0] = 0
        return axis.sum_by_token(sums) if isinstance(axis, TokenAxis) else sums

    def _propose_axis_terms(
        self, index: int, context: IntArray, sums: tuple[FloatArray, FloatArray, FloatArray], min_retained: float
    ) -> Iterator[Term]:
        axis, grid, (inside, outside, focused) = self.traffic.axes[index], self._grids[index], sums
        if isinstance(axis, PrefixAxis | RangeAxis):
            yield self._propose_span(index, axis, inside, outside, focused)
            return
        codes = np.flatnonzero(inside)
        evidence = self._compute_evidence(inside[codes], outside[codes])
        is_focused = focused[codes] >= min(min_retained, focused.max())
        leader = int(codes[is_focused][np.argmax(evidence[is_focused])])
        yield grid.make_term(leader)
        members = codes[evidence > math.log2(len(inside))]
        if isinstance(grid, TokenGrid) or index == self.traffic.visitor_axis or not 1 < len(members) <= _MAX_SET_SIZE:
            return
        term = ValueTerm(index, tuple(members.tolist()))
        score = self._compute_evidence(inside[members].sum(), outside[members].sum()) - self._compute_term_bits(term)
        # Comparing the members is expensive, and can only lower the score.
        if leader in members and score > self._compute_evidence(inside.sum(), outside.sum()) - _TERM_BITS:
            yield from self._propose_set(term, leader, context)

    def _propose_span(
        self, index: int, axis: PrefixAxis | RangeAxis, inside: FloatArray, outside: FloatArray, focused: FloatArray
    ) -> RangeTerm:
        """Return the narrowest span around the median of `focused` that has about as much evidence as any."""
        median = int(np.cumsum(focused).searchsorted(focused.sum() / 2))
        if isinstance(axis, PrefixAxis):
            lows, highs = (
                edges[: axis.width * 3 // 4 + 1] for edges in axis.find_enclosing_prefixes(median)
            )  # at most a /8 in IPv4
        else:
            stride = -(-axis.size // _MAX_RANGE_EDGES)
            edges = np.meshgrid(np.arange(median, 0, -stride), np.arange(median + 1, axis.size + 1, stride))
            order = np.argsort((edges[1] - edges[0]).ravel(), kind="stable")
            lows, highs = (edge.ravel()[order] for edge in edges)
        evidence = self._compute_evidence(*(sums[highs] - sums[lows] for sums in map(accumulate, (inside, outside))))
        best = np.argmax(evidence >= evidence.max() * (1 - _PREFIX_TOLERANCE) - _PREFIX_TOLERANCE_BITS)
        return RangeTerm(index, int(lows[best]), int(highs[best]))

    def _propose_set(self, term: ValueTerm, leader: int, context: IntArray) -> Iterator[ValueTerm]:
        """Yield the set of `leader` and those codes of `term` that behave like it, such as a ring of publishers."""
        outside = self._amounts[1]
        if outside[self.traffic.select([term])].sum() > _MAX_SET_SHARE * outside.sum():
            return
        context = self.traffic.select([term], context)
        rows = {code: self.traffic.select([ValueTerm(term.axis, (code,))], context) for code in term.codes}
        members = (code for code in rows if code == leader or self.is_same_actor(rows[leader], rows[code]))
        yield ValueTerm(term.axis, tuple(members))
