"""The result of a read: the rows, and a record of what was left out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import TypeAlias

from pyspark.sql import DataFrame

from tsum_spark.errors import InputError
from tsum_spark.readers.snapshots import FileVersion

# Returns a frame with the same rows and columns, marked for caching. It may add hidden columns.
FrameCache: TypeAlias = Callable[[DataFrame], DataFrame]


class EmptyInputError(InputError):
    """The input exists and has no rows."""

    @classmethod
    def from_source(cls, source: str, skipped_rows: int = 0) -> "EmptyInputError":
        return cls(f"{source} has no rows{f' but {skipped_rows:,} bad ones' if skipped_rows else ''}.")


@dataclass(frozen=True)
class ReadResult:
    """`versions` are those of the local files that `frame` reads in place, from before the first pass.

    `is_text` is whether each pass over `frame` parses text again.
    """

    frame: DataFrame
    skipped_rows: int = 0
    warnings: tuple[str, ...] = ()
    versions: Mapping[Path, FileVersion | None] = field(default_factory=dict)
    is_text: bool = False


def deduplicate_names(header: Sequence[str | None]) -> tuple[str, ...]:
    """Name unnamed columns as Spark would, and number the repeats of a name in any letter case."""
    requested_names = [(name or "").strip() or f"_c{index}" for index, name in enumerate(header)]
    reserved = {name.lower() for name in requested_names}
    names: dict[str, str] = {}
    for name in requested_names:
        unique_name, number = name, 1
        while unique_name.lower() in names or (number > 1 and unique_name.lower() in reserved):
            number += 1
            unique_name = f"{name}_{number}"
        names[unique_name.lower()] = unique_name
    return tuple(names.values())


def union_by_name(frames: Sequence[DataFrame]) -> DataFrame:
    """Columns are matched by name, and one that a frame lacks is null there."""
    return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
