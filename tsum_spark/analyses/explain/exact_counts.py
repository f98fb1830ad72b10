"""The last pass: exact sums for the causes on both sides, in the order in which they are reported."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.explain.dominant_segment import add_dominant_segment
from tsum_spark.core.explain.search import FittedCause, SearchResult
from tsum_spark.core.explain.statistics import PatternOverlaps, rank_by_excess
from tsum_spark.core.search.axes import Term
from tsum_spark.dataset.aggregations.pattern_counts import MatchCombinations, PatternCounts, count_patterns
from tsum_spark.dataset.metric import Metric
from tsum_spark.dataset.outcome import make_invalid_outcome_error
from tsum_spark.progress import log_step
from tsum_spark.spark.concurrency import map_concurrently

# Indexes of the summed amounts. The traits' amounts follow them.
WEIGHT_INDEX, MAGNITUDE_INDEX, ROW_COUNT_INDEX, OUTCOME_INDEX, NUMERATOR_INDEX, DENOMINATOR_INDEX = range(6)

TraitIndexes = dict[Term, int]  # the index of the amount that sums the weight of the rows with each trait


@dataclass(frozen=True)
class CauseFilter:
    signs: tuple[int, ...]
    max_causes: int | None
    materiality: float


@dataclass(frozen=True)
class CountedCause:
    fitted_cause: FittedCause
    window: FloatArray  # [amount] over the rows that match it first
    baseline: FloatArray
    matched: float


@dataclass(frozen=True)
class CauseCounts:
    listed: list[CountedCause]
    unlisted: list[CountedCause]  # in the other direction, or past `max_causes`
    ordinary: tuple[FloatArray, FloatArray]  # [amount] over each side's rows that no cause holds
    trait_indexes: Sequence[TraitIndexes] = ()  # for each side

    @property
    def rest(self) -> tuple[FloatArray, FloatArray]:
        return _add_causes(self.ordinary, self.unlisted)

    @property
    def totals(self) -> tuple[FloatArray, FloatArray]:
        return _add_causes(self.rest, self.listed)

    @property
    def growth(self) -> float:
        """The ordinary rows' ratio of window to baseline; that of all rows, if the causes leave none on a side.

        It is a ratio of magnitudes, since a sum with negative amounts may be near 0.
        """
        ratios = (
            float(window[MAGNITUDE_INDEX] / baseline[MAGNITUDE_INDEX])
            for window, baseline in (self.ordinary, self.totals)
            if window[MAGNITUDE_INDEX] and baseline[MAGNITUDE_INDEX]
        )
        return next(ratios, 1.0)


# From the counts and each side's combinations of the listed patterns, to the indexes of those to keep, in order.
Ranking = Callable[[CauseCounts, MatchCombinations, MatchCombinations], list[int]]


def count_causes(search_round: SearchRound, cause_filter: CauseFilter) -> CauseCounts:
    """Count the causes of a change in a count or a sum, and order them by their excess."""
    metric = search_round.sides.window.metric
    search_result = search_round.search_result and add_dominant_segment(search_round.search_result)
    fitted_causes = search_result.findings if search_result else []
    samples = [stratum.sample for stratum in search_round.pool.strata]
    is_plain_count = not (metric.outcome or any(side.metric.weight.attribute for side in search_round.sides))
    if is_plain_count and not fitted_causes and all(sample.is_complete for sample in samples):
        window, baseline = (np.full(DENOMINATOR_INDEX + 1, sample.weights.sum()) for sample in samples)
        return CauseCounts([], [], (window, baseline))

    def rank(counts: CauseCounts, window: MatchCombinations, baseline: MatchCombinations) -> list[int]:
        overlaps = PatternOverlaps(
            np.vstack([window.matches, baseline.matches]),
            np.append(window.sums[:, WEIGHT_INDEX], np.zeros(len(baseline.sums))),
            np.append(np.zeros(len(window.sums)), baseline.sums[:, WEIGHT_INDEX]),
        )
        signs = _get_signs([cause.fitted_cause for cause in counts.listed])
        min_material_excess = cause_filter.materiality * counts.totals[0][MAGNITUDE_INDEX]
        return rank_by_excess(overlaps, signs, counts.growth, min_material_excess)

    listed = _select_reported_causes(search_result, cause_filter) if search_result else []
    return count_and_rank(search_round, listed, [cause for cause in fitted_causes if cause not in listed], rank)


def count_and_rank(
    search_round: SearchRound, listed: list[FittedCause], unlisted: list[FittedCause], rank: Ranking
) -> CauseCounts:
    """Count in the sample's order, then reorder exactly. A cause that `rank` drops rejoins the ordinary rows."""
    log_step("Counting the causes' rows")
    counts, window, baseline = _count_sides(search_round, listed, unlisted)
    if not (listed and window.complete):
        return counts
    reordered = _reorder_causes(counts, window, baseline, rank(counts, window, baseline))
    if unlisted and len(reordered.listed) < len(listed):
        # The rows of a dropped cause may match one of `unlisted`, and that overlap was not counted.
        return _count_sides(search_round, [cause.fitted_cause for cause in reordered.listed], unlisted)[0]
    return reordered


