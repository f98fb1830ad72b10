"""Hidden columns that hold the values of costly expressions, so that a cached frame evaluates each only once.

A result's `where` must stand alone, so all SQL is written over the input's own columns. The passes run it through
`select_sql` and `filter_sql`, which substitute the hidden columns that a frame has.
"""

from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

_COLUMN_PREFIX = "__tsum_precomputed_"
_SQL_METADATA_KEY = "tsum_spark.sql"


def add_precomputed_columns(frame: DataFrame, expressions: Iterable[Sequence[str]]) -> DataFrame:
    """Each of `expressions` is SQL to evaluate, followed by any equivalent forms.

    Each form must contain a quoted literal: its text then cannot occur inside another literal.
    """
    columns = [
        F.expr(forms[0]).alias(f"{_COLUMN_PREFIX}{index}", metadata={_SQL_METADATA_KEY: list(forms)})
        for index, forms in enumerate(dict.fromkeys(expressions))
    ]
    return frame.select("*", *columns) if columns else frame


def is_precomputed(field: T.StructField) -> bool:
    return field.name.startswith(_COLUMN_PREFIX) and _SQL_METADATA_KEY in field.metadata


def select_sql(frame: DataFrame, *expressions: str) -> DataFrame:
    return frame.selectExpr(*_substitute_columns(frame, expressions))


def filter_sql(frame: DataFrame, predicate: str) -> DataFrame:
    return frame.where(*_substitute_columns(frame, [predicate]))


def _substitute_columns(frame: DataFrame, expressions: Iterable[str]) -> list[str]:
    names = {
        sql: field.name for field in filter(is_precomputed, frame.schema) for sql in field.metadata[_SQL_METADATA_KEY]
    }
    substituted = list(expressions)
    # The longest first, as it may contain the others.
    for sql in sorted(names, key=len, reverse=True):
        substituted = [expression.replace(sql, names[sql]) for expression in substituted]
    return substituted
