"""The options that say how a table becomes a `Dataset`, and how much of it a search sees."""

from itertools import chain
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator
from typing_extensions import Self

from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.registry import BUILT_IN_HIERARCHIES
from tsum_spark.inference.column_types import DecimalMark
from tsum_spark.options import FlagSpec, JobOptions, Names
from tsum_spark.results.base import Result


class ValueFormatOptions(JobOptions):
    time_format: Annotated[str | None, FlagSpec("PATTERN")] = Field(
        None, description="the format of times, where the data is ambiguous"
    )
    decimal_mark: Annotated[DecimalMark | None, FlagSpec("MARK")] = Field(
        None, description="'.' or ',', where the data is ambiguous"
    )
    trusted_proxy: Annotated[Names, FlagSpec("CIDR", "repeats")] = Field(
        (), description="CIDRs or CDN names, such as cloudflare, to skip in an X-Forwarded-For chain and never to block"
    )

    def build_hierarchy_options(self, result: Result) -> HierarchyOptions:
        """Return the options that read a table as `result` did: in its time zone, and with its trusted proxies."""
        proxies = chain(self.trusted_proxy, *(hierarchy.trusted_proxies for hierarchy in result.hierarchies))
        return HierarchyOptions(None, True, result.timezone, self.time_format, self.decimal_mark, tuple(proxies))

    @field_validator("trusted_proxy")
    @classmethod
    def _split_proxy_lists(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(proxy for value in values for proxy in value.replace(",", " ").split())


class DatasetOptions(ValueFormatOptions):
    columns: Annotated[Names | None, FlagSpec("A,B")] = Field(None, description="the columns to use; by default all")
    exclude: Annotated[Names, FlagSpec("A,B")] = Field((), description="columns to leave out")
    weight: Annotated[str | None, FlagSpec("COLUMN")] = Field(None, description="how many rows each row stands for")
    hierarchies: Annotated[dict[str, Any] | None, FlagSpec("COLUMN=SPEC", "repeats")] = Field(
        None,
        description=f"each column's levels: a built-in ({', '.join(BUILT_IN_HIERARCHIES)}), a CSV file, "
        "columns:A,B or sql:NAME=EXPRESSION",
    )
    auto_hierarchies: bool = Field(True, description="detect addresses, times, numbers and URL parameters")
    timezone: Annotated[str, FlagSpec("ZONE")] = Field("UTC", description="the time zone of hours and days")

    @property
    def hierarchy_options(self) -> HierarchyOptions:
        return HierarchyOptions(
            self.hierarchies,
            self.auto_hierarchies,
            self.timezone,
            self.time_format,
            self.decimal_mark,
            self.trusted_proxy,
            adds_parameters=self.auto_hierarchies and self.columns is None,
            exclude=self.exclude,
        )

    @field_validator("hierarchies", mode="before")
    @classmethod
    def _group_specs_by_column(cls, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        specs: dict[str, list[str]] = {}
        for pair in value:
            column, separator, spec = str(pair).partition("=")
            if not separator:
                raise ValueError(f"{pair!r} is not of the form COLUMN=SPEC, such as client=ip")
            specs.setdefault(column.strip(), []).append(spec.strip())
        return specs

    @model_validator(mode="after")
    def _check_hierarchy_options(self) -> Self:
        _ = self.hierarchy_options
        return self


class SearchOptions(DatasetOptions):
    max_patterns: Annotated[int | None, FlagSpec("N")] = Field(
        10, ge=1, description="the maximum number of patterns; 'all' or None for no limit"
    )
    seed: Annotated[int, FlagSpec("N")] = Field(0, description="decides which rows of a large table are sampled")

    @field_validator("max_patterns", mode="before")
    @classmethod
    def _parse_unlimited(cls, value: Any) -> Any:
        return None if str(value).lower() in ("all", "none") else value
