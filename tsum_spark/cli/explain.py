"""The `explain` job."""

from contextlib import nullcontext
from typing import Annotated

from pydantic import Field
from pyspark.sql import SparkSession

from tsum_spark.analyses.explain.options import ExplainOptions
from tsum_spark.analyses.explain.pipeline import run_explain
from tsum_spark.cli.inputs import open_input
from tsum_spark.cli.options import Paths, SelectionOptions
from tsum_spark.cli.outputs import ReportArguments, add_requested_evidence, check_options, emit_result
from tsum_spark.options import FlagSpec


class ExplainArguments(ReportArguments, ExplainOptions, SelectionOptions):
    """What does this spike have that normal traffic has not? By default it is INPUT's strongest anomaly."""

    usual_options = (
        "window_time",
        "baseline",
        "out",
        "within",
        "without",
        "weight",
        "numerator",
        "denominator",
        "outcome",
        "cost",
        "block",
    )

    baseline: Annotated[Paths, FlagSpec("INPUT", "many")] = Field(
        (), description="normal traffic, if it is not in INPUT"
    )


def run(options: ExplainArguments, spark: SparkSession) -> int:
    with open_input(spark, options, side="window" if options.baseline else "both") as read:
        baseline_input = open_input(spark, options, options.baseline, "baseline") if options.baseline else nullcontext()
        with baseline_input as baseline:
            inputs = [read, baseline] if baseline else [read]
            check_options(options, *inputs)
            result, traffic = run_explain(read.frame, baseline.frame if baseline else None, options)
            emit_result(add_requested_evidence(result, traffic, options), options, *inputs)
    return 0
