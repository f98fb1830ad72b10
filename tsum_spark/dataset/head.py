"""A table's first rows. They give provisional column types, and show whether the table is small."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from tsum_spark.inference.column_types import InferredText, InferredType
from tsum_spark.inference.detection import infer_type
from tsum_spark.inference.query_parameters import extract_parameter, find_frequent_parameters, find_secret_names
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.columns import ParameterColumnRef, build_parameter_ref
from tsum_spark.spark.sql import replace_invalid_utf8

INFERENCE_ROWS = 3000
_MAX_CELLS = 100_000
_MAX_CELL_LENGTH = 1000


@dataclass(frozen=True)
class Head:
    row_count: int
    is_complete: bool  # it is the whole table, which is therefore safe to collect without a profile
    inferred_types: Mapping[str, InferredType]


def read_head(frame: DataFrame, attributes: Sequence[ColumnRef], time_format: str | None = None) -> Head:
    max_rows = min(INFERENCE_ROWS, _MAX_CELLS // max(len(attributes), 1))
    # `take` stops at the first partition that has enough rows; a limit collected through Arrow starts on all.
    rows = frame.selectExpr(*map(_build_preview_sql, attributes), "0").take(max_rows + 1)
    cells = {attribute.name: [row[index] for row in rows] for index, attribute in enumerate(attributes)}
    is_truncated = any(isinstance(cell, str) and len(cell) == _MAX_CELL_LENGTH for row in rows for cell in row)
    return Head(
        row_count=len(rows),
        is_complete=len(rows) <= max_rows and not is_truncated,
        inferred_types=infer_column_types(
            attributes, {name: pa.array(values) for name, values in cells.items()}, time_format
        ),
    )


def infer_column_types(
    attributes: Sequence[ColumnRef], values: Mapping[str, pa.Array], time_format: str | None = None
) -> dict[str, InferredType]:
    """Return the type of each column, and of each frequent query parameter, that does not hold plain categories."""
    inferred_types: dict[str, InferredType] = {}
    for attribute in attributes:
        cells = values[attribute.name]
        if inferred := infer_type(attribute, cells, time_format):
            inferred_types[attribute.name] = inferred
        elif pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            names = () if isinstance(attribute, ParameterColumnRef) else find_frequent_parameters(cells)
            parameters = {build_parameter_ref(attribute, name): extract_parameter(cells, name) for name in names}
            parameter_values = {parameter.name: texts for parameter, texts in parameters.items()}
            # A column of the table keeps its own type if a parameter has its name.
            inferred_types = infer_column_types(list(parameters), parameter_values, time_format) | inferred_types
            if (text := InferredText(names, find_secret_names(cells))) != InferredText():
                inferred_types[attribute.name] = text
    return inferred_types


def _build_preview_sql(attribute: ColumnRef) -> str:
    if isinstance(attribute.type, T.StringType):
        return replace_invalid_utf8(f"substring({attribute.sql}, 1, {_MAX_CELL_LENGTH})")
    # A typed time needs no inference, and Python cannot hold every time that Spark can.
    return attribute.sql if isinstance(attribute.type, T.NumericType) else "NULL"
