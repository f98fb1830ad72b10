"""The implementations of results' convenience methods. Only this module imports upward, and only at call time."""

from collections.abc import Mapping
from os import PathLike
from typing import Any


def render_text(result: Any) -> str:
    from tsum_spark.analyses.views import build_view
    from tsum_spark.report.terminal import render_plain_text

    return render_plain_text(build_view(result))


def render_html(result: Any, is_whole_page: bool) -> str:
    from tsum_spark.analyses.views import build_view
    from tsum_spark.report.html import render_fragment, render_page

    return render_page(build_view(result)) if is_whole_page else render_fragment(build_view(result))


def write_file(path: str | PathLike[str], content: str) -> None:
    from tsum_spark.readers.storage import write_text

    write_text(path, content)


def export_files(result: Any, directory: str | PathLike[str]) -> None:
    from tsum_spark.actions.export import export_result

    export_result(result, directory, render_html(result, is_whole_page=True))


def label_rows(result: Any, table: Any, column: str) -> Any:
    from tsum_spark.actions.label import label_table

    return label_table(result, table, column)


def add_table_evidence(result: Any, table: Any, baseline: Any, log: Any, options: Mapping[str, Any]) -> Any:
    from tsum_spark.actions.evidence import attach_evidence
    from tsum_spark.actions.options import EvidenceOptions
    from tsum_spark.options import parse_options

    return attach_evidence(result, table, baseline, log, parse_options(EvidenceOptions, options))
