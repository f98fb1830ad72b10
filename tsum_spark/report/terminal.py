"""A view as a terminal shows it. Logged values are text here, never markup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rich.console import Console
from rich.text import Text

from tsum_spark.report.formatting import MAX_BRIEF_CHARS, sanitize_text, shorten_text
from tsum_spark.report.view import MAX_BRIEF_CONDITIONS, Figure, Grid, Note, PatternCard, Section, View

MAX_OUTPUT_WIDTH = 120
SCREEN_LINES = 30  # Windows Terminal opens at 120 by 30
_GAP, _MIN_TITLE_WIDTH = 3, 20
_CONSOLE = Console()  # only to wrap text
_STATUS_STYLES = {"spike": "bold red", "missing": "bold yellow", "partial": "bold yellow"}


@dataclass(frozen=True)
class Layout:
    """How much of a view is shown. A limit of None is none."""

    width: int = MAX_OUTPUT_WIDTH
    is_verbose: bool = False  # also the method, every row of a grid, and conditions in full
    is_brief: bool = False  # fewer conditions and figures for each card
    is_clipped: bool = False  # one line for each card's remarks, and of the view's notes only the warnings
    max_rows: int | None = None  # of each table
    max_minor_rows: int | None = None  # of each table in a minor section


def fit_to_screen(view: View, fullest: Layout, max_lines: int) -> Layout:
    """Shorten `fullest`, the least useful parts first, until `view` has at most `max_lines` or no step is left."""
    layouts = [fullest, replace(fullest, max_minor_rows=3)]
    layouts += [replace(fullest, is_clipped=True, max_minor_rows=count) for count in (3, 1, 0)]
    layouts += [replace(layouts[-1], max_rows=count) for count in (7, 5, 3)]
    return next((layout for layout in layouts if len(render_lines(view, layout)) <= max_lines), layouts[-1])


def render_plain_text(view: View, verbose: bool = False) -> str:
    return "\n".join(line.plain for line in render_lines(view, Layout(is_verbose=verbose)))


def render_lines(view: View, layout: Layout) -> list[Text]:
    lines = _wrap(view.headline, layout.width, _STATUS_STYLES.get(view.status or "", "bold"))
    lines += [line for sentence in view.lead for line in _wrap(sentence, layout.width)]
    notes = _render_notes([note for note in view.notes if note.is_warning or not layout.is_clipped], layout)
    for block in filter(None, [*(_render_section(section, layout) for section in view.sections), notes]):
        lines += [Text(), *block]
    for line in lines:
        line.rstrip()
    return lines


def make_text(content: str, style: str = "") -> Text:
    return Text(sanitize_text(content), style)


def _wrap(content: str, width: int, style: str = "", is_clipped: bool = False) -> list[Text]:
    overflow: Literal["ellipsis", "fold"] = "ellipsis" if is_clipped else "fold"
    return list(make_text(content, style).wrap(_CONSOLE, width, overflow=overflow, no_wrap=is_clipped))


def _render_section(section: Section, layout: Layout) -> list[Text]:
    max_rows = layout.max_minor_rows if section.is_minor else layout.max_rows
    cards = section.cards[:max_rows]
    lines = [line for grid in section.grids for line in _render_grid(grid, layout, max_rows)]
    if cards:
        counts = (sum(bool(card.number) for card in group) for group in (cards, section.cards))
        lines = [*_render_table(_add_shown_count(section.title, *counts), cards, layout), *lines]
    if lines or not section.is_minor:
        lines += _render_notes(section.notes, layout)
    has_title = cards or section.title in (grid.headings[0] for grid in section.grids)
    return lines if has_title or not lines else [*_wrap(section.title, layout.width, "bold"), *lines]


def _render_grid(grid: Grid, layout: Layout, max_rows: int | None) -> list[Text]:
    cards = [
        PatternCard(
            number=None,
            labels=row.cells[:1],
            figures=list(map(Figure, grid.headings[1:], row.cells[1:])),
            remarks=[f"  {row.remark}"] if row.remark else [],
        )
        for row in grid.rows[: None if layout.is_verbose else grid.max_terminal_rows][:max_rows]
    ]
    title = _add_shown_count(grid.headings[0], len(cards), len(grid.rows))
    return list(_render_table(title, cards, replace(layout, is_brief=False))) if cards else []


def _render_table(title: str, cards: Sequence[PatternCard], layout: Layout) -> Iterator[Text]:
    """A card's remarks span all columns, which a table of the rich library cannot do."""
    figures = [dict([*card.figures, *(() if layout.is_brief else card.minor_figures)]) for card in cards]
    headings = list(dict.fromkeys(heading for row in figures for heading in row))
    cells = [headings, *([row.get(heading, "") for heading in headings] for row in figures)]
    cell_widths = [_GAP + max(map(len, column)) for column in zip(*cells, strict=True)]
    titles = [title, *(_format_card_title(card, layout) for card in cards)]
    indent = max((len(str(card.number)) + _GAP for card in cards if card.number), default=0)
    title_width = min(max(map(len, titles)), max(layout.width - indent - sum(cell_widths), _MIN_TITLE_WIDTH))
    header = PatternCard(number="#" if indent else None, labels=(), figures=(), is_emphasized=True)
    for index, card in enumerate([header, *cards]):
        first, *others = _wrap(titles[index], title_width, "bold" if card.is_emphasized else "")
        first.align("left", title_width)
        row = make_text("".join(map(str.rjust, cells[index], cell_widths)), "" if index else "bold")
        yield Text.assemble(str(card.number or "").ljust(indent), first, row)
        body = _render_card_body(card, replace(layout, width=layout.width - indent))
        yield from (Text.assemble(" " * indent, line) for line in (*others, *body))
        if indent and not index:
            yield Text("─" * (indent + title_width + sum(cell_widths)), "dim")


def _format_card_title(card: PatternCard, layout: Layout) -> str:
    labels = list(card.labels)
    if layout.is_brief:
        labels = [shorten_text(label, MAX_BRIEF_CHARS) for label in labels[:MAX_BRIEF_CONDITIONS]]
        labels += [f"and {len(card.labels) - len(labels)} more"] * (len(card.labels) > len(labels))
    badges = f" ({'; '.join(badge.text for badge in card.badges)})" if card.badges else ""
    return sanitize_text(", ".join(filter(None, [*labels, card.when])) + badges)


def _render_card_body(card: PatternCard, layout: Layout) -> Iterator[Text]:
    remarks = ["; ".join(card.remarks)] if layout.is_clipped and card.remarks else card.remarks
    for text in (*remarks, *(card.details if layout.is_verbose else ())):
        yield from _wrap(text, layout.width, "dim", layout.is_clipped)
    if card.breakdown:
        yield from _render_grid(card.breakdown, layout, layout.max_rows)


def _add_shown_count(heading: str, shown_count: int, total_count: int) -> str:
    return f"{heading}: first {shown_count} of {total_count:,}" if shown_count < total_count else heading


def _render_notes(notes: Sequence[Note], layout: Layout) -> list[Text]:
    shown = (note for note in notes if layout.is_verbose or not note.is_detail)
    return [line for note in shown for line in _wrap(note.text, layout.width, "yellow" if note.is_warning else "dim")]
