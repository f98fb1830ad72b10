"""Checking the query parameters that options name. No schema lists them, so only the rows can show a misspelling."""

from collections.abc import Iterator

from pyspark.sql import DataFrame

from tsum_spark.errors import InputError
from tsum_spark.options import FlagSpec, JobOptions, format_option
from tsum_spark.spark.columns import resolve_columns

_COLUMN_METAVARS = ("COLUMN", "A,B", "COLUMN=SPEC", "COLUMN|SQL")


def check_named_parameters(options: JobOptions, *frames: DataFrame) -> None:
    """Raise InputError if `options` name a query parameter that is null in every row of all `frames`.

    Each scan stops at the first row that has the parameter.
    """
    for option, name in _list_column_names(options):
        parameters = [(frame, resolve_columns(frame).find_parameter(name)) for frame in frames]
        if all(parameter and frame.where(f"{parameter.sql} IS NOT NULL").isEmpty() for frame, parameter in parameters):
            raise InputError(
                f"There is no column {name!r}, and no row has a value for a query parameter of that name. "
                f"Check its spelling and letter case in {format_option(option)}."
            )


def _list_column_names(options: JobOptions) -> Iterator[tuple[str, str]]:
    """Yield each option that takes column names, with each of its names that has a dot."""
    for option, field in type(options).model_fields.items():
        if any(isinstance(spec, FlagSpec) and spec.metavar in _COLUMN_METAVARS for spec in field.metadata):
            value = getattr(options, option) or ()
            yield from ((option, name) for name in ([value] if isinstance(value, str) else value) if "." in name)
