"""Choosing how each state is computed, so that the driver and every task hold a bounded relation."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.analyses.generalize.fetch import build_shard_rows, count_groups, fetch_source
from tsum_spark.analyses.generalize.preparation import RollupInput
from tsum_spark.analyses.generalize.rollup import RollupPlan, ShardedTask
from tsum_spark.core.generalize.lattice import Int64Array, Lattice
from tsum_spark.core.generalize.partitioning import choose_shard_keys, choose_sources
from tsum_spark.core.generalize.plan import plan_tasks
from tsum_spark.progress import log_step
from tsum_spark.spark.session import cache_temporarily, collect_arrow

_BYTES_PER_TUPLE = 64  # wider tuples lower the number that a task may hold
_MAX_SOURCES = 8
_SHARD_LOAD_FACTOR = 0.25  # of a task's capacity, as hashing makes some shards several times the mean size
_SAMPLE_ROWS = 50_000


@contextmanager
def prepare_rollup(prepared: RollupInput, requested_states: Int64Array | None = None) -> Iterator[RollupPlan]:
    """Plan the computation of `requested_states`, by default all canonical states. Caches last for the block."""
    table, size = prepared.table, prepared.size
    dictionaries = [table.build_dictionary(axis) for axis in range(len(table.graphs))]
    with ExitStack() as caches:
        if _compute_task_load(prepared, size.tuple_count, size.distinct_counts) <= 1:
            log_step("Grouping the rows")
            all_levels = [range(len(graph.levels) + 1) for graph in table.graphs]
            estimated_bytes = size.estimate_bytes(size.tuple_count, size.distinct_counts)
            finest = fetch_source(table, dictionaries, all_levels, estimated_bytes)
            lattice = table.build_lattice([[len(text) for text in labels.values()] for labels in finest.labels])
            states = _select_states(lattice, requested_states)
            yield RollupPlan(table, lattice, prepared.options.workers, [(finest, states)])
        else:
            log_step("Counting each level's groups")
            dictionaries = [caches.enter_context(cache_temporarily(dictionary)) for dictionary in dictionaries]
            lattice = table.build_lattice(count_groups(dictionaries))
            yield _plan_large_table(prepared, dictionaries, lattice, _select_states(lattice, requested_states))


def _select_states(lattice: Lattice, requested_states: Int64Array | None) -> Int64Array:
    return np.unique(lattice.canonical_states if requested_states is None else requested_states)


def _compute_task_load(prepared: RollupInput, tuple_count: Any, group_counts: Sequence[Any]) -> Any:
    """Return the size of a relation as a multiple of one task's capacity. Arrays of counts give an array."""
    estimated_bytes = prepared.size.estimate_bytes(tuple_count, group_counts)
    return np.maximum(tuple_count, estimated_bytes / _BYTES_PER_TUPLE) / prepared.options.max_tuples


def _plan_large_table(
    prepared: RollupInput, dictionaries: list[DataFrame], lattice: Lattice, states: Int64Array
) -> RollupPlan:
    table, size = prepared.table, prepared.size
    fits_in_task = _compute_task_load(prepared, lattice.cell_counts, list(lattice.sizes)) <= 1
    shard_count = math.ceil(
        _compute_task_load(prepared, size.row_count, list(lattice.sizes[:, 0])) / _SHARD_LOAD_FACTOR
    )
    keys = _find_balanced_shard_keys(prepared, lattice, shard_count)

    sharded_tasks = []
    for key, covered_states in choose_shard_keys(lattice, states, np.flatnonzero(~fits_in_task), keys).items():
        key_axis = int(lattice.grouped_columns[key].argmax())
        reachable_levels = [np.union1d([0], levels).tolist() for levels in lattice.levels[covered_states].T]
        key_level = int(lattice.levels[key, key_axis])
        rows = build_shard_rows(table, dictionaries, reachable_levels, (key_axis, key_level), shard_count)
        [task] = plan_tasks(lattice, covered_states, size.row_count // shard_count + 1)
        sharded_tasks.append(ShardedTask(rows, reachable_levels, task))
        states = np.setdiff1d(states, covered_states)

    sources = []
    for root, covered_states in choose_sources(lattice, states, np.flatnonzero(fits_in_task), _MAX_SOURCES).items():
        log_step(f"Grouping the rows for {len(covered_states):,} of the smaller states")
        root_levels = zip(lattice.axes, lattice.levels[root], strict=True)
        reachable_levels = [np.flatnonzero(axis.reachability[level]).tolist() for axis, level in root_levels]
        estimated_bytes = size.estimate_bytes(lattice.cell_counts[root], list(lattice.sizes[:, root]))
        sources.append((fetch_source(table, dictionaries, reachable_levels, estimated_bytes), covered_states))
        states = np.setdiff1d(states, covered_states)
    return RollupPlan(table, lattice, prepared.options.workers, sources, sharded_tasks, states)


def _find_balanced_shard_keys(prepared: RollupInput, lattice: Lattice, shard_count: int) -> Int64Array:
    """Return the one-column states whose largest group, estimated on a sample, fits in a shard."""
    keys = np.flatnonzero(lattice.used_column_counts == 1)
    sample = prepared.table.frame.sample(fraction=min(_SAMPLE_ROWS / prepared.size.row_count, 1.0), seed=0)
    levels = dict(zip(keys.tolist(), lattice.levels[keys].tolist(), strict=True))
    groups = replace(prepared.table, frame=sample, count_sql="1L").build_relations(levels)
    shares = groups.groupBy("state").agg(F.expr("max(count) / sum(count) AS max_share"))
    return np.sort(collect_arrow(shares.where(f"max_share * {shard_count} <= 1"))["state"].to_numpy())
