"""Local-Expansion (the paper's Algorithms 3 and 4)."""

import numpy as np

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.table import TermTable, extend_pattern


def run_local_expansion(table: TermTable, max_patterns: int | None) -> list[TermIds]:
    """Greedily grow a pattern one term at a time, remove its rows, and repeat on the residue."""
    costs = table.costs
    is_residue = np.ones(len(table.weights), bool)
    totals = table.totals.copy()  # of each term, in the residue
    patterns: list[TermIds] = []
    saving_pattern_count = 0
    while saving_pattern_count != max_patterns and table.useful.any():
        savings = costs.compute_saving_from_size(costs.bits, costs.description_bits, totals)
        seed_term = int(np.where(table.useful, savings, -np.inf).argmax())
        rows = table.find_rows((seed_term,))
        rows = rows[is_residue[rows]]
        if table.weights[rows].sum() <= 1 + table.discounted_weight:  # a pattern of one row saves nothing
            break
        pattern, rows = _expand_pattern(table, (seed_term,), rows)
        patterns.append(pattern)
        saving_pattern_count += costs.compute_saving(pattern, table.weights[rows].sum()) > 0
        is_residue[rows] = False
        terms, removed_weights = table.sum_by_term(rows)
        totals[terms] = np.maximum(totals[terms] - removed_weights, 0)
    return patterns


def _expand_pattern(table: TermTable, pattern: TermIds, rows: IntArray) -> tuple[TermIds, IntArray]:
    costs = table.costs
    while True:
        terms, term_weights = table.sum_by_term(rows)
        sizes = costs.compute_size(pattern) + costs.bits[terms]
        description_bits = costs.compute_description_bits(pattern) + costs.description_bits[terms]
        savings = np.where(
            table.mask_addable_terms(pattern, terms),
            costs.compute_saving_from_size(sizes, description_bits, term_weights),
            -np.inf,
        )
        best = savings.argmax()
        if savings[best] <= costs.compute_saving(pattern, table.weights[rows].sum()):
            return pattern, rows
        pattern, rows = extend_pattern(pattern, terms[best]), table.filter_rows(rows, terms[best])
