"""Dictionary encoding of a relation's groups as integer codes, and decoding of rolled-up relations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsum_spark.core.generalize.all_gen import generate_relations
from tsum_spark.core.generalize.lattice import Int64Array, LevelIndices
from tsum_spark.core.generalize.measures import CountHistogram
from tsum_spark.core.generalize.plan import RollupTask
from tsum_spark.core.generalize.relation import Grouping, SourceRelation
from tsum_spark.errors import InputError

# For each column: the level of a source relation, then the coarser levels that are computed from it.
ReachableLevels: TypeAlias = Sequence[Sequence[int]]

TUPLES_PART_ID = -1
_TUPLES_PER_BATCH = 100_000  # bounds memory


@dataclass(frozen=True)
class EncodedRelation:
    """A source relation with the labels of its groups. Groups are numbered in label order, with null last."""

    source: SourceRelation
    labels: tuple[Mapping[int, pa.Array], ...]  # for each column and level

    @classmethod
    def encode(cls, parts: pa.Table, reachable_levels: ReachableLevels) -> "EncodedRelation":
        """Encode a table with the columns `part`, `groups` and `count`.

        Rows of the part TUPLES_PART_ID are the tuples: `groups` has each column's group at its finest reachable level.
        Any other part is the dictionary of the column with that index: `groups` has one value's group at each of
        `reachable_levels`.
        """
        tuples, *entries = (
            parts.filter(pc.field("part") == part) for part in (TUPLES_PART_ID, *range(len(reachable_levels)))
        )
        values = _unpack_group_columns(tuples, range(len(reachable_levels))).values()
        dictionaries = list(map(_unpack_group_columns, entries, reachable_levels))
        labels = tuple(
            {level: pc.unique(text).sort() for level, text in dictionary.items()} for dictionary in dictionaries
        )
        codes = tuple(
            _encode_labels(text, column_labels[min(column_labels)])
            for text, column_labels in zip(values, labels, strict=True)
        )
        groupings = tuple(map(_build_groupings, dictionaries, labels))
        return cls(SourceRelation(codes, _downcast_integers(tuples["count"].to_numpy()), groupings), labels)

    def can_reach(self, levels: LevelIndices) -> bool:
        return all(level in column_labels for level, column_labels in zip(levels, self.labels, strict=True))

    def decode_groups(self, levels: LevelIndices, groups: Sequence[Int64Array]) -> list[pa.Array]:
        return [
            column_labels[level].take(codes)
            for column_labels, level, codes in zip(self.labels, levels, groups, strict=True)
        ]

    def generate_relation_batches(self, shape: tuple[int, ...], task: RollupTask) -> Iterator[list[pa.Array]]:
        """Yield the relations of `task` in batches of columns: the state, each column's group, and the count."""
        for state, levels, relation in generate_relations(self.source, shape, task):
            groups = self.source.decode_keys(levels, relation)
            for start in range(0, len(relation.counts), _TUPLES_PER_BATCH):
                batch = slice(start, start + _TUPLES_PER_BATCH)
                counts = relation.counts[batch]
                labels = self.decode_groups(levels, [column[batch] for column in groups])
                yield [pa.array(np.full(len(counts), state)), *labels, pa.array(counts)]

    def generate_histogram_batches(self, shape: tuple[int, ...], task: RollupTask) -> Iterator[list[pa.Array]]:
        """Yield the count histograms of `task` as columns: the state, a count, and its number of tuples."""
        for state, _, relation in generate_relations(self.source, shape, task):
            histogram = CountHistogram.from_counts(relation.counts)
            yield [
                pa.array(np.full(len(histogram.counts), state)),
                pa.array(histogram.counts),
                pa.array(histogram.frequencies),
            ]


def split_shards(batches: Iterable[pa.RecordBatch], column: str) -> Iterator[pa.Table]:
    """Regroup `batches`, which are sorted by `column`, into one table for each value of that column."""

    def split_runs(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        _, starts = np.unique(batch[column].to_numpy(), return_index=True)
        return (batch[start:end] for start, end in pairwise([*starts.tolist(), len(batch)]))

    for _, shard in groupby(
        (run for batch in batches for run in split_runs(batch)), lambda run: run[column][0].as_py()
    ):
        yield pa.Table.from_batches(shard)


def _unpack_group_columns(rows: pa.Table, keys: Sequence[int]) -> dict[int, pa.Array]:
    cells = pc.list_flatten(rows["groups"]).combine_chunks().cast(pa.string())
    return {key: cells.take(np.arange(offset, len(cells), len(keys))) for offset, key in enumerate(keys)}


def _build_groupings(dictionary: Mapping[int, pa.Array], labels: Mapping[int, pa.Array]) -> dict[int, Grouping]:
    codes = {level: _encode_labels(text, labels[level]) for level, text in dictionary.items()}
    _, value_rows = np.unique(codes[min(codes)], return_index=True)
    return {level: Grouping(groups[value_rows], len(labels[level])) for level, groups in codes.items()}


def _encode_labels(text: pa.Array, labels: pa.Array) -> NDArray[np.integer[Any]]:
    codes = pc.index_in(text, value_set=labels)
    if codes.null_count:
        raise InputError("The table's values changed between two scans. Save the table, and use the saved copy.")
    return _downcast_integers(codes.to_numpy())


def _downcast_integers(numbers: NDArray[np.integer[Any]]) -> NDArray[np.integer[Any]]:
    """Shrink an array that every task receives. The type is signed, as NumPy promotes int64 with uint64 to float."""
    return numbers.astype(np.min_scalar_type(-int(numbers.max(initial=0)) - 1))
