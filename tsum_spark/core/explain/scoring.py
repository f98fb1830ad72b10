"""A group's weight on either side."""

from typing import NamedTuple

CHANCE_MARGIN_BITS = 7.0  # that a cause must save beyond its description: a false one in about 128 searches


class SideSums(NamedTuple):
    window: float
    baseline: float

    @property
    def pooled(self) -> float:
        return self.window + self.baseline

    def subtract(self, part: "SideSums") -> "SideSums":
        return SideSums(max(self.window - part.window, 0), max(self.baseline - part.baseline, 0))

    def compute_smoothed_rate(self, unit: float) -> float:
        """Window to baseline, with half an event on either side so that it is never 0 or infinite."""
        return (self.window + unit / 2) / (self.baseline + unit / 2)
