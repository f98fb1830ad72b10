"""The options of `watch` and `backfill`."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SecretStr, field_validator

from tsum_spark.actions.options import ReportOptions
from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.watch.periods import parse_duration
from tsum_spark.analyses.watch.suppression import Acknowledgement
from tsum_spark.options import FlagSpec, Names
from tsum_spark.readers.options import ReadOptions


def parse_min_excess(value: str | float) -> tuple[float, bool]:
    """Return the amount, and whether it is a share of the period."""
    text = str(value).strip()
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise ValueError(f"an excess is a number of rows (500) or a share of the period (10% or 0.1), not {value!r}")
    return (amount / 100, True) if text.endswith("%") else (amount, amount < 1)


def _wrap_secrets(value: Any) -> list[SecretStr]:
    """Accept any value, since a validation error would quote it. `resolve_destinations` validates the URLs."""
    if value is None:
        return []
    items = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    return [item if isinstance(item, SecretStr) else SecretStr(str(item)) for item in items]


class WatchOptions(ReportOptions, ComparisonOptions, ReadOptions):
    where: Annotated[str | None, FlagSpec("SQL")] = Field(None, description="use only the rows for which this holds")
    time: str = Field(description="the column that says when each row happened")
    period: str = Field("1h", description="the length of a period, such as 15m, 1h or 1d")
    at: datetime | None = Field(None, description="when the period ends; by default the last whole one, by the clock")
    since: datetime | None = Field(None, description="backfill: examine every period from this time on, up to `at`")
    baseline_days: Annotated[int | None, FlagSpec("N")] = Field(
        None,
        ge=1,
        le=60,
        description="how many earlier days make the baseline; by default 7, and 3 more of this weekday",
    )
    min_excess: str | float | None = Field(
        None, description="the least excess that is a spike, in rows (500) or as a share (10%); by default from the log"
    )
    search_all: bool = Field(False, description="in a backfill, also search the periods that show no sign of a spike")
    accept: Annotated[Names, FlagSpec("ID,ID")] = Field(
        (), description="accept incidents as the new normal, each by its id or its cause's key"
    )
    acknowledge: tuple[Acknowledgement, ...] = Field((), description="known causes; set these in a config file")
    notify: Annotated[tuple[SecretStr, ...], BeforeValidator(_wrap_secrets), FlagSpec("URL", "repeats")] = Field(
        (), description="Apprise URLs to notify when an incident opens or closes, or env:NAME for those in a variable"
    )
    history_url: Annotated[str | None, FlagSpec("URL")] = Field(
        None, description="where the history is served, for the link to the report in a notification"
    )
    block_ttl_hours: Annotated[int, FlagSpec("N")] = Field(
        24, ge=1, le=24 * 366, description="how long an entry stays on the current list after it was last listed"
    )

    @field_validator("period")
    @classmethod
    def _check_period(cls, period: str) -> str:
        parse_duration(period)
        return period

    @field_validator("min_excess")
    @classmethod
    def _check_min_excess(cls, excess: str | float | None) -> str | float | None:
        if excess is not None:
            parse_min_excess(excess)
        return excess

    @field_validator("at", "since")
    @classmethod
    def _check_time(cls, time: datetime | None) -> datetime | None:
        # Bare digits are read as seconds since 1970, which is not what 20260310 means.
        if time and not 1980 <= time.year < 9000:
            raise ValueError("a time is written like 2026-03-10T14:00")
        return time
