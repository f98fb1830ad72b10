"""The last pass: exact sums for the causes on both sides, in the order in which they are reported."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsum_spark.analyses.explain.movers import MoverSums, estimate_movers
from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.explain.search import FittedCause, SearchResult
from tsum_spark.core.explain.statistics import PatternOverlaps, rank_by_excess
from tsum_spark.core.search.axes import Conjunction, Term, ValueTerm
from tsum_spark.dataset.aggregations.pattern_counts import MatchCombinations, PatternCounts, count_patterns
from tsum_spark.dataset.metric import NAN_SQL, Metric
from tsum_spark.progress import log_step
from tsum_spark.spark.concurrency import map_concurrently

# Indexes of the summed amounts. Each stratum's magnitude and outcome follow them, and then the traits' amounts.
NUMERATOR_INDEX, DENOMINATOR_INDEX, COST_INDEX, WEIGHT_INDEX, MAGNITUDE_INDEX, ROW_COUNT_INDEX = range(6)
ADJUSTED_WEIGHT_INDEX, ADJUSTED_NUMERATOR_INDEX, STRATA_INDEX = range(6, 9)

TraitIndexes = dict[Term, int]  # the index of the amount that sums the weight of the rows with each trait


@dataclass(frozen=True)
class CountedCause:
    fitted_cause: FittedCause
    window: FloatArray  # [amount] over the rows that match it first
    baseline: FloatArray
    matched: float


@dataclass(frozen=True)
class CauseCounts:
    listed: list[CountedCause]
    unlisted: list[CountedCause]  # in the other direction, or past `max_patterns`
    ordinary: tuple[FloatArray, FloatArray]  # [amount] over each side's rows that no cause holds
    movers: list[MoverSums]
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


def count_causes(
    search_round: SearchRound, search_result: SearchResult | None, options: ComparisonOptions
) -> CauseCounts:
    """Count the causes of a change in a count or a sum, and order them by their excess."""
    metric = search_round.sides.window.metric
    fitted_causes = search_result.findings if search_result else []
    is_plain_count = not (metric.outcome or any(side.metric.weight.attribute for side in search_round.sides))
    if is_plain_count and not fitted_causes and _are_movers_exact(search_round):
        is_count = np.arange(STRATA_INDEX) <= ROW_COUNT_INDEX
        window, baseline = (is_count * stratum.sample.weights.sum() for stratum in search_round.pool.strata)
        return CauseCounts([], [], (window, baseline), estimate_movers(search_round))

    def rank(counts: CauseCounts, window: MatchCombinations, baseline: MatchCombinations) -> list[int]:
        overlaps = PatternOverlaps(
            np.vstack([window.matches, baseline.matches]),
            np.append(window.sums[:, WEIGHT_INDEX], np.zeros(len(baseline.sums))),
            np.append(np.zeros(len(window.sums)), baseline.sums[:, WEIGHT_INDEX]),
        )
        signs = [cause.fitted_cause.group.reference.sign for cause in counts.listed]
        min_material_excess = options.materiality * counts.totals[0][MAGNITUDE_INDEX]
        return rank_by_excess(overlaps, signs, counts.growth, min_material_excess)

    listed = _select_reported_causes(search_result, options) if search_result else []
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


def _are_movers_exact(search_round: SearchRound) -> bool:
    is_complete = all(stratum.sample.is_complete for stratum in search_round.pool.strata)
    return is_complete and not search_round.sides.window.metric.cost


def _select_reported_causes(search_result: SearchResult, options: ComparisonOptions) -> list[FittedCause]:
    """Return the causes to report, in the order that the sample gives them."""
    cells, totals = search_result.residue.cells, search_result.residue.totals
    causes = [cause for cause in search_result.findings if cause.group.reference.sign in options.signs]
    if not causes:
        return []
    all_cells = np.ones(len(cells), bool)
    matches = np.column_stack([cells.match_pattern(cause.group.pattern, all_cells) for cause in causes])
    is_matched = matches.any(axis=1)
    window, baseline = cells.window * cells.expansion_factors, cells.baseline * cells.expansion_factors
    rate = totals.window / totals.baseline if min(totals) else window.sum() / baseline.sum()
    overlaps = PatternOverlaps(matches[is_matched], window[is_matched], baseline[is_matched])
    signs = [cause.group.reference.sign for cause in causes]
    order = rank_by_excess(overlaps, signs, rate, options.materiality * window.sum())
    return [causes[index] for index in order[: options.max_patterns]]


def _count_sides(
    search_round: SearchRound, listed: list[FittedCause], unlisted: list[FittedCause]
) -> tuple[CauseCounts, MatchCombinations, MatchCombinations]:
    """Return the counts in the given order, and each side's combinations of the `listed` patterns."""
    movers = estimate_movers(search_round)
    mover_terms = [] if _are_movers_exact(search_round) else [mover.term for mover in movers]
    (window, window_traits), (baseline, baseline_traits) = map_concurrently(
        search_round.sides.window.frame.sparkSession,
        lambda side_index: _count_side(search_round, side_index, listed, unlisted, mover_terms),
        range(2),
    )

    def get_matched_sums(pattern: Conjunction, side_index: int) -> FloatArray:
        return (window, baseline)[side_index].matched[search_round.build_filters(pattern, side_index)]

    movers = [
        MoverSums(term, *(get_matched_sums((term,), side) for side in range(2))) for term in mover_terms
    ] or movers
    matched = [float(get_matched_sums(cause.group.pattern, 0)[WEIGHT_INDEX]) for cause in listed + unlisted]
    window_sums, baseline_sums = (side.lists[-1].sum_by_first_match() for side in (window, baseline))
    causes = list(map(CountedCause, listed + unlisted, window_sums, baseline_sums, matched))
    ordinary = window_sums[-1], baseline_sums[-1]
    trait_indexes = window_traits, baseline_traits
    counts = CauseCounts(causes[: len(listed)], causes[len(listed) :], ordinary, movers, trait_indexes)
    return counts, window.lists[0], baseline.lists[0]


