"""The base class of results, and the fields that all results have.

Methods that render or write a result import the higher layers when they are called.
"""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any, ClassVar

import pandas as pd

FORMAT_VERSION = 1
RESULT_FILE = "result.json"
REPORT_FILE = "report.html"

Count = int | float  # rows, or with a weight, their sum
_COUNT_DIGITS = 12
# Release 0.1.0 stored no `separates_sides`, only one of these reasons.
_STORED_DISJOINT_REGEX = "it only tells the window from the baseline|the (baseline|window) has no such column"


def round_count(total: float) -> Count:
    """Return an integral sum as an int. Round any other to the digits that do not depend on summation order."""
    rounded = total if total == int(total) else float(f"{total:.{_COUNT_DIGITS}g}")
    return int(rounded) if rounded == int(rounded) else float(rounded)


@dataclass(frozen=True)
class SkippedColumn:
    column: str
    reason: str
    separates_sides: bool = False  # an explanation's window and baseline have no value of it in common

    def __post_init__(self) -> None:
        if re.fullmatch(_STORED_DISJOINT_REGEX, self.reason):
            object.__setattr__(self, "separates_sides", True)


@dataclass(frozen=True)
class HierarchyInfo:
    column: str
    kinds: tuple[str, ...]
    levels: tuple[str, ...]
    automatic: bool
    trusted_proxies: tuple[str, ...] = ()  # the CIDRs that were skipped in the column's forwarding chains


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    kind: ClassVar[str]

    rows: Count
    weight: str | None = None
    timezone: str = "UTC"
    hierarchies: tuple[HierarchyInfo, ...] = ()
    left_out: tuple[SkippedColumn, ...] = ()
    warnings: tuple[str, ...] = ()
    skipped_rows: int = 0
    input_filter: str | None = None  # SQL for a job's `--where`, `--within` and `--without`
    selection: str | None = None  # the last two in words

    @abstractmethod
    def to_pandas(self) -> pd.DataFrame: ...

    def __str__(self) -> str:
        from tsum_spark.analyses.views import build_view
        from tsum_spark.report.terminal import render_plain_text

        return render_plain_text(build_view(self))

    def __repr__(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self.to_json())
        return document

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, "kind": self.kind, **asdict(self)}, indent=1, allow_nan=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result as JSON, atomically.

        Args:
            path: A local path or a URI.
        """
        from tsum_spark.readers.storage import write_text

        write_text(path, self.to_json() + "\n")

    def to_html(self) -> str:
        """Render the report: one page that needs no other file and no network."""
        return self._render_html(is_whole_page=True)

    def _repr_html_(self) -> str:
        return self._render_html(is_whole_page=False)

    def export(self, directory: str | PathLike[str]) -> None:
        """Write what a job's `--out` writes: the report, the exports and result.json.

        Args:
            directory: A local path or a URI.
        """
        from tsum_spark.actions.export import export_result

        export_result(self, directory, self.to_html())

    def _render_html(self, is_whole_page: bool) -> str:
        from tsum_spark.analyses.views import build_view
        from tsum_spark.report.html import render_page

        return render_page(build_view(self), is_whole_page=is_whole_page)
