"""Executing a roll-up: in NumPy, from a source relation or shard by shard, and otherwise by Spark's groupBy."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tsum_spark.analyses.generalize.large_states import fetch_top_tuples, merge_histograms
from tsum_spark.analyses.generalize.level_table import SHARD_COLUMN, HierarchicalTable, union_frames
from tsum_spark.analyses.generalize.tasks import ArrowColumns, map_batches, plan_worker_tasks, run_tasks, score_states
from tsum_spark.core.generalize.encoding import EncodedRelation, ReachableLevels, split_shards
from tsum_spark.core.generalize.lattice import Int64Array, Lattice
from tsum_spark.core.generalize.measures import StateScorer, StateStatistics
from tsum_spark.core.generalize.plan import RollupTask
from tsum_spark.core.generalize.ranking import RankedTuple, find_top_tuples
from tsum_spark.progress import log_step

# A pass shuffles a copy of the table for each of its states.
_STATES_PER_PASS = 16
_HISTOGRAM_SCHEMA = pa.schema(dict.fromkeys(["state", "count", "tuples"], pa.int64()))


@dataclass(frozen=True)
class ShardedTask:
    """The rows from `build_shard_rows`, and the task to run on each shard."""

    rows: DataFrame
    reachable_levels: ReachableLevels
    task: RollupTask

    def map_shards(
        self, generate_batches: Callable[..., Iterable[ArrowColumns]], shape: tuple[int, ...], schema: pa.Schema
    ) -> DataFrame:
        """Apply `generate_batches`, a method of `EncodedRelation`, to each shard on the executors."""
        levels, task = self.reachable_levels, self.task  # `self` holds a DataFrame, which cannot be pickled

        def process_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[ArrowColumns]:
            for shard in split_shards(batches, SHARD_COLUMN):
                yield from generate_batches(EncodedRelation.encode(shard, levels), shape, task)

        return map_batches(self.rows, process_batches, schema)


@dataclass(frozen=True)
class RollupPlan:
    table: HierarchicalTable
    lattice: Lattice
    worker_count: int | None
    sources: list[tuple[EncodedRelation, Int64Array]]  # each with the states that are rolled up from it
    sharded_tasks: list[ShardedTask] = field(default_factory=list)
    group_by_states: Int64Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def compute_statistics(self, scorer: StateScorer) -> StateStatistics:
        """Return a record for every state of the lattice. A non-canonical state gets that of its canonical state."""
        spark, shape = self.table.frame.sparkSession, self.lattice.shape
        parts = [
            score_states(spark, encoded.source, shape, tasks, scorer) for encoded, tasks in self._plan_source_tasks()
        ]
        passes = [
            task.map_shards(EncodedRelation.generate_histogram_batches, shape, _HISTOGRAM_SCHEMA)
            for task in self.sharded_tasks
        ]
        passes += [
            relations.selectExpr("state", "count", "1L AS tuples")
            for relations in self._run_group_by(self.group_by_states)
        ]
        for number, counts in enumerate(passes, 1):
            log_step(f"Computing the states that are too large for one task, pass {number} of {len(passes)}")
            parts.append(scorer.compute_statistics(merge_histograms(counts)))
        statistics = np.concatenate(parts)
        statistics = statistics[statistics["state"].argsort()]
        return statistics[statistics["state"].searchsorted(self.lattice.canonical_states)]

    def find_top_tuples(self, states: list[int], limit: int, by_dependence: bool) -> dict[int, list[RankedTuple]]:
        tuples_by_state: dict[int, list[RankedTuple]] = {}
        for state in states:
            levels = self.lattice.levels[state].tolist()
            encoded = next((encoded for encoded, _ in self.sources if encoded.can_reach(levels)), None)
            tuples_by_state[state] = find_top_tuples(encoded, levels, limit, by_dependence) if encoded else []
        for relations in self._run_group_by(np.array([state for state in states if not tuples_by_state[state]])):
            log_step("Finding the top tuples of large states")
            for state, top_tuple in fetch_top_tuples(relations, limit, by_dependence):
                tuples_by_state[state].append(top_tuple)
        return tuples_by_state

    def build_relations(self) -> DataFrame:
        """Return the tuples of the planned states: `state`, the table's `group_names` as strings, and `count`."""
        groups, shape = dict.fromkeys(self.table.group_names, pa.string()), self.lattice.shape
        schema = pa.schema({"state": pa.int64(), **groups, "count": pa.int64()})
        parts = [
            run_tasks(self.table.frame.sparkSession, tasks, partial(encoded.generate_relation_batches, shape), schema)
            for encoded, tasks in self._plan_source_tasks()
        ]
        parts += [
            task.map_shards(EncodedRelation.generate_relation_batches, shape, schema) for task in self.sharded_tasks
        ]
        parts += self._run_group_by(self.group_by_states)
        return union_frames(parts)

    def _plan_source_tasks(self) -> Iterator[tuple[EncodedRelation, list[RollupTask]]]:
        spark = self.table.frame.sparkSession
        for encoded, states in self.sources:
            log_step(f"Rolling {len(encoded.source):,} tuples up to {len(states):,} states")
            yield encoded, plan_worker_tasks(spark, self.lattice, states, encoded.source, self.worker_count)

    def _run_group_by(self, states: Int64Array) -> Iterator[DataFrame]:
        for start in range(0, len(states), _STATES_PER_PASS):
            batch = states[start : start + _STATES_PER_PASS].tolist()
            yield self.table.build_relations({state: self.lattice.levels[state].tolist() for state in batch})
