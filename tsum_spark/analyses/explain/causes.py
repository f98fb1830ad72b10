"""Building an explanation and its causes from the exact counts."""

from collections import Counter
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from tsum_spark.analyses.explain.exact_counts import (
    ADJUSTED_NUMERATOR_INDEX,
    ADJUSTED_WEIGHT_INDEX,
    MAGNITUDE_INDEX,
    ROW_COUNT_INDEX,
    WEIGHT_INDEX,
    CauseCounts,
    CountedCause,
    get_trait_side,
    split_strata,
)
from tsum_spark.analyses.explain.movers import build_mover
from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.explain.ratio_figures import round_ratio_change
from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.core.explain.screening import REASON_NOT_IN_BASELINE, REASON_NOT_IN_WINDOW, REASON_SEPARATES_SIDES
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.explain.statistics import match_replacements
from tsum_spark.core.ratio.decomposition import RatioChange
from tsum_spark.core.search.significance import compute_rate_ratio_interval
from tsum_spark.hierarchy.build import describe_hierarchies
from tsum_spark.report.formatting import format_pattern
from tsum_spark.results.base import SkippedColumn, round_count
from tsum_spark.results.condition import compute_pattern_id
from tsum_spark.results.explanation import (
    UNSET_METRIC,
    Cause,
    ConversionComparison,
    Explanation,
    ExplanationRemainder,
    MetricChange,
    OtherPattern,
    round_significant,
)
from tsum_spark.results.pattern import Trait
from tsum_spark.spark.columns import describe_column_types, resolve_columns
from tsum_spark.spark.sql import join_with_and

_DISJOINT_REASONS = (REASON_SEPARATES_SIDES, REASON_NOT_IN_BASELINE, REASON_NOT_IN_WINDOW)


