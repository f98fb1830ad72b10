"""The `ip` hierarchy: IPv4 and IPv6 addresses by prefix."""

import re

from pyspark.sql import types as T

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.address_scale import PREFIX_LENGTHS_BY_LEVEL, AddressScale, IntegerAddressScale
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.hierarchy.levels import build_chain_edges, build_sql_level
from tsum_spark.inference.address_formats import combine_address_formats, infer_address_format
from tsum_spark.inference.column_types import InferredAddress
from tsum_spark.inference.detection import MIN_MATCH_SHARE

_INTEGER_REGEX = re.compile(r"-?\d{1,10}(\.0)?", re.ASCII)
_MIN_INTEGER_ADDRESS = 2**24  # no host is in 0.0.0.0/8, where the codes of anonymized addresses are


def build_address_graph(context: BindingContext) -> Graph:
    """Build the prefix levels of a column that is declared to hold addresses, as text or as integers."""
    if graph := build_automatic(context):
        return graph
    column, proxies = context.column, context.options.proxy_networks
    is_text = isinstance(column.type, T.StringType)
    if not is_text and not isinstance(column.type, T.NumericType):
        raise InputError(
            f"The 'ip' hierarchy needs text or integers, but {column.name!r} is {column.type.simpleString()}."
        )
    texts = context.table.sample_strings(column.sql if is_text else f"string(try_cast({column.sql} AS BIGINT))")
    integers = [abs(float(text)) for text in texts if _INTEGER_REGEX.fullmatch(text)]
    is_integer = not is_text or len(integers) > MIN_MATCH_SHARE * len(texts)
    if is_integer and (not texts or any(_MIN_INTEGER_ADDRESS <= integer < 2**32 for integer in integers)):
        return _build_graph(IntegerAddressScale(column, trusted_proxies=proxies))
    if not is_text:
        raise InputError(
            f"The 'ip' hierarchy needs addresses, but the numbers in {column.name!r}, such as {texts[0]}, are not "
            "IPv4 addresses. For ranges of integer codes, use 'number'."
        )
    formats = list(filter(None, map(infer_address_format, texts)))
    warning = f"{column.name!r} does not look like a column of addresses. Other values are grouped as malformed."
    warnings = (warning,) if len(formats) < MIN_MATCH_SHARE * len(texts) else ()
    return _build_graph(AddressScale(column, combine_address_formats(formats), proxies), warnings)


def build_automatic(context: BindingContext) -> Graph | None:
    if not isinstance(context.inferred_type, InferredAddress):
        return None
    return _build_graph(AddressScale(context.column, context.inferred_type, context.options.proxy_networks))


def _build_graph(scale: AddressScale, warnings: tuple[str, ...] = ()) -> Graph:
    column = scale.column
    # The base level is the client's address, so that a port or a forged entry does not make another value of it.
    levels = (
        build_sql_level(column, column.name, scale.address),
        *map(scale.build_prefix_level, PREFIX_LENGTHS_BY_LEVEL),
    )
    return Graph(column, levels, build_chain_edges(levels), ("ip",), scale=scale, warnings=warnings)
