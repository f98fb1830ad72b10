"""A result as files to act on: SQL filters, CSV, and exclusion lists."""

import re
from collections.abc import Sequence
from dataclasses import asdict, astuple

from tsum_spark.report.block_formats import build_exclusion_files
from tsum_spark.report.formatting import escape_control_characters, format_count, format_pattern
from tsum_spark.report.spreadsheet import format_csv
from tsum_spark.results.base import Result
from tsum_spark.results.exclusions import ExclusionList
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.findings import get_evidence, number_patterns
from tsum_spark.results.generalization import Generalization
from tsum_spark.results.pattern import Pattern, PatternResult
from tsum_spark.results.period import select_actionable_causes
from tsum_spark.results.summary import Anomaly, get_anomalies

COSTS_FILE = "costs.csv"
_EVIDENCE_FIELDS = ("first_seen", "last_seen", "addresses", "cost")


def build_export_files(result: Result) -> dict[str, str]:
    """Return the text of each file, by name."""
    if isinstance(result, Generalization):
        states = result.states.astype(object).where(result.states.notna(), None)
        return {"states.csv": format_csv(list(states.columns), states.to_numpy().tolist())}
    assert isinstance(result, PatternResult)
    files = {"patterns.csv": format_patterns_csv(result, result.patterns), "patterns.sql": format_patterns_sql(result)}
    if anomalies := get_anomalies(result):
        files["anomalies.csv"] = format_patterns_csv(result, anomalies)
    if result.evidence and result.evidence.cost_by:
        header = [result.evidence.cost_by, "rows", "cost", "total_rows", "total_cost"]
        files[COSTS_FILE] = format_csv(header, map(astuple, result.evidence.costs))
    for name, exclusions in zip(build_exclusion_file_names(result.exclusions), result.exclusions, strict=True):
        files |= build_exclusion_files(name, exclusions)
    return files


def build_exclusion_file_names(lists: Sequence[ExclusionList]) -> list[str]:
    """Return each list's file name stem. A column name comes from the log, so it must not act as a path."""
    names = ["exclude-" + re.sub(r"[^\w-]+", "_", exclusions.column.lower())[:60] for exclusions in lists]
    return [name if names.index(name) == index else f"{name}.{index + 1}" for index, name in enumerate(names)]


def build_any_pattern_sql(patterns: Sequence[Pattern]) -> str:
    """Never null, so that its negation keeps all the other rows."""
    return "coalesce(" + ("\n  OR ".join(f"({pattern.where})" for pattern in patterns) or "FALSE") + ", FALSE)"


def format_patterns_sql(result: PatternResult) -> str:
    parts = ["-- Spark SQL filters over the input's own columns. Each can follow WHERE."]
    anomalies = get_anomalies(result)
    for number, pattern in number_patterns(result).items():
        # A comment holds no logged value: a trailing backslash or `${…}` would act even there.
        name = f"{'Anomaly' if isinstance(pattern, Anomaly) else 'Pattern'} {escape_control_characters(pattern.id)}"
        parts.append(f"-- {number}. {name}: {format_count(pattern.matched_rows)} rows\n{pattern.where}")
        if anomalies and pattern is anomalies[-1]:
            parts.append(f"-- All rows but those of the anomalies\nNOT {build_any_pattern_sql(anomalies)}")
    if isinstance(result, Explanation) and (causes := select_actionable_causes(result)):
        parts.append(f"-- All rows but those of the causes to act on\nNOT {build_any_pattern_sql(causes)}")
    elif result.patterns:
        parts.append(f"-- The rest: rows that match no pattern\nNOT {build_any_pattern_sql(result.patterns)}")
    return "\n\n".join(parts) + "\n"


def format_patterns_csv(result: PatternResult, patterns: Sequence[Pattern]) -> str:
    rows = []
    for pattern in patterns:
        cells = {name: cell for name, cell in asdict(pattern).items() if not isinstance(cell, tuple | dict)}
        cells.pop("outcome", None)
        if outcome := getattr(pattern, "outcome", None):
            cells |= {"conversions": outcome.observed, "expected_conversions": outcome.expected}
        cells |= {name: getattr(get_evidence(result, pattern), name) for name in _EVIDENCE_FIELDS if result.evidence}
        rows.append({"id": pattern.id, "pattern": format_pattern(pattern.conditions)} | cells)
    header = list(dict.fromkeys(name for row in rows for name in row)) or ["id", "pattern", "where", "rows"]
    return format_csv(header, ([row.get(name) for name in header] for row in rows))
