"""The last pass: exact sums for the causes on both sides, in the order in which they are reported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tsum_spark.analyses.explain.movers import estimate_movers
from tsum_spark.analyses.explain.options import ComparisonOptions
from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.explain.search import FittedCause
from tsum_spark.core.explain.statistics import rank_by_excess
from tsum_spark.core.search.axes import Term, ValueTerm
from tsum_spark.dataset.aggregations.pattern_counts import MatchCombinations, count_patterns
from tsum_spark.dataset.metric import NAN_SQL, Metric
from tsum_spark.progress import log_step
from tsum_spark.spark.concurrency import map_concurrently

# Indexes of the summed amounts. Each stratum's magnitude and outcome follow them, and then the traits' amounts.
NUMERATOR_INDEX, DENOMINATOR_INDEX, WEIGHT_INDEX, MAGNITUDE_INDEX, ROW_COUNT_INDEX, COST_INDEX = range(6)
ADJUSTED_WEIGHT_INDEX, ADJUSTED_NUMERATOR_INDEX, STRATA_INDEX = range(6, 9)


@dataclass(frozen=True)
class CountedCause:
    fitted_cause: FittedCause
    window: FloatArray  # [amount] over the rows that match it first
    baseline: FloatArray


@dataclass(frozen=True)
class CauseCounts:
    """Sums over the samples or the tables. Each pair is of the window and the baseline."""

    fitted_causes: list[FittedCause]
    sides: list[MatchCombinations]
    listed_count: int = 0  # the further causes are in the other direction, or past `max_patterns`
    matched: Mapping[FittedCause, float] = field(default_factory=dict)  # the weight of all window rows that match
    movers: Mapping[ValueTerm, FloatArray] = field(default_factory=dict)
    trait_indexes: Mapping[tuple[int, Term], int] = field(default_factory=dict)  # of the amounts, by side and trait

    @cached_property
    def _first_match_sums(self) -> list[FloatArray]:
        return [side.sum_by_first_match() for side in self.sides]

    @property
    def causes(self) -> list[CountedCause]:
        return list(map(CountedCause, self.fitted_causes, *self._first_match_sums))

    @property
    def ordinary(self) -> list[FloatArray]:
        """[amount] over each side's rows that no cause holds."""
        return [sums[-1] for sums in self._first_match_sums]

    @property
    def rest(self) -> list[FloatArray]:
        return [sums[self.listed_count :].sum(axis=0) for sums in self._first_match_sums]

    @property
    def totals(self) -> list[FloatArray]:
        return [sums.sum(axis=0) for sums in self._first_match_sums]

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


# Returns the indexes of the causes that may be listed, in order.
Ranking = Callable[[CauseCounts, ComparisonOptions], list[int]]


def count_causes(
    search_round: SearchRound, causes: list[FittedCause], rank: Ranking, options: ComparisonOptions
) -> CauseCounts:
    """Rank `causes` on the samples, count them in that order, and rank them again if their overlaps were counted."""

    def reorder(counts: CauseCounts, order: list[int]) -> CauseCounts:
        listed = order[: options.max_patterns]
        indexes = listed + [index for index in range(len(causes)) if index not in listed]
        return replace(
            counts,
            fitted_causes=[counts.fitted_causes[index] for index in indexes],
            sides=[replace(side, matches=side.matches[:, indexes]) for side in counts.sides],
            listed_count=len(listed),
        )

    counts = _estimate_counts(search_round, causes)
    order = rank(counts, options)
    counts = _count_tables(search_round, reorder(counts, order), [causes[index] for index in order])
    return reorder(counts, rank(counts, options)) if counts.sides[0].complete else counts


def rank_excesses(counts: CauseCounts, options: ComparisonOptions) -> list[int]:
    """The `Ranking` for a count or a sum."""
    window, baseline = counts.sides
    matches = np.vstack([window.matches, baseline.matches])
    weights = np.append(window.sums[:, WEIGHT_INDEX], baseline.sums[:, WEIGHT_INDEX])
    in_window, is_matched = np.arange(len(weights)) < len(window.sums), matches.any(axis=1)
    sides = [(weights * rows)[is_matched] for rows in (in_window, ~in_window)]
    # A sign of 0 leaves a cause without excess.
    signs = [cause.group.reference.sign for cause in counts.fitted_causes]
    signs = [sign if sign in options.signs else 0 for sign in signs]
    min_material_excess = options.materiality * counts.totals[0][MAGNITUDE_INDEX]
    return rank_by_excess(matches[is_matched], sides, signs, counts.growth, min_material_excess)


