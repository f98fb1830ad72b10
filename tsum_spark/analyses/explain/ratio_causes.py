"""Ordering a ratio's causes by their contributions, and the exact effects of each."""

from dataclasses import asdict, replace

import numpy as np

from tsum_spark.analyses.explain.causes import CauseBuilder
from tsum_spark.analyses.explain.exact_counts import CauseCounts, CountedCause
from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.explain.ratio_figures import build_contribution, round_ratio_change
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.ratio.decomposition import choose_reference_rate
from tsum_spark.results.explanation import Cause, Contribution, Explanation, MetricChange, round_significant

_MIN_TRAIT_SHARE = 0.85  # of a cause's rows; the search proposes traits from its excess numerator alone


def rank_contributions(counts: CauseCounts, options: ComparisonOptions) -> list[int]:
    """Put material causes first; then those that moved the ratio the way that it went; then the largest."""
    contributions = [_decompose(counts, cause.window, cause.baseline).contribution for cause in counts.causes]
    total = round_ratio_change(*counts.totals)
    min_material = options.materiality * total.max_rate

    def get_sort_key(index: int) -> tuple[bool, bool, float]:
        size = abs(contributions[index])
        return size < min_material, contributions[index] * total.change < 0, -size

    indexes = (index for index, value in enumerate(contributions) if np.sign(value) in options.signs)
    return sorted(indexes, key=get_sort_key)


def _decompose(counts: CauseCounts, window: FloatArray, baseline: FloatArray) -> Contribution:
    """Return the figures of a group of rows, whose share displaces that of the rows in no cause."""
    group, total = round_ratio_change(window, baseline), round_ratio_change(*counts.totals)
    return build_contribution(group, total, choose_reference_rate(round_ratio_change(*counts.ordinary), total))


class RatioCauseBuilder(CauseBuilder):
    def build_cause(self, counted: CountedCause) -> Cause:
        cause, figures = super().build_cause(counted), _decompose(self.cause_counts, counted.window, counted.baseline)
        traits = tuple(trait for trait in cause.traits if trait.share >= _MIN_TRAIT_SHARE)
        return replace(cause, **asdict(figures), traits=traits, may_replace=None)

    def build_ratio_explanation(self) -> Explanation:
        metric, counts = self.search_round.sides.window.metric, self.cause_counts
        assert metric.numerator is not None
        window, baseline = (side.numerator / side.denominator for side in self.total)
        names = metric.numerator.name, metric.denominator.name
        result = self.build_explanation(MetricChange("ratio", window, baseline, window - baseline, *names))
        return replace(result, rest=replace(result.rest, **asdict(_decompose(counts, *counts.rest))))

    def compute_excess(self, counted: CountedCause) -> tuple[float, float, float]:
        """The expected numerator would have made the contribution 0. Where it is 0, the lift is as if it were half."""
        figures = _decompose(self.cause_counts, counted.window, counted.baseline)
        numerator, excess = figures.numerator or 0, figures.contribution * self.total.window.denominator
        expected = round_significant(numerator) - round_significant(excess)
        return expected, excess, numerator / (expected or 0.5)

    @property
    def materiality_base(self) -> float:
        return self.total.max_rate * self.total.window.denominator
