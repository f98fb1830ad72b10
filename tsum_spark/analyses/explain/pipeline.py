"""The `explain` job: what changed between a baseline and a window, and which rows changed it."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from tsum_spark.actions.exclusions import TrafficSources
from tsum_spark.analyses.explain.causes import CauseBuilder
from tsum_spark.analyses.explain.exact_counts import count_causes, rank_excesses
from tsum_spark.analyses.explain.options import ExplainOptions
from tsum_spark.analyses.explain.ratio_causes import RatioCauseBuilder, rank_contributions
from tsum_spark.analyses.explain.ratio_search import run_ratio_search
from tsum_spark.analyses.explain.sampling import run_search_rounds, sample_sides
from tsum_spark.analyses.explain.search import SearchRound
from tsum_spark.analyses.explain.side_selection import select_sides
from tsum_spark.analyses.explain.sides import prepare_sides
from tsum_spark.analyses.explain.totals import screen_totals
from tsum_spark.core.explain.totals import add_large_moves, has_only_large_drops
from tsum_spark.dataset.caching import cache_if_text
from tsum_spark.dataset.named_parameters import check_named_parameters
from tsum_spark.options import document_options, parse_options
from tsum_spark.results.explanation import Explanation
from tsum_spark.spark.session import TableLike

MAX_CAUSES = 100
_EXTRA_SEARCHED_CAUSES = 20  # sought beyond those that are listed, to keep them out of the ordinary rows


@document_options(ExplainOptions)
def explain(window: TableLike, baseline: TableLike | None = None, **options: Any) -> Explanation:
    """Find the few patterns that explain the change in a count, a sum or a ratio, each with its exact contribution.

    Args:
        window: A Spark DataFrame (classic or Connect), a pandas DataFrame or an Arrow table.
        baseline: Normal traffic, matched by column name. Without it, both sides are selected from `window`.
        **options: The fields of `ExplainOptions`.
    """
    parsed_options = parse_options(ExplainOptions, options)
    with ExitStack() as caches:
        frames = [
            caches.enter_context(cache_if_text(table, parsed_options.hierarchy_options))
            for table in (window, baseline)
            if table is not None
        ]
        check_named_parameters(parsed_options, *frames)
        return run_explain(frames[0], next(iter(frames[1:]), None), parsed_options)[0]


def run_explain(
    table: TableLike, baseline: TableLike | None, options: ExplainOptions
) -> tuple[Explanation, TrafficSources]:
    """Return the explanation, and the prepared datasets for the outputs that need the tables again."""
    selected = select_sides(table, baseline, options)
    sampled, is_totals = screen_totals(sample_sides(prepare_sides(selected, options), options, selected.time_column))
    max_causes = min((options.max_patterns or MAX_CAUSES) + _EXTRA_SEARCHED_CAUSES, MAX_CAUSES)
    result = (_explain_sum if options.numerator is None else _explain_ratio)(sampled, is_totals, max_causes, options)
    result = replace(
        result,
        window_filter=selected.window_filter,
        baseline_filter=selected.baseline_filter,
        window_anomaly=selected.window_anomaly,
    )
    # A baseline without a filter of its own already holds the log's earlier days.
    is_filtered = options.baseline_time or options.baseline_where
    log = replace(sampled.sides.window, frame=selected.log) if is_filtered and selected.log is not None else None
    return result, TrafficSources(*sampled.sides, log)


def _explain_sum(sampled: SearchRound, is_totals: bool, max_causes: int, options: ExplainOptions) -> Explanation:
    search_round, search_result = run_search_rounds(sampled, max_causes) if sampled.decoders else (sampled, None)
    if search_result and is_totals:
        search_result = add_large_moves(search_result)
        if "direction" not in options.model_fields_set and has_only_large_drops(search_result, options.materiality):
            options = options.model_copy(update={"direction": "both"})
    counts = count_causes(search_round, search_result.findings if search_result else [], rank_excesses, options)
    return CauseBuilder(search_round, counts, options).build_explanation()


def _explain_ratio(sampled: SearchRound, is_totals: bool, max_causes: int, options: ExplainOptions) -> Explanation:
    search_round, causes = run_ratio_search(sampled, max_causes, is_totals)
    if "direction" not in options.model_fields_set:
        options = options.model_copy(update={"direction": "both"})
    counts = count_causes(search_round, causes, rank_contributions, options)
    return RatioCauseBuilder(search_round, counts, options).build_ratio_explanation()
