"""Adding each row's pattern id to a table."""

from collections import defaultdict

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from tsum_spark.dataset.aggregations.labels import fetch_labels, sum_weight_by_labels
from tsum_spark.dataset.metric import Amount
from tsum_spark.dataset.pattern_matching import add_label_column, list_label_columns
from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.results.base import Count, round_count
from tsum_spark.results.pattern import PatternResult
from tsum_spark.spark.columns import resolve_columns
from tsum_spark.spark.session import TableLike, to_spark_frame

LabelCounts = dict[str | None, Count]  # rows by id, and under None those with no match


def label_table(result: PatternResult, table: TableLike, column: str) -> TableLike:
    labelled = add_label_column(to_spark_frame(table), result, column)
    if not isinstance(table, pd.DataFrame | pa.Table):
        return labelled
    # Only the ids are collected, so that the caller's types and index are preserved.
    names = list(list_label_columns(result, column))
    labels = fetch_labels(labelled, names)
    for name, ids in zip(names, labels.columns, strict=True):
        table = (
            table.append_column(name, ids) if isinstance(table, pa.Table) else table.assign(**{name: ids.to_numpy()})
        )
    return table


def count_labels(result: PatternResult, rows: DataFrame, column: str) -> list[LabelCounts]:
    """Count labelled `rows` by pattern and by anomaly, with the result's weight if they have that column."""
    weight = Amount()
    column_names = {usable.name.casefold() for usable in resolve_columns(rows).usable}
    if result.weight and result.weight.casefold() in column_names:
        weight = open_dataset(rows, HierarchyOptions()).build_weight(result.weight)
    labels, sums = sum_weight_by_labels(rows, list(list_label_columns(result, column)), weight)
    counts: list[LabelCounts] = [defaultdict(float), defaultdict(float)]
    for totals, ids in zip(counts, labels, strict=False):
        for label, amount in zip(ids, sums, strict=True):
            totals[label] += amount
    return [{label: round_count(total) for label, total in totals.items()} for totals in counts]
