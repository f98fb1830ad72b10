"""What a result says, worded once. The terminal and HTML renderers only lay it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tsum_spark.report.chart import Chart

MAX_BRIEF_CONDITIONS = 4  # of a card, on one screen or until it is unfolded

Tone = Literal["info", "spike", "quiet"]


class Figure(NamedTuple):
    label: str
    text: str


class Badge(NamedTuple):
    tone: Tone
    text: str


class WaterfallBar(NamedTuple):
    label: str
    number: int | None  # of a listed cause
    text: str
    left: float  # in percent of the chart's width
    width: float


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False
    is_detail: bool = False  # about the method: a terminal shows it only when verbose


@dataclass(frozen=True)
class Row:
    """The first cell is text, and the others are figures."""

    cells: Sequence[str]
    remark: str = ""


@dataclass(frozen=True)
class Grid:
    headings: Sequence[str]
    rows: Sequence[Row]
    max_terminal_rows: int | None = None  # unless verbose


@dataclass(frozen=True, kw_only=True)
class PatternCard:
    """One pattern or relation: a row of a table, which on a page unfolds to its evidence."""

    number: int | str | None
    color: int | None = None  # of a finding: its number, which also gives its colour in the charts
    labels: Sequence[str]  # one for each condition
    when: str = ""
    figures: Sequence[Figure]
    minor_figures: Sequence[Figure] = ()  # not on one screen, and folded on a page
    is_emphasized: bool = False
    badges: Sequence[Badge] = ()
    remarks: Sequence[str] = ()
    details: Sequence[str] = ()  # only when verbose, and folded on a page
    breakdown: Grid | None = None
    # Only a page has room for the remaining fields.
    page_figures: Sequence[Figure] = ()
    chart: Chart | None = None
    examples: Sequence[Mapping[str, str]] = ()  # rows, each with its cells by column
    sql: str | None = None
    id: str = ""


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    cards: Sequence[PatternCard] = ()
    grids: Sequence[Grid] = ()
    notes: Sequence[Note] = ()
    is_minor: bool = False  # a terminal shortens it first


@dataclass(frozen=True, kw_only=True)
class View:
    job: str
    headline: str  # the answer, in one sentence
    status: str | None = None
    context: str = ""  # the time that the result covers, with its zone
    lead: Sequence[str] = ()  # sentences that follow the headline
    tiles: Sequence[Figure] = ()  # for a page
    waterfall: Sequence[WaterfallBar] = ()  # for a page
    charts: Sequence[Chart] = ()  # for a page
    sections: Sequence[Section] = ()
    notes: Sequence[Note] = ()
