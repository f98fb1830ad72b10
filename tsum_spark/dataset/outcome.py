"""Reading each row's events, such as its conversions, from a number, a flag, or the time of the event."""

from pyspark.sql import types as T

from tsum_spark.dataset.metric import NAN_SQL, build_null_test
from tsum_spark.inference.column_types import DecimalMark, InferredTime, InferredType
from tsum_spark.inference.number_formats import build_number_sql
from tsum_spark.spark.column_ref import ColumnRef


def build_conversions_sql(
    column: ColumnRef, inferred_type: InferredType | None, decimal_mark: DecimalMark | None, is_signed: bool = False
) -> str:
    """A DOUBLE, in which any null marker is 0. It is NaN for an invalid value, so that any sum shows it."""
    number = (
        _build_time_flag(column)
        if isinstance(inferred_type, InferredTime)
        else build_number_sql(column, inferred_type, decimal_mark)
    )
    if isinstance(column.type, T.StringType):
        # Conversions are rare, so the first rows may not have shown that the column holds times.
        date_flag = f"IF(try_cast({column.sql} AS DATE) IS NULL, NULL, 1D)"
        number = f"coalesce({number}, double(try_cast({column.sql} AS BOOLEAN)), {date_flag})"
    is_valid = f"{number} BETWEEN {'-1E18' if is_signed else 0} AND 1E18"
    return f"CASE WHEN {build_null_test(column)} THEN 0D WHEN {is_valid} THEN {number} ELSE {NAN_SQL} END"


def _build_time_flag(column: ColumnRef) -> str:
    """SQL for 1 if the value is a time, 0 for an epoch of 0 or less, and null for text without a digit."""
    if isinstance(column.type, T.NumericType):
        return f"double({column.sql} > 0)"
    if isinstance(column.type, T.StringType):
        return f"IF({column.sql} RLIKE '[0-9]', double(coalesce(try_cast({column.sql} AS DOUBLE), 1) > 0), NULL)"
    return "1D"
