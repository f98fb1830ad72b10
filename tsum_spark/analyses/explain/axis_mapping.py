"""Decoders: each holds an axis of the search, and converts its terms to a condition and to SQL for both sides."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.explain.time_alignment import TimeAlignment
from tsum_spark.core.search.axes import PrefixAxis, RangeAxis, RangeTerm, Term, ValueAxis, ValueTerm
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY
from tsum_spark.core.values import convert_scalar
from tsum_spark.dataset.term_predicates import select_epoch_range, select_prefix, select_token, select_values
from tsum_spark.hierarchy.graph import Level
from tsum_spark.hierarchy.scales import AddressScale, NumberScale, TimeScale
from tsum_spark.results.condition import Condition, Predicate
from tsum_spark.spark.column_ref import ColumnRef
from tsum_spark.spark.sql import join_with_and


class DecodedTerm(NamedTuple):
    condition: Condition
    where: str
    baseline_where: str


@dataclass(frozen=True)
class ValueDecoder:
    axis: ValueAxis
    levels: tuple[Level, ...]  # the window's and the baseline's, as in every decoder
    values: pa.Array  # that of code 1 first

    def decode_term(self, term: Term) -> DecodedTerm:
        assert isinstance(term, ValueTerm)
        values = [convert_scalar(self.values[code - 1]) for code in term.codes]
        return _combine_predicates(*(select_values(level, values) for level in self.levels))


@dataclass(frozen=True)
class PrefixDecoder:
    axis: PrefixAxis
    scales: tuple[AddressScale, ...]

    def decode_term(self, term: Term) -> DecodedTerm:
        assert isinstance(term, RangeTerm)
        return _combine_predicates(*(select_prefix(scale, self.axis, term) for scale in self.scales))


@dataclass(frozen=True)
class TokenDecoder:
    axis: ValueAxis  # code 1 is for the rows that contain `token`
    columns: tuple[ColumnRef, ...]
    token: str | int

    def decode_term(self, term: Term) -> DecodedTerm:
        return _combine_predicates(*(select_token(column, self.token) for column in self.columns))


@dataclass(frozen=True)
class NumberDecoder:
    axis: RangeAxis
    scales: tuple[NumberScale, ...]
    edges: FloatArray

    def decode_term(self, term: Term) -> DecodedTerm:
        assert isinstance(term, RangeTerm)
        return _combine_predicates(
            *(scale.select_interval(self.edges[term.low - 1], self.edges[term.high - 1]) for scale in self.scales)
        )


@dataclass(frozen=True)
class TimeDecoder:
    axis: RangeAxis
    scales: tuple[TimeScale, ...]
    alignment: TimeAlignment

    def decode_term(self, term: Term) -> DecodedTerm:
        assert isinstance(term, RangeTerm)
        (window, baseline), alignment = self.scales, self.alignment
        start, end = (alignment.window.start + alignment.get_window_offset(code) for code in (term.low, term.high))
        window_predicate = (
            self._select_daily_range(window, start, end)
            if alignment.kind == "cycle"
            else select_epoch_range(window, start, end)
        )
        baseline_where = (
            self._build_folded_filter(baseline, term)
            if alignment.kind == "offset"
            else self._select_daily_range(baseline, start, end).where
        )
        return DecodedTerm(window_predicate.condition, window_predicate.where, baseline_where)

    def _select_daily_range(self, scale: TimeScale, start: int, end: int) -> Predicate:
        return (
            scale.select_daily_range(0, SECONDS_PER_DAY)
            if end - start == SECONDS_PER_DAY
            else scale.select_daily_range(start % SECONDS_PER_DAY, end % SECONDS_PER_DAY)
        )

    def _build_folded_filter(self, scale: TimeScale, term: RangeTerm) -> str:
        alignment, period = self.alignment, self.alignment.baseline
        low, high = alignment.get_fold_offset(term.low), alignment.get_fold_offset(term.high)
        if alignment.folds == 1:
            return select_epoch_range(scale, period.start + low, period.start + high).where
        offset = f"pmod({scale.seconds} - {period.start}, {alignment.fold_length})"
        within_period = select_epoch_range(scale, period.start, period.start + period.length).where
        return join_with_and([within_period, f"{offset} BETWEEN {low} AND {high - 1}"])


TermDecoder: TypeAlias = ValueDecoder | PrefixDecoder | TokenDecoder | NumberDecoder | TimeDecoder


def _combine_predicates(window: Predicate, baseline: Predicate) -> DecodedTerm:
    return DecodedTerm(window.condition, window.where, baseline.where)
