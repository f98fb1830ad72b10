"""Choosing each state's parent, and assigning the states to tasks."""

import math
from dataclasses import dataclass

import numpy as np

from tsum_spark.core.generalize.lattice import Float64Array, Int64Array, Lattice
from tsum_spark.core.generalize.relation import KEY_BITS

SOURCE_STATE = -1
_TASKS_PER_WORKER = 4  # so that list scheduling can even out the errors of the estimates

# Approximate unit costs. Their ratio decides how tasks are split, and their sum how many workers are used.
_SECONDS_PER_STATE = 60e-6
_SECONDS_PER_TUPLE = 15e-9  # of the parent; about 4 ns if it is summed into a dense array, and 18 ns if it is sorted


@dataclass(frozen=True)
class RollupTask:
    """States in depth-first order, so that only the ancestors of the current state are in memory."""

    states: Int64Array
    parents: Int64Array  # a state of the same task, or SOURCE_STATE
    seconds: float  # estimated


def plan_tasks(
    lattice: Lattice, states: Int64Array, source_tuple_count: int, worker_count: int = 1
) -> list[RollupTask]:
    """Assign each state to one task. Tasks are sorted longest first, for list scheduling.

    The states of a path combination form a tree. Trees too large to balance are split into subtrees, and the trees are
    assigned round-robin.
    """
    parents = _choose_smallest_parents(lattice, states)
    seconds = _estimate_seconds(lattice, parents, source_tuple_count)
    task_count = _TASKS_PER_WORKER * worker_count if worker_count > 1 else 1
    max_seconds = seconds[states].sum() / task_count if task_count > 1 else math.inf
    children: dict[int, list[int]] = {state: [] for state in [SOURCE_STATE, *states.tolist()]}
    for state, parent in zip(states.tolist(), parents[states].tolist(), strict=True):
        children[parent].append(state)
    seconds_by_root = _split_large_trees(children, seconds, max_seconds)
    parents[children[SOURCE_STATE]] = SOURCE_STATE
    roots = sorted(seconds_by_root, key=seconds_by_root.__getitem__, reverse=True)
    orders = [_order_depth_first(children, roots[first::task_count]) for first in range(min(task_count, len(roots)))]
    return [RollupTask(np.array(order), parents[order], float(seconds[order].sum())) for order in orders]


def _choose_smallest_parents(lattice: Lattice, states: Int64Array) -> Int64Array:
    """Choose for each state the smallest of `states` that is in its path combination and finer in one column."""
    is_usable = np.zeros(len(lattice), np.bool_)
    is_usable[states] = True
    is_usable &= lattice.cell_counts < 2 ** (KEY_BITS - 1)
    parents = np.full(len(lattice), SOURCE_STATE)
    parent_cells = np.full(len(lattice), np.inf)
    for axis_index, axis in enumerate(lattice.axes):
        stride = math.prod(lattice.shape[axis_index + 1 :])
        states_by_level = [states[lattice.levels[states, axis_index] == level] for level in range(len(axis.sizes))]
        is_same_path = axis.first_path_indices[:, None] == axis.first_path_indices
        for finer, level in np.argwhere(np.triu(is_same_path, 1)):
            children = states_by_level[level]
            candidates = children - (level - finer) * stride
            is_smaller = is_usable[candidates] & (lattice.cell_counts[candidates] < parent_cells[children])
            parents[children[is_smaller]] = candidates[is_smaller]
            parent_cells[children[is_smaller]] = lattice.cell_counts[candidates[is_smaller]]
    return parents


def _estimate_seconds(lattice: Lattice, parents: Int64Array, source_tuple_count: int) -> Float64Array:
    cells = lattice.cell_counts
    tuples = cells * source_tuple_count / (cells + source_tuple_count)
    input_tuples = np.where(parents == SOURCE_STATE, source_tuple_count, tuples[parents])
    return _SECONDS_PER_STATE + input_tuples * _SECONDS_PER_TUPLE


def _split_large_trees(children: dict[int, list[int]], seconds: Float64Array, max_seconds: float) -> dict[int, float]:
    """Reparent subtrees to the source until no tree exceeds `max_seconds`. Return the seconds of each root."""
    subtree_seconds = seconds.tolist()
    # A state's index is higher than its parent's, so this order is bottom-up.
    for state in sorted(children.keys() - {SOURCE_STATE}, reverse=True):
        subtrees = children[state]
        subtree_seconds[state] += sum(subtree_seconds[child] for child in subtrees)
        while subtree_seconds[state] > max_seconds and subtrees:
            heaviest = max(subtrees, key=subtree_seconds.__getitem__)
            subtrees.remove(heaviest)
            children[SOURCE_STATE].append(heaviest)
            subtree_seconds[state] -= subtree_seconds[heaviest]
    return {root: subtree_seconds[root] for root in children[SOURCE_STATE]}


def _order_depth_first(children: dict[int, list[int]], roots: list[int]) -> list[int]:
    order, stack = [], list(roots)
    while stack:
        order.append(stack.pop())
        stack += children[order[-1]]
    return order
