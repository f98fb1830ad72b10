"""Reading CSV files, each by its own header."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers import limits
from tsum_spark.readers.csv.layout import CsvLayout, infer_layout
from tsum_spark.readers.csv.multiline import join_multiline_rows, split_into_rows
from tsum_spark.readers.csv.parsing import CsvTable
from tsum_spark.readers.csv.totals import classify_with_totals
from tsum_spark.readers.input import EmptyInputError, deduplicate_names, union_by_name
from tsum_spark.readers.line_classification import (
    LineClassification,
    LineRules,
    ParsedText,
    build_undecodable_category,
    classify_lines,
)
from tsum_spark.readers.lines import TextFiles
from tsum_spark.readers.listing import DataFile, are_small_local_files, format_first_and_count, list_partition_columns
from tsum_spark.readers.options import ReadOptions

_MAX_WHOLE_FILE_BYTES = 16_000_000


@dataclass
class _CsvFileGroup:
    """Files with the same header, and all of their title lines."""

    files: list[DataFile] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    units_lines: list[str] = field(default_factory=list)
    starts_with_data: bool = False

    @property
    def non_data_lines(self) -> list[str]:
        return sorted({*self.titles, *self.units_lines})


def read_csv(text: TextFiles, options: ReadOptions) -> ParsedText:
    groups = _group_by_header(text, options)
    if not groups:
        raise EmptyInputError.from_source(format_first_and_count(text.files))
    frames, classifications, warnings = [], [], list(_check_missing_columns(groups))
    for table, group in groups.items():
        classify = partial(_classify_csv_lines, replace(text, files=group.files), table)
        rules = table.build_line_rules(group.non_data_lines)
        classification, totals_count = classify_with_totals(classify, rules, table.dialect)
        frames.append(table.split_cells(classification, list_partition_columns(group.files, table.names)))
        classifications.append(classification)
        warnings += _generate_warnings(table, group, classification, totals_count)
    return ParsedText(union_by_name(frames), classifications, warnings)


def _group_by_header(text: TextFiles, options: ReadOptions) -> dict[CsvTable, _CsvFileGroup]:
    groups: dict[CsvTable, _CsvFileGroup] = defaultdict(_CsvFileGroup)
    layout, header_text = None, ""
    for file, head in text.read_heads():
        if not (header_text.endswith(("\n", "\r")) and head.startswith(header_text)):
            layout = infer_layout(head, options)
            header_rows = (*layout.preamble, layout.rows[0], layout.units_row) if layout else ()
            header_text = "".join(row.text + row.ending for row in header_rows if row)
        if layout:
            group = groups[_build_csv_table(layout, file, options)]
            group.files.append(file)
            group.titles += layout.titles
            group.units_lines += [layout.units_row.text] if layout.units_row else []
            group.starts_with_data = layout.header and layout.starts_with_data
    return groups


def _build_csv_table(layout: CsvLayout, file: DataFile, options: ReadOptions) -> CsvTable:
    width, first = layout.width, layout.rows[0]
    limits.check_column_count(width, str(file))
    names = first.cells[:width] if layout.header else [None] * width
    if options.names:
        if not width <= len(options.names) <= width + layout.padding:
            raise InputError(
                f"{format_option('names')} gives {len(options.names)} names, and {file} has {width} columns."
            )
        names = options.names
    line_end = "\r" if first.ending == "\r" else "\n"
    padding = width + layout.padding - len(names)
    return CsvTable(
        layout.dialect,
        first.text if layout.header else None,
        deduplicate_names(names),
        padding,
        line_end,
        layout.modal_cell_count,
    )


def _classify_csv_lines(text: TextFiles, table: CsvTable, rules: LineRules) -> LineClassification:
    """Each line is one row, unless a line ends inside quotes."""
    classification = classify_lines(text, text.read_lines(), rules)
    if table.open_quote_category not in classification.counts:
        return classification
    # Splitting whole files is several times faster, but loses bad bytes and line numbers, which errors need.
    is_decodable = build_undecodable_category(text) not in classification.counts
    if is_decodable and are_small_local_files(text.files, _MAX_WHOLE_FILE_BYTES):
        classification = classify_lines(text, split_into_rows(text.read_whole_files(), table.dialect), rules)
        if not classification.bad_row_count:
            return classification
    rows = join_multiline_rows(text.read_lines(table.line_end), table.dialect, table.line_end)
    return classify_lines(text, rows, rules)


def _check_missing_columns(groups: dict[CsvTable, _CsvFileGroup]) -> Iterator[str]:
    all_names = {name.lower(): name for table in reversed(groups) for name in table.names}
    first_table, first_group = next(iter(groups.items()))
    for table, group in groups.items():
        table_names = {name.lower() for name in table.names}
        files = f"{first_group.files[0]} and {group.files[0]}"
        if table_names.isdisjoint(name.lower() for name in first_table.names):
            raise InputError(
                f"{files} have no column in common. "
                f"If their first rows are data, pass {format_option('header', False)}."
            )
        if table.header is None and table_names != all_names.keys():
            raise InputError(
                f"{group.files[0]} has {len(table_names)} columns and another file {len(all_names)}, with no header."
            )
        if missing_names := [repr(name) for lower, name in all_names.items() if lower not in table_names]:
            yield (
                f"{format_first_and_count(group.files)} has no column {format_first_and_count(missing_names)}; "
                f"it is missing in those rows."
            )


def _generate_warnings(
    table: CsvTable, group: _CsvFileGroup, classification: LineClassification, totals_count: int
) -> Iterator[str]:
    source = format_first_and_count(group.files)
    if group.titles:
        yield (
            f"{source}: {format_first_and_count([repr(title[:100]) for title in group.titles])} was taken for a title."
        )
    if group.units_lines:
        yield f"{source}: {group.units_lines[0][:100]!r} was taken for a row of units."
    if totals_count:
        yield f"{source}: left out {totals_count:,} row{'s' * (totals_count > 1)} of totals."
    if group.starts_with_data:
        yield f"{source}: the header looks like data. If it is, pass {format_option('header', False)}."
    header_count = 0 if table.header is None else len(group.files)
    expected = len(group.titles) + len(group.units_lines) + header_count
    repeats = classification.counts.get(table.build_header_category(group.non_data_lines), 0) - expected
    if repeats > 0:
        yield f"{source}: left out {repeats:,} line{'s that repeat' if repeats > 1 else ' that repeats'} the header."
