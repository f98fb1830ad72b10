"""The user's own alarm threshold: an amount, or a share of the period."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class MinExcess:
    amount: float
    is_share: bool

    def to_row_count(self, total: float) -> float:
        return self.amount * total if self.is_share else self.amount


def parse_min_excess(value: str | float) -> MinExcess:
    text = str(value).strip()
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise ValueError(f"an excess is a number of rows (500) or a share of the period (10% or 0.1), not {value!r}")
    return MinExcess(amount / 100, True) if text.endswith("%") else MinExcess(amount, amount < 1)
