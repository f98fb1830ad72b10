"""`generalize` on a lattice the size of the paper's largest: against peers, on one core, and simulated on 32."""

import heapq
import logging
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from timing import get_generated_directory, measure_seconds, start_benchmark_session

from tsum_spark import generalize, progress
from tsum_spark.analyses.generalize.options import RelationOptions
from tsum_spark.analyses.generalize.planning import prepare_rollup
from tsum_spark.analyses.generalize.preparation import prepare_rollup_input
from tsum_spark.analyses.generalize.tasks import score_states
from tsum_spark.core.generalize.all_gen import score_task
from tsum_spark.core.generalize.measures import StateScorer
from tsum_spark.core.generalize.plan import plan_tasks
from tsum_spark.results.generalization import Generalization, ScoredState

DUCKDB_STATES, SPARK_STATES = 400, 25
SIMULATED_WORKERS, PAPER_SPEED_UP = 32, 23.0

Hierarchies = dict[str, list[Path]]


class RollupStartHandler(logging.Handler):
    started = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("Rolling"):
            self.started = time.perf_counter()


def main() -> None:
    directory = get_generated_directory("lattice-0", "lattice.py", "OUT")
    hierarchies = {column: sorted(directory.glob(f"{column}-*.csv")) for column in "abc"}
    spark, cores = start_benchmark_session(), len(os.sched_getaffinity(0))
    table = spark.read.parquet(str(directory / "table.parquet"))

    result, first_seconds, _ = time_generalize(table, hierarchies, workers=None)
    print(f"{result.rows:,} rows, {result.state_count:,} states, {result.path_combinations} path combinations")
    print(f"first call in a new session: {first_seconds:.1f} s")
    _, total_seconds, rollup_seconds = time_generalize(table, hierarchies, workers=None)
    print(
        f"{cores} cores: {total_seconds:.1f} s from the files to the ranking, of which roll-up {rollup_seconds:.1f} s"
    )
    with pin_to_one_core(spark):
        serial_result, serial_seconds, serial_rollup_seconds = time_generalize(table, hierarchies, workers=1)
    assert serial_result == result
    print(f"1 core: {serial_seconds:.1f} s, of which roll-up {serial_rollup_seconds:.1f} s")
    print(
        f"{cores} cores against 1: {serial_seconds / total_seconds:.2f}x, "
        f"the roll-up {serial_rollup_seconds / rollup_seconds:.2f}x"
    )

    coded = build_coded_table(directory, hierarchies)
    peers = {
        "DuckDB": (make_duckdb_runner(coded), DUCKDB_STATES),
        "Spark groupBy": (make_spark_runner(spark, coded), SPARK_STATES),
    }
    for name, (run_query, sample_size) in peers.items():
        peer_total_seconds = estimate_peer_seconds(run_query, result, sample_size)
        print(
            f"{name}, scaled from {sample_size} random states: {peer_total_seconds:,.0f} s, "
            f"{peer_total_seconds / total_seconds:.1f}x"
        )
    simulate_cluster(table, hierarchies, cores)


def time_generalize(
    table: DataFrame, hierarchies: Hierarchies, workers: int | None
) -> tuple[Generalization, float, float]:
    handler = RollupStartHandler()
    progress.logger.setLevel(logging.INFO)
    progress.logger.addHandler(handler)
    start = time.perf_counter()
    result = generalize(table, hierarchies, workers=workers)
    end = time.perf_counter()
    progress.logger.removeHandler(handler)
    return result, end - start, end - handler.started


@contextmanager
def pin_to_one_core(spark: SparkSession) -> Iterator[None]:
    """Pin every thread of this process and of the JVM to one core."""
    processes = os.getpid(), spark._jvm.ProcessHandle.current().pid()
    all_cores = os.sched_getaffinity(0)

    def set_affinity(cores: set[int]) -> None:
        for thread in (thread for pid in processes for thread in Path(f"/proc/{pid}/task").iterdir()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)

    set_affinity({min(all_cores)})
    yield
    set_affinity(all_cores)


