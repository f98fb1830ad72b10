"""The geometry of a timeline. Its SVG is one unit wide for each bin and 100 high, and stretches to fit."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from tsum_spark.core.search.time_bins import SECONDS_PER_DAY, from_seconds, to_seconds
from tsum_spark.report.formatting import format_count
from tsum_spark.results.evidence import TimelineAxis
from tsum_spark.times import parse_iso_time

_UNIT_SECONDS = {"day": SECONDS_PER_DAY, "hour": 3600, "minute": 60, "second": 1}
_TICK_SECONDS = (1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
# What fits a phone's width without overlap. Distances are in percent of the chart.
_MAX_TICKS = 6
_MARKER_WIDTH, _MARKER_HEIGHT = 5, 10
_MIN_MARKED_SHARE = 0.2  # of a bar; a marker above a smaller part would seem to name the whole bar


class BarSegment(NamedTuple):
    number: int | None  # of its finding
    top: float
    height: float


class ChartBar(NamedTuple):
    title: str
    segments: Sequence[BarSegment]


class ChartLabel(NamedTuple):
    text: str
    left: float = 0
    top: float = 0


@dataclass(frozen=True)
class Chart:
    caption: str
    bars: Sequence[ChartBar]
    markers: Sequence[ChartLabel]  # each finding's number, above its largest bar
    value_ticks: Sequence[ChartLabel]
    time_ticks: Sequence[ChartLabel]
    usual_path: str  # an SVG path, or empty
    usual_name: str


def build_timeline_chart(
    axis: TimelineAxis,
    name: str,
    values: Sequence[float],
    usual: Sequence[float],
    usual_name: str,
    findings: Mapping[int, Sequence[float]],
    format_value: Callable[[float], str] = format_count,
) -> Chart:
    """Chart `values`, with the parts that `findings` hold by number stacked on top. A negative value hangs below 0.

    `usual` is empty, or as long as `values`.
    """
    peak, low = max([0, *values, *usual]), min([0, *values, *usual])

    def get_top(value: float) -> float:
        return round(100 * (peak - value) / (peak - low or 1), 1)

    start, bars = to_seconds(parse_iso_time(axis.start)), []
    for index, value in enumerate(values):
        time = str(from_seconds(start + index * axis.step_seconds))
        title = f"{time[:10] if axis.step_seconds >= SECONDS_PER_DAY else time}: {format_value(value)}"
        title += f", usually {format_value(usual[index])}" if usual else ""
        parts = {number: series[index] for number, series in findings.items() if series[index] > 0}
        title += "".join(f"; {format_value(part)} in #{number}" for number, part in parts.items())
        spans = _stack_parts(value, parts)
        bars.append(
            ChartBar(title, [BarSegment(key, get_top(b), round(get_top(a) - get_top(b), 1)) for key, a, b in spans])
        )
    steps = "".join(f"V{get_top(value)}H{index + 1}" for index, value in enumerate(usual))
    return Chart(
        caption=f"{name}, by {_format_bin_length(axis.step_seconds)}",
        bars=bars,
        markers=_build_markers(findings, values, [get_top(max(value, 0)) for value in values]),
        value_ticks=[ChartLabel(format_value(tick), top=get_top(tick)) for tick in _choose_value_ticks(low, peak)],
        time_ticks=_build_time_ticks(start, len(values) * axis.step_seconds, axis.step_seconds),
        usual_path=f"M0 {get_top(usual[0])}{steps}" if usual else "",
        usual_name=usual_name,
    )


def _stack_parts(total: float, parts: Mapping[int, float]) -> Iterator[tuple[int | None, float, float]]:
    """Yield the number, bottom and top of each part of one bar, from the top down, and last those of the rest."""
    top = max(total, 0)
    for number, part in parts.items():
        yield number, max(top - part, 0), top
        top = max(top - part, 0)
    if top > min(total, 0):
        yield None, min(total, 0), top


def _build_markers(
    findings: Mapping[int, Sequence[float]], totals: Sequence[float], tops: Sequence[float]
) -> list[ChartLabel]:
    """Mark each finding's largest bar, of those that it visibly holds and where no earlier marker is in the way."""
    markers: list[ChartLabel] = []
    for number, series in findings.items():
        for index in sorted(range(len(series)), key=lambda index: -series[index]):
            marker = ChartLabel(str(number), round(100 * (index + 0.5) / len(series), 2), tops[index])
            if series[index] > _MIN_MARKED_SHARE * abs(totals[index]) and all(
                abs(marker.left - other.left) >= _MARKER_WIDTH or abs(marker.top - other.top) >= _MARKER_HEIGHT
                for other in markers
            ):
                markers.append(marker)
                break
    return markers


def _choose_value_ticks(low: float, high: float) -> list[float]:
    """Return two to five multiples of a round step."""
    if high <= low:
        return [0]
    magnitude = 10 ** math.floor(math.log10((high - low) / 4))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if (high - low) / (factor * magnitude) < 5)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _build_time_ticks(start: int, length: int, bin_seconds: int) -> list[ChartLabel]:
    """Label round times. A day is named at its midnight."""
    days = math.ceil(length / _MAX_TICKS / SECONDS_PER_DAY)
    fitting = (step for step in _TICK_SECONDS if step >= max(length / _MAX_TICKS, bin_seconds))
    step = next(fitting, days * SECONDS_PER_DAY)
    first = start + -start % min(step, SECONDS_PER_DAY)
    return [
        ChartLabel(_format_tick(from_seconds(time), step, length), left=round(100 * (time - start) / length, 2))
        for time in range(first, start + length, step)
    ]


def _format_tick(time: datetime, step_seconds: int, length_seconds: int) -> str:
    if timedelta(seconds=length_seconds) > timedelta(days=365):
        return f"{time:%b %Y}"
    if time.time() == datetime.min.time():
        return f"{time.day} {time:%b}"
    return f"{time:%H:%M}" if step_seconds >= 60 else f"{time:%H:%M:%S}"


def _format_bin_length(seconds: int) -> str:
    unit, unit_seconds = next(item for item in _UNIT_SECONDS.items() if seconds % item[1] == 0)
    return unit if seconds == unit_seconds else f"{seconds // unit_seconds} {unit}s"
