"""The commands that a report offers for each finding, made from the job's own command line."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from tsum_spark.analyses.summarize.options import SummarizeOptions
from tsum_spark.cli.flags import format_flags
from tsum_spark.cli.options import SelectionOptions
from tsum_spark.masking import mask_secrets
from tsum_spark.readers import storage
from tsum_spark.report.view import Figure
from tsum_spark.results.base import RESULT_FILE


def build_follow_up_commands(
    job: str, options: SelectionOptions, directory: str, number: int | str
) -> Iterator[Figure]:
    """Yield the commands for the finding `number` of the result that `job` wrote to `directory`."""
    reference, stem = f"{storage.join_path(directory, RESULT_FILE)}#{number}", directory.rstrip("/")
    given = {key: value for key, value in options.given_values.items() if key not in ("json", "verbose")}

    def format_command(name: str, values: Mapping[str, Any]) -> str:
        flags = format_flags(type(options), {key: value for key, value in values.items() if key != "inputs"})
        return shlex.join(map(mask_secrets, ["tsum-spark", name, *options.inputs, *flags]))

    # A reference brings the filters of its own result, so they need not be repeated.
    reading = {
        key: value
        for key, value in given.items()
        if key in SelectionOptions.model_fields.keys() | SummarizeOptions.model_fields.keys() | {"cost", "timeline"}
        and key not in ("where", "within", "without")
    }
    yield Figure("Look inside", format_command("summarize", reading | {"within": reference, "out": f"{stem}-{number}"}))
    dismissal = {"without": [*options.without, reference], "out": f"{stem}-without-{number}"}
    yield Figure("Dismiss it, and look at the rest", format_command(job, given | dismissal))
