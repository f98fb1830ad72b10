"""What a job measures: named additive amounts, so that the sums of any groups of rows can be merged."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from tsum_spark.dataset.aggregations.example_rows import count_invalid_rows
from tsum_spark.errors import InputError
from tsum_spark.inference.column_types import DecimalMark, InferredType
from tsum_spark.inference.number_formats import build_number_sql
from tsum_spark.options import format_option
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import build_in_sql, to_regex_literal

NAN_SQL = "CAST('NaN' AS DOUBLE)"
MAX_TOTAL = 2**53  # above it, a DOUBLE cannot hold every integer

# How web servers, databases, pandas, R, JavaScript and spreadsheets write null, in lower case.
_NULL_MARKERS = (
    *("", "-", "--", "\u2013", "\u2014", "?", "\\n", "null", "(null)", "<null>", "nil", "<nil>", "none", "(none)"),
    *("na", "n/a", "#n/a", "<na>", "nan", "nat", "undefined", "unknown", "missing", "(not set)"),
)
# What systems without a nullable time type write: MySQL's zero date, Go's and .NET's zero time, and the Unix epoch.
_ZERO_TIME_REGEX = r"^(0000-00-00|0001-01-01|1970-01-01|1969-12-31)"


class Adjustment(NamedTuple):
    """The rows whose amount is taken as 0, and the warning that their number completes."""

    where: str
    warning: str


@dataclass(frozen=True)
class Amount:
    """A DOUBLE for each row; by default 1. It is NaN for an invalid value, so any sum shows it without another pass."""

    sql: str = "1D"
    attribute: ColumnRef | None = None  # the column, or the user's expression
    is_signed: bool = False  # negative values are valid
    role: Literal["weight", "outcome", "numerator", "denominator"] = "weight"
    source_columns: tuple[str, ...] = ()  # the columns that it reads
    adjustment: Adjustment | None = None

    @property
    def name(self) -> str | None:
        return self.attribute.name if self.attribute else None

    @property
    def magnitude(self) -> "Amount":
        return replace(self, sql=f"abs({self.sql})") if self.is_signed else self

    def filter_nonzero(self, frame: DataFrame) -> DataFrame:
        return frame.where(f"{self.sql} != 0") if self.attribute else frame

    def require_non_negative(self, allow_empty: bool = False) -> "Amount":
        """`allow_empty` is for a job that warns of `adjustment`. For any other, an empty cell is invalid."""
        if not self.is_signed:
            return self
        is_filled = f" AND NOT {self.adjustment.where}" if self.adjustment and not allow_empty else ""
        return replace(self, sql=f"IF({self.sql} >= 0{is_filled}, {self.sql}, {NAN_SQL})", is_signed=False)

    def check_total(self, frame: DataFrame, total: float) -> None:
        """Refuse the table if `total`, the sum of this amount over `frame`, is NaN or too large."""
        if self.attribute and math.isnan(total):
            count, example = count_invalid_rows(frame, self.attribute, self.sql)
            raise InputError(
                f"The {self.role} {self.name!r} must be {self._format_requirement()} in {count:,} of the rows "
                f"(such as {'an empty cell' if example is None else repr(example)}). "
                f"Correct or filter out those rows, or choose another {format_option(self.role)}."
            )
        if abs(total) > MAX_TOTAL:
            raise InputError(f"The {self.role}s in {self.name!r} add up to {total:.3g}, above the limit of 2^53.")

    def _format_requirement(self) -> str:
        if self.role != "weight":
            return f"a number{'' if self.is_signed else ' of zero or more'}, true or false, or a time, but is not"
        if self.is_signed:
            return "a number, but is not"
        return "a number, zero or more, but is negative, missing or not a number"


@dataclass(frozen=True)
class Metric:
    """`weight` is what each row counts for. `outcome` is summed beside it, and takes no part in the search.

    With a `numerator` the metric is a ratio of two sums. Its `denominator` is the weight, unless one is given.
    """

    weight: Amount = Amount()
    outcome: Amount | None = None
    numerator: Amount | None = None
    explicit_denominator: Amount | None = None
    cost: Amount | None = None  # summed for the movers
    outcome_strata: tuple[str, ...] = ("TRUE",)  # predicates that partition the rows by their time to convert

    @property
    def kind(self) -> Literal["count", "sum", "ratio"]:
        return "ratio" if self.numerator else "sum" if self.weight.attribute else "count"

    @property
    def denominator(self) -> Amount:
        return self.explicit_denominator or self.weight

    @property
    def ratio_amounts(self) -> dict[str, Amount]:
        return {"numerator": self.numerator, "denominator": self.denominator} if self.numerator else {}

    @property
    def column_names(self) -> list[str]:
        """The columns that the metric reads, which a search leaves out."""
        amounts = self.weight, self.outcome, self.numerator, self.explicit_denominator
        return [name for amount in amounts if amount for name in amount.source_columns]

    def build_sampling_weight(self, numerator_scale: float = 1.0) -> Amount:
        """Return what a row's probability of being sampled is proportional to. It is 0 only if no sum needs the row."""
        if self.numerator is None:
            return self.weight
        sql = f"({self.denominator.sql} + {self.numerator.magnitude.sql} * {numerator_scale:.2E}D)"
        return Amount(sql, self.numerator.attribute, role="numerator")


def build_weight(column: ColumnRef, inferred_type: InferredType | None, decimal_mark: DecimalMark | None) -> Amount:
    """An empty cell is 0. The slow test for null markers runs only on cells that are no number."""
    number = f"nanvl({build_number_sql(column, inferred_type, decimal_mark)}, NULL)"
    is_null = build_null_test(column)
    empty = Adjustment(f"({number} IS NULL AND ({is_null}))", f"Rows with an empty {column.name!r}, which counts as 0")
    sql = f"coalesce({number}, IF({is_null}, 0D, {NAN_SQL}))"
    return Amount(sql, column, is_signed=True, source_columns=(column.name,), adjustment=empty)


def build_null_test(column: ColumnRef) -> str:
    if isinstance(column.type, T.BooleanType):
        return f"{column.sql} IS NULL"
    text = f"lower(trim(string({column.sql})))"
    if isinstance(column.type, T.NumericType):
        return f"{column.sql} IS NULL OR isnan(double({column.sql}))"
    return (
        f"{column.sql} IS NULL OR {build_in_sql(text, _NULL_MARKERS)} "
        f"OR {text} RLIKE {to_regex_literal(_ZERO_TIME_REGEX)}"
    )
