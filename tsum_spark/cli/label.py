"""The `label` job."""

import json
from typing import Annotated

from pydantic import Field, model_validator
from pyspark.sql import SparkSession
from typing_extensions import Self

from tsum_spark.actions.label import count_labels
from tsum_spark.actions.label_view import build_label_view
from tsum_spark.actions.label_writer import OutputFormat, check_output_unused, get_format_from_suffix, write_rows
from tsum_spark.actions.selection import load_reference
from tsum_spark.cli.console import print_view, stop_progress
from tsum_spark.cli.inputs import open_input
from tsum_spark.cli.options import OutputOptions, SelectionOptions
from tsum_spark.dataset.pattern_matching import add_label_column
from tsum_spark.errors import InputError
from tsum_spark.options import FlagSpec, JobOptions
from tsum_spark.progress import log_step
from tsum_spark.readers.path_overlap import check_no_path_overlap
from tsum_spark.readers.snapshots import check_unchanged
from tsum_spark.results.pattern import DEFAULT_LABEL_COLUMN
from tsum_spark.results.summary import get_anomalies


class ResultOptions(JobOptions):
    result: Annotated[str, FlagSpec("RESULT.json", positional=True)] = Field(
        description="a saved summary or explanation; RESULT.json#N keeps only the rows of its anomaly or cause N"
    )


class LabelArguments(OutputOptions, SelectionOptions, ResultOptions):
    """Which rows does each pattern hold? Counts them, and with --out writes them with each row's pattern id."""

    usual_options = ("out", "where", "without")

    out: Annotated[str | None, FlagSpec("PATH")] = Field(
        None, description="a new directory for the rows, or one file if the name ends in .parquet or .csv"
    )
    out_format: Annotated[OutputFormat | None, FlagSpec("parquet|csv")] = Field(None, description="by default Parquet")
    label_column: Annotated[str, FlagSpec("NAME")] = Field(
        DEFAULT_LABEL_COLUMN, min_length=1, description="the new column"
    )

    @model_validator(mode="after")
    def _check_formats_agree(self) -> Self:
        if self.out_format and (get_format_from_suffix(self.out or "") or self.out_format) != self.out_format:
            raise ValueError(f"--out {self.out} conflicts with --out-format {self.out_format}")
        return self


def run(options: LabelArguments, spark: SparkSession) -> int:
    result, pattern = load_reference(options.result)
    if pattern:
        if options.within:
            raise InputError(f"{options.result} already selects rows, so it cannot be combined with --within.")
        options = options.model_copy(update={"within": (options.result,)})
    if options.out:
        check_output_unused(options.out)
    with open_input(spark, options) as opened:
        rows = add_label_column(opened.frame, result, options.label_column, "label_column")
        log_step("Counting each pattern's rows")
        by_pattern, by_anomaly = counts = count_labels(result, rows, options.label_column)
        warnings = [*opened.warnings, *([f"Bad rows skipped: {opened.skipped_rows:,}."] if opened.skipped_rows else [])]
        if options.out:
            check_no_path_overlap(options.out, options.inputs, opened.frame)
            log_step(f"Writing {options.out}")
            write_rows(rows, options.out, get_format_from_suffix(options.out) or options.out_format or "parquet")
    check_unchanged(opened.versions)
    if options.as_json:
        stop_progress()
        document = {
            "patterns": [{"id": pattern.id, "rows": by_pattern.get(pattern.id, 0)} for pattern in result.patterns],
            "rest": {"rows": by_pattern.get(None, 0)},
            "anomalies": [{"id": item.id, "rows": by_anomaly.get(item.id, 0)} for item in get_anomalies(result)],
            "warnings": warnings,
        }
        print(json.dumps(document, indent=1))
    else:
        footer = f"Written: {options.out}" if options.out else ""
        print_view(build_label_view(result, counts, warnings, pattern), options.verbose, footer, is_shortened=False)
    return 0
