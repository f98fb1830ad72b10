"""Reading CSV files, each by its own header."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers import limits
from tsum_spark.readers.csv.layout import CsvLayout, infer_layout
from tsum_spark.readers.csv.multiline import join_multiline_rows
from tsum_spark.readers.csv.parsing import CsvTable
from tsum_spark.readers.csv.totals import classify_with_totals
from tsum_spark.readers.input import EmptyInputError, deduplicate_names, union_by_name
from tsum_spark.readers.line_classification import (
    LineCategory,
    LineClassification,
    ParsedText,
    build_undecodable_category,
    classify_lines,
)
from tsum_spark.readers.lines import TextFiles
from tsum_spark.readers.listing import DataFile, format_first_and_count, list_partition_columns
from tsum_spark.readers.options import ReadOptions

_FileLayouts: TypeAlias = dict[DataFile, CsvLayout]


def read_csv(text: TextFiles, options: ReadOptions) -> ParsedText:
    groups = _group_by_header(text, options)
    if not groups:
        raise EmptyInputError.from_source(format_first_and_count(text.files))
    frames, classifications, warnings = [], [], list(_check_missing_columns(groups))
    for table, layouts in groups.items():
        files = list(layouts)
        non_data_lines = [line for layout in layouts.values() for line in (*layout.titles, *layout.units_lines)]
        header_category = table.build_header_category(sorted(set(non_data_lines)))
        classify = partial(_classify_csv_lines, replace(text, files=files), table, header_category)
        classification, totals_count = classify_with_totals(classify, table.dialect)
        frames.append(table.split_cells(classification, list_partition_columns(files, table.names)))
        classifications.append(classification)
        expected_count = len(non_data_lines) + (len(files) if options.header else 0)
        repeat_count = classification.counts.get(header_category, 0) - expected_count
        notes = _generate_warnings(layouts.values(), totals_count, repeat_count)
        warnings += [f"{format_first_and_count(files)}: {note}" for note in notes]
    return ParsedText(union_by_name(frames), classifications, warnings)


def _group_by_header(text: TextFiles, options: ReadOptions) -> dict[CsvTable, _FileLayouts]:
    groups: dict[CsvTable, _FileLayouts] = defaultdict(dict)
    layout, header_text = None, ""
    for file, head in text.read_heads():
        if not (header_text.endswith(("\n", "\r")) and head.startswith(header_text)):
            layout = infer_layout(head, options)
            header_rows = (*layout.preamble, layout.rows[0], layout.units_row) if layout else ()
            header_text = "".join(row.text + row.ending for row in header_rows if row)
        if layout:
            groups[_build_csv_table(layout, file, options)][file] = layout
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
    header = first.text if layout.header else None
    return CsvTable(layout.dialect, header, deduplicate_names(names), padding, line_end, layout.modal_cell_count)


def _classify_csv_lines(
    text: TextFiles, table: CsvTable, header_category: LineCategory, totals_categories: Sequence[LineCategory]
) -> LineClassification:
    """Each line is one row, unless a line ends inside quotes."""
    categories = table.build_categories(header_category, [build_undecodable_category(text), *totals_categories])
    classification = classify_lines(text, text.read_lines(), categories)
    if table.open_quote_category not in classification.counts:
        return classification
    return classify_lines(text, join_multiline_rows(text, table.dialect, table.line_end), categories)


def _check_missing_columns(groups: dict[CsvTable, _FileLayouts]) -> Iterator[str]:
    all_names = {name.lower(): name for table in reversed(groups) for name in table.names}
    first_table, (first_file, *_) = next(iter(groups.items()))
    for table, layouts in groups.items():
        files, table_names = list(layouts), {name.lower() for name in table.names}
        if table_names.isdisjoint(name.lower() for name in first_table.names):
            raise InputError(
                f"{first_file} and {files[0]} have no column in common. "
                f"If their first rows are data, pass {format_option('header', False)}."
            )
        if table.header is None and table_names != all_names.keys():
            raise InputError(
                f"{files[0]} has {len(table_names)} columns and another file {len(all_names)}, with no header."
            )
        if missing_names := [repr(name) for lower, name in all_names.items() if lower not in table_names]:
            missing = format_first_and_count(missing_names)
            yield f"{format_first_and_count(files)} has no column {missing}; it is missing in those rows."


def _generate_warnings(layouts: Collection[CsvLayout], totals_count: int, repeat_count: int) -> Iterator[str]:
    if titles := [repr(title[:100]) for layout in layouts for title in layout.titles]:
        yield f"{format_first_and_count(titles)} was taken for a title."
    if units_lines := [line for layout in layouts for line in layout.units_lines]:
        yield f"{units_lines[0][:100]!r} was taken for a row of units."
    if totals_count:
        yield f"left out {totals_count:,} row{'s' * (totals_count > 1)} of totals."
    if any(layout.header and layout.starts_with_data for layout in layouts):
        yield f"the header looks like data. If it is, pass {format_option('header', False)}."
    if repeat_count > 0:
        yield f"left out {repeat_count:,} line{'s that repeat' if repeat_count > 1 else ' that repeats'} the header."
