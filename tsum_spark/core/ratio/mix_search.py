"""Finding the groups that moved a ratio by their share of the denominator, as their rate is unlike the others'."""

import math

from tsum_spark.core.arrays import BoolArray
from tsum_spark.core.explain.search import FittedCause, SearchResult
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.decomposition import RatioChange, choose_reference_rate, compute_effects

_MIN_EFFECT_SHARE = 0.02  # of the ratio: the default materiality. Nearly any shift in the mix has some effect
_MIN_RATE_DIFFERENCE_SIGMAS = 3.0  # few groups are tested, as each has passed the count search already


def select_mix_causes(
    volume: SearchResult, sides: tuple[RatioAmounts, ...], event_sizes: list[float], unexplained: BoolArray
) -> list[FittedCause]:
    """Return those of the causes of a change in the denominator that moved the ratio, among the `unexplained` cells.

    `sides` and `event_sizes` are of the window and of the baseline.
    """
    total, causes = RatioChange(*(side.sum_cells(slice(None)) for side in sides)), []
    for cause in volume.findings:
        is_inside = volume.residue.cells.match_pattern(cause.group.pattern, unexplained)
        inside, outside = (
            RatioChange(*(side.sum_cells(cells) for side in sides)) for cells in (is_inside, unexplained & ~is_inside)
        )
        contribution = compute_effects(inside, total, choose_reference_rate(outside, total)).contribution
        if abs(contribution) >= _MIN_EFFECT_SHARE * total.max_rate and _has_distinct_rate(inside, outside, event_sizes):
            causes.append(cause)
            unexplained = unexplained & ~is_inside
    return causes


def _has_distinct_rate(inside: RatioChange, outside: RatioChange, event_sizes: list[float]) -> bool:
    for segment, others, event_size in zip(inside, outside, event_sizes, strict=True):
        if segment.rate is None or others.rate is None:
            continue
        mean_rate = (abs(segment.numerator) + abs(others.numerator)) / (segment.denominator + others.denominator)
        variance = event_size * mean_rate * (1 / segment.denominator + 1 / others.denominator)
        if abs(segment.rate - others.rate) > _MIN_RATE_DIFFERENCE_SIGMAS * math.sqrt(variance):
            return True
    return False
