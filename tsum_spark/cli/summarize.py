"""The `summarize` job."""

from pyspark.sql import SparkSession

from tsum_spark.actions.exclusions import TrafficSources
from tsum_spark.analyses.summarize.options import SummarizeOptions
from tsum_spark.analyses.summarize.pipeline import run_summarize
from tsum_spark.cli.inputs import open_input
from tsum_spark.cli.options import SelectionOptions
from tsum_spark.cli.outputs import ReportArguments, add_requested_evidence, check_options, emit_result


class SummarizeArguments(ReportArguments, SummarizeOptions, SelectionOptions):
    """What do these rows have in common? Prints the anomalies, and the patterns that compress the table best."""

    usual_options = ("out", "within", "without", "where", "exclude", "weight", "outcome", "cost", "block")


def run(options: SummarizeArguments, spark: SparkSession) -> int:
    with open_input(spark, options) as read:
        check_options(options, read)
        summary, dataset = run_summarize(read.frame, options)
        emit_result(add_requested_evidence(summary, TrafficSources(dataset, None), options), options, read)
    return 0
