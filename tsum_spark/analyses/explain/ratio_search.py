"""Searching the samples for the causes of a change in a ratio."""

from dataclasses import replace

from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.screening import REASON_RESTATES_NUMERATOR, restates_numerator
from tsum_spark.core.ratio.search import search_ratio_causes
from tsum_spark.progress import log_step


def run_ratio_search(sampled: SearchRound, max_causes: int, is_totals: bool) -> tuple[SearchRound, list[FittedCause]]:
    """Search the pool, reweighted by the denominator. One round is enough, as the sample favours the numerator."""
    strata = [replace(stratum, sample=stratum.sample.reweight_by("denominator")) for stratum in sampled.pool.strata]
    pool = replace(sampled.pool, strata=strata)
    side_rows = pool.in_window, ~pool.in_window
    samples = [(strata[side].sample, RatioAmounts(*pool.amounts[:, rows])) for side, rows in enumerate(side_rows)]
    restating_columns = {
        feature.column
        for index, feature in enumerate(sampled.features)
        if all(restates_numerator(sample.codes[:, index], amounts) for sample, amounts in samples)
    }
    search_round = replace(sampled, pool=pool).skip_columns(restating_columns, REASON_RESTATES_NUMERATOR)
    if not search_round.decoders:
        return search_round, []
    log_step("Searching for causes")
    window, baseline = (RatioAmounts(*pool.amounts * rows) for rows in side_rows)
    row_denominator = None if is_totals else pool.amounts[1].sum() / pool.row_count
    return search_round, search_ratio_causes(search_round.cells, window, baseline, max_causes, row_denominator)
