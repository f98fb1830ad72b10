"""Reading JSON Lines, with numbers and booleans as the text that was written."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StructType

from tsum_spark.errors import InputError
from tsum_spark.readers import limits
from tsum_spark.readers.csv.syntax import BOM, build_ascii_class_without
from tsum_spark.readers.json import key_case
from tsum_spark.readers.json.syntax import FLAT_REGEX, STRING_REGEX, build_brackets_regex
from tsum_spark.readers.line_classification import (
    LineCategory,
    LineClassification,
    ParsedText,
    build_full_match_sql,
    build_undecodable_category,
    classify_lines,
)
from tsum_spark.readers.lines import LINE_COLUMN, STRIP_BOM_SQL, TextFiles
from tsum_spark.readers.listing import are_small_local_files, format_first_and_count, list_partition_columns
from tsum_spark.readers.spark_reader import FileLoader
from tsum_spark.spark.settings import get_conf, is_spark_3, override_conf
from tsum_spark.spark.sql import to_sql_literal

_CORRUPT_RECORD_COLUMN = "_line that is not JSON"
_DOCUMENT_START_REGEX = re.compile(r"\s*\[(?![^\r\n]*\] *(?:[\r\n]|\Z))")
_CASE_SENSITIVE_CONF = "spark.sql.caseSensitive"
_KEY_SAMPLE_ROWS = 20_000
# Spark's parser validates the rest, but stops after the first value of a line.
_SINGLE_VALUE_SQL = build_full_match_sql(rf"{BOM}?\s*+{build_brackets_regex()}\s*+")
_DEEP_NESTING_REGEX = (
    rf"\A(?:(?:{FLAT_REGEX}|{build_brackets_regex(depth=4)})*+[\[{{]){{{limits.MAX_NESTING_DEPTH - 3}}}"
)
_TOO_DEEP = LineCategory(f"{LINE_COLUMN} RLIKE {to_sql_literal(_DEEP_NESTING_REGEX)}")
_ASCII_FLAT_REGEX = '"{0}*+(?:\\\\[ -~]{0}*+)*+"|{1}++'.format(
    build_ascii_class_without('"\\'), build_ascii_class_without('"[]{}')
)
_ASCII_VALUE = LineCategory(build_full_match_sql(build_brackets_regex(_ASCII_FLAT_REGEX, 4)), is_row=True)
_OTHER_CATEGORIES = [
    LineCategory(build_full_match_sql(r"\s*+")),
    _TOO_DEEP,
    LineCategory(_SINGLE_VALUE_SQL, is_row=True),
    LineCategory("TRUE", "other than one JSON object", "JSON Lines has one whole object on each line."),
]
_UNPARSABLE = LineCategory(
    f"{_SINGLE_VALUE_SQL} AND from_json({STRIP_BOM_SQL}, 'array<struct<x: string>>') IS NULL",
    "text that is no JSON object",
)


def read_json(text: TextFiles) -> ParsedText:
    source = format_first_and_count(text.files)
    _, head = next(replace(text, files=text.files[:1]).read_heads())
    # A document is an array that is spread over many lines, and is classified as one line.
    is_document = bool(_DOCUMENT_START_REGEX.match(head)) and are_small_local_files(text.files, limits.MAX_ROW_BYTES)
    classification, schema, variants = _classify_and_infer_schema(text, is_document)
    skipped_rows = classification.bad_row_count
    if not (classification.row_count and schema.names):
        return ParsedText(classification.lines, [replace(classification, row_count=0)])
    limits.check_schema(schema, source)
    # The file reader cannot leave lines out, and keeps the source text of numbers only in UTF-8, from Spark 4 on.
    if not (skipped_rows or variants or is_document or text.encoding != "utf-8" or is_spark_3(text.spark)):
        return ParsedText(FileLoader(text.spark, "json").load(text.files, schema), [classification])
    renames = [f"{key!r} as {name!r}" for key, name in variants.items() if key != name]
    warnings = (
        [f"{source} spells keys in several letter cases. Read {format_first_and_count(renames)}."] if renames else []
    )
    return ParsedText(_parse_lines(classification, schema, variants), [classification], warnings)


def _classify_and_infer_schema(
    text: TextFiles, is_document: bool
) -> tuple[LineClassification, StructType, dict[str, str]]:
    """Also return the case variants of keys, which are merged in the schema."""
    source = format_first_and_count(text.files)
    categories = [_ASCII_VALUE, build_undecodable_category(text), *_OTHER_CATEGORIES]
    classification = classify_lines(text, text.read_whole_files() if is_document else text.read_lines(), categories)
    if _TOO_DEEP in classification.counts:
        raise limits.make_nesting_depth_error(source)
    if not classification.row_count:
        return classification, StructType(), {}
    schema, variants = _infer_schema(classification, is_document)
    if len(variants) > limits.MAX_CASE_VARIANTS:
        raise InputError(f"{source} is past the limit of {limits.MAX_CASE_VARIANTS} keys that differ only in case.")
    overriding = [_UNPARSABLE] if _CORRUPT_RECORD_COLUMN in schema.names else []
    overriding += [key_case.build_collision_category(variants)] if variants else []
    if overriding:
        classification = classify_lines(text, classification.lines, [*overriding, *categories])
    merged = key_case.merge_keys(schema, variants)
    assert isinstance(merged, StructType)
    return classification, StructType([field for field in merged if field.name != _CORRUPT_RECORD_COLUMN]), variants


def _infer_schema(classification: LineClassification, is_document: bool) -> tuple[StructType, dict[str, str]]:
    text = classification.text
    if classification.row_count > _KEY_SAMPLE_ROWS / 4 or not are_small_local_files(text.files):
        # Where ids serve as keys, Spark's inference would take hours to end in the same refusal.
        _fetch_keys(classification.lines.limit(_KEY_SAMPLE_ROWS), text)
    options = {
        "primitivesAsString": "true",
        "multiLine": str(is_document),
        "columnNameOfCorruptRecord": _CORRUPT_RECORD_COLUMN,
    }
    if text.encoding != "utf-8":
        # Given a wide encoding, the parser fails on its byte order mark. Without the option it detects both.
        options |= {"lineSep": text.encode_line_end("\n")} | ({} if text.is_wide else {"encoding": text.charset})
    with override_conf(text.spark, _CASE_SENSITIVE_CONF, "true"):
        is_case_sensitive = get_conf(text.spark, _CASE_SENSITIVE_CONF) == "true"
        schema = FileLoader(text.spark, "json", options).infer_schema(text.files)
    limits.check_schema(schema, format_first_and_count(text.files))
    if is_case_sensitive:
        return schema, key_case.find_schema_case_variants(schema)
    # The schema then shows one case variant of each key, so another pass must find the others.
    return schema, key_case.find_case_variants(_fetch_keys(classification.select_valid_rows(), text))


def _fetch_keys(lines: DataFrame, text: TextFiles) -> list[str]:
    """Return the distinct keys at any depth, or raise InputError if they are more than a table may have."""
    regex = to_sql_literal(rf"({STRING_REGEX})\s*+:|{STRING_REGEX}")
    keys = lines.selectExpr(f"explode(regexp_extract_all({LINE_COLUMN}, {regex}, 1)) AS key").where("key != ''")
    rows = keys.distinct().limit(limits.MAX_COLUMNS + 1).collect()
    limits.check_column_count(len(rows), format_first_and_count(text.files))
    return [_parse_key(row.key) for row in rows]


def _parse_key(quoted_key: str) -> str:
    try:
        return str(json.loads(quoted_key))
    except ValueError:
        return quoted_key  # Its line is a bad row.


def _parse_lines(classification: LineClassification, schema: StructType, variants: Mapping[str, str]) -> DataFrame:
    """`from_json` would reformat numbers, so they are quoted first."""
    number = to_sql_literal(rf'\G((?:[^"\d-]++|{STRING_REGEX})*+)(-?\d[\d.eE+-]*+)')
    line = key_case.build_rename_keys_sql(STRIP_BOM_SQL, variants)
    objects = F.from_json(F.expr(f"""regexp_replace({line}, {number}, '$1"$2"')"""), ArrayType(schema))
    return classification.select_valid_rows().select(
        F.inline(objects), *list_partition_columns(classification.text.files, schema.names)
    )
