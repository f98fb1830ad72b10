"""The built-in hierarchies by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tsum_spark.hierarchy.builtin import domain, ip, mmdb, number, time, url, user_agent
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.hierarchy.specs import FunctionSpec


@dataclass(frozen=True)
class BuiltInHierarchy:
    """A hierarchy that users declare as NAME or NAME:ARGUMENT.

    Attributes:
        build_declared: Takes a column and the argument, or "", to its levels: graphs in SQL, and functions in Python.
        build_automatic: Takes an undeclared column to its levels, or to None if the hierarchy does not apply.
        takes_argument: Whether a colon may follow the name.
        is_computed: Whether it has levels in Python, whose `where` lists values and is rebuilt for another table.
    """

    build_declared: Callable[[BindingContext, str], Sequence[Graph | FunctionSpec]]
    build_automatic: Callable[[BindingContext], Graph | None] | None = None
    takes_argument: bool = False
    is_computed: bool = False


BUILT_IN_HIERARCHIES = {
    "domain": BuiltInHierarchy(domain.build_declared, is_computed=True),
    "ip": BuiltInHierarchy(lambda context, _: [ip.build_address_graph(context)], ip.build_automatic),
    "mmdb": BuiltInHierarchy(mmdb.build_declared, takes_argument=True),
    "number": BuiltInHierarchy(number.build_declared, number.build_automatic, takes_argument=True),
    "time": BuiltInHierarchy(time.build_declared, time.build_automatic),
    "url": BuiltInHierarchy(url.build_declared),
    "user-agent": BuiltInHierarchy(user_agent.build_declared, is_computed=True),
}
