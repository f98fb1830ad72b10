"""A view as a terminal shows it. Logged values are text here, never markup."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

from rich.console import Console, Group, RenderableType
from rich.styled import Styled
from rich.table import Column, Table
from rich.text import Text

from tsum_spark.report.formatting import MAX_BRIEF_CHARS, sanitize_text, shorten_text
from tsum_spark.report.view import MAX_BRIEF_CONDITIONS, Grid, Note, PatternCard, Section, View

MAX_OUTPUT_WIDTH = 120
SCREEN_LINES = 30  # Windows Terminal opens at 120 by 30
_GAP, _NESTED_INDENT, _MIN_TITLE_WIDTH = 3, 6, 20
_STATUS_STYLES = {"spike": "bold red", "missing": "bold yellow", "partial": "bold yellow"}


@dataclass(frozen=True)
class Layout:
    """How much of a view is shown. A limit of None is none."""

    width: int = MAX_OUTPUT_WIDTH
    is_verbose: bool = False  # also the method, every row of a grid, and conditions in full
    is_brief: bool = False  # fewer conditions and figures for each card
    is_clipped: bool = False  # one line for each remark
    has_notes: bool = True  # of the view; warnings are always shown
    max_cards: int | None = None
    max_minor_cards: int | None = None
    max_cards_with_remarks: int | None = None
    max_minor_rows: int | None = None


class _TableRow(NamedTuple):
    number: str
    title: Text
    figures: Sequence[str]
    body: Sequence[RenderableType]


# Each step gives up the least useful of what is left.
_SHORTENING_STEPS: list[dict[str, Any]] = [
    {"max_minor_cards": 3, "max_minor_rows": 3},
    {"is_clipped": True},
    {"has_notes": False},
    {"max_minor_cards": 0},
    {"max_cards_with_remarks": 3},
    {"max_cards": 5},
    {"max_minor_rows": 0},
    {"max_cards": 3},
]


def fit_to_screen(view: View, fullest: Layout, max_lines: int) -> Layout:
    """Shorten `fullest` until `view` has at most `max_lines`, or no step is left."""
    for layout in accumulate(_SHORTENING_STEPS, lambda last, step: replace(last, **step), initial=fullest):
        if len(render_layout(view, layout).splitlines()) <= max_lines:
            break
    return layout


def render_terminal(view: View, layout: Layout) -> RenderableType:
    parts: list[RenderableType] = [make_text(view.headline, _STATUS_STYLES.get(view.status or "", "bold"))]
    parts += [make_text(sentence) for sentence in view.lead]
    for section in view.sections:
        if rendered := list(_render_section(section, layout)):
            parts += ["", *rendered]
    notes = _render_notes([note for note in view.notes if layout.has_notes or note.is_warning], layout)
    return Group(*parts, *([""] if notes and view.sections else []), *notes)


def render_plain_text(view: View, verbose: bool = False) -> str:
    return render_layout(view, Layout(is_verbose=verbose))


def render_layout(view: View, layout: Layout) -> str:
    """Render without colour, and without the spaces that pad a line."""
    output = io.StringIO()
    Console(file=output, width=layout.width, color_system=None, force_jupyter=False).print(
        render_terminal(view, layout)
    )
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def make_text(content: str, style: str = "", is_clipped: bool = False) -> Text:
    return Text(sanitize_text(content), style, no_wrap=is_clipped or None, overflow="ellipsis" if is_clipped else None)


def _render_section(section: Section, layout: Layout) -> Iterator[RenderableType]:
    cards = section.cards[: layout.max_minor_cards if section.is_minor else layout.max_cards]
    grids = list(filter(None, (_render_grid(grid, layout, section.is_minor) for grid in section.grids)))
    if section.is_minor and not (cards or grids):
        return
    notes = _render_notes(section.notes, layout)
    if cards:
        yield _render_cards(section, cards, layout)
    elif (grids or notes) and section.title not in (grid.headings[0] for grid in section.grids):
        yield make_text(section.title, "bold")
    yield from grids
    yield from notes


def _render_cards(section: Section, cards: Sequence[PatternCard], layout: Layout) -> RenderableType:
    figures = [dict([*card.figures, *(() if layout.is_brief else card.minor_figures)]) for card in cards]
    labels = list(dict.fromkeys(label for card_figures in figures for label in card_figures))
    shown_count, total_count = (sum(bool(card.number) for card in group) for group in (cards, section.cards))
    rows = [
        _TableRow(
            str(card.number or ""),
            make_text(_format_card_title(card, layout), "bold" if card.is_emphasized else ""),
            [figures[index].get(label, "") for label in labels],
            list(_render_card_body(card, index, layout)),
        )
        for index, card in enumerate(cards)
    ]
    return _render_table("#", [_add_shown_count(section.title, shown_count, total_count), *labels], rows, layout.width)


def _format_card_title(card: PatternCard, layout: Layout) -> str:
    labels = list(card.labels)
    if layout.is_brief:
        labels = [shorten_text(label, MAX_BRIEF_CHARS) for label in labels[:MAX_BRIEF_CONDITIONS]]
        labels += [f"and {len(card.labels) - len(labels)} more"] * (len(card.labels) > len(labels))
    badges = f" ({'; '.join(badge.text for badge in card.badges)})" if card.badges else ""
    return ", ".join(filter(None, [*labels, card.when])) + badges


def _render_card_body(card: PatternCard, index: int, layout: Layout) -> Iterator[RenderableType]:
    if card.remarks and (layout.max_cards_with_remarks is None or index < layout.max_cards_with_remarks):
        remarks = ["; ".join(card.remarks)] if layout.is_clipped else card.remarks
        yield from (make_text(remark, "dim", layout.is_clipped) for remark in remarks)
    yield from (make_text(detail, "dim") for detail in card.details if layout.is_verbose)
    nested_layout = replace(layout, width=layout.width - _NESTED_INDENT)
    if card.breakdown and (table := _render_grid(card.breakdown, nested_layout, is_minor=False)):
        yield table


def _render_grid(grid: Grid, layout: Layout, is_minor: bool) -> RenderableType | None:
    limits = (
        (None if layout.is_verbose else grid.max_terminal_rows),
        layout.max_minor_rows if is_minor else layout.max_cards,
    )
    rows = [
        _TableRow(
            "",
            make_text(row.cells[0], "", layout.is_clipped),
            row.cells[1:],
            [make_text(f"  {row.remark}", "dim", layout.is_clipped)] if row.remark else [],
        )
        for row in grid.rows[: limits[0]][: limits[1]]
    ]
    headings = [_add_shown_count(grid.headings[0], len(rows), len(grid.rows)), *grid.headings[1:]]
    return _render_table("", headings, rows, layout.width) if rows else None


def _render_table(number_heading: str, headings: Sequence[str], rows: Sequence[_TableRow], width: int) -> Group:
    """Each row is a table of its own with the same column widths, so that its body can span all columns."""
    rows = [_TableRow(number_heading, make_text(headings[0]), headings[1:], []), *rows]
    number_width = max(len(row.number) for row in rows)
    indent = number_width and number_width + _GAP
    figures = [list(map(make_text, row.figures)) for row in rows]
    figure_widths = [_GAP + max(cell.cell_len for cell in column) for column in zip(*figures, strict=True)]
    title_width = min(
        max(row.title.cell_len for row in rows), max(width - indent - sum(figure_widths), _MIN_TITLE_WIDTH)
    )
    parts: list[RenderableType] = []
    for row, cells in zip(rows, figures, strict=True):
        line = Table.grid(
            Column(width=title_width, overflow="fold"),
            *(Column(width=cell_width, justify="right", overflow="fold") for cell_width in figure_widths),
        )
        line.add_row(row.title, *cells)
        numbered = Table.grid(Column(width=indent), Column(width=width - indent))
        numbered.add_row(row.number, Group(line, *row.body), style=None if parts else "bold")
        parts.append(numbered if indent else Styled(Group(line, *row.body), "" if parts else "bold"))
    if number_heading:
        parts.insert(1, make_text("─" * min(indent + title_width + sum(figure_widths), width), "dim"))
    return Group(*parts)


def _add_shown_count(heading: str, shown_count: int, total_count: int) -> str:
    return f"{heading}: first {shown_count} of {total_count:,}" if shown_count < total_count else heading


def _render_notes(notes: Sequence[Note], layout: Layout) -> list[Text]:
    shown_notes = (note for note in notes if layout.is_verbose or not note.is_detail)
    return [make_text(note.text, "yellow" if note.is_warning else "dim") for note in shown_notes]
