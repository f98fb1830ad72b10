"""`summarize` against one scan, and against Local-Expansion with one groupBy for each step.

python scripts/bench/summarize_speed.py [--seed N] [--runs N] [--peer]
"""

import argparse
import math
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from timing import LARGE_ROWS, get_large_case, measure_seconds, print_scan_ratio, start_benchmark_session

from tsum_spark import summarize


def run_stepwise_local_expansion(table: DataFrame, max_patterns: int = 10) -> list[dict[str, str]]:
    """Run the paper's algorithm directly on Spark: cache the table, and count each step with a groupBy."""
    table = table.select([F.col(name).cast("string") for name in table.columns]).cache()
    distinct = dict(_unpivot_columns(table, table.columns).distinct().groupBy("column").count().collect())
    widths = {name: math.ceil(math.log2(values)) for name, values in distinct.items()}
    residue, patterns = table, []
    while len(patterns) < max_patterns and (pattern := _expand_pattern(residue, widths)):
        patterns.append(pattern)
        residue = residue.where(~_build_predicate(pattern))
    table.unpersist()
    return patterns


def _expand_pattern(residue: DataFrame, widths: dict[str, int]) -> dict[str, str]:
    pattern: dict[str, str] = {}
    best = 0
    while free_columns := [name for name in widths if name not in pattern]:
        counts = (
            _unpivot_columns(residue.where(_build_predicate(pattern)), free_columns).groupBy("column", "value").count()
        )
        # Within a column the most frequent value has the highest saving.
        modes = counts.groupBy("column").agg(F.max(F.struct("count", "value"))).collect()
        size = sum(widths[name] for name in pattern)
        steps = [
            ((rows - 1) * (size + widths[name]) - len(widths) - 2 * math.ceil(math.log2(rows + 2)), name, value)
            for name, (rows, value) in modes
        ]
        if not steps or max(steps)[0] <= best:
            break
        best, name, pattern[name] = max(steps)
    return pattern


def _unpivot_columns(table: DataFrame, names: list[str]) -> DataFrame:
    return table.select(F.inline(F.array([F.struct(F.lit(n).alias("column"), F.col(n).alias("value")) for n in names])))


def _build_predicate(pattern: dict[str, str]) -> Column:
    return reduce(Column.__and__, (F.col(name).eqNullSafe(value) for name, value in pattern.items()), F.lit(True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=1, help="take the fastest of this many runs on 10M rows")
    parser.add_argument("--peer", action="store_true", help="also time a groupBy for each step, which takes minutes")
    arguments = parser.parse_args()
    print_scan_ratio(summarize, ["window"], arguments.seed, arguments.runs)
    if arguments.peer:
        table = start_benchmark_session().read.parquet(str(get_large_case(LARGE_ROWS, arguments.seed) / "window"))
        # The peer has no levels, so it is given the hour in place of the time.
        hourly = table.withColumn("click_time", F.hour("click_time"))
        print(f"A groupBy for each step {measure_seconds(lambda: run_stepwise_local_expansion(hourly)):6.1f} s")


if __name__ == "__main__":
    main()
