"""The `domain` hierarchy: registrable domains by the Public Suffix List, so a.example.co.uk is in example.co.uk."""

from tsum_spark.hierarchy.builtin.url import NO_HOST, build_host_level
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.extras import import_extra
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.hierarchy.levels import MALFORMED
from tsum_spark.hierarchy.specs import FunctionSpec

_ADDRESS_LABEL = "(address)"


def build_declared(context: BindingContext, _argument: str) -> list[Graph | FunctionSpec]:
    suffix_list = import_extra("publicsuffixlist", "web", "domain").PublicSuffixList()

    def parse_host(host: str) -> dict[str, str]:
        if host in (MALFORMED, NO_HOST):
            return {"domain": host, "suffix": host}
        if host.startswith("[") or host.replace(".", "").isdigit():
            return {"domain": host, "suffix": _ADDRESS_LABEL}
        if not (suffix := suffix_list.publicsuffix(host)):
            return {"domain": MALFORMED, "suffix": MALFORMED}
        return {"domain": suffix_list.privatesuffix(host) or host, "suffix": suffix}

    host_level = build_host_level(context.column)
    return [
        Graph(context.column, (host_level,), kinds=("domain",)),
        FunctionSpec("domain", host_level.name, (("domain", "suffix"),), parse_host),
    ]
