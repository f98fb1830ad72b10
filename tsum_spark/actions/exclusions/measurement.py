"""Measuring candidates exactly: what each did in the window, and what blocking it would have hit earlier."""

import math
from collections import defaultdict
from collections.abc import Mapping

from tsum_spark.actions.exclusions.comparison import Comparison
from tsum_spark.actions.exclusions.gate import Behavior, Candidate
from tsum_spark.actions.exclusions.suspects import SourceSurvey
from tsum_spark.dataset.aggregations.exclusions import profile_targets
from tsum_spark.dataset.http_requests import find_http_columns
from tsum_spark.hierarchy.networks import Target, TargetSet
from tsum_spark.masking import mask_secrets
from tsum_spark.results.base import round_count
from tsum_spark.results.exclusions import EvidenceKind, Exclusion
from tsum_spark.results.summary import Summary
from tsum_spark.spark.concurrency import map_concurrently

_MIN_EXPECTED_CONVERSIONS = 5  # to have none by chance is then under 1% likely
_MAX_CONVERSION_RATIO = 0.25  # of observed to expected, below which conversions are lacking
_MIN_TOTAL_CONVERSIONS = 100  # so that a share of fewer, such as one of ten, is not taken for a large one
_MIN_MASKED_HOSTS = 10


def measure_candidates(
    comparison: Comparison, survey: SourceSurvey, targets: Mapping[Target, EvidenceKind | None]
) -> list[Candidate]:
    """Measure `targets`, which have their evidence, in one pass over each table."""
    result, is_address = comparison.result, survey.column in comparison.address_scales
    spark, tables = comparison.window.frame.sparkSession, comparison.bind_column(survey.column)
    window, earlier = map_concurrently(spark, profile_targets, tables, [targets] * 2)

    cause_ids, covering = defaultdict(list), TargetSet(targets)
    for cause, sources in zip(comparison.causes, survey.by_cause, strict=True):
        for target in {target for source in sources for target in covering.list_covering(source)}:
            cause_ids[target].append(cause.id)
    usual_rate = survey.earlier_conversions / (comparison.earlier_rows or 1)
    min_rate = _MAX_CONVERSION_RATIO * usual_rate
    suspects = [window[target].sums for target in targets if targets[target]]
    group_converts = sum(sums.conversions - min_rate * sums.rows for sums in suspects) > 0
    last_octets = [
        int(key.network_address) % 256 for key in survey.totals if not isinstance(key, str) and key.version == 4
    ]
    is_masked = last_octets.count(0) >= max(_MIN_MASKED_HOSTS, len(last_octets) / 2)
    # A column that the job left out may hold sensitive data, so it informs the gate and is not shown.
    shown = find_http_columns(comparison.window.columns, {column_type.column for column_type in result.types})

    def build_candidate(target: Target, evidence: EvidenceKind | None) -> Candidate:
        (sums, user_agent, path, _), before, ids = window[target], earlier[target].sums, cause_ids[target]
        lacks_conversions = (
            usual_rate * sums.rows >= _MIN_EXPECTED_CONVERSIONS and sums.conversions < min_rate * sums.rows
        )
        # What a scanner sent before, or outside a summary's anomalies, is no ordinary traffic.
        was_probing = is_address and (sums if isinstance(result, Summary) else before).is_mostly_rejected
        ordinary_rows = 0 if was_probing else before.rows
        excess = sums.rows - ordinary_rows * comparison.volume_ratio
        entry = Exclusion(
            value=str(target),
            patterns=tuple(ids),
            excess=round(excess, 2 - min(math.floor(math.log10(comparison.event_weight)), 0)),
            rows=round_count(sums.rows),
            ordinary_rows=round_count(ordinary_rows),
            conversions=round_count(before.conversions) if result.outcome else None,
            evidence=evidence or ("conversions" if lacks_conversions and not is_address else None),
            user_agent=mask_secrets(user_agent) if shown.user_agent and user_agent else None,
            url=mask_secrets(path) if shown.path and path else None,
            errors=round_count(sums.errors) if sums.served + sums.rejected + sums.errors else None,
            window_conversions=round_count(sums.conversions) if result.outcome else None,
        )
        behavior = Behavior(
            profile=window[target],
            lacks_conversions=lacks_conversions,
            group_converts=group_converts,
            conversion_share=before.conversions / max(survey.earlier_conversions, _MIN_TOTAL_CONVERSIONS),
            replaces_traffic=is_address and not comparison.replacing_ids.isdisjoint(ids),
            is_steady=comparison.steady_ids.issuperset(ids),
            is_masked=is_masked,
        )
        return Candidate(target, entry, ordinary_rows / (comparison.earlier_rows or 1), (-entry.excess,), behavior)

    return [build_candidate(target, evidence) for target, evidence in targets.items() if window[target].sums.rows > 0]
