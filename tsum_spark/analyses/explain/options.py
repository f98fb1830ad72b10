"""The options of `explain`."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator
from typing_extensions import Self

from tsum_spark.dataset.options import SearchOptions
from tsum_spark.options import FlagSpec, format_option
from tsum_spark.results.explanation import DEFAULT_MATERIALITY
from tsum_spark.times import parse_iso_time


def _parse_time_range(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        start, end = (parse_iso_time(part.strip()) for part in value.split(".."))
    except ValueError:
        raise ValueError("a time range is FROM..TO, such as 2026-03-10T14:00..2026-03-10T15:00") from None
    return start, end


TimeRangeOption = Annotated[tuple[datetime, datetime] | None, BeforeValidator(_parse_time_range), FlagSpec("FROM..TO")]


class ComparisonOptions(SearchOptions):
    """What `explain` and `watch` have in common: how a window is compared with its baseline."""

    numerator: Annotated[str | None, FlagSpec("COLUMN|SQL")] = Field(
        None, description="explain a ratio: the flag, count or amount to sum, as a column or a Spark SQL expression"
    )
    denominator: Annotated[str | None, FlagSpec("COLUMN|SQL")] = Field(
        None, description="what the ratio divides by; by default the number of rows, or the weight"
    )
    direction: Annotated[Literal["up", "down", "both"], FlagSpec("up|down|both")] = Field(
        "up", description="report rises (up), drops (down) or both; for a ratio, explain reports both by default"
    )
    outcome: Annotated[str | None, FlagSpec("COLUMN")] = Field(
        None, description="conversions, such as installs: not searched, but compared for each cause"
    )
    materiality: Annotated[float, FlagSpec("SHARE")] = Field(
        DEFAULT_MATERIALITY, ge=0, le=1, description="the share of the window from which a cause's excess is material"
    )
    sample_rows: Annotated[int | None, FlagSpec("N")] = Field(
        None, ge=1, description="rows of each side that the search sees; by default 300,000, or all up to 500,000"
    )

    @model_validator(mode="after")
    def _check_ratio(self) -> Self:
        if self.denominator is not None and self.numerator is None:
            raise ValueError(f"a denominator needs a numerator: pass {format_option('numerator')} too")
        return self

    @property
    def signs(self) -> tuple[int, ...]:
        """1 if rises are reported, and -1 if drops are."""
        return {"up": (1,), "down": (-1,), "both": (1, -1)}[self.direction]


class ExplainOptions(ComparisonOptions):
    baseline_weight: Annotated[str | None, FlagSpec("COLUMN")] = Field(
        None, description="the baseline's weight, if it differs from the window's"
    )
    cost: Annotated[str | None, FlagSpec("COLUMN")] = Field(None, description="a column to sum for each mover")
    window_time: TimeRangeOption = Field(None, description="the window's time range FROM..TO, up to but excluding TO")
    baseline_time: TimeRangeOption = Field(None, description="the baseline's time range")
    time: Annotated[str | None, FlagSpec("COLUMN")] = Field(
        None, description="the column of those ranges and of the sides' durations, if several fit"
    )
    window_where: Annotated[str | None, FlagSpec("SQL")] = Field(None, description="a filter for the window alone")
    baseline_where: Annotated[str | None, FlagSpec("SQL")] = Field(None, description="a filter for the baseline alone")

    @property
    def has_side_filter(self) -> bool:
        return any((self.window_time, self.window_where, self.baseline_time, self.baseline_where))
