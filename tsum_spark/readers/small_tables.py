"""A small CSV, such as a hierarchy, read on the driver by the same rules as any other."""

from itertools import islice

from tsum_spark.errors import InputError
from tsum_spark.readers import limits, storage
from tsum_spark.readers.csv.layout import infer_layout
from tsum_spark.readers.options import ReadOptions


def read_small_csv(path: storage.PathOrUri) -> list[list[str | None]]:
    """Rows of one width, the header among them if there is one, without title and blank rows. Empty is None."""
    if (byte_count := storage.get_file_size(path)) > limits.MAX_SMALL_TABLE_BYTES:
        raise make_hierarchy_size_error(str(path), byte_count, limits.MAX_SMALL_TABLE_BYTES, "bytes")
    text = storage.read_text(path)
    if (line_count := max(text.count("\n"), text.count("\r"))) > limits.MAX_SMALL_TABLE_LINES:
        raise make_hierarchy_size_error(str(path), line_count, limits.MAX_SMALL_TABLE_LINES, "lines")
    layout = infer_layout(text[: limits.MAX_ROW_BYTES], ReadOptions())
    if layout is None:
        raise InputError(f"{path} has no rows.")
    width, max_width = layout.width, layout.width + layout.padding
    limits.check_column_count(width, str(path))
    rows = []
    for number, row in islice(enumerate(layout.dialect.parse_rows(text), 1), len(layout.preamble), None):
        if not row.used_cell_count:
            continue
        if not (row.is_well_formed and row.used_cell_count <= width <= len(row.cells) <= max_width):
            problem = f"other than {width} cells" if row.is_well_formed else "a stray or unclosed quote"
            raise InputError(f"{path}: row {number:,} has {problem}: {row.text[:100]!r}.")
        rows.append(list(row.cells[:width]))
    return rows


def make_hierarchy_size_error(subject: str, count: int, limit: int, unit: str) -> InputError:
    return InputError(
        f"{subject} has {count:,} {unit}, past the limit of {limit:,} on a hierarchy's size. "
        "Join it to the table, and name its levels with columns:A,B."
    )
