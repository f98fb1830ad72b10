"""States too large for a task, computed by Spark's groupBy. Only histograms and top tuples reach the driver."""

from collections.abc import Iterator
from functools import reduce

import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from tsum_spark.core.generalize.measures import CountHistogram
from tsum_spark.core.generalize.ranking import RankedTuple
from tsum_spark.spark.session import collect_arrow

# Counts that agree in this many leading bits are fetched as their mean, which bounds a histogram's size.
_COUNT_PRECISION_BITS = 14


def merge_histograms(counts: DataFrame) -> Iterator[tuple[int, CountHistogram]]:
    """Build each state's histogram from rows of `state`, `count`, and the number of `tuples` with that count."""
    dropped_bits = f"greatest(length(bin(count)) - {_COUNT_PRECISION_BITS}, 0)"
    band = F.expr(f"shiftleft(shiftright(count, {dropped_bits}), {dropped_bits}) AS band")
    sums = F.expr("sum(count * tuples) AS total"), F.expr("sum(tuples) AS tuples")
    bands = collect_arrow(counts.groupBy("state", band).agg(*sums)).sort_by("band")
    for state in pc.unique(bands["state"]).to_pylist():
        state_bands = bands.filter(pc.field("state") == state)
        totals, tuples = state_bands["total"].to_numpy(), state_bands["tuples"].to_numpy()
        yield state, CountHistogram(totals / tuples if (totals % tuples).any() else totals // tuples, tuples)


def fetch_top_tuples(relations: DataFrame, limit: int, by_dependence: bool) -> Iterator[tuple[int, RankedTuple]]:
    """Compute in Spark what `find_top_tuples` does, for each state of `HierarchicalTable.build_relations`."""
    names = relations.columns[1:-1]

    def join_marginal_sum(tuples: DataFrame, name: str) -> DataFrame:
        sums = relations.groupBy("state", name).sum("count").toDF("marginal_state", "marginal_group", f"sum_{name}")
        condition = F.expr(f"state = marginal_state AND {name} <=> marginal_group")
        return tuples.join(sums, condition).drop("marginal_state", "marginal_group")

    totals = relations.groupBy("state").agg(F.expr("double(sum(count)) AS total"))
    expected = " * ".join(["total", *(f"(sum_{name} / total)" for name in names)])
    tuples = reduce(join_marginal_sum, names, relations.join(totals, "state")).withColumn("expected", F.expr(expected))
    score = F.expr("count * ln(count / expected)" if by_dependence else "count")
    rank = F.row_number().over(Window.partitionBy("state").orderBy(score.desc(), *map(F.asc_nulls_last, names)))
    top_tuples = collect_arrow(tuples.withColumn("rank", rank).where(f"rank <= {limit}"))
    for row in top_tuples.sort_by("rank").to_pylist():
        yield row["state"], RankedTuple(tuple(row[name] for name in names), row["count"], row["expected"])
