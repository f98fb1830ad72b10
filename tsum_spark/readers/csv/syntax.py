"""What a CSV cell and row are, as regular expressions that mean the same to Python and to Spark."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import regex as re  # Python 3.10's `re` has no possessive repeats.

from tsum_spark.readers.options import QuoteStyle

BOM = "\ufeff"

# Possessive repeats never backtrack, which also keeps Java's matcher off the stack on long rows.
_QUOTED_CONTENT_REGEXES = {
    "doubled": r'[^"]*+(?:""[^"]*+)*+',
    "backslash": r'[^"\\]*+(?:\\[\s\S]?[^"\\]*+)*+',
    "text": "(?!)",
}
_LINE_REGEX = re.compile(r"([^\r\n]*+)(\r\n|\r|\n|\Z)")


@dataclass(frozen=True)
class CsvRow:
    """A row as written and as read. One whose quotes do not pair up is not well formed, and keeps them as text."""

    text: str
    ending: str
    cells: tuple[str | None, ...]
    is_well_formed: bool = True

    @cached_property
    def used_cell_count(self) -> int:
        """The number of cells up to the last that holds anything."""
        return max((index for index, cell in enumerate(self.cells, 1) if cell), default=0)


@dataclass(frozen=True)
class CsvDialect:
    """Spaces around a cell are dropped, and those inside its quotes are kept."""

    delimiter: str
    quotes: QuoteStyle = "doubled"

    @property
    def delimiter_regex(self) -> str:
        # Java splits without its regex engine on one character, escaped or not.
        return str(re.escape(self.delimiter))

    @property
    def spaces_regex(self) -> str:
        return "" if self.delimiter == " " else " *+"

    @property
    def quoted_content_regex(self) -> str:
        return _QUOTED_CONTENT_REGEXES[self.quotes]

    @property
    def cell_regex(self) -> str:
        no_quote = "" if self.quotes == "text" else '(?!")'
        return (
            rf'{self.spaces_regex}(?:{no_quote}[^{self.delimiter_regex}\r\n]*+|"'
            rf'{self.quoted_content_regex}"{self.spaces_regex})'
        )

    @property
    def row_regex(self) -> str:
        return f"{self.cell_regex}(?:{self.delimiter_regex}{self.cell_regex})*+"

    @property
    def empty_cell_regex(self) -> str:
        return self.spaces_regex if self.quotes == "text" else f'{self.spaces_regex}(?:""{self.spaces_regex})?+'

    def parse_rows(self, text: str) -> Iterator[CsvRow]:
        """For text that is on the driver: the first rows of a large file, or a small table."""
        row_regex = re.compile(rf"({self.row_regex})(\r\n|\r|\n|\Z)")
        cell = re.compile(f"({self.cell_regex}){self.delimiter_regex}")
        start = 0
        while start < len(text):
            well_formed = row_regex.match(text, start)
            match = well_formed or _LINE_REGEX.match(text, start)
            assert match
            line = match[1].removeprefix(BOM)
            raw_cells = (
                cell.findall(line + self.delimiter) if well_formed and '"' in line else line.split(self.delimiter)
            )
            cells = (self._unquote_cell(value.strip(" ")) if well_formed else value for value in raw_cells)
            yield CsvRow(line, match[2], tuple(value or None for value in cells), bool(well_formed))
            start = match.end()

    def _unquote_cell(self, cell: str) -> str:
        if self.quotes == "text" or not cell.startswith('"'):
            return cell
        return cell[1:-1].replace('""', '"') if self.quotes == "doubled" else re.sub(r'\\(["\\])', r"\1", cell[1:-1])


def build_ascii_class_without(characters: str) -> str:
    """List printable ASCII other than `characters`: Java looks a list up in a table, but tests ranges one by one."""
    return f"[{re.escape(''.join(chr(code) for code in range(32, 127) if chr(code) not in characters))}]"
