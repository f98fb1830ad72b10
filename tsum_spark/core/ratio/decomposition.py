"""Splitting the change in a ratio among disjoint groups of rows, and each group's part into two effects."""

from typing import NamedTuple

from tsum_spark.core.ratio.amounts import RatioSums


class Effects(NamedTuple):
    rate_effect: float
    mix_effect: float

    @property
    def contribution(self) -> float:
        return self.rate_effect + self.mix_effect


class RatioChange(NamedTuple):
    """A group's sums on both sides."""

    window: RatioSums
    baseline: RatioSums

    @property
    def change(self) -> float:
        return (self.window.rate or 0) - (self.baseline.rate or 0)

    @property
    def max_rate(self) -> float:
        """The larger magnitude of the two rates."""
        return max(abs(side.rate or 0) for side in self)


def compute_deviation(group: RatioChange, total: RatioChange, is_ratio: bool) -> float:
    """Return how far the group's part of the total's rate is from proportional growth. It also takes arrays of sums.

    For a ratio, that is its contribution less its share of the change. For a sum, whose denominator is its
    magnitude, it is the change in the group's share.
    """
    window, baseline = (
        (part.numerator - is_ratio * part.denominator * (whole.rate or 0)) / whole.denominator
        for part, whole in zip(group, total, strict=True)
    )
    return window - baseline


def choose_reference_rate(rest: RatioChange, total: RatioChange) -> float:
    """Return the rate of the rows that a group displaces when its share grows: that of `rest`, if it has one."""
    return next(rate for rate in (rest.baseline.rate, total.baseline.rate) if rate is not None)


def compute_effects(group: RatioChange, total: RatioChange, reference_rate: float) -> Effects:
    """Split the part of the change in `total`'s ratio that is due to `group`.

    rate effect = window share x (window rate - baseline rate)
    mix effect  = (window share - baseline share) x (baseline rate - reference_rate)

    Changes of share add up to 0, so the contributions of a partition add up to the change for any `reference_rate`.
    A group that has a denominator on one side only has no change of rate, so all of its contribution is mix.
    """
    window_total, baseline_total = total.window.denominator, total.baseline.denominator
    share_change = group.window.denominator / window_total - group.baseline.denominator / baseline_total
    numerator_change = group.window.numerator / window_total - group.baseline.numerator / baseline_total
    contribution = numerator_change - share_change * reference_rate
    if group.window.rate is None or group.baseline.rate is None:
        return Effects(0.0, contribution) if share_change else Effects(contribution, 0.0)
    rate_effect = group.window.denominator / window_total * (group.window.rate - group.baseline.rate)
    return Effects(rate_effect, share_change * (group.baseline.rate - reference_rate))
