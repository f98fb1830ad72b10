"""Choosing the columns of a table that a job works on."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from tsum_spark.errors import InputError
from tsum_spark.masking import is_secret_name
from tsum_spark.options import format_option
from tsum_spark.results.pattern import ColumnType
from tsum_spark.spark.column_ref import ColumnRef, resolve_name
from tsum_spark.spark.precomputed import is_precomputed
from tsum_spark.spark.sql import quote_identifier, to_regex_literal

MAX_COLUMNS = 2000
PARAMETER_NAME_REGEX = r"[A-Za-z_][A-Za-z0-9_.\[\]%-]{0,39}"
_SECRET_REASON = "it is named like a secret"

_ATOMIC_TYPES = (T.NumericType, T.StringType, T.BooleanType, T.DateType, T.TimestampType, T.TimestampNTZType)


@dataclass(frozen=True)
class ArrayColumnRef(ColumnRef):
    """An array of strings or integers. `sql` gives its JSON text, and `array_sql` the array itself."""

    array_sql: str


@dataclass(frozen=True)
class ParameterColumnRef(ColumnRef):
    """A query parameter of the URLs in `source`, named as `url.campaign`. Its value is as logged, and null if empty."""

    source: ColumnRef


def build_parameter_ref(source: ColumnRef, name: str) -> ParameterColumnRef:
    # Starting with the name lets Java search for it, which is five times as fast as testing every position.
    regex = f"{re.escape(name)}=(?<![^?&]{re.escape(name)}=)([^&#]*)"
    sql = f"nullif(regexp_extract({source.sql}, {to_regex_literal(regex)}), '')"
    return ParameterColumnRef(f"{source.name}.{name}", sql, T.StringType(), source)


@dataclass(frozen=True)
class ColumnSet:
    """A table's usable columns in schema order, and the reason why each other column is unusable."""

    usable: tuple[ColumnRef, ...]
    left_out: dict[str, str]

    def find(self, name: str, role: str = "column") -> ColumnRef:
        """Return the column `name`, or the query parameter that a name such as `url.campaign` denotes."""
        if parameter := self.find_parameter(name):
            return parameter
        resolved = resolve_name(name, self._names, role)
        if resolved in self.left_out:
            raise InputError(f"The {role} {resolved!r} cannot be used: {self.left_out[resolved]}.")
        return next(column for column in self.usable if column.name == resolved)

    def select_columns(self, columns: Sequence[str] | None, exclude: Sequence[str] = ()) -> "ColumnSet":
        """Return `columns`, or all if None, without `exclude`. A struct's name stands for its fields.

        Columns that are named like secrets are left out.
        """
        excluded = {member for name in exclude for member in self._expand_struct_name(name)}
        if columns is None:
            selected = [column for column in self.usable if column.name not in excluded]
        else:
            requested = dict.fromkeys(member for name in columns for member in self._expand_struct_name(name))
            selected = [self.find(name) for name in requested if name not in excluded]
        if len(selected) > MAX_COLUMNS:
            raise InputError(
                f"{len(selected):,} columns are past the limit of {MAX_COLUMNS:,}. "
                f"Choose with {format_option('columns')}."
            )
        unusable = {name: reason for name, reason in self.left_out.items() if columns is None and name not in excluded}
        secrets = {column.name: _SECRET_REASON for column in selected if is_secret_name(column.name)}
        return ColumnSet(tuple(column for column in selected if column.name not in secrets), unusable | secrets)

    def drop_columns(self, names: Sequence[str]) -> "ColumnSet":
        return ColumnSet(tuple(column for column in self.usable if column.name not in names), self.left_out)

    @property
    def sorted_by_name(self) -> list[ColumnRef]:
        """The usable columns in the order that breaks ties, which does not depend on the schema's order."""
        return sorted(self.usable, key=lambda column: column.name)

    @property
    def _names(self) -> list[str]:
        return [*(column.name for column in self.usable), *self.left_out]

    def _expand_struct_name(self, name: str) -> list[str]:
        fields = [field for field in self._names if field.casefold().startswith(name.casefold() + ".")]
        if fields and name not in self._names:
            return fields
        return [name if self.find_parameter(name) else resolve_name(name, self._names)]

    def find_parameter(self, name: str) -> ParameterColumnRef | None:
        """Return the query parameter that `name` denotes, whether or not any row has it. None for a column."""
        if "." not in name or name.strip().casefold() in map(str.casefold, self._names):
            return None
        for column in self.usable:
            prefix, parameter = name[: len(column.name) + 1], name[len(column.name) + 1 :]
            is_text_prefix = prefix.casefold() == f"{column.name}.".casefold() and column.type == T.StringType()
            if is_text_prefix and re.fullmatch(PARAMETER_NAME_REGEX, parameter):
                return build_parameter_ref(column, parameter)
        return None


def resolve_columns(frame: DataFrame) -> ColumnSet:
    """Flatten structs into their fields. The value of an array or a map is its JSON text."""
    fields = list(_flatten_fields(T.StructType([field for field in frame.schema if not is_precomputed(field)]), ()))
    name_counts = Counter(".".join(path) for path, _ in fields)
    usable, left_out = [], {}
    for path, data_type in fields:
        name = ".".join(path)
        if name_counts[name] > 1:
            name = ".".join(quote_identifier(part) if "." in part else part for part in path)
        if data_type is None:
            left_out[name] = "SQL cannot tell its name from another column's"
        else:
            usable.append(_build_column_ref(name, ".".join(map(quote_identifier, path)), data_type))
    return ColumnSet(tuple(usable), left_out)


def describe_column_types(attributes: Iterable[ColumnRef]) -> tuple[ColumnType, ...]:
    """Return the types in name order, so that a result does not depend on the order of a table's columns."""
    by_name = sorted(attributes, key=lambda column: column.name)
    return tuple(ColumnType(column.name, column.type.simpleString()) for column in by_name)


def _build_column_ref(name: str, sql: str, data_type: T.DataType) -> ColumnRef:
    if isinstance(data_type, _ATOMIC_TYPES) and not _is_collated(data_type):
        return ColumnRef(name, sql, data_type)
    if isinstance(data_type, T.ArrayType | T.MapType):
        json_sql = f"to_json({sql}, map('timeZone', 'UTC'))"
        element_type = data_type.elementType if isinstance(data_type, T.ArrayType) else None
        if element_type == T.StringType() or isinstance(element_type, T.IntegralType):
            return ArrayColumnRef(name, json_sql, T.StringType(), sql)
        return ColumnRef(name, json_sql, T.StringType())
    text_sql = f"hex({sql})" if isinstance(data_type, T.BinaryType) else f"CAST({sql} AS STRING)"
    return ColumnRef(name, text_sql, T.StringType())


def _is_collated(data_type: T.DataType) -> bool:
    """Such a column is cast to plain STRING, so that SQL compares its values byte by byte, as the search does."""
    return isinstance(data_type, T.StringType) and data_type != T.StringType()


def _flatten_fields(
    struct: T.StructType, parents: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], T.DataType | None]]:
    """Yield each leaf's path and type. The type is None if the name differs from another only in letter case."""
    name_counts = Counter(field.name.lower() for field in struct)
    for field in struct:
        path = (*parents, field.name)
        if name_counts[field.name.lower()] > 1:
            yield path, None
        elif isinstance(field.dataType, T.StructType):
            yield from _flatten_fields(field.dataType, path)
        else:
            yield path, field.dataType