@dataclass(frozen=True)
class CauseBuilder:
    """For a count or a sum. `RatioCauseBuilder` overrides what differs for a ratio."""

    search_round: SearchRound
    cause_counts: CauseCounts
    options: ComparisonOptions

    def build_explanation(self, metric: MetricChange = UNSET_METRIC) -> Explanation:
        search_round, counts = self.search_round, self.cause_counts
        window, baseline = search_round.sides
        rows, baseline_rows = (round_count(float(sums[WEIGHT_INDEX])) for sums in counts.totals)
        left_out = dict(window.left_out) | search_round.skipped_columns
        graphs = [graph for graph in window.graphs if graph.attribute.name not in left_out]
        columns = resolve_columns(window.frame).select_columns([graph.attribute.name for graph in graphs])
        causes = tuple(map(self.build_cause, counts.causes))
        unlisted = causes[counts.listed_count :]
        unlisted_count = sum((1 if cause.excess > 0 else -1) in self.options.signs for cause in unlisted)
        warnings = [warning for graph in window.graphs + baseline.graphs for warning in graph.warnings]
        warnings += self._build_outcome_warnings() + self._build_adjustment_warnings()
        movers = (build_mover(search_round, term, sums, self.total) for term, sums in counts.movers.items())
        return Explanation(
            rows=rows,
            baseline_rows=baseline_rows,
            direction=self.options.direction,
            metric=metric,
            patterns=causes[: counts.listed_count],
            rest=ExplanationRemainder(*(round_count(float(sums[WEIGHT_INDEX])) for sums in counts.rest)),
            growth=round_significant(counts.growth),
            baseline_length=search_round.exposure and round_significant(search_round.exposure),
            materiality=self.options.materiality,
            unlisted=unlisted_count,
            opposite=len(unlisted) - unlisted_count,
            other_patterns=tuple(map(_to_other_pattern, unlisted)),
            movers=tuple(sorted(movers, key=lambda mover: -abs(mover.deviation))),
            sampled=not search_round.pool.is_complete,
            weight=window.metric.weight.name,
            baseline_weight=baseline.metric.weight.name,
            outcome=window.metric.outcome.name if window.metric.outcome else None,
            timezone=self.options.timezone,
            types=describe_column_types(columns.usable),
            hierarchies=describe_hierarchies(graphs),
            left_out=tuple(
                SkippedColumn(name, reason, reason in _DISJOINT_REASONS and name != search_round.time_column)
                for name, reason in sorted(left_out.items())
            ),
            warnings=tuple(dict.fromkeys(warnings)),
        )

    def build_cause(self, counted: CountedCause) -> Cause:
        terms = self.search_round.decode_pattern(counted.fitted_cause.group.pattern)
        conditions = tuple(term.condition for term in terms)
        expected, excess, lift = self.compute_excess(counted)
        same_sign_total = sum(other for other in self._excesses if other * excess > 0)
        return Cause(
            id=compute_pattern_id(conditions),
            conditions=conditions,
            where=join_with_and(term.where for term in terms),
            baseline_where=join_with_and(self.search_round.build_filters(counted.fitted_cause.group.pattern, 1)),
            matched_rows=round_count(float(self.cause_counts.matched[counted.fitted_cause])),
            rows=round_count(float(counted.window[WEIGHT_INDEX])),
            baseline_rows=round_count(float(counted.baseline[WEIGHT_INDEX])),
            expected=round_significant(expected),
            excess=round_significant(excess),
            lift=round_significant(lift),
            share=round_significant(excess / same_sign_total) if same_sign_total else 0.0,
            material=bool(abs(excess) >= self.options.materiality * self.materiality_base),
            traits=self._build_traits(counted),
            may_replace=self._format_replaced_pattern(counted),
            outcome=self._build_outcome(counted),
        )

    def compute_excess(self, counted: CountedCause) -> tuple[float, float, float]:
        """Return the expected amount, the excess over it, and the lift."""
        growth, sums = self.cause_counts.growth, self.cause_counts.totals[1]
        row_weight = float(sums[MAGNITUDE_INDEX] / sums[ROW_COUNT_INDEX]) or 1.0
        rows, baseline_rows = float(counted.window[WEIGHT_INDEX]), float(counted.baseline[WEIGHT_INDEX])
        expected = growth * baseline_rows
        # Half a row in place of an empty baseline keeps the lift finite.
        return expected, rows - expected, rows / (growth * (baseline_rows or row_weight / 2))

    @cached_property
    def total(self) -> RatioChange:
        return round_ratio_change(*self.cause_counts.totals)

    @property
    def materiality_base(self) -> float:
        """What `materiality` is a share of, in the unit of the excess."""
        return float(self.cause_counts.totals[0][MAGNITUDE_INDEX])

    @cached_property
    def _excesses(self) -> list[float]:
        return [self.compute_excess(counted)[1] for counted in self.cause_counts.causes]

    def _build_traits(self, counted: CountedCause) -> tuple[Trait, ...]:
        """Give each trait its exact share of the cause's rows, on the side where they were counted."""
        side_index = get_trait_side(self.search_round.sides.window.metric, counted.fitted_cause)
        sums, indexes = (counted.window, counted.baseline)[side_index], self.cause_counts.trait_indexes
        traits = [term for term in counted.fitted_cause.traits if (side_index, term) in indexes]
        weights = {term: weight for term in traits if (weight := float(sums[indexes[side_index, term]])) > 0}
        return tuple(
            Trait(
                self.search_round.decode_pattern((term,))[0].condition,
                share=round_significant(weight / sums[MAGNITUDE_INDEX]),
                rows=round_count(weight),
                where=self.search_round.build_filters((term,), side_index)[0],
            )
            for term, weight in weights.items()
        )

    @cached_property
    def _replacements(self) -> dict[FittedCause, FittedCause]:
        axes = [decoder.axis for decoder in self.search_round.decoders]
        return match_replacements(self.cause_counts.fitted_causes, axes)

    def _format_replaced_pattern(self, counted: CountedCause) -> str | None:
        vanished = self._replacements.get(counted.fitted_cause)
        terms = self.search_round.decode_pattern(vanished.group.pattern) if vanished else []
        return format_pattern(term.condition for term in terms) or None

    def _build_outcome(self, counted: CountedCause) -> ConversionComparison | None:
        """Compare with the window's ordinary rows that have had as long to convert, if those have conversions."""
        metric = self.search_round.sides.window.metric
        if metric.outcome is None:
            return None
        sizes, conversions = split_strata(counted.window, metric)
        ordinary_sizes, ordinary_conversions = split_strata(self.cause_counts.ordinary[0], metric)
        exposures = sizes / np.where(ordinary_sizes, ordinary_sizes, np.inf)
        if not (expected := float(exposures @ ordinary_conversions)):
            return None
        # The number of conversions of one stratum that would give `expected` the variance that it has.
        effective_count = expected**2 / float(np.square(exposures) @ ordinary_conversions)
        observed = float(conversions.sum())
        interval = compute_rate_ratio_interval(observed, effective_count, expected / effective_count)
        return ConversionComparison(round_count(observed), *map(round_significant, (expected, *interval)))

    def _build_outcome_warnings(self) -> list[str]:
        metric, counts = self.search_round.sides.window.metric, self.cause_counts
        outcome = metric.outcome
        if not (outcome and counts.listed_count) or split_strata(counts.ordinary[0], metric)[1].any():
            return []
        return [f"The window's ordinary rows have no conversions in {outcome.name!r} to compare the causes' with."]

    def _build_adjustment_warnings(self) -> list[str]:
        row_counts: Counter[str] = Counter()
        for side, sums in zip(self.search_round.sides, self.cause_counts.totals, strict=True):
            amounts = {ADJUSTED_WEIGHT_INDEX: side.metric.weight, ADJUSTED_NUMERATOR_INDEX: side.metric.numerator}
            for index, amount in amounts.items():
                if amount and amount.adjustment:
                    row_counts[amount.adjustment.warning] += int(sums[index])
        return [f"{warning}: {row_count:,}." for warning, row_count in row_counts.items() if row_count]


def _to_other_pattern(cause: Cause) -> OtherPattern:
    return OtherPattern(**{field.name: getattr(cause, field.name) for field in fields(OtherPattern)})
