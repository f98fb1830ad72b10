"""Printing a job's result, and writing its files under `--out`."""

from dataclasses import replace
from functools import partial

from tsum_spark.actions.evidence import PatternResultT, add_evidence
from tsum_spark.actions.exclusions import TrafficSources
from tsum_spark.actions.export import export_result
from tsum_spark.actions.options import ReportOptions
from tsum_spark.analyses.views import build_view
from tsum_spark.cli.console import print_view, stop_progress
from tsum_spark.cli.follow_up import build_follow_up_commands
from tsum_spark.cli.inputs import JobInput
from tsum_spark.cli.options import OutputOptions, SelectionOptions
from tsum_spark.dataset.named_parameters import check_named_parameters
from tsum_spark.errors import InputError
from tsum_spark.readers import storage
from tsum_spark.readers.snapshots import check_unchanged
from tsum_spark.report.html import render_page
from tsum_spark.results.base import REPORT_FILE, Result
from tsum_spark.spark.columns import resolve_columns


class ReportArguments(OutputOptions, ReportOptions):
    """The output options of a job whose result has patterns."""


def check_options(options: ReportArguments, *inputs: JobInput) -> None:
    """Check the options against `inputs` and the file system before the search, which may take long."""
    options.check_inputs(resolve_columns(inputs[0].frame))
    check_named_parameters(options, *(opened.unfiltered_frame for opened in inputs))
    if options.out and storage.exists(options.out) and not storage.is_directory(options.out):
        raise InputError(f"--out must be a directory, but {options.out} is a file.")


def add_requested_evidence(result: PatternResultT, traffic: TrafficSources, options: ReportArguments) -> PatternResultT:
    """Timelines and example rows take two passes, so they are gathered only for an output that shows them."""
    has_report = options.report and bool(options.out or options.cost or options.timeline)
    return add_evidence(result, traffic, options.model_copy(update={"report": has_report}))


def emit_result(result: Result, options: OutputOptions, *inputs: JobInput) -> None:
    """Write and print the result, unless a file of `inputs` has changed since it was opened."""
    for opened in inputs:
        check_unchanged(opened.versions)
    result = replace(
        result,
        skipped_rows=sum(opened.skipped_rows for opened in inputs),
        input_filter=inputs[0].input_filter,
        selection=inputs[0].selection,
        warnings=(*dict.fromkeys(warning for opened in inputs for warning in opened.warnings), *result.warnings),
    )
    if options.out:
        assert isinstance(options, SelectionOptions)
        view = build_view(result)
        build_commands = partial(build_follow_up_commands, view.job, options, options.out)
        export_result(result, options.out, render_page(view, build_commands=build_commands))
    if options.as_json:
        stop_progress()
        print(result.to_json())
    else:
        footer = f"Report: {storage.join_path(options.out, REPORT_FILE)}" if options.out else ""
        print_view(build_view(result), options.verbose, footer)
