"""Say what a table, or a spike in it, is made of."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsum_spark.analyses.explain.pipeline import explain as explain
    from tsum_spark.analyses.generalize.pipeline import generalize as generalize
    from tsum_spark.analyses.generalize.relations import generalized_relation as generalized_relation
    from tsum_spark.analyses.generalize.relations import generalized_relations as generalized_relations
    from tsum_spark.analyses.summarize.pipeline import summarize as summarize
    from tsum_spark.analyses.watch.pipeline import backfill as backfill
    from tsum_spark.analyses.watch.pipeline import watch as watch
    from tsum_spark.errors import InputError as InputError
    from tsum_spark.hierarchy.definition import Hierarchy as Hierarchy
    from tsum_spark.readers.saved_results import load as load
    from tsum_spark.readers.tables import read_table as read_table

# Names load on first use: a job imports only its own modules, and `tsum_spark.core` needs no pyspark.
_MODULE_BY_EXPORT = {
    "Hierarchy": "hierarchy.definition",
    "InputError": "errors",
    "backfill": "analyses.watch.pipeline",
    "explain": "analyses.explain.pipeline",
    "generalize": "analyses.generalize.pipeline",
    "generalized_relation": "analyses.generalize.relations",
    "generalized_relations": "analyses.generalize.relations",
    "load": "readers.saved_results",
    "read_table": "readers.tables",
    "summarize": "analyses.summarize.pipeline",
    "watch": "analyses.watch.pipeline",
}

__all__ = list(_MODULE_BY_EXPORT)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_EXPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_EXPORT[name]}"), name)


def __dir__() -> list[str]:
    return __all__
