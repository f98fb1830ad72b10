"""The generalization state space. A state has one level of each column, and is identified by its flat index."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Int64Array: TypeAlias = NDArray[np.int64]
Float64Array: TypeAlias = NDArray[np.float64]
LevelIndices: TypeAlias = Sequence[int]


@dataclass(frozen=True)
class LatticeAxis:
    """One column's graph. Level 0 is the base level, the last is ANY, and every edge leads to a higher index."""

    sizes: tuple[int, ...]  # the number of non-empty groups at each level
    edges: tuple[tuple[int, int], ...]

    @property
    def top_level(self) -> int:
        return len(self.sizes) - 1

    @cached_property
    def paths(self) -> list[tuple[int, ...]]:
        return list(self._generate_paths(0))

    @cached_property
    def reachability(self) -> NDArray[np.bool_]:
        """The reflexive transitive closure of `edges`, indexed as `[finer, coarser]`."""
        closure = np.eye(len(self.sizes), dtype=np.bool_)
        for finer, coarser in sorted(self.edges, reverse=True):
            closure[finer] |= closure[coarser]
        return closure

    @cached_property
    def first_path_indices(self) -> Int64Array:
        """The index of the first path through each level."""
        path_indices = np.zeros(len(self.sizes), np.int64)
        for index, path in reversed(list(enumerate(self.paths))):
            path_indices[list(path)] = index
        return path_indices

    @cached_property
    def canonical_levels(self) -> Int64Array:
        """For each level, the representative of the levels that partition this table's rows identically.

        A level with as many groups as a finer one is equivalent to it: in one day's log, hour of day equals hour.
        """
        sizes = np.array(self.sizes)
        finest_equivalents = np.argmax(self.reachability & (sizes[:, None] == sizes), axis=0)
        return np.where(sizes <= 1, self.top_level, finest_equivalents)

    def _generate_paths(self, level: int) -> Iterator[tuple[int, ...]]:
        if level == self.top_level:
            yield (level,)
        for finer, coarser in sorted(self.edges):
            if finer == level:
                yield from ((level, *rest) for rest in self._generate_paths(coarser))


@dataclass(frozen=True)
class Lattice:
    axes: tuple[LatticeAxis, ...]

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.sizes) for axis in self.axes)

    @property
    def path_combinations(self) -> int:
        return math.prod(len(axis.paths) for axis in self.axes)

    @cached_property
    def levels(self) -> Int64Array:
        """The level indices, as `[state, axis]`."""
        return np.stack(np.unravel_index(np.arange(len(self)), self.shape), axis=1)

    @cached_property
    def sizes(self) -> Int64Array:
        """The numbers of groups, as `[axis, state]`."""
        return self.look_up_levels([axis.sizes for axis in self.axes])

    @cached_property
    def cell_counts(self) -> Float64Array:
        """The number of possible tuples of each state."""
        return np.asarray(self.sizes.prod(axis=0, dtype=np.float64))

    @property
    def grouped_columns(self) -> NDArray[np.bool_]:
        """Whether a column is below ANY, as `[state, axis]`."""
        return np.asarray(self.levels != [axis.top_level for axis in self.axes])

    @property
    def used_column_counts(self) -> Int64Array:
        """The number of columns below ANY in each state."""
        return np.asarray(self.grouped_columns.sum(axis=1))

    @cached_property
    def canonical_states(self) -> Int64Array:
        """For each state, the representative that is computed for all states with the same tuples."""
        return self.to_state_indices(self.look_up_levels([axis.canonical_levels for axis in self.axes]).T)

    def to_state_indices(self, levels: Int64Array) -> Int64Array:
        return np.asarray(np.ravel_multi_index(tuple(levels.T), self.shape))

    def look_up_levels(self, tables: Sequence[Sequence[int] | NDArray[np.generic]]) -> NDArray[np.int64]:
        """Map every state's levels through one lookup table for each axis. The result is `[axis, state]`."""
        return np.stack([np.asarray(table)[levels] for table, levels in zip(tables, self.levels.T, strict=True)])
