"""The passes that count any number of periods exactly: their sizes, their totals by slice, their frequent values."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.core.watch.counts import MIN_FREQUENT_VALUE_SHARE, SLICES_PER_PERIOD, LevelValue, PeriodCounts
from tsum_spark.dataset.metric import Amount, Metric
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow, from_arrow

_MAX_VALUE_CHARS = 200
# In a small period every value passes the share. One with fewer records is kept only from this larger share.
_MIN_VALUE_RECORDS, _MIN_RARE_VALUE_SHARE = 3, 0.05
_UTC_OFFSET_REGEX = re.compile(r".*:\d\d[.\d]* ?([+-])(\d\d):?(\d\d)\]?")

_Shares = dict[int, dict[LevelValue, float]]  # by period index


@dataclass(frozen=True)
class PeriodSurvey:
    record_count: int
    utc_offset: timedelta | None  # that the period's times state, if they are text


def survey_periods(frame: DataFrame, slice_sql: str, time_text_sql: str | None) -> dict[int, PeriodSurvey]:
    """Return a survey of each period that has rows, by its index. `time_text_sql` is the time as it was logged."""
    texts = [f"{extreme}({time_text_sql or 'string(NULL)'})" for extreme in ("min", "max")]
    periods = frame.groupBy(F.expr(f"floor({slice_sql} / {SLICES_PER_PERIOD})"))
    table = collect_arrow(periods.agg(F.expr("count(1)"), *map(F.expr, texts)))
    surveys = {}
    for index, record_count, *times in zip(*(column.to_pylist() for column in table.columns), strict=True):
        offsets = set(map(_parse_utc_offset, times))
        surveys[index] = PeriodSurvey(record_count, offsets.pop() if len(offsets) == 1 else None)
    return {index: survey for index, survey in surveys.items() if index is not None}


def _parse_utc_offset(time: str | None) -> timedelta | None:
    match = _UTC_OFFSET_REGEX.fullmatch(time or "")
    return int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3])) if match else None


def count_periods(
    frame: DataFrame, slice_sql: str, level_sql: Sequence[str], metric: Metric
) -> tuple[dict[int, PeriodCounts], int]:
    """Return the counts of each period that has rows, by its index, and the number of rows without a time.

    Args:
        frame: The rows.
        slice_sql: A row's slice of time, counted from the start of period 0.
        level_sql: The levels whose frequent values are counted.
        metric: What to sum.
    """
    amounts = [metric.denominator, *filter(None, [metric.numerator])]
    aggregates = [
        F.expr(
            f"named_struct('records', count_if({amount.sql} != 0), 'total', sum({amount.sql}), "
            f"'magnitude', sum(abs({amount.sql})), 'min', min(nullif(abs({amount.sql}), 0D)), "
            f"'max', max(nullif(abs({amount.sql}), 0D)))"
        )
        for amount in amounts
    ]
    table = collect_arrow(frame.groupBy(F.expr(slice_sql)).agg(*aggregates))
    slices, *sums = (column.to_pylist() for column in table.columns)
    for amount, amount_sums in zip(amounts, sums, strict=True):
        amount.check_total(frame, sum(row["total"] for row in amount_sums))
    undated_count = sum(row["records"] for index, row in zip(slices, sums[0], strict=True) if index is None)

    sums_by_period = [_group_by_period(slices, amount_sums) for amount_sums in sums]
    shares = _count_value_shares(frame, slice_sql, level_sql, amounts, sums_by_period)
    counts, *numerators = (
        {index: _build_counts(period_sums, amount_shares[index]) for index, period_sums in amount_sums.items()}
        for amount_sums, amount_shares in zip(sums_by_period, shares, strict=True)
    )
    if numerators:
        counts = {index: replace(period, numerator=numerators[0][index]) for index, period in counts.items()}
    return {index: period for index, period in counts.items() if period.record_count}, undated_count


def _group_by_period(slices: Sequence[int | None], sums: Sequence[Any]) -> dict[int, dict[int, Any]]:
    grouped: dict[int, dict[int, Any]] = defaultdict(dict)
    for index, row in zip(slices, sums, strict=True):
        if index is not None:
            grouped[index // SLICES_PER_PERIOD][index % SLICES_PER_PERIOD] = row
    return grouped


def _build_counts(sums_by_slice: Mapping[int, Any], shares: Mapping[LevelValue, float]) -> PeriodCounts:
    extremes = {row[name] for row in sums_by_slice.values() for name in ("min", "max")} - {None}
    counts = PeriodCounts(shares=shares, amount_range=(min(extremes, default=1.0), max(extremes, default=1.0)))
    for index, row in sums_by_slice.items():
        counts.record_counts[index], counts.timeline[index] = row["records"], row["total"]
    return counts


def _count_value_shares(
    frame: DataFrame,
    slice_sql: str,
    level_sql: Sequence[str],
    amounts: Sequence[Amount],
    sums_by_period: Sequence[Mapping[int, Mapping[int, Any]]],
) -> list[_Shares]:
    """The shares are exact: a sample by hash would keep all copies of a bot's repeated row, or none."""
    shares: list[_Shares] = [defaultdict(dict) for _ in amounts]
    if not (level_sql and sums_by_period[0]):
        return shares
    totals = {
        f"_total{index}": [sum(row["magnitude"] for row in period.values()) or 1.0 for period in periods.values()]
        for index, periods in enumerate(sums_by_period)
    }
    totals_frame = from_arrow(frame.sparkSession, pa.table({"_period": list(sums_by_period[0]), **totals}))
    rows = frame.join(F.broadcast(totals_frame), F.expr(f"floor({slice_sql} / {SLICES_PER_PERIOD}) = _period"))
    names = [f"share{index}" for index in range(len(amounts))]
    values = ", ".join(f"substring(string({sql}), 1, {_MAX_VALUE_CHARS})" for sql in level_sql)
    cells = select_sql(
        rows,
        "_period",
        *(f"abs({amount.sql}) / {total} AS {name}" for amount, total, name in zip(amounts, totals, names, strict=True)),
        f"posexplode(array({values}))",
    )
    summed = cells.groupBy("_period", "pos", "col").agg(
        *(F.expr(f"{_build_frequent_share_sql(name)} AS {name}") for name in names)
    )
    table = collect_arrow(summed.where(f"coalesce({', '.join(names)}) IS NOT NULL"))
    for period, level_index, value, *row in zip(*(column.to_pylist() for column in table.columns), strict=True):
        for amount_shares, share in zip(shares, row, strict=True):
            if share is not None:
                amount_shares[period][LevelValue(level_index, value)] = share
    return shares


def _build_frequent_share_sql(column: str) -> str:
    """Sum `column`, or give null for an infrequent value. Rounding removes the effect of the order of addition."""
    share = f"round(least(sum({column}), 1D), 9)"
    minimum = (
        f"IF(count_if({column} > 0) >= {_MIN_VALUE_RECORDS}, {MIN_FREQUENT_VALUE_SHARE}D, {_MIN_RARE_VALUE_SHARE}D)"
    )
    return f"IF({share} >= {minimum}, {share}, NULL)"
