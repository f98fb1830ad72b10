"""Recognizing a table of totals in the samples, and setting its other amounts aside."""

from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.core.explain.totals import REASON_AMOUNT, PeriodRows, is_period_label
from tsum_spark.hierarchy.scales import TimeScale
from tsum_spark.inference.column_types import InferredNumber, InferredType

# Columns that are left out make rows of totals equal. From this many rows, a large move is no chance in a log either.
_MIN_MERGED_ROW_COUNT = 1000


def screen_totals(sampled: SearchRound) -> tuple[SearchRound, bool]:
    """Return the samples without the amounts that the metric does not read, and whether the sides hold totals."""
    pool, window = sampled.pool, sampled.sides.window
    if not window.metric.denominator.attribute or len(pool.in_window) < pool.row_count < _MIN_MERGED_ROW_COUNT:
        return sampled, False
    indexes = {feature.sql[0]: index for index, feature in enumerate(sampled.features)}
    times, columns = {}, {}
    for graph in window.graphs:
        if isinstance(graph.scale, TimeScale) and graph.scale.seconds in indexes:
            times[graph.attribute.name] = pool.merge_column(indexes[graph.scale.seconds])[0]
        else:
            columns[graph.attribute.name] = pool.merge_column(indexes[graph.levels[0].sql])
    labels = (codes for codes, _ in columns.values() if is_period_label(codes, pool.in_window))
    time_codes = next(chain((times[name] for name in times if sampled.time_column in (None, name)), labels), 0)
    periods = np.unique(pool.in_window * len(pool.in_window) + time_codes, return_inverse=True)[1]
    amount_columns = PeriodRows(periods, (pool.weights.window, pool.weights.baseline)).find_amount_columns(
        {name: codes for name, (codes, _) in columns.items()},
        [name for name, (_, values) in columns.items() if _is_numeric(values, window.inferred_types.get(name))],
    )
    # A hierarchy that the user declared asks for its column to be searched.
    skipped = {graph.attribute.name for graph in window.graphs if graph.automatic or not graph.kinds}
    skipped &= set(amount_columns or ())
    return sampled.skip_columns(skipped, REASON_AMOUNT), amount_columns is not None


def _is_numeric(values: pa.Array, inferred_type: InferredType | None) -> bool:
    """Plain integers have no inferred type, since in logs they are codes."""
    is_integer = pc.match_substring_regex(values.drop_null().cast(pa.string()), r"^-?[\d,. ]*$")
    return isinstance(inferred_type, InferredNumber) or bool(pc.all(is_integer, min_count=0).as_py())
