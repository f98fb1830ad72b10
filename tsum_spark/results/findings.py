"""A result's findings: its anomalies or causes, and the numbers by which they are printed and selected."""

from collections.abc import Sequence

from tsum_spark.errors import InputError
from tsum_spark.results.evidence import Evidence, GroupEvidence
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.pattern import Pattern, PatternResult
from tsum_spark.results.period import select_actionable_causes
from tsum_spark.results.summary import get_anomalies


def select_actionable_findings(result: PatternResult) -> Sequence[Pattern]:
    """Leave out what is not evidence against a source: small changes, and peaks that are ordinary or unexplained."""
    if isinstance(result, Explanation):
        return select_actionable_causes(result)
    return [anomaly for anomaly in get_anomalies(result) if not (anomaly.converts_as_usual or anomaly.is_unexplained)]


def number_patterns(result: PatternResult) -> dict[str, Pattern]:
    """Return the anomalies and patterns by number. Beside anomalies, which are 1, 2, …, the patterns are P1, P2, …."""
    anomalies: dict[str, Pattern] = {str(number): anomaly for number, anomaly in enumerate(get_anomalies(result), 1)}
    prefix = "P" if anomalies else ""
    return anomalies | {f"{prefix}{number}": pattern for number, pattern in enumerate(result.patterns, 1)}


def get_evidence(result: PatternResult, pattern: Pattern) -> GroupEvidence:
    """Return the evidence of one of the anomalies or patterns of `result`. It is empty if none was gathered."""
    evidence = result.evidence or Evidence(overall=GroupEvidence())
    # Only the first anomalies and patterns have evidence.
    patterns = *get_anomalies(result)[: len(evidence.anomalies)], *result.patterns
    pairs = zip(patterns, (*evidence.anomalies, *evidence.patterns), strict=False)
    return next((facts for other, facts in pairs if other is pattern), GroupEvidence())


def find_pattern(result: PatternResult, selector: str, source: str) -> Pattern:
    """Return the anomaly or pattern whose printed number or id is `selector`. `source` names `result` in the error."""
    by_number = number_patterns(result)
    by_id = {pattern.id: pattern for pattern in by_number.values()}
    if pattern := by_number.get(selector.upper()) or by_id.get(selector):
        return pattern
    raise InputError(f"{source} has no number or id {selector!r}. Its numbers are: {', '.join(by_number) or 'none'}.")
