"""Generalized relations on integer codes, and their roll-up to coarser levels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsum_spark.core.generalize.lattice import Int64Array, LevelIndices

KEY_BITS = 63
# Summing into a dense array is faster than sorting, up to about this many cells per tuple.
_MAX_DENSE_CELLS_PER_TUPLE = 4


@dataclass(frozen=True)
class Grouping:
    """A level of a column: for each source code, its group in `range(size)`."""

    groups: NDArray[np.integer[Any]]
    size: int


@dataclass(frozen=True)
class Relation:
    """Tuples sorted by key. A key holds the groups as mixed-radix digits, with radices `sizes`. No count is 0."""

    keys: Int64Array
    counts: Int64Array
    sizes: tuple[int, ...]

    def roll_up(self, axis: int, grouping: Grouping) -> "Relation":
        """Merge the groups of the column `axis` by `grouping`."""
        size, stride = self.sizes[axis], math.prod(self.sizes[axis + 1 :])
        leading_digits = self.keys // stride if stride > 1 else self.keys
        key_deltas = (grouping.groups - np.arange(size)) * stride
        prefix_values = leading_digits // size
        keys = key_deltas.take(leading_digits - prefix_values * size, mode="wrap")
        prefix_values *= (size - grouping.size) * stride
        keys -= prefix_values
        keys += self.keys
        sizes = (*self.sizes[:axis], grouping.size, *self.sizes[axis + 1 :])
        return Relation(*_sum_by_key(keys, self.counts, math.prod(sizes)), sizes)


@dataclass(frozen=True)
class SourceRelation:
    """The input relation of a task. Counts are positive integers, so their sums are exact in any order."""

    codes: tuple[NDArray[np.integer[Any]], ...]  # for each column, each tuple's code
    counts: NDArray[np.integer[Any]]
    groupings: tuple[Mapping[int, Grouping], ...]  # for each column, its reachable levels

    def __len__(self) -> int:
        return len(self.counts)

    def build_grouping(self, axis: int, finer: int, coarser: int) -> Grouping:
        """Express the level `coarser` as a grouping of the groups of the level `finer`."""
        finer_grouping, coarser_grouping = self.groupings[axis][finer], self.groupings[axis][coarser]
        groups = np.empty(finer_grouping.size, np.int64)
        groups[finer_grouping.groups] = coarser_grouping.groups
        return Grouping(groups, coarser_grouping.size)

    def roll_up(self, levels: LevelIndices) -> Relation:
        """Roll up to `levels`. If the groups overflow KEY_BITS, the keys are ranks and cannot be rolled up further."""
        keys, key_space = self._encode_keys(levels)
        sizes = tuple(groupings[level].size for groupings, level in zip(self.groupings, levels, strict=True))
        return Relation(*_sum_by_key(keys, self.counts.astype(np.int64), key_space), sizes)

    def decode_keys(self, levels: LevelIndices, relation: Relation) -> list[Int64Array]:
        """Return, for each column, the group of each tuple of `relation`."""
        if math.prod(relation.sizes) < 2**KEY_BITS:
            return list(np.unravel_index(relation.keys, relation.sizes))
        _, first_rows = np.unique(self._encode_keys(levels)[0], return_index=True)
        columns = zip(self.groupings, levels, self.codes, strict=True)
        return [groupings[level].groups[codes[first_rows]].astype(np.int64) for groupings, level, codes in columns]

    def _encode_keys(self, levels: LevelIndices) -> tuple[Int64Array, int]:
        keys, key_space = np.zeros(len(self), np.int64), 1
        for groupings, level, codes in zip(self.groupings, levels, self.codes, strict=True):
            grouping = groupings[level]
            if key_space * grouping.size >= 2**KEY_BITS:
                distinct, keys = np.unique(keys, return_inverse=True)
                key_space = len(distinct)
            if grouping.size > 1:
                keys *= grouping.size
                keys += grouping.groups.take(codes)
                key_space *= grouping.size
        return keys, key_space


def _sum_by_key(keys: Int64Array, counts: Int64Array, key_space: int) -> tuple[Int64Array, Int64Array]:
    """Sum the counts of equal keys, which are in `range(key_space)`. This overwrites `keys`."""
    if key_space <= _MAX_DENSE_CELLS_PER_TUPLE * len(keys):
        cells = np.zeros(key_space, np.int64)
        np.add.at(cells, keys, counts)
        keys = np.flatnonzero(cells != 0)
        return keys, cells.take(keys, mode="wrap")
    keys, counts = _sort_by_key(keys, counts, key_space)
    is_last = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_last[:-1])
    ends = np.flatnonzero(is_last)
    cumulative_counts = counts.cumsum(out=counts).take(ends, mode="wrap")
    sums = cumulative_counts.copy()
    sums[1:] -= cumulative_counts[:-1]
    return keys.take(ends, mode="wrap"), sums


def _sort_by_key(keys: Int64Array, counts: Int64Array, key_space: int) -> tuple[Int64Array, Int64Array]:
    count_bits = int(counts.max(initial=0)).bit_length()
    if key_space.bit_length() + count_bits > KEY_BITS:
        order = keys.argsort()
        return keys[order], counts[order]
    # Each count is packed into the low bits of its key, as `sort` is several times faster than `argsort`.
    keys <<= count_bits
    keys |= counts
    keys.sort()
    counts = keys & (2**count_bits - 1)
    keys >>= count_bits
    return keys, counts
