"""Sampling both sides into one pool of coded rows, and for large tables again where the search had too few."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tsum_spark.analyses.explain.features import Feature, generate_features
from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.explain.sample_pool import PooledSample, Stratum
from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.analyses.explain.sides import Sides
from tsum_spark.core.explain.resampling import choose_resample_regions
from tsum_spark.core.explain.search import SearchResult, search_causes
from tsum_spark.core.visitors.weight_units import infer_observation_weights
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import sample_datasets
from tsum_spark.dataset.sample import SamplingOptions, draw_sample
from tsum_spark.progress import log_step
from tsum_spark.spark.concurrency import map_concurrently
from tsum_spark.spark.precomputed import filter_sql
from tsum_spark.spark.sql import join_with_and

_MAX_RESAMPLE_DENSITY = 64  # beyond it, the regions that fit in the second sample are too small to hold a cause
_MIN_RESAMPLE_DENSITY = 1.5  # a smaller gain in evidence is not worth a pass
_RESAMPLE_SIZE_RATIO = 0.5  # rows in the second sample, for each in the first


def sample_sides(sides: Sides, options: ComparisonOptions, time_column: str | None) -> SearchRound:
    sampling = SamplingOptions().override(options.sample_rows, options.seed)
    window, baseline = sample_datasets(sides, _build_expressions, sampling)
    sides = Sides(window.dataset, baseline.dataset)
    # Each side's unit is chosen from its weights, so that the search sees the same numbers in any currency.
    is_weighted = any(side.metric.weight.attribute for side in sides)
    row_count = sum((side.profile or side.head).row_count for side in sides)
    units, are_event_counts = infer_observation_weights([window.sample, baseline.sample], row_count, is_weighted)
    strata = [Stratum(window.sample, True, units[0]), Stratum(baseline.sample, False, units[1])]
    return SearchRound(sides, _build_features(sides), PooledSample(strata, are_event_counts), sampling, time_column)


def run_search_rounds(first: SearchRound, max_causes: int) -> tuple[SearchRound, SearchResult]:
    """Search once and, if both sides were sampled, again with more rows near small causes. Return the last round."""
    log_step("Searching for causes")
    result = search_causes(first.cells, max_causes, thorough=True)
    # Evidence is bounded by the scarcer side, so a side that is whole already leaves nothing to gain.
    density = min(*map(_compute_max_density, first.sides, first.pool.strata), _MAX_RESAMPLE_DENSITY)
    if density < _MIN_RESAMPLE_DENSITY:
        return first, result
    regions, is_chosen = choose_resample_regions(result, _RESAMPLE_SIZE_RATIO / density)
    if not regions:
        return first, result
    log_step("Looking closer at small causes")
    filters = [" OR ".join(join_with_and(first.build_filters(region, side)) for region in regions) for side in range(2)]
    spark = first.sides.window.frame.sparkSession
    dense = map_concurrently(spark, partial(_resample_side, first, density), range(2), filters)
    kept = np.split(~is_chosen[first.cells.cell_index_by_row], [first.pool.in_window.sum()])
    outside = [
        replace(stratum, sample=stratum.sample.select_rows(rows))
        for stratum, rows in zip(first.pool.strata, kept, strict=True)
    ]
    log_step("Searching for causes again")
    second = replace(first, pool=replace(first.pool, strata=[*outside, *dense]))
    # In a denser sample of a small cause, its parts stand out too, so the beam alone finds it again.
    return second, search_causes(second.cells, max_causes, thorough=False)


def _compute_max_density(side: Dataset, stratum: Stratum) -> float:
    """Return how many times as densely `side` could be sampled."""
    if stratum.sample.is_complete or side.profile is None:
        return 1.0
    return round(stratum.unit * side.profile.row_count / side.profile.total_weight, 6)


def _resample_side(first: SearchRound, density: float, side_index: int, where: str) -> Stratum:
    """Sample the rows of one side that pass `where`, `density` times as densely as at first."""
    side = first.sides[side_index]
    assert side.profile is not None
    # A table that seems lighter by some factor is sampled more densely by that factor.
    profile = replace(side.profile, total_weight=side.profile.total_weight / density)
    sample = draw_sample(
        filter_sql(side.frame_with_lookups, where),
        [feature.sql[side_index] for feature in first.features],
        side.metric.weight,
        profile,
        replace(first.sampling, max_complete_rows=0),
    )
    return replace(first.pool.strata[side_index], sample=sample, density=density)


def _build_features(sides: Sequence[Dataset]) -> list[Feature]:
    return [
        feature
        for graphs in zip(*(side.graphs for side in sides), strict=True)
        for feature in generate_features(*graphs)
    ]


def _build_expressions(sides: Sequence[Dataset]) -> list[list[str]]:
    features = _build_features(sides)
    return [[feature.sql[side_index] for feature in features] for side_index in range(len(sides))]
