"""A result's findings: its anomalies or causes, and the numbers by which they are printed and selected."""

from collections.abc import Sequence

from tsum_spark.errors import InputError
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.pattern import Pattern, PatternResult
from tsum_spark.results.period import select_actionable_causes
from tsum_spark.results.summary import get_anomalies


def select_actionable_findings(result: PatternResult) -> Sequence[Pattern]:
    """Leave out what is not evidence against a source: small changes, and peaks that are ordinary or unexplained."""
    if isinstance(result, Explanation):
        return select_actionable_causes(result)
    return [anomaly for anomaly in get_anomalies(result) if not (anomaly.converts_as_usual or anomaly.is_unexplained)]


def format_pattern_number(result: PatternResult, index: int) -> str:
    """Number `result.patterns[index]`. Beside anomalies, which are 1, 2, …, the common patterns are P1, P2, …."""
    return f"{'P' if get_anomalies(result) else ''}{index + 1}"


def find_pattern(result: PatternResult, selector: str, source: str) -> Pattern:
    """Return the anomaly or pattern whose printed number or id is `selector`. `source` names `result` in the error."""
    by_number: dict[str, Pattern] = {str(number): anomaly for number, anomaly in enumerate(get_anomalies(result), 1)}
    by_number |= {format_pattern_number(result, index): pattern for index, pattern in enumerate(result.patterns)}
    by_id = {pattern.id: pattern for pattern in by_number.values()}
    if pattern := by_number.get(selector.upper()) or by_id.get(selector):
        return pattern
    raise InputError(f"{source} has no number or id {selector!r}. Its numbers are: {', '.join(by_number) or 'none'}.")
