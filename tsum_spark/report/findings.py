"""The sentence that names a finding: who, what, when and how much."""

from collections.abc import Sequence

from tsum_spark.report.formatting import (
    format_addresses,
    format_amount,
    format_brief_condition,
    format_count_with_noun,
    format_estimate,
    format_interval,
    format_range,
)
from tsum_spark.results.condition import Condition
from tsum_spark.results.explanation import Cause
from tsum_spark.results.findings import get_evidence
from tsum_spark.results.pattern import PatternResult, get_hierarchy_kinds
from tsum_spark.results.summary import Anomaly, Summary

# What keeps the sentence within two lines of a terminal.
_MAX_CONDITIONS = 3
_MIN_TRAIT_SHARE = 0.95  # the sentence states a trait without its share


def format_finding(result: PatternResult, finding: Anomaly | Cause) -> str:
    """For example: 256 addresses in 203.0.113.0/24 sent 1,800 rows on 2026-03-10, against none expected"""
    interval, when = find_interval(result, finding)
    senders, conditions = _describe_senders(result, finding, [term for term in finding.conditions if term != interval])
    amount = format_amount(finding.matched_rows if isinstance(finding, Anomaly) else finding.rows, result.weight)
    if isinstance(finding, Anomaly) and finding.is_unexplained:
        clause = f"An unexplained peak had {amount}"
    elif senders:
        description = _format_conditions(conditions or _select_trait(result, finding))
        preposition = "where" if " contains " in description else "with"
        clause = f"{senders} sent {amount}" + (f" {preposition} {description}" if description else "")
    else:
        clause = f"{_format_conditions(conditions) or 'All traffic'} had {amount}"
    if when:
        clause += f" {_add_preposition(when)}" + (f" {result.timezone}" if ":" in when else "")
    if isinstance(finding, Anomaly) and finding.basis == "conversions" and finding.outcome:
        conversions = format_count_with_noun(finding.outcome.observed, "conversion")
        return f"{clause}, with {conversions} against {format_estimate(finding.outcome.expected)} expected"
    return f"{clause}, against {format_estimate(finding.expected) if finding.expected else 'none'} expected"


def find_interval(result: PatternResult, finding: Anomaly | Cause) -> tuple[Condition | None, str]:
    """Return the condition or trait that is a range of time, and as text when the finding's rows came.

    Without such a range the text gives their first and last time, or is empty if those are the table's.
    """
    kinds, facts = get_hierarchy_kinds(result), get_evidence(result, finding)
    for condition in (*finding.conditions, *_list_certain_traits(finding)):
        if condition.op == "range" and kinds.get(condition.column) == "time" and isinstance(condition.value, list):
            return condition, format_interval(*condition.value)
    if facts.first_seen and facts.last_seen and facts.timeline and not (facts.timeline[0] and facts.timeline[-1]):
        return None, format_extent(facts.first_seen, facts.last_seen)
    return None, ""


def format_extent(first: str, last: str) -> str:
    """Format two times, both included, to the minute; as dates if both are midnights."""
    if first.endswith("00:00:00") and last.endswith("00:00:00"):
        return first[:10] if first == last else f"{first[:10]} through {last[:10]}"
    return first[:-3] if first[:-3] == last[:-3] else format_range(first[:-3], last[:-3])


def _add_preposition(interval: str) -> str:
    match interval.split():
        case [date, start, "to", end]:
            return f"on {date} from {start} to {end}"
        case [date, time]:
            return f"on {date} at {time}"
        case [date]:
            return f"on {date}"
    return f"from {interval}"


def _describe_senders(
    result: PatternResult, finding: Anomaly | Cause, conditions: list[Condition]
) -> tuple[str, list[Condition]]:
    """Return the addresses that sent a finding's rows as text, if they are known, and the conditions that remain."""
    columns = [name for name, kind in get_hierarchy_kinds(result).items() if kind == "ip"]
    # With several columns of addresses, the count may be of another one.
    count = get_evidence(result, finding).addresses if len(columns) == 1 else None
    if not count and isinstance(result, Summary) and not result.sampled and [result.visitor_column] == columns:
        count = getattr(finding, "visitors", None)
    for condition in conditions:
        values = condition.value if isinstance(condition.value, list) else [condition.value]
        if condition.column in columns and (senders := format_addresses(values, count)):
            return senders, [other for other in conditions if other != condition]
    return f"{count:,} address{'es' * (count > 1)}" if count else "", conditions


def _list_certain_traits(finding: Anomaly | Cause) -> list[Condition]:
    return [trait.condition for trait in finding.traits if trait.share >= _MIN_TRAIT_SHARE]


def _select_trait(result: PatternResult, finding: Anomaly | Cause) -> list[Condition]:
    """Return the first trait that says what the senders did, if there is one."""
    kinds, traits = get_hierarchy_kinds(result), _list_certain_traits(finding)
    return [trait for trait in traits if trait.column not in kinds and trait.value is not None][:1]


def _format_conditions(conditions: Sequence[Condition]) -> str:
    labels = list(map(format_brief_condition, conditions[:_MAX_CONDITIONS]))
    if hidden_count := len(conditions) - len(labels):
        labels.append(format_count_with_noun(hidden_count, "more condition"))
    return " and ".join(filter(None, (", ".join(labels[:-1]), *labels[-1:])))