def _count_side(
    search_round: SearchRound,
    side_index: int,
    listed: list[FittedCause],
    unlisted: list[FittedCause],
    mover_terms: list[ValueTerm],
) -> tuple[PatternCounts, TraitIndexes]:
    side = search_round.sides[side_index]
    metric, weight = side.metric, side.metric.weight
    patterns = [search_round.build_filters(cause.group.pattern, side_index) for cause in listed + unlisted]
    amounts = _list_amounts(metric)
    traits = dict.fromkeys(
        term for cause in listed if get_trait_side(metric, cause) == side_index for term in cause.traits
    )
    trait_indexes = {term: index for index, term in enumerate(traits, len(amounts))}
    trait_filters = search_round.build_filters(tuple(traits), side_index)
    amounts += [f"IF({where}, {weight.magnitude.sql}, 0D)" for where in trait_filters]
    lists = [patterns[: len(listed)], patterns] if listed and unlisted else [patterns]
    movers = [search_round.build_filters((term,), side_index) for term in mover_terms]
    counts = count_patterns(side.frame, lists, movers, amounts)
    totals = counts.lists[0].sums.sum(axis=0)
    weight.check_total(side.frame, totals[WEIGHT_INDEX])
    if metric.outcome:
        metric.outcome.check_total(side.frame, np.sum(split_strata(totals, metric)[1]))
    return counts, trait_indexes


def _list_amounts(metric: Metric) -> list[str]:
    """Return the SQL of the amounts, in the order of their indexes. One that is repeated is summed only once."""
    weight, numerator = metric.weight, metric.numerator or metric.weight
    amounts = [numerator.sql, metric.denominator.magnitude.sql, metric.cost.sql if metric.cost else NAN_SQL]
    amounts += [weight.sql, weight.magnitude.sql, f"double({weight.sql} != 0)"]
    for amount in (weight, metric.numerator):
        amounts.append(f"double({amount.adjustment.where})" if amount and amount.adjustment else "0D")
    if metric.outcome:
        # A row without weight is not part of a sum, and neither is its outcome.
        summed = weight.magnitude.sql, f"IF({weight.sql} != 0, {metric.outcome.sql}, 0D)"
        amounts += [f"IF({stratum}, {sql}, 0D)" for sql in summed for stratum in metric.outcome_strata]
    return amounts


def split_strata(sums: FloatArray, metric: Metric) -> FloatArray:
    """Return the magnitude in each of `metric.outcome_strata`, and the outcome in each."""
    return sums[STRATA_INDEX:][: 2 * len(metric.outcome_strata)].reshape(2, -1)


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
