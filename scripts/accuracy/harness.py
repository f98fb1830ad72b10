"""What every accuracy suite uses: its run, its generated cases, and the tally of causes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession
from timing import get_generated_directory, import_yardstick

T = TypeVar("T")
Figures = dict[str, float]


@dataclass(frozen=True)
class Run:
    spark: SparkSession
    seed: int
    is_full: bool

    def select(self, cases: Sequence[T], gate_part: slice) -> Sequence[T]:
        """Return all `cases` in a full run, and otherwise `gate_part` of them."""
        return cases if self.is_full else cases[gate_part]

    def generate_cases(self, generator: str, *arguments: str, gate_count: int | None = None) -> list[Path]:
        """Return the case directories of a yardstick `generator`: the first `gate_count`, or all in a full run."""
        count_arguments = [] if self.is_full or gate_count is None else ["--cases", str(gate_count)]
        name = "-".join([Path(generator).stem, *arguments, str(self.seed), *count_arguments[1:]])
        directory = get_generated_directory(
            name, generator, *arguments, "OUT", "--seed", str(self.seed), *count_arguments
        )
        return sorted(directory.iterdir())

    def read_parquet(self, path: Path) -> DataFrame:
        return self.spark.read.parquet(str(path))


@dataclass
class Tally:
    """Causes found, expected and reported, summed over cases."""

    found: int = 0
    expected: int = 0
    reported: int = 0

    def add(self, case: str, found: int, expected: int, reported: int) -> None:
        if not found == expected == reported:
            print(f"  {case}: {found} of {expected} causes, in {reported} reports", flush=True)
        self.found += found
        self.expected += expected
        self.reported += reported

    def add_predicates(self, case: str, table: DataFrame, expected: list[str], reported: list[str]) -> None:
        """A cause is found if a reported predicate selects nearly the same rows of `table`."""
        self.add(case, import_yardstick("score").causes_found(table, expected, reported), len(expected), len(reported))

    def get_figures(self) -> Figures:
        return {"f1": 2 * self.found / (self.expected + self.reported), **vars(self)}


def read_planted_predicates(case: Path) -> list[str]:
    return [cause["where"] for cause in json.loads((case / "truth.json").read_text())["causes"]]
