"""Writing a result's output directory."""

from contextlib import suppress

from tsum_spark.errors import InputError
from tsum_spark.readers import storage
from tsum_spark.readers.saved_results import load
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.report.exports import build_export_files
from tsum_spark.results.base import REPORT_FILE, RESULT_FILE, Result


def export_result(result: Result, directory: PathOrUri, report: str) -> None:
    """Write each file atomically, and result.json last, so that a directory that has it is complete."""
    files = {**build_export_files(result), REPORT_FILE: report}
    stale_names = _list_previous_exports(directory) - files.keys()
    for name, text in files.items():
        storage.write_text(storage.join_path(directory, name), text)
    # An old exclusion list beside a new result would be mistaken for part of it.
    for name in stale_names:
        storage.delete_path(storage.join_path(directory, name))
    result.save(storage.join_path(directory, RESULT_FILE))


def _list_previous_exports(directory: PathOrUri) -> set[str]:
    with suppress(InputError):
        return set(build_export_files(load(storage.join_path(directory, RESULT_FILE))))
    return set()
