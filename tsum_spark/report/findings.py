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
from tsum_spark.results.evidence import GroupEvidence
from tsum_spark.results.explanation import Cause
from tsum_spark.results.pattern import PatternResult, Trait, get_hierarchy_kinds
from tsum_spark.results.summary import Anomaly

# What keeps the sentence within two lines of a terminal.
_MAX_CONDITIONS = 3
_MIN_TRAIT_SHARE = 0.95  # the sentence states a trait without its share


def format_finding(result: PatternResult, finding: Anomaly | Cause, facts: GroupEvidence) -> str:
    """For example: 256 addresses in 203.0.113.0/24 sent 1,800 rows on 2026-03-10, against none expected"""
    conditions, interval = split_interval(result, finding.conditions)
    senders, conditions = _describe_senders(result, conditions, facts)
    amount = format_amount(finding.matched_rows if isinstance(finding, Anomaly) else finding.rows, result.weight)
    if isinstance(finding, Anomaly) and finding.is_unexplained:
        clause = f"An unexplained peak had {amount}"
    elif senders:
        description = _format_conditions(conditions or _select_trait(result, finding), " containing ")
        clause = f"{senders} sent {amount}" + (f" with {description}" if description else "")
    else:
        clause = f"{_format_conditions(conditions) or 'All traffic'} had {amount}"
    if when := interval or format_seen_interval(result, finding, facts):
        clause += f" {_add_preposition(when)}" + (f" {result.timezone}" if ":" in when else "")
    if isinstance(finding, Anomaly) and finding.basis == "conversions" and finding.outcome:
        conversions = format_count_with_noun(finding.outcome.observed, "conversion")
        return f"{clause}, with {conversions} against {format_estimate(finding.outcome.expected)} expected"
    return f"{clause}, against {format_estimate(finding.expected) if finding.expected else 'none'} expected"


def split_interval(result: PatternResult, conditions: Sequence[Condition]) -> tuple[list[Condition], str]:
    """Return the conditions but the one that is a range of time, and that range as text, if there is just one."""
    kinds = get_hierarchy_kinds(result)
    match [condition for condition in conditions if condition.op == "range" and kinds.get(condition.column) == "time"]:
        case [Condition(value=[start, end]) as interval]:
            return [condition for condition in conditions if condition != interval], format_interval(start, end)
    return list(conditions), ""


def format_seen_interval(result: PatternResult, finding: Anomaly | Cause, facts: GroupEvidence) -> str:
    """Say when the rows of a finding without an interval came; empty if they start and end with the table."""
    _, interval = split_interval(result, _list_certain_traits(finding))
    if interval or not (facts.first_seen and facts.last_seen and facts.timeline):
        return interval
    return "" if facts.timeline[0] and facts.timeline[-1] else format_extent(facts.first_seen, facts.last_seen)


def list_other_traits(result: PatternResult, finding: Anomaly | Cause) -> list[Trait]:
    """Return the traits but the one that `format_seen_interval` gives."""
    if split_interval(result, finding.conditions)[1]:
        return list(finding.traits)
    others, _ = split_interval(result, _list_certain_traits(finding))
    return [trait for trait in finding.traits if trait.share < _MIN_TRAIT_SHARE or trait.condition in others]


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
    result: PatternResult, conditions: list[Condition], facts: GroupEvidence
) -> tuple[str, list[Condition]]:
    """Return the addresses that sent a finding's rows as text, if they are known, and the conditions that remain."""
    columns = [name for name, kind in get_hierarchy_kinds(result).items() if kind == "ip"]
    # With several columns of addresses, the count may be of another one.
    count = facts.addresses if len(columns) == 1 else None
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


def _format_conditions(conditions: Sequence[Condition], contains: str = " contains ") -> str:
    labels = [
        format_brief_condition(condition).replace(" contains ", contains, int(condition.op == "contains"))
        for condition in conditions[:_MAX_CONDITIONS]
    ]
    if hidden_count := len(conditions) - len(labels):
        labels.append(format_count_with_noun(hidden_count, "more condition"))
    return " and ".join(filter(None, (", ".join(labels[:-1]), *labels[-1:])))
