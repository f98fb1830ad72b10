"""The `number` hierarchy: bins of round widths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import pairwise

from pyspark.sql import types as T

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.graph import Graph, Level
from tsum_spark.hierarchy.levels import build_chain_edges, build_parsed_level, disambiguate_level_name
from tsum_spark.inference.column_types import InferredNumber
from tsum_spark.inference.number_formats import (
    SPREAD_QUANTILES,
    build_number_sql,
    compute_magnitude,
    infer_number_format,
)
from tsum_spark.results.condition import Condition, Predicate
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import to_sql_literal

OUT_OF_RANGE = "(out of range)"
MIN_BIN_WIDTH, MAX_BIN_WIDTH = Decimal("1e-6"), Decimal("1e16")

# Past this many bins from zero, a DOUBLE can no longer tell one bound from the next.
_MAX_BIN_INDEX = 10**14


@dataclass(frozen=True)
class NumberScale:
    """Numbers, whose DOUBLE value is `double_sql`."""

    column: ColumnRef
    double_sql: str

    @property
    def number(self) -> str:
        """SQL for the value as a DOUBLE; null if it is missing, malformed or not finite."""
        # NaN sorts above infinity.
        return f"IF(abs({self.double_sql}) < {to_sql_literal(math.inf)}, {self.double_sql}, NULL)"

    def select_interval(self, low: float, high: float, level: str = "interval") -> Predicate:
        """Select the rows from `low` up to but excluding `high`."""
        low, high = float(low), float(high)
        condition = Condition(self.column.name, disambiguate_level_name(self.column, level), "range", [low, high])
        # Parquet's filters order -0.0 below 0.0, unlike SQL. The addition keeps Spark from pushing the bound down.
        operand = f"{self.double_sql} + 0.0D" if low == 0 else self.double_sql
        return Predicate(
            condition, f"{operand} >= {to_sql_literal(low)} AND {self.double_sql} < {to_sql_literal(high)}"
        )

    def build_bin_level(self, width: Decimal, limit: float) -> Level:
        """Build the level of bins of `width`. Numbers beyond ±`limit` are out of range."""
        name = f"bins of {width.normalize():f}"
        numerator, denominator = (to_sql_literal(float(part)) for part in width.as_integer_ratio())
        # Flooring a quotient would put 0.3 below its own bound, so compare with the nearest bound as `where` does.
        nearest = f"rint({self.double_sql} * {denominator} / {numerator})"
        index = f"CAST({nearest} - IF({nearest} * {numerator} / {denominator} > {self.double_sql}, 1, 0) AS BIGINT)"
        step = to_sql_literal(width.normalize())
        bounds = f"concat('[', {index} * {step}, ', ', ({index} + 1) * {step}, ')')"
        in_range = f"{self.double_sql} >= {to_sql_literal(-limit)} AND {self.double_sql} < {to_sql_literal(limit)}"
        label_sql = f"CASE WHEN {in_range} THEN {bounds} WHEN {self.double_sql} IS NOT NULL THEN '{OUT_OF_RANGE}' END"

        def select(value: str) -> Predicate | None:
            if value == OUT_OF_RANGE:
                return None
            low, high = map(float, value[1:-1].split(", "))
            return self.select_interval(max(low, -limit), min(high, limit), name)

        return build_parsed_level(self.column, name, label_sql, select)


def build_automatic(context: BindingContext) -> Graph | None:
    inferred = context.inferred_type
    if not isinstance(inferred, InferredNumber) or inferred.magnitude is None:
        return None
    # The magnitude is that of the values as they were inferred, so it does not hold with another decimal mark.
    has_other_mark = context.options.decimal_mark not in (None, inferred.decimal_mark)
    if has_other_mark and not (inferred.is_mark_certain or inferred.is_integer):
        return None
    scale = NumberScale(context.column, build_number_sql(context.column, inferred))
    return _build_graph(scale, _choose_round_widths(inferred.magnitude, inferred.is_integer))


def build_declared(context: BindingContext, widths: str) -> list[Graph]:
    column, inferred = context.column, context.inferred_type
    if isinstance(column.type, T.StringType) and not isinstance(inferred, InferredNumber):
        inferred = infer_number_format(context.table.sample_strings(column.sql))
    scale = NumberScale(column, build_number_sql(column, inferred, context.options.decimal_mark))
    return [_build_graph(scale, _parse_bin_widths(widths) if widths else _fit_bin_widths(context, scale))]


def _build_graph(scale: NumberScale, widths: Sequence[Decimal]) -> Graph:
    """Each of `widths` divides the next."""
    levels = tuple(scale.build_bin_level(width, float(widths[0] * _MAX_BIN_INDEX)) for width in widths)
    return Graph(scale.column, levels, build_chain_edges(levels), ("number",), scale=scale)


def _fit_bin_widths(context: BindingContext, scale: NumberScale) -> list[Decimal]:
    quantiles, minimum, maximum, are_integers, non_number = context.table.fetch_aggregates(
        {"x": scale.number, "text": f"string({context.column.sql})"},
        [
            f"percentile_approx(x, array{SPREAD_QUANTILES})",
            *("min(x)", "max(x)", "bool_and(x = rint(x))", "min(IF(x IS NULL, text, NULL))"),
        ],
    )
    if quantiles is None and non_number is not None:
        raise InputError(
            f"The 'number' hierarchy needs numbers, but {context.column.name!r} holds {non_number!r} and no number."
        )
    low, high = quantiles if quantiles and quantiles[0] < quantiles[1] else (minimum or 0, maximum or 0)
    return _choose_round_widths(compute_magnitude(low, high), bool(are_integers))


def _choose_round_widths(magnitude: int, are_integers: bool) -> list[Decimal]:
    unit = Decimal(10) ** (max(magnitude, 0) if are_integers else magnitude)
    widths = (unit / 10, unit / 2, unit, unit * 5) if are_integers else (unit / 10, unit, unit * 5)
    return [width for width in widths if width > 1 or not are_integers]


def _parse_bin_widths(text: str) -> list[Decimal]:
    try:
        widths = sorted({Decimal(width) for width in text.split(",")})
        is_valid = all(MIN_BIN_WIDTH <= width <= MAX_BIN_WIDTH and _has_few_digits(width) for width in widths)
        if is_valid and all(wider % width == 0 for width, wider in pairwise(widths)):
            return widths
    except InvalidOperation:
        pass
    raise InputError(
        f"'number:{text}' is not a list of bin widths. Give round widths from {MIN_BIN_WIDTH:f} to "
        f"10^{round(math.log10(MAX_BIN_WIDTH))} of which each divides the next, as in number:5,10,50."
    )


def _has_few_digits(width: Decimal) -> bool:
    return len(width.normalize().as_tuple().digits) <= 6 and width % MIN_BIN_WIDTH == 0
