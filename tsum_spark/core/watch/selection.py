"""Choosing the earlier periods that resemble the assessed one. `measures` are its volume and a ratio's numerator."""

from collections.abc import Sequence

from tsum_spark.core.watch.series import ASSESSED_INDEX, MIN_MAJORITY_PERIODS
from tsum_spark.core.watch.thresholds import CalibratedSeries

_MAX_SIMILAR_DEVIATION = 0.5  # of the alarm thresholds, so that a baseline's own differences cannot cause an alarm


def find_outliers(
    measures: Sequence[CalibratedSeries], group: Sequence[int], same_type: Sequence[int], candidates: Sequence[int]
) -> list[int]:
    """Return the periods of `group` that had an attack or an outage.

    Each is compared with the rest of its group and the assessed period. Attacks with different causes are thus all
    found, even if they are most of the group. What most of a group shares is ordinary.
    """

    def is_outlier(index: int, sign: int, witnesses: Sequence[int]) -> bool:
        # A Saturday differs from the other days, and from an assessed Saturday that has an attack, but not from both.
        references = [[other for other in part if other != index] for part in ([ASSESSED_INDEX, *group], witnesses)]
        return all(references) and any(
            all(measure.measure_deviation(index, others, sign) >= 1 for others in references) for measure in measures
        )

    # A period without an attack is a drop against periods with one, so a drop needs a majority of its own day type.
    outage_witnesses = same_type if len(same_type) > MIN_MAJORITY_PERIODS else []
    attacks = [index for index in group if is_outlier(index, 1, candidates)]
    witnesses = [index for index in outage_witnesses if index not in attacks]
    return attacks + [index for index in group if index not in attacks and is_outlier(index, -1, witnesses)]


def find_similar(measures: Sequence[CalibratedSeries], anchors: Sequence[int], candidates: Sequence[int]) -> list[int]:
    return [
        index
        for index in candidates
        if all(
            measure.measure_deviation(index, anchors, sign) < _MAX_SIMILAR_DEVIATION
            for measure in measures
            for sign in (1, -1)
        )
    ]
