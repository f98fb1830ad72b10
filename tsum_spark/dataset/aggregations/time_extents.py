"""The passes that measure which times a table, or each of its partitions, covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from pyspark.sql import functions as F

from tsum_spark.core.search.time_bins import SECONDS_PER_DAY, from_seconds, to_seconds
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.hierarchy.scales import TimeScale
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow
from tsum_spark.spark.sql import quote_identifier

# Times outside this range are placeholders, such as epoch 0 or 9999-12-31, and say nothing about a partition's offset.
_MIN_SECONDS, _MAX_SECONDS = to_seconds(datetime(1971, 1, 1)), to_seconds(datetime(2100, 1, 1))


@dataclass(frozen=True)
class TimeExtent:
    """Of one column's readable times, in wall-clock seconds since 1970."""

    row_count: int
    first: int
    last: int
    has_time_of_day: bool


def measure_time_extents(dataset: Dataset, scales: Mapping[str, TimeScale]) -> dict[str, TimeExtent]:
    """Measure each column that has a readable time, in one pass."""
    times = select_sql(dataset.frame, *(f"{scale.seconds} AS t{index}" for index, scale in enumerate(scales.values())))
    aggregates = [
        f"array(count({name}), min({name}), max({name}), max(pmod({name}, {SECONDS_PER_DAY})))"
        for name in times.columns
    ]
    statistics = [column[0].as_py() for column in collect_arrow(times.selectExpr(*aggregates)).columns]
    return {
        name: TimeExtent(row_count, first, last, bool(max_time_of_day))
        for name, (row_count, first, last, max_time_of_day) in zip(scales, statistics, strict=True)
        if row_count
    }


def measure_partition_extents(
    dataset: Dataset, time_column: str, keys: Sequence[str]
) -> list[tuple[dict[str, str | None], datetime, datetime]]:
    """Return the values of `keys`, the first time and the last time, for each partition that has a plausible time."""
    any_seconds = dataset.get_time_scale(time_column).seconds
    seconds = f"IF({any_seconds} BETWEEN {_MIN_SECONDS} AND {_MAX_SECONDS}, {any_seconds}, NULL)"
    partitions = dataset.frame.groupBy(*(F.expr(f"string({quote_identifier(key)})") for key in keys))
    extents = collect_arrow(partitions.agg(F.expr(f"min({seconds})"), F.expr(f"max({seconds})")))
    return [
        (dict(zip(keys, values, strict=True)), from_seconds(first), from_seconds(last))
        for *values, first, last in zip(*(column.to_pylist() for column in extents.columns), strict=True)
        if first is not None
    ]
