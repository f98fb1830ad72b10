"""Choosing the few words or array elements of a column that the search gets an axis for."""

import math

import numpy as np

from tsum_spark.core.arrays import FloatArray, sum_by_code
from tsum_spark.core.search.significance import CHANCE_MARGIN_BITS, compute_evidence
from tsum_spark.core.search.tokens import ContainsTerm, TokenAxis

_MAX_TOKENS, _MAX_EXAMINED_TOKENS = 8, 64  # budgets of work: each kept token is one more axis to search
_MIN_ODDS_RATIO = 1.5  # above the quarter by which real values move from day to day
_MIN_EFFECTIVE_VALUES = 5.0  # a change in fewer whole values is better described by those values
_MAX_OVERLAP = 0.9  # the overlap at which the benchmarks take two patterns for the same


def select_changed_tokens(axis: TokenAxis, window: FloatArray, baseline: FloatArray) -> list[ContainsTerm]:
    """Return the tokens whose share differs most between the sides, where no few whole values account for that.

    Args:
        axis: The column's tokens.
        window: Each row's weight in the window.
        baseline: Each row's weight in the baseline.
    """
    by_value = [sum_by_code(axis.codes, side, axis.size) for side in (window, baseline)]
    (window_sums, baseline_sums), totals = map(axis.sum_by_token, by_value), [side.sum() for side in by_value]
    if not all(totals):
        return []
    rise = compute_evidence(window_sums, baseline_sums, totals[0], totals[1], _MIN_ODDS_RATIO)
    drop = compute_evidence(baseline_sums, window_sums, totals[1], totals[0], _MIN_ODDS_RATIO)
    evidence = np.maximum(rise, drop)
    significant = np.flatnonzero(evidence > math.log2(axis.token_count) + CHANCE_MARGIN_BITS)
    changes = by_value[0] / totals[0] - by_value[1] / totals[1]
    selected: list[ContainsTerm] = []
    for token in significant[np.argsort(-evidence[significant], kind="stable")][:_MAX_EXAMINED_TOKENS]:
        term = axis.build_term(0, token)
        change = np.maximum(changes if rise[token] > drop[token] else -changes, 0) * term.is_member
        is_spread = change.sum() ** 2 >= _MIN_EFFECTIVE_VALUES * (change @ change)
        if is_spread and all(change @ other.is_member < _MAX_OVERLAP * change.sum() for other in selected):
            selected.append(term)
    return selected[:_MAX_TOKENS]
