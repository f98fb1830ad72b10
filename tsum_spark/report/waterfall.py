"""The geometry of a waterfall: a total, the contributions that change it, and the new total."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple


class WaterfallBar(NamedTuple):
    label: str
    value: float
    text: str
    number: int | None = None  # of a listed cause
    left: float = 0  # in percent of the chart's width
    width: float = 0


def place_waterfall(start: WaterfallBar, changes: Sequence[WaterfallBar], end: WaterfallBar) -> list[WaterfallBar]:
    """The values of `start` and `changes` add up to that of `end`. The scale includes 0."""
    levels = list(accumulate((change.value for change in changes), initial=start.value))
    low, high = min(0, *levels), max(0, *levels)
    scale = 100 / (high - low or 1)
    return [
        bar._replace(left=round((min(span) - low) * scale, 2), width=round(abs(bar.value) * scale, 2))
        for bar, span in zip([start, *changes, end], [(0, start.value), *pairwise(levels), (0, end.value)], strict=True)
    ]
