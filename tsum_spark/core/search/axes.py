"""Axes, which are the coded views of a column that a search can cut, and terms, which select codes on one axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray

_RANGE_GRID_CELL_COUNTS = (6, 24, 96)  # of a day: four hours, an hour and a quarter of an hour
_PREFIX_LENGTHS = {32: (8, 16, 20, 24), 64: (24, 32, 40, 48, 56, 64)}  # those in which addresses are allocated


@dataclass(frozen=True, eq=False)
class SearchAxis:
    """Each row's code, below `size`. Code 0 is for rows that no condition on this axis can select."""

    column: str
    codes: IntArray
    size: int


@dataclass(frozen=True, eq=False)
class ValueAxis(SearchAxis):
    """A column's own values, or one level of its hierarchy."""

    is_host: bool = False  # the values are whole addresses, which the column's prefix axes generalize
    is_visitor_id: bool = False  # the column's name says that it identifies visitors


@dataclass(frozen=True, eq=False)
class RangeAxis(SearchAxis):
    """Consecutive bins of times or numbers."""

    edge_bits: FloatArray  # description bits of each code's lower edge, and of the end; round edges cost less
    circular: bool = False


@dataclass(frozen=True, eq=False)
class PrefixAxis(SearchAxis):
    """Addresses of `width` bits. Code 1 is the first of the sorted `addresses`."""

    addresses: NDArray[np.uint64]
    width: int

    def find_common_prefix(self, low: int, high: int) -> tuple[int, int]:
        """Return the first address and the length of the longest prefix that holds the codes in [low, high)."""
        first, last = int(self.addresses[low - 1]), int(self.addresses[high - 2])
        host_bits = (first ^ last).bit_length()
        return first >> host_bits << host_bits, self.width - host_bits

    def find_enclosing_prefixes(self, code: int) -> tuple[IntArray, IntArray]:
        """Return the first code and the exclusive end of every prefix that holds `code`, the longest prefix first."""
        # No registry allocates more than the shortest of `_PREFIX_LENGTHS`, so a shorter prefix describes nothing.
        address, host_bit_counts = int(self.addresses[code - 1]), range(self.width - _PREFIX_LENGTHS[self.width][0] + 1)
        firsts = np.array([address >> host_bits << host_bits for host_bits in host_bit_counts], np.uint64)
        lasts = np.array([address | (1 << host_bits) - 1 for host_bits in host_bit_counts], np.uint64)
        return self.addresses.searchsorted(firsts) + 1, self.addresses.searchsorted(lasts, "right") + 1


@dataclass(frozen=True)
class ValueTerm:
    axis: int
    codes: tuple[int, ...]

    def match_codes(self, codes: IntArray) -> BoolArray:
        is_match: BoolArray = codes == self.codes[0] if len(self.codes) == 1 else np.isin(codes, self.codes)
        return is_match


@dataclass(frozen=True)
class RangeTerm:
    """From `low`, and up to but excluding `high`. On a circular axis, a `high` below `low` wraps."""

    axis: int
    low: int
    high: int

    def match_codes(self, codes: IntArray) -> BoolArray:
        if self.low < self.high:
            return (codes >= self.low) & (codes < self.high)
        return (codes >= self.low) | ((codes < self.high) & (codes > 0))


Term: TypeAlias = ValueTerm | RangeTerm
Conjunction: TypeAlias = tuple[Term, ...]  # a pattern: at most one term for each column, in the order of the axes


def is_value_set(term: Term) -> bool:
    return isinstance(term, ValueTerm) and len(term.codes) > 1


def add_terms(pattern: Conjunction, *terms: Term) -> Conjunction:
    return tuple(sorted((*pattern, *terms), key=lambda term: term.axis))


def remove_term(pattern: Conjunction, term: Term) -> Conjunction:
    return tuple(other for other in pattern if other != term)


@dataclass(frozen=True, eq=False)
class AxisGrid:
    """A fixed partition of an axis, where searches start and where drift is measured. Cell 0 is code 0."""

    index: int
    axis: SearchAxis
    starts: IntArray | None = None  # each cell's first code, and the end; None if each code is a cell

    @property
    def size(self) -> int:
        return self.axis.size if self.starts is None else len(self.starts) - 1

    @cached_property
    def codes(self) -> IntArray:
        if self.starts is None:
            return self.axis.codes
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.starts))[self.axis.codes]

    def make_term(self, cell: int) -> Term:
        if self.starts is None:
            return ValueTerm(self.index, (int(cell),))
        return RangeTerm(self.index, int(self.starts[cell]), int(self.starts[cell + 1]))

    def compute_width_mismatch(self, term: Term) -> float:
        """Return the absolute log ratio of the term's width to that of the cell in which it starts."""
        if self.starts is None or isinstance(term, ValueTerm):
            return 0.0
        cell = self.starts.searchsorted(term.low, "right")
        width = (term.high - term.low) % self.axis.size
        return abs(float(np.log(width / (self.starts[cell] - self.starts[cell - 1]))))


def build_grids(index: int, axis: SearchAxis) -> list[AxisGrid]:
    """Return the grids of `axis`, from the coarsest to the finest."""
    if isinstance(axis, PrefixAxis):
        prefixes = (axis.addresses >> np.uint64(axis.width - length) for length in _PREFIX_LENGTHS[axis.width])
        cuts = [np.flatnonzero(prefix[1:] != prefix[:-1]) + 2 for prefix in prefixes]
    elif isinstance(axis, RangeAxis):
        cuts = [np.linspace(1, axis.size, cells + 1).astype(np.int64) for cells in _RANGE_GRID_CELL_COUNTS]
    else:
        return [AxisGrid(index, axis)]
    starts = (np.union1d([0, 1, axis.size], grid_cuts) for grid_cuts in cuts)
    return [AxisGrid(index, axis, edges) for edges in {len(edges): edges for edges in starts}.values()]


def hash_rows(axes: Sequence[SearchAxis]) -> IntArray:
    """A hash of each row's codes."""
    hashes = np.zeros(len(axes[0].codes), np.uint64)
    for axis in axes:
        hashes = (hashes + axis.codes.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return np.asarray(hashes >> np.uint64(1), np.int64)


def compute_edge_bits(roundness: IntArray) -> FloatArray:
    """Naming an edge costs as much as picking it from all that are at least as round. The two ends are roundest."""
    roundness = roundness.copy()
    roundness[[0, -1]] = roundness.max() + 1
    at_least_as_round = len(roundness) - np.sort(roundness).searchsorted(roundness)
    return np.append(np.inf, np.log2(at_least_as_round))
