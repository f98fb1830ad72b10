"""The values and changes of a metric as text: in percent for a share, and otherwise as plain numbers."""

from collections.abc import Iterable
from dataclasses import dataclass

from tsum_spark.report.formatting import format_count


@dataclass(frozen=True)
class RateFormat:
    is_percentage: bool

    @classmethod
    def from_sums(cls, sums: Iterable[tuple[float, float]]) -> "RateFormat":
        """Choose by a ratio's (numerator, denominator) pairs. A fractional amount per count is money, and no share."""
        is_share = (
            0 <= numerator <= denominator and (numerator % 1 == 0 or denominator % 1 != 0)
            for numerator, denominator in sums
        )
        return cls(all(is_share))

    def format_value(self, value: float | None) -> str:
        if value is None:
            return "none"
        return f"{format_count(100 * value)}%" if self.is_percentage else format_count(value)

    def format_difference(self, difference: float) -> str:
        return f"{format_count(100 * difference)} pp" if self.is_percentage else format_count(difference)

    def format_change(self, change: float) -> str:
        return ("-" if change < 0 else "+") + self.format_difference(abs(change))
