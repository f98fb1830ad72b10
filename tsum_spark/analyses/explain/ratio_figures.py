"""A group's sums of a numerator and a denominator, as the figures that a result stores."""

from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.ratio.amounts import RatioSums
from tsum_spark.core.ratio.decomposition import RatioChange, compute_effects
from tsum_spark.results.base import round_count
from tsum_spark.results.explanation import Contribution


def round_ratio_change(window: FloatArray, baseline: FloatArray) -> RatioChange:
    """Take each side's first two sums. Rounding them keeps every later digit the same in any order of addition."""
    return RatioChange(*(RatioSums(*map(round_count, sums[:2].tolist())) for sums in (window, baseline)))


def build_contribution(group: RatioChange, total: RatioChange, reference_rate: float) -> Contribution:
    (window, baseline), effects = group, compute_effects(group, total, reference_rate)
    return Contribution(
        contribution=effects.contribution,
        rate=window.rate,
        baseline_rate=baseline.rate,
        rate_effect=effects.rate_effect,
        mix_effect=effects.mix_effect,
        numerator=window.numerator,
        denominator=window.denominator,
        baseline_numerator=baseline.numerator,
        baseline_denominator=baseline.denominator,
    )
