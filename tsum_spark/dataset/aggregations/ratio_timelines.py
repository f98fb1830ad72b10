"""One pass that sums a ratio's numerator and denominator by pattern and time."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import functions as F

from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.time_bins import TimeBins
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.pattern_matching import build_first_match_sql
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow


def aggregate_ratio_timelines(dataset: Dataset, filters: Sequence[str], time_column: str, bins: TimeBins) -> FloatArray:
    """Return [group, numerator or denominator, bin], by first match in `filters`. The last group is the rest."""
    amounts = dataset.metric.ratio_amounts
    rows = select_sql(
        dataset.frame,
        f"{build_first_match_sql(((where, index) for index, where in enumerate(filters)), len(filters))} AS grp",
        f"{dataset.get_time_scale(time_column).seconds} - {bins.start}L AS elapsed",
        *(f"{amount.sql} AS {name}" for name, amount in amounts.items()),
    ).where(f"elapsed BETWEEN 0 AND {bins.end - bins.start - 1}")
    grouped = rows.groupBy("grp", F.expr(f"elapsed DIV {bins.size}").alias("bin"))
    table = collect_arrow(grouped.agg(*(F.sum(name).alias(name) for name in amounts)))
    sums = np.zeros((len(filters) + 1, len(amounts), bins.count))
    for index, (name, amount) in enumerate(amounts.items()):
        sums[table["grp"].to_numpy(), index, table["bin"].to_numpy()] = table[name].to_numpy()
        amount.check_total(dataset.frame, sums[:, index].sum())
    return sums
