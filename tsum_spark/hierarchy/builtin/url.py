"""The `url` hierarchy: pages, path prefixes and hosts."""

from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.levels import build_chain_edges, build_parsed_level, build_string_sql
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import to_regex_literal

NO_HOST = "(no host)"

# Without //, only a name with a dot is a host, so that "-" and "unknown" are not.
_URL_REGEX = (
    r"^(?:(?:[A-Za-z][\w+.-]*:)?//|(?=/|[^/?#\s]+\.[\p{L}\d]))(?:[^/?#@\s]*@)?"
    r"([\p{L}\p{M}\d_.-]*|\[[\p{XDigit}:.]+\])(?<!\.)\.?(?::\d*)?(?=[/?#]|$)([^?#]*)"
)
_HOST_GROUP, _PATH_GROUP = 1, 2
_PATH_DEPTH_BY_LEVEL = {"path 3": 3, "path 2": 2, "path 1": 1}


def build_host_level(column: ColumnRef) -> Level:
    """Build the level of the hosts in `column`, which holds URLs, hosts or mail addresses."""
    return _build_level(column, "host", f"coalesce(nullif({_build_host_sql(column)}, ''), '{NO_HOST}')")


def build_declared(context: BindingContext, _argument: str) -> list[Graph]:
    column = context.column
    host, path = _build_host_sql(column), f"coalesce(nullif({_build_part_sql(column, _PATH_GROUP)}, ''), '/')"
    prefixes = {"page": path} | {
        name: f"substring_index({path}, '/', {depth + 1})" for name, depth in _PATH_DEPTH_BY_LEVEL.items()
    }
    levels = (
        *(_build_level(column, name, f"{host} || {prefix}") for name, prefix in prefixes.items()),
        build_host_level(column),
    )
    return [Graph(column, levels, build_chain_edges(levels), ("url",))]


def _build_part_sql(column: ColumnRef, group: int) -> str:
    return f"regexp_extract({build_string_sql(column)}, {to_regex_literal(_URL_REGEX)}, {group})"


def _build_host_sql(column: ColumnRef) -> str:
    return f"lower({_build_part_sql(column, _HOST_GROUP)})"


def _build_level(column: ColumnRef, name: str, group_sql: str) -> Level:
    label_sql = f"IF({build_string_sql(column)} RLIKE {to_regex_literal(_URL_REGEX)}, {group_sql}, NULL)"
    return build_parsed_level(column, name, label_sql)
