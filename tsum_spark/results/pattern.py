"""What summaries and explanations have in common: a list of patterns."""

from dataclasses import asdict, dataclass
from typing import Any, TypeVar, cast

import pandas as pd
from typing_extensions import Self

from tsum_spark.results.base import Count, Result
from tsum_spark.results.condition import Condition
from tsum_spark.results.evidence import Evidence
from tsum_spark.results.exclusions import ExclusionList

Table = TypeVar("Table")

DEFAULT_LABEL_COLUMN = "pattern_id"
ANOMALY_LABEL_COLUMN = "anomaly_id"


@dataclass(frozen=True, kw_only=True)
class Pattern:
    id: str
    conditions: tuple[Condition, ...]
    where: str
    matched_rows: Count  # rows that match
    rows: Count  # rows for which this is the first match in the list


@dataclass(frozen=True)
class Trait:
    """A value that many of a set of rows share, without being what defines them."""

    condition: Condition
    share: float
    rows: Count | None = None  # the rows with the trait; for a cause that is a drop, in the baseline
    where: str | None = None  # SQL for the trait, on the same side as `rows`


@dataclass(frozen=True)
class ColumnType:
    column: str
    type: str


@dataclass(frozen=True, kw_only=True, repr=False)
class PatternResult(Result):
    patterns: tuple[Pattern, ...]
    types: tuple[ColumnType, ...] = ()  # of the columns as each `where` expects them
    evidence: Evidence | None = None
    exclusions: tuple[ExclusionList, ...] = ()

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(pattern) for pattern in self.patterns])

    def label(self, table: Table, column: str = DEFAULT_LABEL_COLUMN) -> Table:
        """Return the table, of the same kind, with the id of each row's first matching pattern, or null.

        A summary with anomalies adds a second column for their ids: `anomaly_id`, or `column` + "_anomaly".

        Args:
            table: A Spark DataFrame (classic or Connect), a pandas DataFrame or an Arrow table.
            column: The name of the new column.
        """
        from tsum_spark.actions.label import label_table

        return cast(Table, label_table(self, table, column))

    def with_evidence(self, table: Any, baseline: Any = None, *, log: Any = None, **options: Any) -> Self:
        """Return a copy that also holds timelines, example rows and exclusion lists, for the report.

        Args:
            table: The table or window that the result was made from.
            baseline: An explanation's baseline.
            log: The table that both sides were selected from. Exclusion lists are measured on its earlier days.
            **options: `report`, `cost`, `cost_by`, `timeline`, `block`, `block_format`, `block_limit`,
                `block_ordinary_share`, `never_block`, `never_block_file`, `time_format` and `decimal_mark`, as for
                the jobs.
        """
        from tsum_spark.actions.evidence import attach_evidence

        return attach_evidence(self, table, baseline, log, options)


def get_hierarchy_kinds(result: Result) -> dict[str, str]:
    """Return "ip" or "time" for each column that `result` read as addresses or times."""
    return {info.column: kind for info in result.hierarchies for kind in ("ip", "time") if kind in info.kinds}