def get_trait_side(metric: Metric, cause: FittedCause) -> int:
    """Return the side on which a cause's traits are counted: 1, the baseline, for rows that the window lacks."""
    return int(metric.kind != "ratio" and cause.group.reference.sign < 0)


def _select_reported_causes(search_result: SearchResult, cause_filter: CauseFilter) -> list[FittedCause]:
    """Return the causes to report, in the order that the sample gives them."""
    cells, totals = search_result.residue.cells, search_result.residue.totals
    causes = [cause for cause in search_result.findings if cause.group.reference.sign in cause_filter.signs]
    if not causes:
        return []
    all_cells = np.ones(len(cells), bool)
    matches = np.column_stack([cells.match_pattern(cause.group.pattern, all_cells) for cause in causes])
    is_matched = matches.any(axis=1)
    window, baseline = cells.window * cells.expansion_factors, cells.baseline * cells.expansion_factors
    rate = totals.window / totals.baseline if min(totals) else window.sum() / baseline.sum()
    overlaps = PatternOverlaps(matches[is_matched], window[is_matched], baseline[is_matched])
    order = rank_by_excess(overlaps, _get_signs(causes), rate, cause_filter.materiality * window.sum())
    return [causes[index] for index in order[: cause_filter.max_causes]]


def _count_sides(
    search_round: SearchRound, listed: list[FittedCause], unlisted: list[FittedCause]
) -> tuple[CauseCounts, MatchCombinations, MatchCombinations]:
    """Return the counts in the given order, and each side's combinations of the `listed` patterns."""
    (window, matched, window_traits), (baseline, _, baseline_traits) = map_concurrently(
        search_round.sides.window.frame.sparkSession,
        lambda side_index: _count_side(search_round, side_index, listed, unlisted),
        range(2),
    )
    window_sums, baseline_sums = (side.lists[-1].sum_by_first_match() for side in (window, baseline))
    causes = list(map(CountedCause, listed + unlisted, window_sums, baseline_sums, matched))
    ordinary = window_sums[-1], baseline_sums[-1]
    counts = CauseCounts(causes[: len(listed)], causes[len(listed) :], ordinary, (window_traits, baseline_traits))
    return counts, window.lists[0], baseline.lists[0]


def _count_side(
    search_round: SearchRound, side_index: int, listed: list[FittedCause], unlisted: list[FittedCause]
) -> tuple[PatternCounts, list[float], TraitIndexes]:
    side = search_round.sides[side_index]
    metric, weight = side.metric, side.metric.weight
    patterns = [search_round.build_filters(cause.group.pattern, side_index) for cause in listed + unlisted]
    # An amount that the metric lacks repeats the weight, which costs nothing.
    optional_amounts = metric.outcome, metric.numerator, metric.denominator
    amounts = [weight.sql, weight.magnitude.sql, "1D", *((amount or weight).sql for amount in optional_amounts)]
    traits = dict.fromkeys(
        term for cause in listed if get_trait_side(metric, cause) == side_index for term in cause.traits
    )
    trait_indexes = {term: index for index, term in enumerate(traits, len(amounts))}
    trait_filters = search_round.build_filters(tuple(traits), side_index)
    amounts += [f"IF({where}, {weight.magnitude.sql}, 0D)" for where in trait_filters]
    lists = [patterns[: len(listed)], patterns] if listed and unlisted else [patterns]
    frame = side.frame if metric.numerator else weight.filter_nonzero(side.frame)
    counts = count_patterns(frame, lists, amounts=amounts)
    totals = counts.lists[0].sums.sum(axis=0)
    weight.check_total(side.frame, totals[WEIGHT_INDEX])
    if (outcome := metric.outcome) and outcome.attribute and np.isnan(totals[OUTCOME_INDEX]):
        raise make_invalid_outcome_error(side.frame, outcome.attribute, outcome.sql)
    return counts, [float(counts.matched[pattern][WEIGHT_INDEX]) for pattern in patterns], trait_indexes


def _reorder_causes(
    counts: CauseCounts, window: MatchCombinations, baseline: MatchCombinations, order: list[int]
) -> CauseCounts:
    indexes = order + [index for index in range(len(counts.listed)) if index not in order]
    window_sums, baseline_sums = (
        replace(side, matches=side.matches[:, indexes]).sum_by_first_match() for side in (window, baseline)
    )
    causes = [
        replace(counts.listed[index], window=window_sums[rank], baseline=baseline_sums[rank])
        for rank, index in enumerate(indexes)
    ]
    return replace(counts, listed=causes[: len(order)], ordinary=_add_causes(counts.ordinary, causes[len(order) :]))


def _add_causes(sums: tuple[FloatArray, FloatArray], causes: list[CountedCause]) -> tuple[FloatArray, FloatArray]:
    return sums[0] + sum(cause.window for cause in causes), sums[1] + sum(cause.baseline for cause in causes)


def _get_signs(causes: list[FittedCause]) -> list[int]:
    return [cause.group.reference.sign for cause in causes]
