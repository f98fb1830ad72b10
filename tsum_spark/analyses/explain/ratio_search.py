"""Searching the samples for the causes of a change in a ratio."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.analyses.explain.features import Feature
from tsum_spark.analyses.explain.sampling import SampledSides
from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.analyses.explain.totals import skip_columns
from tsum_spark.core.encoding import EncodedSample
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.screening import REASON_RESTATES_NUMERATOR, restates_numerator
from tsum_spark.core.ratio.search import search_ratio_causes
from tsum_spark.progress import log_step


@dataclass(frozen=True)
class RatioSearchRound(SearchRound):
    """The pool is weighted by the denominator. One round is enough, as the sample already favours the numerator."""

    is_totals: bool

    @cached_property
    def amounts(self) -> tuple[RatioAmounts, RatioAmounts]:
        """Of the window and of the baseline, for each pooled row."""
        numerators, denominators = (
            np.concatenate([stratum.sample.amounts[name] for stratum in self.pool.strata])
            for name in ("numerator", "denominator")
        )
        in_window = self.pool.in_window
        window, baseline = (RatioAmounts(numerators * rows, denominators * rows) for rows in (in_window, ~in_window))
        return window, baseline

    @cached_property
    def fitted_causes(self) -> list[FittedCause]:
        """In the order in which they were found, so each has only the rows that those before it leave."""
        log_step("Searching for causes")
        row_count = sum(stratum.sample.row_count for stratum in self.pool.strata)
        row_denominator = None if self.is_totals else sum(side.denominators.sum() for side in self.amounts) / row_count
        return search_ratio_causes(self.cells, *self.amounts, self.max_causes, row_denominator) if self.decoders else []


def prepare_ratio_search(sampled: SampledSides, max_causes: int, is_totals: bool) -> RatioSearchRound:
    strata = [replace(stratum, sample=stratum.sample.reweight_by("denominator")) for stratum in sampled.pool.strata]
    features = _skip_restating_columns(sampled.features, [stratum.sample for stratum in strata])
    pool = replace(sampled.pool, strata=strata)
    return RatioSearchRound(sampled.sides, features, pool, sampled.sampling, sampled.time_column, max_causes, is_totals)


def _skip_restating_columns(features: list[Feature], samples: list[EncodedSample]) -> list[Feature]:
    sides = [RatioAmounts(sample.amounts["numerator"], sample.amounts["denominator"]) for sample in samples]
    skipped_columns = {
        feature.column
        for index, feature in enumerate(features)
        if all(restates_numerator(sample.codes[:, index], side) for sample, side in zip(samples, sides, strict=True))
    }
    return skip_columns(features, skipped_columns, REASON_RESTATES_NUMERATOR)
