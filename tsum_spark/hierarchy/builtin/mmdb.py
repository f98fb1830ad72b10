"""The `mmdb:FILE` hierarchy: the levels of `ip`, and each address's network owner and country."""

from pathlib import PurePath

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.address_scale import AddressScale
from tsum_spark.hierarchy.builtin.ip import build_address_graph
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.hierarchy.network_database import read_network_database
from tsum_spark.hierarchy.network_lookups import build_database_graph


def build_declared(context: BindingContext, path: str) -> list[Graph]:
    if not path:
        raise InputError("The 'mmdb' hierarchy needs a database file, as in mmdb:GeoLite2-ASN.mmdb.")
    database = read_network_database(path)
    prefixes = build_address_graph(context)
    assert isinstance(prefixes.scale, AddressScale)
    return [prefixes, build_database_graph(prefixes.scale, database, path, PurePath(path).name)]
