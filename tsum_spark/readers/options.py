"""How input files are to be read, where the files themselves do not say."""

import codecs
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, field_validator, model_validator

from tsum_spark.options import FlagSpec, JobOptions, format_option

InputFormat: TypeAlias = Literal["csv", "json", "parquet", "orc", "log", "table"]
QuoteStyle: TypeAlias = Literal["doubled", "backslash", "text"]

_DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


class ReadOptions(JobOptions):
    format: InputFormat | None = Field(
        None,
        description="csv, json (JSON Lines), parquet, orc, log (nginx, Apache, W3C or AWS load balancer) or table "
        "(in the catalog); by default detected",
    )
    log_format: Annotated[str | None, FlagSpec("STRING")] = Field(
        None, min_length=1, description="the nginx log_format or Apache LogFormat string that wrote the log"
    )
    sheet: Annotated[str | None, FlagSpec("NAME")] = Field(
        None, description="the sheet of an xlsx file; by default the only one with a table"
    )
    delimiter: str | None = Field(None, description="the character between CSV cells, or 'tab'; by default detected")
    header: bool = Field(True, description="whether a CSV's first row names its columns")
    names: tuple[str, ...] | None = Field(
        None,
        description="names for a CSV's columns, in place of its header; add --no-header (header=False) if it has none",
    )
    quotes: QuoteStyle = Field(
        "doubled",
        description="how a quoted CSV cell holds a quote: doubled, or after a backslash; text if no cell is quoted",
    )
    encoding: str = Field("utf-8", description="the encoding of text files, such as windows-1252 or utf-16")
    skip_bad_rows: bool = Field(
        False, description="leave out malformed rows and record their count, instead of stopping"
    )

    @model_validator(mode="after")
    def _check_log_format(self) -> "ReadOptions":
        if self.log_format and self.format not in (None, "log"):
            raise ValueError(f"a log format does not go with {format_option('format', self.format)}")
        return self

    @field_validator("delimiter")
    @classmethod
    def _validate_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        character = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(character) != 1 or character in '"\\\r\n':
            raise ValueError("a delimiter is one character, other than a quote, a backslash or a line end")
        return character

    @field_validator("names", mode="before")
    @classmethod
    def _split_names(cls, names: Any) -> Any:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"there is no encoding {encoding!r}; common ones are windows-1252 and utf-16") from None
        return codecs.lookup(encoding).name.removesuffix("-sig")
