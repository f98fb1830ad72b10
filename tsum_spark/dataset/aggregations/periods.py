"""The passes that count any number of periods exactly: their sizes, their totals by slice, their frequent values."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.core.watch.counts import MIN_FREQUENT_VALUE_SHARE, SLICES_PER_PERIOD, LevelValue, PeriodCounts
from tsum_spark.dataset.metric import Amount
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow

_MAX_VALUE_CHARS = 200
# In a small period every value passes the share. One with fewer records is kept only from this larger share.
_MIN_VALUE_RECORDS, _MIN_RARE_VALUE_SHARE = 3, 0.05
_UTC_OFFSET_REGEX = re.compile(r".*:\d\d[.\d]* ?([+-])(\d\d):?(\d\d)\]?")


@dataclass(frozen=True)
class PeriodSurvey:
    record_count: int
    utc_offset: timedelta | None  # that the period's times state, if they are text


def survey_periods(frame: DataFrame, slice_sql: str, time_text_sql: str | None) -> dict[int, PeriodSurvey]:
    """Return a survey of each period that has rows, by its index. `time_text_sql` is the time as it was logged."""
    texts = [f"{extreme}({time_text_sql or 'string(NULL)'})" for extreme in ("min", "max")]
    periods = frame.groupBy(F.expr(f"floor({slice_sql} / {SLICES_PER_PERIOD})"))
    surveys = {}
    for index, record_count, *times in _collect_rows(periods.agg(F.expr("count(1)"), *map(F.expr, texts))):
        offsets = set(map(_parse_utc_offset, times))
        surveys[index] = PeriodSurvey(record_count, offsets.pop() if len(offsets) == 1 else None)
    return {index: survey for index, survey in surveys.items() if index is not None}


def _parse_utc_offset(time: str | None) -> timedelta | None:
    match = _UTC_OFFSET_REGEX.fullmatch(time or "")
    return int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3])) if match else None


def count_periods(
    frame: DataFrame, slice_sql: str, level_sql: Sequence[str], amount: Amount
) -> tuple[dict[int, PeriodCounts], int]:
    """Return the counts of each period that has rows, by its index, and the number of rows without a time.

    Args:
        frame: The rows. Those whose `amount` is 0 are not counted.
        slice_sql: A row's slice of time, counted from the start of period 0.
        level_sql: The levels whose frequent values are counted.
        amount: What to sum.
    """
    rows = amount.filter_nonzero(frame)
    aggregates = "count(1)", f"sum({amount.sql})", f"min(abs({amount.sql}))", f"max(abs({amount.sql}))"
    slices = _collect_rows(rows.groupBy(F.expr(slice_sql)).agg(*map(F.expr, aggregates)))
    amount.check_total(frame, sum(total for _, _, total, *_ in slices))
    counts: dict[int, PeriodCounts] = defaultdict(PeriodCounts)
    for slice_index, record_count, total, *extremes in slices:
        if slice_index is not None:
            index, offset = divmod(slice_index, SLICES_PER_PERIOD)
            counts[index].record_counts[offset], counts[index].timeline[offset] = record_count, total
            counts[index].amounts.update(extremes)
    if level_sql and counts:
        for index, level_index, value, share in _collect_rows(_sum_value_shares(rows, slice_sql, level_sql, amount)):
            counts[index].shares[LevelValue(level_index, value)] = share
    return dict(counts), sum(record_count for slice_index, record_count, *_ in slices if slice_index is None)


def _sum_value_shares(rows: DataFrame, slice_sql: str, level_sql: Sequence[str], amount: Amount) -> DataFrame:
    """The shares are exact: a sample by hash would keep all copies of a bot's repeated row, or none."""
    rows = rows.withColumn("__tsum_period", F.expr(f"floor({slice_sql} / {SLICES_PER_PERIOD})"))
    totals = rows.groupBy("__tsum_period").agg(F.expr(f"sum(abs({amount.sql})) AS __tsum_total"))
    values = ", ".join(f"substring(string({sql}), 1, {_MAX_VALUE_CHARS})" for sql in level_sql)
    columns = "__tsum_period", f"abs({amount.sql}) / __tsum_total AS row_share", f"posexplode(array({values}))"
    cells = select_sql(rows.join(F.broadcast(totals), "__tsum_period"), *columns)
    # Rounding removes the effect of the order of addition.
    aggregates = "round(least(sum(row_share), 1D), 9) AS share", "count(1) AS record_count"
    shares = cells.groupBy("__tsum_period", "pos", "col").agg(*map(F.expr, aggregates))
    min_share = f"IF(record_count >= {_MIN_VALUE_RECORDS}, {MIN_FREQUENT_VALUE_SHARE}D, {_MIN_RARE_VALUE_SHARE}D)"
    return shares.where(f"share >= {min_share}").drop("record_count")


def _collect_rows(frame: DataFrame) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in collect_arrow(frame).columns), strict=True))
