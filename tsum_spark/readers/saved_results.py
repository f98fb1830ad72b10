"""Reading a saved result back."""

import json
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tsum_spark.errors import InputError
from tsum_spark.readers import storage
from tsum_spark.readers.storage import PathOrUri
from tsum_spark.results.base import FORMAT_VERSION, RESULT_FILE, Result
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.generalization import Generalization
from tsum_spark.results.pattern import PatternResult
from tsum_spark.results.period import Period
from tsum_spark.results.summary import Summary
from tsum_spark.spark.loaded_sql import mark_loaded_sql
from tsum_spark.times import parse_iso_time

_RESULT_CLASS_BY_KIND: dict[str, type[Result]] = {
    kind.kind: kind for kind in (Summary, Explanation, Generalization, Period)
}


def load(path: PathOrUri) -> Result:
    """Read a stored result.

    Args:
        path: A file that `save` wrote, or a job's output directory; local or a URI.
    """
    result_path = storage.join_path(path, RESULT_FILE)
    file = result_path if not str(path).endswith(".json") and storage.exists(result_path) else path
    try:
        document = json.loads(storage.read_text(file))
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not a saved result: it is not JSON (line {error.lineno}: {error.msg}).") from None
    try:
        result = _get_type_adapter(_parse_result_kind(document, file)).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{file} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    if not isinstance(result, PatternResult):
        return result
    for name, text in _get_time_fields(result).items():
        if not is_local_time(text):
            raise InputError(f"{file} is damaged: {name}: {text!r} is not a time such as '2026-03-10 14:00'.")
    return mark_loaded_sql(result)


def is_local_time(text: str) -> bool:
    """Whether `text` is an ISO 8601 time without an offset, as results store them."""
    try:
        return parse_iso_time(text).tzinfo is None
    except ValueError:
        return False


def _get_time_fields(result: PatternResult) -> dict[str, str]:
    fields = {"start": result.start, "end": result.end} if isinstance(result, Period) else {}
    if result.evidence and result.evidence.axis:
        fields["evidence.axis.start"] = result.evidence.axis.start
    return fields


def _parse_result_kind(document: Any, file: PathOrUri) -> str:
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f'{file} is not a saved result: it has no "format". Name the {RESULT_FILE} that a job wrote.')
    if document["format"] != FORMAT_VERSION:
        raise InputError(
            f"{file} has result format {document['format']!r}, "
            f"and this version of tsum-spark reads format {FORMAT_VERSION}. "
            "Use the version that wrote it, or run the job again."
        )
    kind = str(document.get("kind"))
    if kind not in _RESULT_CLASS_BY_KIND:
        raise InputError(
            f"{file} holds a result of the unknown kind {kind!r}. The kinds are {', '.join(_RESULT_CLASS_BY_KIND)}."
        )
    return kind


@cache
def _get_type_adapter(kind: str) -> TypeAdapter[Result]:
    return TypeAdapter(_RESULT_CLASS_BY_KIND[kind])
