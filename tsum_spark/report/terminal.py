"""A view as a terminal shows it. Logged values are text here, never markup."""

import io
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from tsum_spark.report.formatting import sanitize_text
from tsum_spark.report.view import Grid, Note, PatternCard, Section, View

MAX_OUTPUT_WIDTH = 120
_STATUS_STYLES = {"spike": "bold red", "missing": "bold yellow", "partial": "bold yellow"}


def render_terminal(view: View, verbose: bool = False) -> RenderableType:
    parts: list[RenderableType] = [make_text(view.headline, _STATUS_STYLES.get(view.status or "", "bold"))]
    parts += [make_text(sentence) for sentence in view.lead]
    for section in view.sections:
        if rendered := list(_render_section(section, verbose)):
            parts += ["", *rendered]
    notes = _render_notes(view.notes, verbose)
    return Group(*parts, *([""] if notes and view.sections else []), *notes)


def render_plain_text(view: View, verbose: bool = False) -> str:
    output = io.StringIO()
    Console(file=output, width=MAX_OUTPUT_WIDTH, color_system=None, force_jupyter=False).print(
        render_terminal(view, verbose)
    )
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def make_text(content: str, style: str = "") -> Text:
    return Text(sanitize_text(content), style=style)


def _render_section(section: Section, verbose: bool) -> Iterator[RenderableType]:
    notes = _render_notes(section.notes, verbose)
    if section.cards:
        yield _render_cards(section.title, section.cards)
    elif section.grids or notes:
        yield make_text(section.title, "bold")
    yield from map(_render_grid, section.grids)
    yield from notes


def _render_cards(title: str, cards: Sequence[PatternCard]) -> Table:
    labels = [figure.label for figure in cards[0].figures]
    table = _make_table(Column("#", justify="right", no_wrap=True), *_make_columns([title, *labels]))
    for card in cards:
        figures = dict(card.figures)
        cells = (make_text(figures.get(label, "")) for label in labels)
        table.add_row(str(card.number or ""), Group(*_render_card(card)), *cells)
    return table


def _render_card(card: PatternCard) -> Iterator[RenderableType]:
    badges = f" ({'; '.join(badge.text for badge in card.badges)})" if card.badges else ""
    yield make_text(", ".join(card.labels) + badges, "bold" if card.is_emphasized else "")
    yield from (make_text(remark, "dim") for remark in card.remarks)
    if card.breakdown:
        yield Padding(_render_grid(card.breakdown, is_nested=True), (0, 0, 0, 2))


def _render_grid(grid: Grid, is_nested: bool = False) -> Table:
    table = _make_table(*_make_columns(grid.headings))
    if is_nested:
        table.box, table.header_style = None, "dim"
    shown_rows = grid.rows[: grid.max_terminal_rows]
    for row in shown_rows:
        remarks = [make_text(row.remark, "dim")] if row.remark else []
        table.add_row(Group(make_text(row.cells[0]), *remarks), *map(make_text, row.cells[1:]))
    if not is_nested and (hidden_count := len(grid.rows) - len(shown_rows)):
        table.add_row(make_text(f"and {hidden_count:,} more", "dim"))
    return table


def _render_notes(notes: Sequence[Note], verbose: bool) -> list[Text]:
    shown_notes = (note for note in notes if verbose or not note.is_detail)
    return [make_text(note.text, "yellow" if note.is_warning else "dim") for note in shown_notes]


def _make_columns(headings: Sequence[str]) -> list[Column]:
    """One column of text that wraps, and then figures."""
    figure_columns = (Column(make_text(heading), justify="right", no_wrap=True) for heading in headings[1:])
    return [Column(make_text(headings[0]), overflow="fold"), *figure_columns]


def _make_table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
