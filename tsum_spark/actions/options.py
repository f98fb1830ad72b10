"""The options of a report and its exclusion lists."""

import os
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator
from typing_extensions import Self

from tsum_spark.dataset.options import ValueFormatOptions
from tsum_spark.hierarchy.networks import validate_networks
from tsum_spark.options import FlagSpec, JobOptions, format_option, split_items
from tsum_spark.readers.storage import read_text
from tsum_spark.results.blocks import BlockFormat
from tsum_spark.spark.columns import ColumnSet


def _flatten_values(value: Any) -> list[str]:
    """A flag may repeat or have commas between its values, and a config may hold codes as numbers."""
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [part for item in items for part in split_items(str(item))]


def _convert_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


_ValueList = Annotated[tuple[str, ...], BeforeValidator(_flatten_values)]


class ReportOptions(JobOptions):
    report: bool = Field(True, description="gather timelines and example rows for the report, in two more passes")
    cost: Annotated[str | None, FlagSpec("COLUMN")] = Field(None, description="a column to sum for each pattern")
    cost_by: Annotated[str | None, FlagSpec("COLUMN")] = Field(
        None, description="write costs.csv: the findings' rows and cost for each value of this column"
    )
    timeline: Annotated[str | None, FlagSpec("COLUMN")] = Field(
        None, description="the time column of the report's timelines; by default that with the fewest missing values"
    )
    block: Annotated[_ValueList, FlagSpec("COLUMN", "repeats")] = Field(
        (), description="columns to make exclusion lists of"
    )
    block_format: Annotated[
        tuple[BlockFormat, ...], BeforeValidator(_flatten_values), FlagSpec("FORMAT", "repeats")
    ] = Field((), description="also write lists of addresses for these: nginx, aws-waf, cloudflare or google-ads")
    block_limit: Annotated[int, FlagSpec("N")] = Field(500, ge=1, description="the maximum number of entries in a list")
    block_ordinary_share: Annotated[float, FlagSpec("SHARE")] = Field(
        0.001, ge=0, le=1, description="the maximum share of the earlier rows that a list may match"
    )
    block_internal: bool = Field(False, description="let lists hold private and loopback addresses, for an intranet")
    never_block: Annotated[_ValueList, FlagSpec("VALUE", "repeats")] = Field(
        (), description="values or CIDRs never to list"
    )
    never_block_file: Annotated[str | None, BeforeValidator(_convert_path), FlagSpec("FILE")] = Field(
        None, description="a file of such values, one on each line"
    )

    @model_validator(mode="after")
    def _check_dependent_options(self) -> Self:
        if self.cost_by and not self.cost:
            raise ValueError(f"{format_option('cost_by')} needs {format_option('cost')}, the column to sum")
        if self.block_format and not self.block:
            raise ValueError(f"{format_option('block_format')} needs {format_option('block')}, the column of addresses")
        return self

    @property
    def column_names(self) -> list[str]:
        return list(filter(None, (self.cost, self.cost_by, self.timeline, *self.block)))

    def check_inputs(self, columns: ColumnSet) -> None:
        """Check the column names and the never-block list before the search, which may be long or find no spike."""
        for name in self.column_names:
            columns.find(name)
        self.read_never_block()

    def read_never_block(self) -> list[str]:
        """The file has a value or CIDR on each line; blank lines, and comments from ` #` on, are skipped."""
        lines = read_text(self.never_block_file).splitlines() if self.never_block_file else []
        file_values = (f" {line}".expandtabs().partition(" #")[0].strip() for line in lines)
        values = [*self.never_block, *filter(None, file_values)]
        validate_networks(values, "the never-block list")
        return values


class EvidenceOptions(ReportOptions, ValueFormatOptions):
    """The options of `with_evidence`, which reopens a result's tables."""
