"""Ordering a ratio's causes by their contributions, and the exact effects of each."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.analyses.explain.causes import CauseBuilder
from tsum_spark.analyses.explain.exact_counts import (
    NUMERATOR_INDEX,
    CauseCounts,
    CauseFilter,
    CountedCause,
    count_and_rank,
)
from tsum_spark.analyses.explain.ratio_figures import build_contribution, round_ratio_change
from tsum_spark.analyses.explain.ratio_search import RatioSearchRound
from tsum_spark.core.ratio.decomposition import Effects, RatioChange, choose_reference_rate, compute_effects
from tsum_spark.results.explanation import (
    Cause,
    Explanation,
    MetricChange,
    OtherPattern,
    round_significant,
)

_MIN_TRAIT_SHARE = 0.85  # of a cause's rows; the search proposes traits from its excess numerator alone


def count_ratio_causes(search_round: RatioSearchRound, cause_filter: CauseFilter) -> CauseCounts:
    def rank_exactly(counts: CauseCounts, *_: object) -> list[int]:
        decomposition = Decomposition(counts)
        contributions = [decomposition.compute_effects(cause).contribution for cause in counts.listed]
        return _rank_contributions(contributions, decomposition.total, cause_filter)

    causes = search_round.fitted_causes
    order = _rank_contributions(*_estimate_contributions(search_round), cause_filter) if causes else []
    listed = [causes[index] for index in order]
    return count_and_rank(search_round, listed, [cause for cause in causes if cause not in listed], rank_exactly)


def _rank_contributions(contributions: list[float], total: RatioChange, cause_filter: CauseFilter) -> list[int]:
    """Put material causes first; then those that moved the ratio the way that it went; then the largest."""
    min_material = cause_filter.materiality * total.max_rate

    def get_sort_key(index: int) -> tuple[bool, bool, float]:
        size = abs(contributions[index])
        return size < min_material, contributions[index] * total.change < 0, -size

    indexes = (index for index, value in enumerate(contributions) if np.sign(value) in cause_filter.signs)
    return sorted(indexes, key=get_sort_key)[: cause_filter.max_causes]


def _estimate_contributions(search_round: RatioSearchRound) -> tuple[list[float], RatioChange]:
    cells = search_round.cells
    window, baseline = (side.sum_by_cell(cells.cell_index_by_row) for side in search_round.amounts)
    selections, unexplained = [np.ones(len(cells), bool)], np.ones(len(cells), bool)
    for cause in search_round.fitted_causes:
        selections.append(cells.match_pattern(cause.group.pattern, unexplained))
        unexplained = unexplained & ~selections[-1]
    total, *groups, rest = (
        RatioChange(window.sum_cells(selection), baseline.sum_cells(selection))
        for selection in (*selections, unexplained)
    )
    return [compute_effects(group, total, choose_reference_rate(rest, total)).contribution for group in groups], total


@dataclass(frozen=True)
class Decomposition:
    counts: CauseCounts

    @cached_property
    def total(self) -> RatioChange:
        return round_ratio_change(*self.counts.totals)

    def compute_effects(self, cause: CountedCause) -> Effects:
        return self._compute_group_effects(round_ratio_change(cause.window, cause.baseline))

    def compute_rest_effects(self) -> Effects:
        """The rest includes the causes that are not listed, each with its own effects."""
        ordinary = self._compute_group_effects(round_ratio_change(*self.counts.ordinary))
        rate_effects, mix_effects = zip(ordinary, *map(self.compute_effects, self.counts.unlisted), strict=True)
        return Effects(sum(rate_effects), sum(mix_effects))

    def _compute_group_effects(self, group: RatioChange) -> Effects:
        reference_rate = choose_reference_rate(round_ratio_change(*self.counts.ordinary), self.total)
        return compute_effects(group, self.total, reference_rate)


@dataclass(frozen=True)
class RatioCauseBuilder(CauseBuilder):
    @cached_property
    def _decomposition(self) -> Decomposition:
        return Decomposition(self.cause_counts)

    def build_cause(self, counted: CountedCause) -> Cause:
        cause = super().build_cause(counted)
        contribution = build_contribution(
            round_ratio_change(counted.window, counted.baseline), self._decomposition.compute_effects(counted)
        )
        traits = tuple(trait for trait in cause.traits if trait.share >= _MIN_TRAIT_SHARE)
        return replace(cause, **asdict(contribution), traits=traits, may_replace=None)

    def build_other_pattern(self, counted: CountedCause) -> OtherPattern:
        contribution = self._decomposition.compute_effects(counted).contribution
        return replace(super().build_other_pattern(counted), contribution=contribution)

    def build_ratio_explanation(self, direction: str) -> Explanation:
        metric = self.search_round.sides.window.metric
        assert metric.numerator is not None
        window, baseline = (side.numerator / side.denominator for side in self._decomposition.total)
        change = MetricChange(
            "ratio", window, baseline, window - baseline, metric.numerator.name, metric.denominator.name
        )
        result = self.build_explanation(direction, change)
        rest = build_contribution(
            round_ratio_change(*self.cause_counts.rest), self._decomposition.compute_rest_effects()
        )
        return replace(result, rest=replace(result.rest, **asdict(rest)))

    def compute_excess(self, counted: CountedCause) -> float:
        return self._decomposition.compute_effects(counted).contribution * self._decomposition.total.window.denominator

    def compute_expected(self, counted: CountedCause) -> float:
        """Return the numerator that would have made its contribution 0."""
        numerator = round_ratio_change(counted.window, counted.baseline).window.numerator
        return round_significant(numerator) - round_significant(self.compute_excess(counted))

    def compute_lift(self, counted: CountedCause) -> float:
        """Where no numerator is expected, the lift is as if half of one were."""
        return float(counted.window[NUMERATOR_INDEX]) / (self.compute_expected(counted) or 0.5)

    @property
    def materiality_base(self) -> float:
        total = self._decomposition.total
        return total.max_rate * total.window.denominator