def get_trait_side(metric: Metric, cause: FittedCause) -> int:
    """Return the side on which a cause's traits are counted: 1, the baseline, for rows that the window lacks."""
    return int(metric.kind != "ratio" and cause.group.reference.sign < 0)


def _estimate_counts(search_round: SearchRound, causes: list[FittedCause]) -> CauseCounts:
    """Count on the samples. The weight, its magnitude and the row count are those of a plain count or sum."""
    pool = search_round.pool
    matches = np.zeros((len(pool.in_window), len(causes)), bool)
    for index, cause in enumerate(causes):
        cells = search_round.cells
        matches[:, index] = cells.match_pattern(cause.group.pattern, np.ones(len(cells), bool))[cells.cell_index_by_row]
    sums = pool.amounts[[0, 1, 0, 1, 1]].T
    sides = [MatchCombinations(matches[rows], sums[rows], True) for rows in (pool.in_window, ~pool.in_window)]
    return CauseCounts(causes, sides, movers=estimate_movers(search_round))


def _count_tables(search_round: SearchRound, estimated: CauseCounts, candidates: list[FittedCause]) -> CauseCounts:
    """Count the causes in the order of `estimated`, its movers, and the traits of `candidates`."""
    log_step("Counting the causes' rows")
    sides, build_filters = search_round.sides, search_round.build_filters
    traits = dict.fromkeys(
        (get_trait_side(sides.window.metric, cause), term) for cause in candidates for term in cause.traits
    )
    # Complete samples have given the movers every sum but the cost.
    mover_terms = [] if search_round.pool.is_complete and not sides.window.metric.cost else list(estimated.movers)
    amounts, trait_indexes = [_list_amounts(side.metric) for side in sides], {}
    for side_index, term in traits:
        trait_indexes[side_index, term] = len(amounts[side_index])
        [where] = build_filters((term,), side_index)
        amounts[side_index].append(f"IF({where}, {sides[side_index].metric.weight.magnitude.sql}, 0D)")

    def count_side(index: int) -> tuple[MatchCombinations, list[FloatArray], list[FloatArray]]:
        """Return the combinations of the causes, and the sums over all rows of each cause and of each mover."""
        frame, metric = sides[index].frame, sides[index].metric
        patterns = [build_filters(cause.group.pattern, index) for cause in estimated.fitted_causes]
        movers = [build_filters((term,), index) for term in mover_terms]
        counts = count_patterns(frame, [patterns], movers, amounts[index])
        totals = counts.lists[0].sums.sum(axis=0)
        metric.weight.check_total(frame, totals[WEIGHT_INDEX])
        if metric.outcome:
            metric.outcome.check_total(frame, np.sum(split_strata(totals, metric)[1]))
        mover_sums = [counts.matched[mover][[NUMERATOR_INDEX, DENOMINATOR_INDEX, COST_INDEX]] for mover in movers]
        return counts.lists[0], [counts.matched[pattern] for pattern in patterns], mover_sums

    (window, matched, window_movers), (baseline, _, baseline_movers) = map_concurrently(
        sides.window.frame.sparkSession, count_side, range(2)
    )
    movers = dict(zip(mover_terms, np.stack([window_movers, baseline_movers], axis=1), strict=True))
    return replace(
        estimated,
        sides=[window, baseline],
        matched={cause: sums[WEIGHT_INDEX] for cause, sums in zip(estimated.fitted_causes, matched, strict=True)},
        movers=movers or estimated.movers,
        trait_indexes=trait_indexes,
    )


def _list_amounts(metric: Metric) -> list[str]:
    """Return the SQL of the amounts, in the order of their indexes. One that is repeated is summed only once."""
    weight, numerator = metric.weight, metric.numerator or metric.weight
    amounts = [numerator.sql, metric.denominator.magnitude.sql, weight.sql, weight.magnitude.sql]
    amounts += [f"double({weight.sql} != 0)", metric.cost.sql if metric.cost else NAN_SQL]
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
