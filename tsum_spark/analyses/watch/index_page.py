"""The page that lists a watched log's periods and causes."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from heapq import nlargest
from itertools import groupby

from tsum_spark.report.formatting import format_condition, format_cost, format_count_with_noun, format_estimate
from tsum_spark.report.html import render_page
from tsum_spark.report.view import Figure, Note, Section, View
from tsum_spark.results.index import Incident, IndexEntry, TrackedCause
from tsum_spark.times import parse_iso_time

_MAX_CALENDAR_DAYS = 31
_MAX_LISTED = 100


def render_index_page(
    entries: Sequence[IndexEntry],
    causes: Sequence[TrackedCause],
    incidents: Sequence[Incident],
    warnings: Sequence[str],
    sections: Sequence[Section] = (),
) -> str:
    latest = entries[-1] if entries else None
    counts = Counter(entry.status for entry in entries)
    view = View(
        job="watch",
        headline=latest.finding if latest else "No period has been examined yet.",
        status=latest.status if latest else None,
        context=f"Latest period: {latest.start}" if latest else "",
        tiles=[
            Figure("Periods", f"{len(entries):,}"),
            Figure("Spikes", f"{counts['spike']:,}"),
            Figure("Missing or partial", f"{counts['missing'] + counts['partial']:,}"),
            Figure("Incidents", f"{len(incidents):,}"),
            Figure("Open", f"{sum(incident.is_open for incident in incidents):,}"),
        ],
        sections=sections,
        notes=[*map(Note, warnings), Note("index.json lists every period, incident and cause.")],
    )
    days = [(day, list(map(_build_cell, group))) for day, group in groupby(entries, lambda entry: entry.start[:10])]
    open_first = nlargest(_MAX_LISTED, incidents, key=lambda incident: (incident.is_open, incident.start))
    return render_page(
        view,
        "index.html",
        days=days[-_MAX_CALENDAR_DAYS:],
        incidents=[(incident, _list_labels(incident), _format_incident_size(incident)) for incident in open_first],
        causes=[
            (cause, list(map(format_condition, cause.conditions)), _format_size(cause.excess, cause.periods))
            for cause in causes[:_MAX_LISTED]
        ],
    )


def _list_labels(incident: Incident) -> list[str]:
    return ["no rows"] if incident.kind == "silence" else list(map(format_condition, incident.conditions))


def _format_size(excess: float, period_count: int) -> str:
    amount = f"{'An excess' if excess >= 0 else 'A deficit'} of {format_estimate(abs(excess))}"
    return f"{amount} in {format_count_with_noun(period_count, 'period')}"


def _format_incident_size(incident: Incident) -> str:
    cost = "" if incident.cost is None else f", cost {format_cost(incident.cost)}"
    return _format_size(incident.size, len(incident.directories)) + cost


def _build_cell(entry: IndexEntry) -> tuple[IndexEntry, float, float]:
    """Return `entry` with its left edge and its width in the calendar, in percent of a day."""
    start, end = parse_iso_time(entry.start), parse_iso_time(entry.end)
    left = (start - start.replace(hour=0, minute=0)) / timedelta(days=1)
    return entry, round(100 * left, 3), round(100 * min((end - start) / timedelta(days=1), 1 - left), 3)
