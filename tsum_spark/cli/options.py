"""The options that only the command line has: a job's input files and its outputs."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator
from pydantic.functional_validators import ModelWrapValidatorHandler
from typing_extensions import Self

from tsum_spark.options import FlagSpec, JobOptions
from tsum_spark.readers.options import ReadOptions


def _wrap_single_path(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Paths = Annotated[tuple[str, ...], BeforeValidator(_wrap_single_path)]


class InputOptions(ReadOptions):
    inputs: Annotated[Paths, FlagSpec("INPUT", "many", positional=True)] = Field(
        min_length=1, description="files, directories, globs or URIs, or a catalog table"
    )
    where: Annotated[str | None, FlagSpec("SQL")] = Field(None, description="use only the rows for which this holds")


class SelectionOptions(InputOptions):
    """The input of a job that can look inside an earlier result's findings, or past them."""

    within: Annotated[Paths, FlagSpec("RESULT#N", "repeats")] = Field(
        (), description="use only the rows of that result's anomaly or cause N; with no #N, of any of them"
    )
    without: Annotated[Paths, FlagSpec("RESULT#N", "repeats")] = Field((), description="use all rows but those")
    _given_values: Mapping[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def given_values(self) -> Mapping[str, Any]:
        """The values of the flags and the config file, as they were written."""
        return self._given_values

    @model_validator(mode="wrap")
    @classmethod
    def _keep_given_values(cls, values: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        options = validate(values)
        options._given_values = values
        return options


class OutputOptions(JobOptions):
    verbose: bool = Field(False, description="also show how the result was computed, and Spark's own log")
    out: Annotated[str | None, FlagSpec("DIR")] = Field(
        None, description="a directory or URI for the result and report"
    )
    # pydantic has a method called `json`.
    as_json: bool = Field(False, alias="json", description="print the result alone, as JSON")
