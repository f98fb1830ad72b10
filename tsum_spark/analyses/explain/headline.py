"""An explanation's total and its finding, each in one sentence."""

from tsum_spark.analyses.explain.metric_format import choose_metric_format, format_metric_name, sum_groups
from tsum_spark.report.findings import format_finding
from tsum_spark.report.formatting import (
    format_brief_condition,
    format_count_with_noun,
    format_pattern,
    format_ratio,
    format_share,
)
from tsum_spark.results.explanation import DEFAULT_MATERIALITY, Cause, Contribution, Explanation

_MIN_NOTABLE_VOLUME_RATIO = 1.1
_SAME_LENGTH_TOLERANCE = 0.05
_MAX_UNCHANGED_SHARE = DEFAULT_MATERIALITY  # not the user's, which must not make a sentence false


def format_total(result: Explanation) -> str:
    """Say what the metric was, what it is, and how far it moved."""
    metric, name, metric_format = result.metric, format_metric_name(result), choose_metric_format(result)
    before, after = map(metric_format.format_value, (metric.baseline, metric.window))
    duration = " for the same duration" if metric.kind != "ratio" and has_different_length(result) else ""
    if not metric.change:
        return f"{name} stayed at {after}{duration}."
    change = metric_format.format_change(metric.change)
    if metric.baseline > 0 and metric.window >= 0:
        relative_change = metric.change / metric.baseline
        change += f", {format_ratio(1 + relative_change)}" if relative_change >= 1 else f", {relative_change:+.1%}"
    return f"{name} {'rose' if metric.change > 0 else 'fell'} from {before} to {after}{duration} ({change})."


def format_headline(result: Explanation) -> str:
    """Name the main cause, or say that there is none."""
    material = [cause for cause in result.patterns if cause.material]
    if material:
        others = f"; {format_count_with_noun(len(material) - 1, 'more material cause')}" if material[1:] else ""
        return f"{_format_cause(material[0], result)}{others}."
    if result.patterns:
        verdict = "No material cause"
    elif result.opposite:
        verdict = f"Nothing {'rose' if result.direction == 'up' else 'fell'} beyond ordinary drift"
    else:
        verdict = "No cause stands out from chance and ordinary drift"
    disjoint = ", ".join(column.column for column in result.left_out if column.separates_sides)
    caveat = f", leaving aside {disjoint}, in which the sides have nothing in common" if disjoint else ""
    movement = _format_largest_move(result)
    return f"{verdict}{movement and ': '}{movement}{caveat}."


def has_different_length(result: Explanation) -> bool:
    return abs((result.baseline_length or 1) - 1) > _SAME_LENGTH_TOLERANCE


def _format_cause(cause: Cause, result: Explanation) -> str:
    if result.metric.kind != "ratio":
        replacement = f", perhaps in place of {cause.may_replace}" if cause.may_replace else ""
        return format_finding(result, cause) + replacement
    effects = _format_effects(cause, format_denominator_shares(cause, result), result)
    contribution, change = choose_metric_format(result).format_change(cause.contribution), result.metric.change
    if change and 0 < cause.contribution / change <= 1:
        contribution += f" ({cause.contribution / change:.0%} of the change)"
    return f"{format_pattern(cause.conditions)} accounts for {contribution}: {effects}"


def _format_effects(group: Contribution, shares: tuple[str, str], result: Explanation) -> str:
    """Describe the larger of a group's two effects on a ratio."""
    before, after = map(choose_metric_format(result).format_value, (group.baseline_rate, group.rate))
    if abs(group.rate_effect or 0) >= abs(group.mix_effect or 0):
        return f"its rate went from {before} to {after}"
    rate = f"and its rate from {before} to {after}"
    if group.rate is None or group.baseline_rate is None or before == after:
        rate = f"at a rate of {before if group.rate is None else after}"
    return f"its share went from {shares[0]} to {shares[1]}, {rate}"


def format_denominator_shares(cause: Cause, result: Explanation) -> tuple[str, str]:
    """Format a ratio's cause's share of the denominator in the baseline, and in the window."""
    before = (cause.baseline_denominator or 0) / sum_groups(result, "baseline_denominator")
    return format_share(before), format_share((cause.denominator or 0) / sum_groups(result, "denominator"))


def _format_largest_move(result: Explanation) -> str:
    """Say only what the exact figures show. Without movers, as in a result of release 0.2.0, that may be nothing."""
    is_ratio, growth = result.metric.kind == "ratio", _find_notable_growth(result)
    verb, pace = "rose" if growth > 1 else "fell", f"{format_ratio(growth)} the baseline's"
    volume = f"volume {verb} to {pace}" if growth != 1 else ""
    if result.movers and not _is_mix_unchanged(result):
        mover = result.movers[0]
        shares = format_share(mover.baseline_share), format_share(mover.share)
        change = f"it went from {shares[0]} to {shares[1]} of {result.weight or 'the rows'}"
        move = f"{format_brief_condition(mover.condition)} moved most, as "
        move += _format_effects(mover, shares, result) if is_ratio else change
    elif result.patterns or result.opposite or not result.movers:
        return volume
    elif is_ratio:
        move = f"no value moved the ratio by {_MAX_UNCHANGED_SHARE:.0%} beyond its share of the change"
    elif volume:
        return f"volume {verb}, the mix did not change ({pace})"
    else:
        move = f"no value's share moved by {_MAX_UNCHANGED_SHARE * 100:g} points"
    return f"{volume}, and {move}" if volume else move


def _find_notable_growth(result: Explanation) -> float:
    """Return the volume's growth, or 1. Without durations a smaller window says nothing, as baselines are long."""
    metric = result.metric
    if metric.kind == "ratio" or min(metric.window, metric.baseline) <= 0:
        return 1
    growth = metric.window / metric.baseline
    return growth if max(growth, 1 / growth if result.baseline_length else 0) >= _MIN_NOTABLE_VOLUME_RATIO else 1


def _is_mix_unchanged(result: Explanation) -> bool:
    if result.metric.kind == "ratio":
        max_rate = max(abs(result.metric.window), abs(result.metric.baseline))
        return abs(result.movers[0].deviation) < _MAX_UNCHANGED_SHARE * max_rate
    # A value's amounts may change their sign, and keep their share of the magnitudes.
    return abs(result.movers[0].deviation) < _MAX_UNCHANGED_SHARE * abs(result.rows) and all(
        abs(mover.share - mover.baseline_share) < _MAX_UNCHANGED_SHARE for mover in result.movers
    )
