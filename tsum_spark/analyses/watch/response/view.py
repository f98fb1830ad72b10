"""The wording of notifications, of the current lists, and of a block's effect."""

from collections.abc import Sequence

from tsum_spark.analyses.watch.response.current_list import CurrentList
from tsum_spark.analyses.watch.response.ledger import Update
from tsum_spark.report.formatting import (
    format_count,
    format_count_with_noun,
    format_pattern,
    format_range,
    format_value,
)
from tsum_spark.report.view import Figure, Grid, Note, Row, Section, View
from tsum_spark.results.blocks import BlockEffect, CauseEffect
from tsum_spark.results.period import Period


def build_update_view(update: Update, timezone: str) -> View:
    """Word the message for an incident that opened, closed or was withdrawn."""
    receipt, incident = update.receipt, update.incident
    cause = format_pattern(receipt.conditions) or "all traffic"
    if receipt.kind != "alarm":
        resolution = "The log has rows again." if receipt.kind == "silence" else "A run has succeeded again."
        headline = incident.finding if incident and receipt.end is None else resolution
        return View(job="watch", headline=headline, tiles=[Figure("Started", f"{receipt.start} {timezone}")])
    if incident is None:
        headline = f"Withdrawn: the history no longer has the incident that started at {receipt.start} {timezone}."
        return View(job="watch", headline=headline, lead=[f"Cause: {cause}"])
    tiles = [Figure("Excess" if incident.size >= 0 else "Shortfall", format_count(round(abs(incident.size))))]
    if incident.cost is not None:
        tiles.append(Figure("Cost", format_count(incident.cost)))
    if receipt.end is None:
        headline, time = incident.finding, Figure("Since", f"{receipt.start} {timezone}")
    else:
        headline = f"Closed after {format_count_with_noun(len(incident.directories), 'period')} with an alarm."
        time = Figure("Lasted", f"{format_range(receipt.start, receipt.end)} {timezone}")
    return View(job="watch", headline=headline, lead=[f"Cause: {cause}"], tiles=[time, *tiles])


def build_current_list_section(current: CurrentList, file_stem: str, warnings: Sequence[str]) -> Section:
    rows = [
        Row([format_value(entry.candidate.entry.value), entry.effect.listed_at, f"{entry.expires:%Y-%m-%d %H:%M}"])
        for entry in current.entries
    ]
    return Section(
        title=f"Current exclusions for {current.column}: {len(rows):,} in {file_stem}.txt",
        grids=[Grid(["Entry", "Listed", "Expires"], rows)] if rows else [],
        notes=[Note(warning, is_warning=True) for warning in warnings] + [Note("The list is empty.")] * (not rows),
    )


def build_block_effect_sections(period: Period) -> list[Section]:
    return [
        Section(
            title=f"Did the block on {effect.column} work?",
            grids=[_build_cause_grid(effect, period)],
            notes=[Note("Before is the period that first listed the cause, and now is this period.")],
        )
        for effect in period.block_effects
    ]


def _build_cause_grid(effect: BlockEffect, period: Period) -> Grid:
    rows = [
        Row(
            [format_pattern(cause.conditions), *map(format_count, (cause.rows_before, cause.rows_after))],
            remark=_describe_cause_effect(cause, effect.column, period),
        )
        for cause in effect.causes
    ]
    return Grid(["Cause", "Rows before", "Now, from its entries"], rows)


def _describe_cause_effect(cause: CauseEffect, column: str, period: Period) -> str:
    active_entries = f"Entries still in the log: {cause.active_entry_count:,} of {cause.entry_count:,}."
    status = active_entries if cause.active_entry_count else "Its entries have stopped."
    if cause.returned_as:
        patterns = "; ".join(
            format_pattern(later.conditions) for later in period.patterns if later.id in cause.returned_as
        )
        sources = format_count_with_noun(cause.unlisted_sources, "other value")
        rows = format_count_with_noun(cause.unlisted_rows, "row")
        return f"{status} It came back: {rows} from {sources} of {column}, as {patterns}."
    if cause.behavior:
        return f"{status} No other source rose with {format_pattern(cause.behavior)}."
    return f"{status} Its rows shared nothing but {column}, so a return from other sources cannot be recognized."
