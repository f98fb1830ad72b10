"""How large a table's relations can be, and its weights as integer counts, from its profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tsum_spark.core.visitors.weight_units import find_quantum
from tsum_spark.dataset.aggregations.weights import count_smallest_weights
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.profile import Profile, profile_columns

_COUNT_BITS = 62
_MIN_SINGLE_SHARE = 0.01  # the share of rows that count one event; few rows have one byte or one cent
_MIN_DISTINCT_SHARE, _MIN_CROSSTAB_FILL = 0.9, 0.1
_TEXT_OVERHEAD_BYTES = 16  # an offset, and room for a number's digits


@dataclass(frozen=True)
class IntegerWeight:
    """Sums of fractions vary with their order. Sums of whole multiples of a tiny `unit` do not."""

    sql: str
    unit: float
    effective_row_count: float


@dataclass(frozen=True)
class SizeEstimate:
    row_count: int
    tuple_count: int
    distinct_counts: Sequence[int]
    mean_bytes: Sequence[float]  # of each column's values
    level_counts: Sequence[int]

    def estimate_bytes(self, tuple_count: Any, group_counts: Sequence[Any]) -> Any:
        """Estimate the size of a relation and its columns' dictionaries. Arrays of counts give an array."""
        return sum(
            (mean_bytes + _TEXT_OVERHEAD_BYTES) * (tuple_count + group_count * level_count)
            for mean_bytes, group_count, level_count in zip(
                self.mean_bytes, group_counts, self.level_counts, strict=True
            )
        )


def estimate_size(dataset: Dataset) -> SizeEstimate:
    profile, level_counts = dataset.profile, [len(graph.levels) for graph in dataset.graphs]
    if profile is None:  # The head is the whole table, so its bytes are bounded and need no pass.
        row_count, column_count = dataset.head.row_count, len(level_counts)
        return SizeEstimate(row_count, row_count, [row_count] * column_count, [0] * column_count, level_counts)
    distinct_counts, mean_bytes = profile_columns(dataset.frame, dataset.attributes)
    tuple_count = min(profile.distinct_row_count, profile.row_count)
    return SizeEstimate(profile.row_count, tuple_count, distinct_counts, mean_bytes, level_counts)


def quantize_weight(dataset: Dataset, size: SizeEstimate) -> IntegerWeight:
    profile = dataset.profile
    if profile is None or not dataset.metric.weight.attribute:
        return IntegerWeight("1L", 1, size.row_count)
    weight, observation_count = dataset.metric.weight, _estimate_observation_count(dataset, profile, size)
    if profile.has_integer_weights:
        return IntegerWeight(f"bigint({weight.sql})", 1, observation_count)
    unit = 2.0 ** (math.frexp(profile.max_weight * profile.row_count)[1] - _COUNT_BITS)
    return IntegerWeight(f"greatest(bigint(rint({weight.sql} / {unit!r}D)), 1)", unit, observation_count)


def _estimate_observation_count(dataset: Dataset, profile: Profile, size: SizeEstimate) -> float:
    """Count events if the weights are counts of them, in any unit. Otherwise take Kish's effective sample size."""
    weights, row_counts = count_smallest_weights(dataset.frame, dataset.metric.weight)
    quantum = find_quantum(weights)
    has_single_events = (
        quantum and weights[0] < 1.5 * quantum and row_counts[0] >= _MIN_SINGLE_SHARE * profile.row_count
    )
    if quantum and (has_single_events or _is_crosstab(size)):
        return round(profile.total_weight / quantum)
    # Rounding drops the digits that vary with the order of the sums.
    return float(f"{profile.total_weight**2 / profile.squared_weight:.4g}")


def _is_crosstab(size: SizeEstimate) -> bool:
    """Whether the rows are distinct and fill much of all combinations, so that even the smallest count may be large."""
    is_distinct = size.tuple_count >= _MIN_DISTINCT_SHARE * size.row_count
    return is_distinct and size.row_count >= _MIN_CROSSTAB_FILL * math.prod(size.distinct_counts)
