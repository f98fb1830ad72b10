"""Choosing the shard keys and smaller source relations for a table that exceeds one task's memory."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from tsum_spark.core.arrays import BoolArray
from tsum_spark.core.generalize.lattice import Int64Array, Lattice

# Sharding the table, or fetching a source, costs as much as a few groupBys.
_MIN_STATES_PER_SOURCE = 3


def choose_shard_keys(
    lattice: Lattice, pending_states: Int64Array, large_states: Int64Array, balanced_keys: Int64Array
) -> dict[int, Int64Array]:
    """Greedily choose keys among `balanced_keys`, each with the finer pending states, while enough are large.

    Rows in different tuples of a state are in different tuples of every finer state. So a table that is partitioned by
    the tuples of a key can be rolled up one shard at a time.
    """
    keys = balanced_keys[np.argsort(-lattice.cell_counts[balanced_keys], kind="stable")]
    closures = [axis.reachability.T for axis in lattice.axes]
    return dict(_cover_states(lattice, closures, keys, pending_states, large_states))


def choose_sources(
    lattice: Lattice, pending_states: Int64Array, small_states: Int64Array, max_sources: int
) -> dict[int, Int64Array]:
    """Greedily choose up to `max_sources` of `small_states`, each with the pending states that it rolls up to."""
    sources = small_states[np.argsort(lattice.cell_counts[small_states], kind="stable")]
    closures = [axis.reachability for axis in lattice.axes]
    return dict(islice(_cover_states(lattice, closures, sources, pending_states, pending_states), max_sources))


def _cover_states(
    lattice: Lattice, closures: Sequence[BoolArray], candidates: Int64Array, pending: Int64Array, counted: Int64Array
) -> Iterator[tuple[int, Int64Array]]:
    """Greedy set cover: yield the first candidate that covers most of `counted`, with the `pending` that it covers.

    Each axis has a closure, indexed as `[the candidate's level, a covered level]`.
    """
    is_pending, is_counted = (np.isin(np.arange(len(lattice)), states) for states in (pending, counted))
    while len(candidates):
        covered_counts = (is_pending & is_counted).reshape(lattice.shape).astype(np.int64)
        for closure in closures:
            covered_counts = np.tensordot(covered_counts, closure, axes=(0, 1))
        best = int(candidates[covered_counts.ravel()[candidates].argmax()])
        if covered_counts.flat[best] < _MIN_STATES_PER_SOURCE:
            return
        level_masks = [closure[level] for closure, level in zip(closures, lattice.levels[best], strict=True)]
        covered = np.flatnonzero(is_pending & lattice.look_up_levels(level_masks).all(axis=0))
        is_pending[covered] = False
        yield best, covered
