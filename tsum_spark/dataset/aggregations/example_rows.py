"""The passes that fetch an example of the rows that pass a filter."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.session import collect_arrow


def fetch_example_rows(frame: DataFrame, expressions: Sequence[str], filters: Sequence[str]) -> pa.Table:
    """Return `expressions` for the least row that passes each of `filters`, so the rows' order does not matter."""
    cells = ", ".join(f"{expression} AS c{index}" for index, expression in enumerate(expressions))
    indexes = ", ".join(f"IF({where}, {index}, NULL)" for index, where in enumerate(filters))
    rows = frame.where(f"array_max(array({indexes})) IS NOT NULL").selectExpr(
        f"explode(array({indexes})) AS index", f"struct({cells}) AS cells"
    )
    examples = rows.where("index IS NOT NULL").groupBy("index").agg(F.min("cells").alias("cells"))
    return collect_arrow(examples.select("cells.*"))


def count_invalid_rows(frame: DataFrame, column: ColumnRef, amount_sql: str) -> tuple[int, str | None]:
    """Return the number of rows in which `amount_sql` is NaN, and the least value of `column` among them, as text."""
    invalid_rows = frame.where(f"isnan({amount_sql})")
    [(row_count, example)] = invalid_rows.selectExpr("count(*)", f"min(string({column.sql}))").collect()
    return row_count, example
