"""Tests of whether column independence explains a table's frequent patterns."""

from typing import Any

import numpy as np

from tsum_spark.core.search.significance import compute_g_bits
from tsum_spark.core.summarize.table import MIN_TRAIT_SHARE, TermTable

_MIN_LIFT = 1.25  # a judgement: a smaller lift is significant in any large table, and of no interest
_MAX_PAIRED_TERMS = 128  # a budget of work, which is quadratic in it
_ROWS_PER_BATCH = 1 << 14  # bounds memory
_PAIR_MARGIN_BITS = 10  # a false positive rate below 1 in 1,000 tables


def exceeds_independence(matched: float, expected: float, total: float, description_bits: float) -> bool:
    """Return whether `matched` exceeds `expected` by _MIN_LIFT, and by more evidence than `description_bits`."""
    return (
        matched >= _MIN_LIFT * expected
        and total * _compute_kl_divergence(matched / total, expected / total) > description_bits
    )


def has_dependent_columns(table: TermTable) -> bool:
    """Return whether any two frequent values co-occur significantly more or less often than independence predicts."""
    total = table.weights.sum()
    base_terms = np.flatnonzero(~table.coarse & (table.totals < total * (1 - 1e-9)))
    terms = base_terms[np.argsort(-table.totals[base_terms], kind="stable")[:_MAX_PAIRED_TERMS]]
    is_cross_column = table.column[terms, None] < table.column[terms]
    if not is_cross_column.any():
        return False
    joint_shares = np.zeros(is_cross_column.shape)
    for start in range(0, len(table.weights), _ROWS_PER_BATCH):
        rows = slice(start, start + _ROWS_PER_BATCH)
        indicators = (table.by_level[table.level[terms], rows] == terms[:, None]) * np.sqrt(table.weights[rows] / total)
        joint_shares += indicators @ indicators.T
    shares = table.totals[terms] / total
    observed, expected = joint_shares[is_cross_column], np.outer(shares, shares)[is_cross_column]
    effective_row_count = total if table.is_complete else total**2 / (table.weights**2).sum()
    has_lift = (observed >= _MIN_LIFT * expected) | (expected >= _MIN_LIFT * observed)
    evidence_bits = effective_row_count * _compute_kl_divergence(observed, expected)
    return bool((has_lift & (evidence_bits > np.log2(len(observed)) + _PAIR_MARGIN_BITS)).any())


def find_trait_terms(table: TermTable) -> list[int]:
    """Return each column's finest term with MIN_TRAIT_SHARE of the rows, ignoring coarse levels of one group."""
    is_common = table.totals >= MIN_TRAIT_SHARE * table.weights.sum()
    terms = np.flatnonzero(is_common & (~table.coarse | (np.diff(table.starts)[table.level] > 1)))
    return list(map(int, terms[np.unique(table.column[terms], return_index=True)[1]]))


def _compute_kl_divergence(observed: Any, expected: Any) -> Any:
    """Return the divergence of two Bernoulli distributions, in bits per row."""
    return compute_g_bits(observed, expected) + compute_g_bits(1 - observed, 1 - expected)
