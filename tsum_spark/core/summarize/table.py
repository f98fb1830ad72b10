"""A sample encoded for the strategies: rows of terms, where a term is one value at one level of one column."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code, sum_by_present_code
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.summarize.costs import CostModel, TermIds, compute_bit_width

MIN_TRAIT_SHARE = 0.9

_MAX_SEARCHED_TRAITS = 12
_PREFILTER_ROWS = 64  # affects only speed
_DISCOUNTED_SAMPLE_ROWS = 3


class TermTable:
    """Terms are numbered by column, level and value, and every tie is broken by that number.

    Args:
        sample: Has a column for each level. The base level of each table column comes first.
        level_counts: The number of levels of each table column.
        distinct_counts: The number of values that each table column has in the whole table.
    """

    def __init__(self, sample: EncodedSample, level_counts: Sequence[int], distinct_counts: Sequence[int]) -> None:
        term_counts = np.array([len(values) for values in sample.values], int)
        self.weights, self.is_complete = sample.weights, sample.is_complete
        self.starts = np.cumsum([0, *term_counts])  # [level] its first term
        self.base_levels = np.cumsum([0, *level_counts])[:-1]  # [column] its base level
        self.level = np.repeat(np.arange(len(term_counts)), term_counts)  # [term]
        self.column = np.repeat(np.arange(len(level_counts)), np.array(level_counts, int))[self.level]  # [term]
        self.coarse = self.level != self.base_levels[self.column]  # [term]
        self.by_level = np.ascontiguousarray((sample.codes + self.starts[:-1]).T, dtype=np.int32)  # [level, row]

        group_sizes, is_duplicate = np.ones(len(self.level)), np.zeros(len(self.level), bool)
        for base_level, level_count, distinct_count in zip(
            self.base_levels, level_counts, distinct_counts, strict=True
        ):
            if level_count > 1:
                span = slice(self.starts[base_level], self.starts[base_level + level_count])
                group_sizes[span], is_duplicate[span] = _estimate_group_sizes(
                    sample.codes[:, base_level : base_level + level_count], distinct_count
                )
        widths = compute_bit_width(np.array(distinct_counts))
        # A group is encoded as its level and any one member.
        description_bits = (widths + compute_bit_width(np.array(level_counts)))[self.column]
        self.exact_costs = CostModel(widths, widths[self.column] - compute_bit_width(group_sizes), description_bits)
        # A pattern's first few sampled rows may be sampling noise, so the search discounts their saving.
        self.discounted_weight = 0.0 if sample.is_complete else _DISCOUNTED_SAMPLE_ROWS * float(np.median(self.weights))
        self.costs = replace(
            self.exact_costs, description_bits=description_bits + self.discounted_weight * self.exact_costs.bits
        )
        self.useful: BoolArray = (self.costs.bits > 0) & ~is_duplicate  # [term]
        self.useful[self._find_uninformative_traits()] = False
        self.cells = np.ascontiguousarray(self.by_level[np.unique(self.level[self.useful])].T)  # [row, useful level]

    def _find_uninformative_traits(self) -> IntArray:
        """Return the default values of a wide, sparse table: their combinations save bits, but hide real patterns."""
        total = self.weights.sum()
        common = np.flatnonzero(self.useful & ~self.coarse & (self.totals >= MIN_TRAIT_SHARE * total))
        is_sparse = len(common) > _MAX_SEARCHED_TRAITS and self.sum_weights(tuple(common)) < total / 2
        return common if is_sparse else common[:0]

    @cached_property
    def totals(self) -> FloatArray:
        """The total weight of each term's rows."""
        return sum_by_code(self.by_level.ravel(), np.tile(self.weights, len(self.by_level)), len(self.level))

    def filter_rows(self, rows: IntArray, term: int) -> IntArray:
        matches: IntArray = rows[self.by_level[self.level[term]][rows] == term]
        return matches

    def find_rows(self, pattern: TermIds) -> IntArray:
        if not pattern:
            return np.arange(len(self.weights))
        rarest, *others = sorted(pattern, key=self.totals.__getitem__)
        rows = np.flatnonzero(self.by_level[self.level[rarest]] == rarest)
        for term in others:
            rows = self.filter_rows(rows, term)
        return rows

    def sum_weights(self, pattern: TermIds) -> float:
        return float(self.weights[self.find_rows(pattern)].sum())

    def sum_by_term(self, rows: IntArray) -> tuple[IntArray, FloatArray]:
        """Return the terms that `rows` have at the useful levels, ascending, and their total weights."""
        cells, weights = self.cells[rows].ravel(), np.repeat(self.weights[rows], self.cells.shape[1])
        codes, [sums] = sum_by_present_code(cells + 1, len(self.level) + 1, weights)  # It omits code 0.
        return codes - 1, sums

    def compute_closure(self, pattern: TermIds, rows: IntArray) -> TermIds:
        """Extend `pattern` with each column's finest term that all its `rows` share, which only raises its size."""
        first_row = self.cells[rows[0]]
        # A few rows rule out most terms.
        is_constant = (self.cells[rows[:_PREFILTER_ROWS]] == first_row).all(axis=0)
        candidates = first_row[is_constant & self.useful[first_row]].tolist()
        shared = [term for term in candidates if term in pattern or len(self.filter_rows(rows, term)) == len(rows)]
        finest = {self.column[term]: term for term in sorted(shared, key=lambda term: (self.costs.bits[term], -term))}
        return tuple(sorted(finest.values()))

    def mask_addable_terms(self, pattern: TermIds, terms: IntArray) -> BoolArray:
        """Mask the useful `terms` whose column has no condition in `pattern`."""
        is_unconstrained = np.ones(len(self.base_levels), bool)
        is_unconstrained[self.column[list(pattern)]] = False
        addable: BoolArray = self.useful[terms] & is_unconstrained[self.column[terms]]
        return addable


def extend_pattern(pattern: TermIds, *terms: int) -> TermIds:
    return tuple(sorted((*pattern, *map(int, terms))))


def _estimate_group_sizes(codes: IntArray, distinct_count: int) -> tuple[FloatArray, BoolArray]:
    """Return each group's number of distinct values, and whether a finer group has the same members.

    Values that the sample missed are distributed like those that it has once (the Good-Turing estimate).
    """
    _, first_rows, frequencies = np.unique(codes[:, 0], return_index=True, return_counts=True)
    is_rare = frequencies == 1 if (frequencies == 1).any() else frequencies > 0
    value_weights = 1 + is_rare * (distinct_count - len(frequencies)) / is_rare.sum()
    value_hashes = np.random.default_rng(0).random(len(frequencies))
    groups_by_level = codes[first_rows].T
    group_sizes = np.concatenate(
        [np.ones(len(frequencies)), *(sum_by_code(groups, value_weights) for groups in groups_by_level[1:])]
    )
    is_duplicate = np.ones(len(group_sizes), bool)
    group_hashes = np.concatenate([sum_by_code(groups, value_hashes) for groups in groups_by_level])
    is_duplicate[np.unique(group_hashes, return_index=True)[1]] = False
    return np.round(group_sizes), is_duplicate
