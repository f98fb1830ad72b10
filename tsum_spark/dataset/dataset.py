"""A table with its columns, inferred types, graphs and metric, prepared once for a job and all its outputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from tsum_spark.dataset.expressions import resolve_expression
from tsum_spark.dataset.head import Head
from tsum_spark.dataset.metric import Amount, Metric, build_weight
from tsum_spark.dataset.outcome import build_conversions_sql
from tsum_spark.dataset.profile import Profile
from tsum_spark.errors import InputError
from tsum_spark.hierarchy.build import build_graphs
from tsum_spark.hierarchy.graph import Graph
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.queries import TableQueries
from tsum_spark.hierarchy.scales import AddressScale, Scale, TimeScale
from tsum_spark.inference.canonical_forms import find_canonical_type
from tsum_spark.inference.column_types import InferredAddress, InferredText, InferredTime, InferredType
from tsum_spark.inference.number_formats import build_number_sql
from tsum_spark.options import format_option
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.columns import ColumnSet, ParameterColumnRef, build_parameter_ref
from tsum_spark.spark.precomputed import add_precomputed_columns, filter_sql


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """`prepare_dataset` makes one, and `sample_datasets` or `confirm_types` completes it."""

    name: str  # for messages: "table", "window" or "baseline"
    frame: DataFrame
    columns: ColumnSet  # all of the table's
    options: HierarchyOptions
    head: Head
    inferred_types: Mapping[str, InferredType]
    metric: Metric = field(default_factory=Metric)
    attributes: tuple[ColumnRef, ...] = ()  # the columns that the job searches
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reason for each column that it cannot search
    graphs: tuple[Graph, ...] = ()  # one for each of `attributes`
    profile: Profile | None = None  # None for a table that is small enough to collect
    # Binding a scale may take a Spark job, so filtered copies of a dataset share those already bound.
    scale_cache: dict[tuple[ColumnRef, InferredType | None, str | None], Scale | None] = field(default_factory=dict)

    @property
    def column_names(self) -> list[str]:
        return [attribute.name for attribute in self.columns.usable]

    @property
    def selected_attributes(self) -> list[ColumnRef]:
        """`attributes` without the query parameters that `bind_graphs` added, which depend on the inferred types."""
        is_added = self.options.adds_parameters
        return [column for column in self.attributes if not (is_added and isinstance(column, ParameterColumnRef))]

    @property
    def frame_with_lookups(self) -> DataFrame:
        """The rows to sample, on which the SQL of every level of `graphs` can run."""
        return reduce(lambda frame, graph: graph.join_lookups(frame), self.graphs, self.frame)

    def where(self, predicate: str) -> "Dataset":
        return replace(self, frame=filter_sql(self.frame, predicate), profile=None)

    def precompute_scales(self) -> "Dataset":
        """Add hidden columns with the parsed times and addresses, for a frame that is about to be cached."""
        expressions = [sql for scale in self.find_scales({}).values() for sql in scale.parsing_sql]
        return replace(self, frame=add_precomputed_columns(self.frame, expressions))

    def select_attributes(self, attributes: Sequence[ColumnRef], left_out: Mapping[str, str]) -> "Dataset":
        """Choose the columns to search. An attribute may cast the table's column, or change its name's letter case."""
        selected = {attribute.name.casefold(): attribute for attribute in attributes}
        renamed = {column.name: selected.get(column.name.casefold(), column) for column in self.columns.usable}
        names = {name: column.name for name, column in renamed.items()}
        return replace(
            self,
            columns=replace(self.columns, usable=tuple(renamed.values())),
            inferred_types={names.get(name, name): inferred for name, inferred in self.inferred_types.items()},
            attributes=tuple(attributes),
            left_out=left_out,
        )

    def bind_graphs(self) -> "Dataset":
        """Build the attributes' graphs. Each URL's frequent query parameters follow it, as further attributes."""
        attributes = [
            column for source in self.selected_attributes for column in (source, *self._list_parameters(source))
        ]
        graphs = build_graphs(TableQueries(self.frame), attributes, self.inferred_types, self.options)
        return replace(self, attributes=tuple(attributes), graphs=graphs)

    def shorten_filters(self, values_by_sql: Mapping[str, pa.Array]) -> "Dataset":
        """Give a short `where` to each column of addresses or times whose sampled values are all in one form."""
        graphs = list(self.graphs)
        for index, (column, graph) in enumerate(zip(self.attributes, self.graphs, strict=True)):
            # Binding any other kind of hierarchy again could take a pass.
            values = values_by_sql.get(column.sql) if graph.kinds in (("ip",), ("time",)) else None
            if values and (inferred := find_canonical_type(self.inferred_types.get(column.name), values)):
                queries = TableQueries(self.frame)
                [graphs[index]] = build_graphs(queries, [column], {column.name: inferred}, self.options)
        return replace(self, graphs=tuple(graphs))

    def build_number_sql(self, name: str, role: str) -> str:
        attribute = self.columns.find(name, role)
        return build_number_sql(attribute, self.inferred_types.get(attribute.name), self.options.decimal_mark)

    def build_weight(self, name: str | None, role: str = "weight column") -> Amount:
        """Negative amounts are valid, unless the caller applies `require_non_negative`."""
        if name is None:
            return Amount()
        attribute = self.columns.find(name, role)
        return build_weight(attribute, self.inferred_types.get(attribute.name), self.options.decimal_mark)

    def build_metric(
        self,
        weight: str | None,
        outcome: str | None = None,
        numerator: str | None = None,
        denominator: str | None = None,
    ) -> Metric:
        """`weight` and `outcome` name columns. `numerator` and `denominator` may also be Spark SQL expressions."""
        weight_amount = self.build_weight(weight, self._format_role("weight"))
        if numerator is not None:
            weight_amount = weight_amount.require_non_negative(allow_empty=True)
        return Metric(
            weight_amount,
            None if outcome is None else self.build_outcome(outcome),
            None if numerator is None else self._build_ratio_amount(numerator, "numerator", weight_amount),
            None if denominator is None else self._build_ratio_amount(denominator, "denominator", weight_amount),
        )

    def get_time_scale(self, name: str) -> TimeScale:
        """Read the column as times, whatever type was inferred for it."""
        scale = self._bind_scale(self.columns.find(name, "time column"), "time")
        if not isinstance(scale, TimeScale):
            raise InputError(f"The column {name!r} has no dates that can be read. Pass {format_option('time_format')}.")
        return scale

    def find_time_scale(self, name: str) -> TimeScale | None:
        with suppress(InputError):
            return self.get_time_scale(name)
        return None

    def get_address_scale(self, name: str) -> AddressScale:
        scale = self._bind_scale(self.columns.find(name), "ip")
        assert isinstance(scale, AddressScale)
        return scale

    def find_scales(self, declared_kinds: Mapping[str, str]) -> dict[str, TimeScale | AddressScale]:
        """Return the scale of each column that is declared or inferred to hold times or addresses."""
        scales: dict[str, Scale | None] = {}
        for attribute in self.columns.usable:
            kind = declared_kinds.get(attribute.name)
            if kind or isinstance(self.inferred_types.get(attribute.name), InferredTime | InferredAddress):
                # A column that the job never used, such as one of ambiguous dates, must not fail it.
                with suppress(InputError):
                    scales[attribute.name] = self._bind_scale(attribute, kind)
        return {name: scale for name, scale in scales.items() if isinstance(scale, TimeScale | AddressScale)}

    def _list_parameters(self, source: ColumnRef) -> list[ColumnRef]:
        inferred = self.inferred_types.get(source.name)
        if not self.options.adds_parameters or not isinstance(inferred, InferredText):
            return []
        unavailable = {*self.column_names, *self.options.exclude, *self.metric.column_names}
        parameters = (build_parameter_ref(source, name) for name in inferred.parameters)
        return [parameter for parameter in parameters if parameter.name not in unavailable]

    def _format_role(self, option: str) -> str:
        return f"{option} column" if self.name == "table" else f"{option} column in the {self.name} called"

    def build_outcome(self, name: str) -> Amount:
        column = self.columns.find(name, self._format_role("outcome"))
        sql = build_conversions_sql(column, self.inferred_types.get(column.name), self.options.decimal_mark)
        return Amount(sql, column, role="outcome", source_columns=(column.name,))

    def _build_ratio_amount(self, text: str, role: Literal["numerator", "denominator"], weight: Amount) -> Amount:
        """A number is summed as it is. A flag counts the rows for which it is true, and so takes their `weight`."""
        column, source_columns = resolve_expression(self.frame, self.columns, text, role, self._format_role(role))
        is_signed = role == "numerator"
        sql = build_conversions_sql(column, self.inferred_types.get(column.name), self.options.decimal_mark, is_signed)
        if isinstance(column.type, T.BooleanType) and weight.attribute:
            sql = f"({sql} * nanvl({weight.sql}, 0D))"
        return Amount(sql, column, is_signed, role, source_columns)

    def _bind_scale(self, attribute: ColumnRef, kind: str | None) -> Scale | None:
        key = attribute, self.inferred_types.get(attribute.name), kind
        if key not in self.scale_cache:
            options = replace(self.options, hierarchies={attribute.name: kind} if kind else None, auto=True)
            self.scale_cache[key] = build_graphs(TableQueries(self.frame), [attribute], self.inferred_types, options)[
                0
            ].scale
        return self.scale_cache[key]
