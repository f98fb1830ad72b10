"""The options of `watch` and `backfill`."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, field_validator

from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.watch.min_excess import parse_min_excess
from tsum_spark.analyses.watch.periods import parse_duration
from tsum_spark.analyses.watch.response.options import ResponseOptions
from tsum_spark.analyses.watch.suppression import Acknowledgement
from tsum_spark.options import FlagSpec, Names
from tsum_spark.readers.options import ReadOptions


class WatchOptions(ResponseOptions, ComparisonOptions, ReadOptions):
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
