"""Selecting the rows of a saved result's findings, which a reference such as `result.json#1` names."""

from collections.abc import Sequence
from typing import Literal

from pyspark.sql import DataFrame

from tsum_spark.dataset.computed_levels import rebind_filters
from tsum_spark.errors import InputError
from tsum_spark.readers import storage
from tsum_spark.readers.saved_results import load
from tsum_spark.report.formatting import format_pattern
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.findings import find_pattern
from tsum_spark.results.pattern import Pattern, PatternResult
from tsum_spark.results.period import Period
from tsum_spark.results.summary import Summary
from tsum_spark.spark.loaded_sql import check_loaded_sql
from tsum_spark.spark.sql_validation import check_expression

# Which of an explanation's rows a cause stands for. `explain` needs both sides, to have something left to compare.
Side = Literal["window", "baseline", "both"]


def load_reference(reference: str) -> tuple[PatternResult, Pattern | None]:
    """Load `RESULT#N`, and return the result with its pattern N. That is None if `reference` has no `#`."""
    path, separator, selector = reference.rpartition("#")
    if not separator or storage.exists(reference):
        path, separator = reference, ""
    result = load(path)
    if not isinstance(result, PatternResult):
        raise InputError(f"{path} is a {result.kind}, which has no patterns to select rows with.")
    return result, find_pattern(result, selector, path) if separator else None


def build_selection_sql(references: Sequence[str], frame: DataFrame, side: Side = "window") -> str:
    """Select the rows of any of `references`. The SQL is never null, so that its negation keeps all other rows."""
    filters = [where for reference in references for where in _build_filters(reference, frame, side)]
    return f"coalesce({' OR '.join(filters) or 'FALSE'}, FALSE)"


def describe_reference(reference: str) -> str:
    _, pattern = load_reference(reference)
    return f"{reference} ({format_pattern(pattern.conditions)})" if pattern else reference


def _build_filters(reference: str, frame: DataFrame, side: Side) -> list[str]:
    """A pattern holds only among the rows that its job saw, so the filters that the job applied are part of it."""
    result, pattern = load_reference(reference)
    check_loaded_sql(result)
    patterns = [pattern] if pattern else result.anomalies if isinstance(result, Summary) else result.patterns
    window = result.window_filter if isinstance(result, Explanation) else None
    if isinstance(result, Period) and patterns and not window:
        raise InputError(
            f"{reference} is a period that was stored without its filter, so its causes would select rows of every "
            "period. Run `watch` on that period again."
        )
    for sql in filter(None, (result.input_filter, window)):
        check_expression(sql, f"The filter that {reference} was made with")
    filters = []
    for pattern, where in zip(patterns, rebind_filters(patterns, result.hierarchies, frame), strict=True):
        # The two differ only in a time range. Otherwise the rebound filter serves both sides.
        baseline_where = getattr(pattern, "baseline_where", pattern.where)
        baseline_where = where if baseline_where == pattern.where else baseline_where
        if side == "baseline":
            where = baseline_where
        elif window:
            where = f"IF({window}, {where}, {baseline_where})" if side == "both" else f"({window}) AND ({where})"
        filters.append(f"(({result.input_filter}) AND ({where}))" if result.input_filter else f"({where})")
    return filters
