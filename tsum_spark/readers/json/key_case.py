"""Merging JSON keys that differ only in letter case, such as `User-Agent` and `user-agent`, into one column."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pyspark.sql.types import ArrayType, DataType, StringType, StructField, StructType

from tsum_spark.readers.json.syntax import STRING_REGEX, build_brackets_regex
from tsum_spark.readers.line_classification import LineCategory
from tsum_spark.readers.lines import LINE_COLUMN
from tsum_spark.spark.sql import to_sql_literal


def find_case_variants(keys: Iterable[str]) -> dict[str, str]:
    """Map each of `keys` that has several case variants to one of them: the lowercase one, if that is among them."""
    variants = defaultdict(set)
    for key in keys:
        variants[key.lower()].add(key)
    return {key: max(group) for group in variants.values() if len(group) > 1 for key in sorted(group)}


def find_schema_case_variants(data_type: DataType) -> dict[str, str]:
    """As `find_case_variants`, for the keys that have several case variants in one struct of `data_type`."""
    structs = list(_list_structs(data_type))
    conflicts = {key.lower() for struct in structs for key in find_case_variants(struct.names)}
    keys = [key for struct in structs for key in struct.names if key.lower() in conflicts]
    variants = find_case_variants(keys)
    # Merging two structs can bring more case variants together.
    return variants and variants | find_schema_case_variants(merge_keys(data_type, variants))


def merge_keys(data_type: DataType, variants: Mapping[str, str]) -> DataType:
    """Rename the fields of `data_type` by `variants`, and merge those that then share a name."""
    if isinstance(data_type, ArrayType):
        return ArrayType(merge_keys(data_type.elementType, variants))
    if not isinstance(data_type, StructType):
        return data_type
    types: dict[str, DataType] = {}
    for field in data_type:
        name = variants.get(field.name, field.name)
        types[name] = _merge_types(types[name], field.dataType) if name in types else field.dataType
    return StructType([StructField(name, merge_keys(types[name], variants)) for name in sorted(types)])


def build_rename_keys_sql(line_sql: str, variants: Mapping[str, str]) -> str:
    for key, name in variants.items():
        if key != name:
            regex = _build_key_regex([key])
            replacement = re.sub(r"[\\$]", r"\\\g<0>", json.dumps(name, ensure_ascii=False))
            line_sql = f"regexp_replace({line_sql}, {to_sql_literal(regex)}, {to_sql_literal(replacement)})"
    return line_sql


def build_collision_category(variants: Mapping[str, str]) -> LineCategory:
    """Return the lines in which one object has two case variants of a key, so that merging would lose a value."""
    key = _build_key_regex(set(variants.values()))
    siblings = rf'(?:[^"\[\]{{}}]++|(?!\1\s*+:){STRING_REGEX}|{build_brackets_regex()})*+'
    regex = to_sql_literal(rf"(?iu)({key}){siblings}\1")
    return LineCategory(f"{LINE_COLUMN} RLIKE {regex}", "keys that differ only in letter case in one object")


def _build_key_regex(keys: Iterable[str]) -> str:
    encoded_keys = {json.dumps(key, ensure_ascii=is_escaped) for key in keys for is_escaped in (False, True)}
    return rf"(?<!\\)(?:{'|'.join(map(re.escape, sorted(encoded_keys)))})(?=\s*+:)"


def _merge_types(first: DataType, second: DataType) -> DataType:
    """As in Spark's own inference, values of different types are read as their JSON text."""
    if isinstance(first, StructType) and isinstance(second, StructType):
        return StructType([*first, *second])
    if isinstance(first, ArrayType) and isinstance(second, ArrayType):
        return ArrayType(_merge_types(first.elementType, second.elementType))
    return StringType()


def _list_structs(data_type: DataType) -> Iterator[StructType]:
    if isinstance(data_type, ArrayType):
        yield from _list_structs(data_type.elementType)
    elif isinstance(data_type, StructType):
        yield data_type
        for field in data_type:
            yield from _list_structs(field.dataType)
