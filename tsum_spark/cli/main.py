"""`tsum-spark JOB …`, which is also what `spark-submit jobs/JOB.py …` runs."""

import logging
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from importlib import import_module
from subprocess import TimeoutExpired
from typing import NoReturn

from pyspark import SparkContext

from tsum_spark.cli.config import load_options
from tsum_spark.cli.console import print_error, show_progress
from tsum_spark.cli.flags import CliParser, build_parser
from tsum_spark.cli.interrupts import cancel_jobs_on_interrupt, is_caused_by_interrupt
from tsum_spark.cli.session import save_class_archive, start_spark
from tsum_spark.errors import InputError
from tsum_spark.options import use_command_line_syntax
from tsum_spark.progress import log_step
from tsum_spark.spark.exceptions import SPARK_ERRORS, format_root_cause, is_data_exception
from tsum_spark.spark.session_checks import check_settings

JOBS = {
    "summarize": "What is this table made of?",
    "explain": "What does this spike have that normal traffic has not?",
    "generalize": "Which roll-ups of these columns are worth a look?",
    "watch": "Was there a spike in the last period, and have we seen its cause before?",
    "label": "Which rows does each pattern hold?",
}
_JVM_EXIT_ADVICE = "It may have run out of memory. Pass --verbose for its log."


def run(job: str | None = None) -> NoReturn:
    sys.exit(main([job, *sys.argv[1:]] if job else sys.argv[1:]))


def main(arguments: Sequence[str]) -> int:
    """Run a job and return its exit code."""
    try:
        with use_command_line_syntax():
            return _run_job(_build_job_parser().parse_args(arguments[:1]).job, arguments[1:])
    except (Exception, KeyboardInterrupt) as error:
        if is_caused_by_interrupt(error):
            return 130
        if isinstance(error, InputError):
            print_error(str(error))
            return 2
        if "--verbose" not in arguments and (jvm := getattr(SparkContext._gateway, "proc", None)):
            with suppress(TimeoutExpired):  # A JVM's sockets close a moment before it has exited.
                print_error(f"Spark's JVM exited with status {jvm.wait(timeout=1)}. {_JVM_EXIT_ADVICE}")
                return 1
        if "--verbose" in arguments or not isinstance(error, SPARK_ERRORS):
            raise
        print_error(f"Spark failed: {format_root_cause(error)} Pass --verbose for its log.")
        return 2 if is_data_exception(error) else 1


def _build_job_parser() -> CliParser:
    parser = CliParser("tsum-spark", description="Say what a table, or a spike in it, is made of.")
    jobs = parser.add_subparsers(dest="job", metavar="JOB", required=True)
    for job, description in JOBS.items():
        jobs.add_parser(job, help=description)
    return parser


def _run_job(job: str, arguments: Sequence[str]) -> int:
    module = import_module(f"tsum_spark.cli.{job}")
    model = getattr(module, f"{job.capitalize()}Arguments")
    flags = vars(build_parser(job, model).parse_intermixed_args(arguments))
    config = flags.pop("config", None)
    options = load_options(model, flags, config)
    if not options.verbose:  # Py4J logs a traceback for each call that is interrupted or loses its connection.
        logging.basicConfig(handlers=[logging.NullHandler()])
    # spark-submit merges the two output streams, so progress would corrupt the JSON.
    with show_progress(quiet=getattr(options, "as_json", False)):
        log_step("Starting Spark")
        inputs = [*options.inputs, *getattr(options, "baseline", ())]
        with getattr(module, "notify_on_failure", nullcontext)(options):  # `watch` runs unattended
            spark = start_spark(job, options.verbose, inputs)
        with cancel_jobs_on_interrupt():
            check_settings(spark)
            exit_code = int(module.run(options, spark))
    save_class_archive()
    return exit_code
