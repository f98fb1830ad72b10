"""Movers: the values of each column that moved furthest from proportional growth, whether or not they are causes."""

from dataclasses import asdict

import numpy as np

from tsum_spark.analyses.explain.ratio_figures import build_contribution, round_ratio_change
from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.core.arrays import FloatArray, sum_by_code
from tsum_spark.core.ratio.amounts import RatioSums
from tsum_spark.core.ratio.decomposition import RatioChange, compute_deviation
from tsum_spark.core.search.axes import ValueTerm
from tsum_spark.core.values import convert_scalar
from tsum_spark.masking import has_secret
from tsum_spark.results.base import round_count
from tsum_spark.results.explanation import Mover, round_significant

_MAX_MOVERS_PER_COLUMN = 5
_MAX_MOVERS = 120  # at most ten more keys for each row in the count pass
_DEVIATION_DIGITS = 9  # relative to the total; further digits depend on the order of addition


def estimate_movers(search_round: SearchRound) -> dict[ValueTerm, FloatArray]:
    """Choose the movers from the samples, and return each side's numerator, denominator and cost, which is NaN."""
    pool, is_ratio = search_round.pool, search_round.sides.window.metric.kind == "ratio"
    sides = pool.amounts * pool.in_window, pool.amounts * ~pool.in_window
    total = RatioChange(*(RatioSums(*side.sum(axis=1)) for side in sides))
    ranked = []
    for index, decoder in enumerate(search_round.decoders):
        axis = decoder.axis
        if decoder.raw_values is None:
            continue
        sums = np.array([[sum_by_code(axis.codes, amount, axis.size) for amount in side] for side in sides])
        deviations = compute_deviation(RatioChange(*(RatioSums(*side) for side in sums)), total, is_ratio)
        sizes = np.round(np.abs(deviations) / (total.max_rate or 1), _DEVIATION_DIGITS)
        for rank, code in enumerate(np.argsort(-sizes, kind="stable")[:_MAX_MOVERS_PER_COLUMN].tolist()):
            if sizes[code] and not has_secret(str(convert_scalar(decoder.raw_values[code - 1]))):
                mover_sums = np.array([[*side, np.nan] for side in sums[:, :, code]])
                ranked.append(((rank, -sizes[code]), ValueTerm(index, (code,)), mover_sums))
    return {term: sums for _, term, sums in sorted(ranked, key=lambda entry: entry[0])[:_MAX_MOVERS]}


def build_mover(search_round: SearchRound, value: ValueTerm, mover_sums: FloatArray, total: RatioChange) -> Mover:
    [term] = search_round.decode_pattern((value,))
    assert not isinstance(term.condition.value, list)
    sums, is_ratio = round_ratio_change(*mover_sums), search_round.sides.window.metric.kind == "ratio"
    deviation = compute_deviation(sums, total, is_ratio)
    if is_ratio:
        window, baseline = sums.window.rate, sums.baseline.rate
        figures = asdict(build_contribution(sums, total, total.baseline.rate or 0))
    else:
        window, baseline = sums.window.numerator, sums.baseline.numerator
        figures = {"contribution": round_count(window - baseline / round_significant(search_round.exposure or 1))}
        deviation *= total.window.denominator
    costs = [None if np.isnan(side[2]) else round_count(float(side[2])) for side in mover_sums]
    return Mover(
        column=term.condition.column,
        value=term.condition.value,
        where=term.where,
        baseline_where=search_round.build_filters((value,), 1)[0],
        window=window,
        baseline=baseline,
        share=round_significant(sums.window.denominator / total.window.denominator),
        baseline_share=round_significant(sums.baseline.denominator / total.baseline.denominator),
        deviation=round_significant(deviation),
        cost=costs[0],
        baseline_cost=costs[1],
        **figures,
    )
