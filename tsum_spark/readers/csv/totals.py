"""Rows of totals, which spreadsheets and ad platforms put above or below a table."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pyspark.sql.functions import expr

from tsum_spark.readers.csv.syntax import CsvDialect
from tsum_spark.readers.line_classification import LineCategory, LineClassification
from tsum_spark.readers.lines import FILE_COLUMN, LINE_COLUMN, LINE_NUMBER_COLUMN
from tsum_spark.spark.sql import to_sql_literal

_TOTAL_REGEX = r"(?:total(?:s|es?)?+|totaal|gesamt(?:summe|ergebnis)?+|summe|sum|итого|всего|合計|总计)"
_SCOPE_REGEX = "(?:grand|sub|report|overall)[ -]?+"
_MAX_TOTALS_ROWS_PER_FILE = 100
# A row of totals has a first word that matches LABEL_START_REGEX, or else satisfies LATER_LABEL_SQL.
LABEL_START_REGEX = f"(?iu:(?:{_SCOPE_REGEX})?+{_TOTAL_REGEX}(?![a-z]))"
LATER_LABEL_SQL = f"contains({LINE_COLUMN}, 'Total: ')"


def build_totals_categories(dialect: CsvDialect) -> tuple[LineCategory, LineCategory]:
    """Return the rows that are labelled as totals, and those whose first cell is `Total`, which may be a brand."""
    delimiter = dialect.delimiter_regex
    gap = rf'{delimiter}[ "-]*+{delimiter}'
    has_gap, has_only_numbers = rf"(?=.*{gap})", rf'(?=[-\d.,%$€£ "{delimiter}]*+\z)'
    rest_of_cell = rf'[^"{delimiter}]*+'
    qualifier = rf"(?: - | \(){rest_of_cell}"
    label = (
        rf"{_TOTAL_REGEX}(?:(?: ?:| of \d| g[eé]n[eé]ral){rest_of_cell}|{has_gap}(?:{qualifier}|{has_only_numbers}))"
        rf"|{_SCOPE_REGEX}{_TOTAL_REGEX}:?+"
    )
    labelled_row, named_row = (
        to_sql_literal(rf'(?iu)\A[ "{delimiter}-]*+(?:{first_cell})[ "]*+{delimiter}(?=.*\d)')
        for first_cell in (label, f"{_TOTAL_REGEX}(?:{qualifier})?")
    )
    # Google Ads puts its label in the first text column, which need not be the first column, and `--` in the others.
    later_label = to_sql_literal(rf'\A(?=(?:.*{delimiter})?[ "]*+--[ "]*+(?:{delimiter}|\z)).*{delimiter}[ "]*+Total: ')
    has_later_label = f"{LATER_LABEL_SQL} AND {LINE_COLUMN} RLIKE {later_label}"
    return (
        LineCategory(f"({LINE_COLUMN} RLIKE {labelled_row} OR {has_later_label})"),
        LineCategory(f"{LINE_COLUMN} RLIKE {named_row}"),
    )


def classify_with_totals(
    classify: Callable[[Sequence[LineCategory]], LineClassification], dialect: CsvDialect
) -> tuple[LineClassification, int]:
    """Give `classify` the categories of totals, which leave out those at either end of a file. Return their count.

    Between data rows, a labelled row is a bad row and one that merely starts with `Total` is data. Cell values come
    from visitors, who must not be able to hide their rows with a label.
    """
    labelled, named = build_totals_categories(dialect)
    categories = [labelled, named]
    classification = classify(categories)
    if not _is_outside_data(classification, named, max_rows=1):
        categories.remove(named)
    if not _is_outside_data(classification, labelled, _MAX_TOTALS_ROWS_PER_FILE):
        categories[0] = replace(labelled, error="the label of a row of totals, which would count other rows twice")
    if categories != [labelled, named]:
        classification = classify(categories)
    return classification, sum(classification.counts.get(category, 0) for category in (labelled, named))


def _is_outside_data(classification: LineClassification, category: LineCategory, max_rows: int) -> bool:
    """Whether each file has at most `max_rows` lines of `category`, and none between two of its data rows."""
    count = classification.counts.get(category, 0)
    if not 0 < count <= max_rows * len(classification.text.files):
        return not count
    data_number = f"IF(code < 0, {LINE_NUMBER_COLUMN}, NULL)"
    category_number = f"IF(code = {classification.categories.index(category)}, {LINE_NUMBER_COLUMN}, NULL)"
    files = (
        classification.select_numbered_lines()
        .groupBy(FILE_COLUMN)
        .agg(
            expr(f"min({data_number}) AS first_row"),
            expr(f"max({data_number}) AS last_row"),
            expr(f"collect_list({category_number}) AS numbers"),
        )
    )
    is_inside = "exists(numbers, number -> number BETWEEN first_row AND last_row)"
    return files.where(f"size(numbers) > {max_rows} OR {is_inside}").isEmpty()
