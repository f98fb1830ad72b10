"""The geometry of a waterfall: a total, the contributions that change it, and the new total."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple


class WaterfallStep(NamedTuple):
    label: str
    value: float
    text: str
    number: int | None = None  # of a listed cause


@dataclass(frozen=True)
class WaterfallBar:
    label: str
    text: str
    kind: Literal["total", "rise", "fall"]
    left: float  # in percent of the chart's width
    width: float
    number: int | None


def build_waterfall(start: WaterfallStep, changes: Sequence[WaterfallStep], end: WaterfallStep) -> list[WaterfallBar]:
    """The values of `start` and `changes` add up to that of `end`. The scale includes 0."""
    levels = list(accumulate((change.value for change in changes), initial=start.value))
    low, high = min(0, *levels), max(0, *levels)
    scale = 100 / (high - low or 1)

    def build_bar(step: WaterfallStep, span: tuple[float, float], is_total: bool) -> WaterfallBar:
        left, width = round((min(span) - low) * scale, 2), round(abs(step.value) * scale, 2)
        kind: Literal["rise", "fall"] = "rise" if step.value > 0 else "fall"
        return WaterfallBar(step.label, step.text, "total" if is_total else kind, left, width, step.number)

    return [
        build_bar(start, (0, start.value), is_total=True),
        *(build_bar(change, span, is_total=False) for change, span in zip(changes, pairwise(levels), strict=True)),
        build_bar(end, (0, end.value), is_total=True),
    ]
