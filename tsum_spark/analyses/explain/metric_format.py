"""The name of an explanation's metric, and its values and changes as text."""

import math

from tsum_spark.report.rate_format import RateFormat
from tsum_spark.results.base import round_count
from tsum_spark.results.explanation import Explanation


def format_metric_name(result: Explanation) -> str:
    if result.metric.numerator is None:
        return result.weight or "Rows"
    names = result.metric.numerator, result.metric.denominator or "row"
    return " per ".join(name if name.replace(".", "_").isidentifier() else f"({name})" for name in names)


def choose_metric_format(result: Explanation) -> RateFormat:
    if result.metric.kind != "ratio":
        return RateFormat(is_percentage=False)
    fields = ("numerator", "denominator"), ("baseline_numerator", "baseline_denominator")
    return RateFormat.from_sums((sum_groups(result, first), sum_groups(result, second)) for first, second in fields)


def sum_groups(result: Explanation, field: str) -> float:
    """Sum a `field` of `Contribution` over the causes and the rest."""
    return round_count(math.fsum(getattr(group, field) or 0 for group in (*result.patterns, result.rest)))
