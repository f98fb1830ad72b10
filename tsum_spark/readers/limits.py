"""Size limits on an input, far above real use, and their errors."""

from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from tsum_spark.errors import InputError

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 4_000_000
MAX_ROW_LINES = 10_000
MAX_NESTING_DEPTH = 32
MAX_SMALL_TABLE_BYTES = 64_000_000
MAX_SMALL_TABLE_LINES = 1_000_000
MAX_UNPACKED_BYTES = 10_000_000_000
MAX_CASE_VARIANTS = 200


def check_column_count(count: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{source} is past the limit of {MAX_COLUMNS:,} columns.")


def check_schema(schema: StructType, source: str) -> None:
    check_column_count(_count_leaf_fields(schema, source, depth=0), source)


def make_row_length_error(source: str) -> InputError:
    return InputError(f"{source} has a row past the limit of {MAX_ROW_BYTES:,} bytes on the length of a row or cell.")


def make_nesting_depth_error(source: str) -> InputError:
    return InputError(f"{source} is past the limit of {MAX_NESTING_DEPTH} levels on nesting depth.")


def _count_leaf_fields(data_type: DataType, source: str, depth: int) -> int:
    if depth > MAX_NESTING_DEPTH:
        raise make_nesting_depth_error(source)
    if isinstance(data_type, StructType):
        return sum(_count_leaf_fields(field.dataType, source, depth + 1) for field in data_type)
    if isinstance(data_type, ArrayType | MapType):
        return _count_leaf_fields(
            data_type.elementType if isinstance(data_type, ArrayType) else data_type.valueType, source, depth + 1
        )
    return 1
