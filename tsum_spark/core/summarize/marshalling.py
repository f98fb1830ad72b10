"""Pattern marshalling (the paper's Algorithm 1), and the cost of a list in a given order."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray
from tsum_spark.core.summarize.costs import CostModel, TermIds
from tsum_spark.core.summarize.table import TermTable

# A pattern that loses rows may encode its row count in fewer bits, so its saving can rise by at most this much.
_MAX_SAVING_INCREASE_BITS = 2


@dataclass(frozen=True)
class ExactCoverage:
    """The coverage of a list of patterns, as counted on the whole table."""

    patterns: Sequence[TermIds]
    matches: BoolArray  # [row, pattern]
    weights: FloatArray

    def find_rows(self, pattern: TermIds) -> IntArray:
        return np.flatnonzero(self.matches[:, self.patterns.index(pattern)])


Coverage: TypeAlias = TermTable | ExactCoverage  # weighted rows, and which of them a pattern matches


@dataclass(frozen=True)
class PatternList:
    patterns: tuple[TermIds, ...]
    rows: tuple[float, ...]  # the weight of the rows that each pattern is the first to match
    rest: float  # the weight of the unmatched rows
    total_bits: float


def marshal_patterns(
    patterns: Iterable[TermIds], table: Coverage, costs: CostModel, max_patterns: int | None
) -> PatternList:
    """Repeatedly select the pattern with the highest saving on the residue, while that saving is positive."""
    residue = table.weights.copy()

    def compute_residual_saving(pattern: TermIds) -> float:
        return costs.compute_saving(pattern, residue[table.find_rows(pattern)].sum())

    queue = sorted((-compute_residual_saving(pattern), pattern) for pattern in set(patterns))
    selected: list[TermIds] = []
    while queue and len(selected) != max_patterns:
        # Lazy greedy: stale savings are upper bounds, so only the front of the queue is re-evaluated.
        evaluated: list[tuple[float, TermIds]] = []
        while queue and (not evaluated or queue[0][0] - _MAX_SAVING_INCREASE_BITS <= evaluated[0][0]):
            pattern = heapq.heappop(queue)[1]
            if (saving := compute_residual_saving(pattern)) > -_MAX_SAVING_INCREASE_BITS:
                heapq.heappush(evaluated, (-saving, pattern))
        if not evaluated or evaluated[0][0] >= 0:
            break
        selected.append(heapq.heappop(evaluated)[1])
        residue[table.find_rows(selected[-1])] = 0
        for entry in evaluated:
            heapq.heappush(queue, entry)
    return evaluate_pattern_list(selected, table, costs)


def prune_in_order(
    patterns: Iterable[TermIds], table: Coverage, costs: CostModel, max_patterns: int | None
) -> PatternList:
    """Keep the order of `patterns`, and drop each one whose saving at its position is not positive."""
    residue = table.weights.copy()
    selected: list[TermIds] = []
    for pattern in patterns:
        rows = table.find_rows(pattern)
        if len(selected) != max_patterns and costs.compute_saving(pattern, residue[rows].sum()) > 0:
            selected.append(pattern)
            residue[rows] = 0
    return evaluate_pattern_list(selected, table, costs)


def evaluate_pattern_list(patterns: Sequence[TermIds], table: Coverage, costs: CostModel) -> PatternList:
    """Assign each row to its first matching pattern, and compute the total bits."""
    first_matches = np.full(len(table.weights), len(patterns))
    for index in reversed(range(len(patterns))):
        first_matches[table.find_rows(patterns[index])] = index
    row_counts = np.bincount(first_matches, table.weights, len(patterns) + 1).tolist()
    return PatternList(
        tuple(patterns), tuple(row_counts[:-1]), row_counts[-1], costs.compute_total_bits(patterns, row_counts)
    )


def select_min_cost_list(pattern_lists: Iterable[PatternList]) -> PatternList:
    """Return the list with the fewest total bits; in a tie, the first."""
    return min(pattern_lists, key=lambda pattern_list: round(pattern_list.total_bits, 3))
