"""An option that names a column, or gives a Spark SQL expression over the columns."""

import regex as re  # Python 3.10's `re` has no possessive quantifiers.
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.columns import ColumnSet
from tsum_spark.spark.exceptions import format_root_cause

_NAME = r"(?:`(?:[^`]|``)*`|[^\W\d]\w*+)"
_NAME_REGEX = re.compile(_NAME)
# A string literal, or a dotted name that no parenthesis follows.
_REFERENCE_REGEX = re.compile(rf"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<!\w)({_NAME}(?:\.{_NAME})*+)(?!\s*\()""")


def resolve_expression(
    frame: DataFrame, columns: ColumnSet, text: str, option: str, role: str
) -> tuple[ColumnRef, tuple[str, ...]]:
    """Resolve `text` of `option`, with the columns it reads. A column's name wins, so `a-b` needs no quotes."""
    names = [column.name for column in columns.usable]
    if text.strip().casefold() in map(str.casefold, names) or re.fullmatch(r"\s*[^\W\d][\w.]*\s*", text):
        column = columns.find(text, role)
        return column, (column.name,)
    sql = f"({text})"
    try:
        # A filter admits no aggregate, window function or generator, so it shows that each row has one value.
        data_type = frame.where(f"{sql} IS NULL").selectExpr(sql).schema[0].dataType
    except (AnalysisException, ParseException) as error:
        raise InputError(
            f"{format_option(option, text)} is neither a column nor an expression that gives each row a value: "
            f"{format_root_cause(error)}"
        ) from None
    if not isinstance(data_type, T.NumericType | T.BooleanType | T.StringType):
        raise InputError(f"{format_option(option, text)} must give numbers or flags, not {data_type.simpleString()}.")
    return ColumnRef(text, sql, data_type), find_referenced_columns(text, names)


def find_referenced_columns(sql: str, names: list[str]) -> tuple[str, ...]:
    """Return those of `names` that `sql` mentions. A struct's field is named by its dotted path."""
    paths = {
        ".".join(part.strip("`").replace("``", "`") for part in _NAME_REGEX.findall(reference)).casefold()
        for reference in _REFERENCE_REGEX.findall(sql)
    }
    return tuple(name for name in names if any(f"{path}.".startswith(f"{name.casefold()}.") for path in paths))
