"""Sampling both sides into one pool of coded rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tsum_spark.analyses.explain.features import Feature, generate_features
from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.explain.sample_pool import PooledSample, Stratum
from tsum_spark.analyses.explain.sides import Sides
from tsum_spark.core.visitors.weight_units import infer_observation_weights
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.preparation import sample_datasets
from tsum_spark.dataset.sample import SamplingOptions, draw_sample
from tsum_spark.spark.precomputed import filter_sql


@dataclass(frozen=True)
class SampledSides:
    sides: Sides
    features: list[Feature]
    pool: PooledSample
    sampling: SamplingOptions
    time_column: str | None  # the one by which the sides were selected

    @property
    def max_density(self) -> float:
        """How many times as densely both sides could be sampled; 1 if either is complete."""
        return min(
            1.0
            if stratum.sample.is_complete or side.profile is None
            else round(stratum.unit * side.profile.row_count / side.profile.total_weight, 6)
            for side, stratum in zip(self.sides, self.pool.strata, strict=True)
        )

    def resample(self, side_index: int, where: str, density: float) -> Stratum:
        """Sample the rows of one side that pass `where`, `density` times as densely as at first."""
        side = self.sides[side_index]
        assert side.profile is not None
        # A table that seems lighter by some factor is sampled more densely by that factor.
        profile = replace(side.profile, total_weight=side.profile.total_weight / density)
        sample = draw_sample(
            filter_sql(side.frame_with_lookups, where),
            [feature.sql[side_index] for feature in self.features],
            side.metric.weight,
            profile,
            replace(self.sampling, max_complete_rows=0),
        )
        return replace(self.pool.strata[side_index], sample=sample, density=density)


def sample_sides(sides: Sides, options: ComparisonOptions, time_column: str | None) -> SampledSides:
    sampling = SamplingOptions().override(options.sample_rows, options.seed)
    window, baseline = sample_datasets(sides, _build_expressions, sampling)
    sides = Sides(window.dataset, baseline.dataset)
    # Each side's unit is chosen from its weights, so that the search sees the same numbers in any currency.
    is_weighted = any(side.metric.weight.attribute for side in sides)
    row_count = sum((side.profile or side.head).row_count for side in sides)
    units, are_event_counts = infer_observation_weights([window.sample, baseline.sample], row_count, is_weighted)
    strata = [Stratum(window.sample, True, units[0]), Stratum(baseline.sample, False, units[1])]
    return SampledSides(sides, _build_features(sides), PooledSample(strata, are_event_counts), sampling, time_column)


def _build_features(sides: Sequence[Dataset]) -> list[Feature]:
    return [
        feature
        for graphs in zip(*(side.graphs for side in sides), strict=True)
        for feature in generate_features(*graphs)
    ]


def _build_expressions(sides: Sequence[Dataset]) -> list[list[str]]:
    features = _build_features(sides)
    return [[feature.sql[side_index] for feature in features] for side_index in range(len(sides))]