def build_coded_table(directory: Path, hierarchies: Hierarchies) -> pd.DataFrame:
    """Build the peers' input, outside the timer: a column of integer codes for every level."""
    table = pd.read_parquet(directory / "table.parquet")
    coded = {column: pd.factorize(table[column])[0] for column in hierarchies}
    for column, paths in hierarchies.items():
        for levels in (pd.read_csv(path, index_col=0) for path in paths):
            indexes = levels.index.get_indexer(table[column])
            coded |= {level: pd.factorize(levels[level])[0][indexes] for level in levels}
    return pd.DataFrame(coded).astype("int16")


def make_duckdb_runner(coded: pd.DataFrame) -> Callable[[str], tuple[int, int]]:
    database = duckdb.connect()
    database.from_df(coded).create("coded")
    return lambda query: database.sql(query).fetchall()[0]


def make_spark_runner(spark: SparkSession, coded: pd.DataFrame) -> Callable[[str], tuple[int, int]]:
    path = get_generated_directory("lattice-0", "lattice.py", "OUT").with_name("lattice-0-coded.parquet")
    coded.to_parquet(path, row_group_size=100_000)
    spark.read.parquet(str(path)).createOrReplaceTempView("coded")
    return lambda query: spark.sql(query).collect()[0]


def estimate_peer_seconds(
    run_query: Callable[[str], tuple[int, int]], result: Generalization, sample_size: int
) -> float:
    """Estimate a peer's time for all states from a sample of them. Its variances must agree with `result`."""

    def check(state: ScoredState) -> None:
        levels = ", ".join(level for level in state.levels if level != "ANY") or "()"
        tuples, squares = run_query(
            f"SELECT count(*), sum(n * n) FROM (SELECT count(*) AS n FROM coded GROUP BY {levels})"
        )
        assert tuples == state.tuples
        assert np.isclose((squares / result.rows**2 - 1 / tuples) / (tuples - 1), state.variance, rtol=1e-9, atol=0)

    states = random.Random(0).sample([state for state in result.ranking if state.tuples > 1], sample_size + 3)
    durations = [measure_seconds(partial(check, state)) for state in states][3:]  # the first few warm the peer up
    return sum(durations) / sample_size * result.state_count


def simulate_cluster(table: DataFrame, hierarchies: Hierarchies, cores: int) -> None:
    """Time each task of the plan for SIMULATED_WORKERS, and list-schedule the tasks in order."""
    prepared = prepare_rollup_input(table, RelationOptions(hierarchies=hierarchies))
    with prepare_rollup(prepared) as rollup:
        [(encoded, states)], lattice = rollup.sources, rollup.lattice
    work = partial(score_task, encoded.source, lattice.shape, scorer=StateScorer())
    [serial_task], tasks = (plan_tasks(lattice, states, len(encoded.source), n) for n in (1, SIMULATED_WORKERS))
    serial_seconds, durations = (
        measure_seconds(partial(work, serial_task)),
        [measure_seconds(partial(work, task)) for task in tasks],
    )
    spark_seconds = measure_seconds(
        partial(score_states, table.sparkSession, encoded.source, lattice.shape, tasks, StateScorer())
    )
    overhead = max(spark_seconds * cores - sum(durations), 0) / len(tasks)
    print(
        f"serial All_Gen {serial_seconds:.1f} s; {len(tasks)} tasks, {sum(durations):.1f} s in all, "
        f"the longest {max(durations):.2f} s"
    )
    print(
        f"simulated on {SIMULATED_WORKERS} workers: {serial_seconds / compute_makespan(durations):.1f}x "
        f"(the paper: {PAPER_SPEED_UP})"
    )
    with_overhead = compute_makespan([duration + overhead for duration in durations])
    print(f"with the {overhead * 1000:.0f} ms that Spark adds to each task: {serial_seconds / with_overhead:.1f}x")


def compute_makespan(tasks: list[float]) -> float:
    finish_times = [0.0] * SIMULATED_WORKERS
    for task in tasks:
        heapq.heapreplace(finish_times, finish_times[0] + task)
    return max(finish_times)


if __name__ == "__main__":
    main()
