"""What a watched period says, and a backfill."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tsum_spark.analyses.explain.view import build_cause_card, build_cause_charts
from tsum_spark.analyses.watch.response.view import build_block_effect_sections
from tsum_spark.report.formatting import (
    format_condition,
    format_count,
    format_count_with_noun,
    format_estimate,
    format_range,
)
from tsum_spark.report.view import Badge, Figure, Note, PatternCard, Section, View
from tsum_spark.report.view_parts import build_action_sections, build_overall_figures, build_result_notes
from tsum_spark.results.period import BaselineSummary, Period
from tsum_spark.times import parse_iso_time

_NOTABLE_STATUSES = ("spike", "partial", "missing")


def build_period_view(period: Period) -> View:
    time_range = f"{format_range(period.start, period.end)} {period.timezone}"
    tiles = [Figure(period.weight or "Rows", format_count(period.rows))]
    if (normal := period.normal) and normal.numerator is not None:
        tiles.append(Figure("Numerator", format_count(normal.observed_numerator or 0)))
        tiles.append(Figure("At the usual rate", format_estimate(normal.numerator)))
    elif normal:
        tiles.append(Figure("Usual", format_estimate(normal.rows)))
    if excess := sum(cause.excess for cause in period.patterns if cause.alarm):
        tiles.append(Figure("Excess", ("+" if excess > 0 else "-") + format_estimate(abs(excess))))
    return View(
        job="watch",
        headline=period.finding,
        status=period.status,
        context=time_range,
        lead=[f"Period: {time_range}."],
        tiles=[*tiles, *build_overall_figures(period.evidence)],
        charts=build_cause_charts(period),
        sections=[*_build_cause_sections(period), *build_action_sections(period), *build_block_effect_sections(period)],
        notes=[*map(Note, _build_baseline_notes(period)), *build_result_notes(period)],
    )


def build_backfill_view(periods: Sequence[Period]) -> View:
    """Count all periods by status, and give a line to each that needs attention."""
    first, last = periods[0], periods[-1]
    counts = Counter(period.status for period in periods).most_common()
    warnings = tuple(dict.fromkeys(warning for period in periods for warning in period.warnings))
    # A silence is one line, however long it lasts.
    notable = [
        period
        for previous, period in zip([None, *periods], periods, strict=False)
        if period.status in _NOTABLE_STATUSES and not (previous and previous.status == period.status == "missing")
    ]
    return View(
        job="watch",
        headline=f"From {first.start} to {last.end} {first.timezone}: "
        f"{', '.join(f'{count:,} {status}' for status, count in counts)}.",
        lead=[f"{period.start}  {period.finding}" for period in notable],
        notes=build_result_notes(replace(last, hierarchies=(), left_out=(), warnings=warnings)),
    )


def _build_cause_sections(period: Period) -> list[Section]:
    cards: dict[bool, list[PatternCard]] = {True: [], False: []}
    for index, cause in enumerate(period.patterns):
        badges = [Badge("info", "new" if cause.state == "new" else f"recurring since {cause.since}")]
        card = build_cause_card(period, index)
        if cause.acknowledged:
            badges.append(Badge("quiet", "acknowledged"))
            card = replace(card, remarks=[f"Acknowledged: {cause.acknowledged}", *card.remarks])
        figures = [*card.figures, *([Figure("Incident", cause.incident)] if cause.incident else [])]
        card = replace(card, figures=figures, minor_figures=[*card.minor_figures, Figure("Key", cause.key)])
        cards[cause.alarm].append(replace(card, badges=badges, is_emphasized=cause.alarm))
    gone_cards = [
        PatternCard(
            number=None,
            labels=list(map(format_condition, cause.conditions)) or ["all traffic"],
            figures=[Figure("Last seen", cause.last_seen)],
        )
        for cause in period.gone
    ]
    sections = (
        Section(title="Causes", cards=cards[True]),
        Section(title="Changes that raise no alarm", cards=cards[False], is_minor=True),
        Section(title="Gone", cards=gone_cards, is_minor=True),
    )
    return [section for section in sections if section.cards]


def _build_baseline_notes(period: Period) -> Iterator[str]:
    if not (normal := period.normal):
        return
    yield _format_baseline(period, normal)
    name = period.metric.numerator or period.weight
    unit = f"in {name}" if name else "rows"
    total = f", or {format_estimate(normal.most_rows)} {unit} in total"
    if period.direction == "down":
        yield f"Alarm threshold: {format_estimate(normal.least_excess)} fewer {unit} in one cause."
    else:
        yield f"Alarm thresholds: {format_estimate(normal.least_excess)} excess {unit} in one cause{total}."
    for accepted in period.accepted:
        yield f"Accepted as the new normal: incident {accepted.id}."
    if period.status == "quiet" and period.rows and not period.searched:
        yield "The counts show no sign of a spike, so no causes were searched for."


def _format_baseline(period: Period, normal: BaselineSummary) -> str:
    if normal.kind == "neighbours":
        text = f"Baseline: {len(normal.days)} neighbouring periods, as the log has no earlier day at this time."
    else:
        weekday = f"{parse_iso_time(period.start):%A}"
        count = sum(f"{parse_iso_time(day):%A}" == weekday for day in normal.days)
        weeks = f"including {format_count_with_noun(count, weekday)}" if count else f"with no usable earlier {weekday}"
        text = f"Baseline: the same time on {format_count_with_noun(len(normal.days), 'earlier day')}, {weeks}."
    for reason in sorted({day.reason for day in normal.set_aside}):
        text += f" Set aside as {reason}: {', '.join(day.start for day in normal.set_aside if day.reason == reason)}."
    return text
