"""The samples of both sides as axes and cells to search, and the way back from a pattern to SQL."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.analyses.explain.clock_changes import find_clock_changes, mask_skipped_bins
from tsum_spark.analyses.explain.features import DecodersOrSkipReason, EncodedColumn, Feature
from tsum_spark.analyses.explain.sample_pool import PooledSample
from tsum_spark.analyses.explain.sides import Sides
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.screening import REASON_CLOCK, REASON_CONSTANT, REASON_OTHER_TIME, find_side_clock_columns
from tsum_spark.core.explain.time_alignment import TimeAxis
from tsum_spark.core.search.axes import Conjunction, PrefixAxis
from tsum_spark.dataset.decoders import TermDecoder
from tsum_spark.dataset.sample import SamplingOptions
from tsum_spark.results.condition import Predicate


@dataclass(frozen=True)
class SearchRound:
    """Sampled rows as the search sees them."""

    sides: Sides
    features: list[Feature]
    pool: PooledSample
    sampling: SamplingOptions
    time_column: str | None  # the one by which the sides were selected

    @cached_property
    def _decoders_by_feature(self) -> list[DecodersOrSkipReason]:
        entries = [
            # Another time column's spans differ from the sides', so aligning them would invent causes.
            REASON_OTHER_TIME
            if feature.is_time and self.time_column not in (None, feature.column)
            else feature.build_decoders(EncodedColumn(feature.column, *self.pool.merge_column(index), self.pool))
            for index, feature in enumerate(self.features)
        ]
        clock_columns = self._find_clock_columns(entries)
        return [
            REASON_CLOCK if feature.column in clock_columns else entry
            for feature, entry in zip(self.features, entries, strict=True)
        ]

    @property
    def _time_indexes(self) -> list[int]:
        """The index of the chosen time column's feature, or of every time column's if none was chosen."""
        return [
            index
            for index, feature in enumerate(self.features)
            if feature.is_time and self.time_column in (None, feature.column)
        ]

    def _find_clock_columns(self, entries: list[DecodersOrSkipReason]) -> set[str]:
        decoders = (decoder for entry in entries if not isinstance(entry, str) for decoder in entry)
        axes = [decoder.axis for decoder in decoders if not isinstance(decoder.axis, PrefixAxis | TimeAxis)]
        time_columns = {feature.column for feature in self.features if feature.is_time}
        times = map(self.pool.merge_column, self._time_indexes)
        columns = (find_side_clock_columns(axes, codes, seconds, self.pool.in_window) for codes, seconds in times)
        return set().union(*columns) - time_columns

    @cached_property
    def decoders(self) -> list[TermDecoder]:
        decoders = (decoder for entry in self._decoders_by_feature if not isinstance(entry, str) for decoder in entry)
        _, skipped = self._clock_changes
        return [replace(decoder, axis=mask_skipped_bins(decoder.axis, skipped)) for decoder in decoders]

    @cached_property
    def _clock_changes(self) -> tuple[FloatArray | float, tuple[int, ...]]:
        timezone, indexes = self.sides.window.options.timezone, self._time_indexes
        return find_clock_changes(*self.pool.merge_column(indexes[0]), timezone) if indexes else (1.0, ())

    @property
    def skipped_columns(self) -> dict[str, str]:
        searched = {decoder.axis.column for decoder in self.decoders}
        entries = zip((feature.column for feature in self.features), self._decoders_by_feature, strict=True)
        # Of a column's reasons the last is kept, and "constant" is the least informative.
        ordered = sorted(entries, key=lambda pair: pair[1] != REASON_CONSTANT)
        return {column: reason for column, reason in ordered if column not in searched and isinstance(reason, str)}

    @cached_property
    def exposure(self) -> float | None:
        """How many times as long as the window the baseline is, by the time column that the most rows have."""
        clocks = [decoder.axis for decoder in self.decoders if isinstance(decoder.axis, TimeAxis)]
        clock = max(clocks, key=lambda clock: np.count_nonzero(clock.codes), default=None)
        if clock and clock.alignment.exposure:
            return clock.alignment.exposure
        # In a daily report, times are only labels of periods, so each side's distinct times are counted.
        for index in self._time_indexes:
            times_by_side = (stratum.sample.values[index].drop_null() for stratum in self.pool.strata[:2])
            window_count, baseline_count = map(len, times_by_side)
            if window_count and baseline_count:
                return baseline_count / window_count
        return None

    @cached_property
    def cells(self) -> CellTable:
        sampling_ratio = self.pool.strata[1].unit / self.pool.strata[0].unit
        weights, (factors, _) = self.pool.fold_negative_weights(), self._clock_changes
        weights = replace(
            weights,
            window=weights.window * factors,
            baseline=weights.baseline * factors,
            null_rate=sampling_ratio / (self.exposure or 1),
            sampling_ratio=sampling_ratio,
        )
        return CellTable([decoder.axis for decoder in self.decoders], weights)

    def decode_pattern(self, pattern: Conjunction, side: int = 0) -> list[Predicate]:
        """Each condition with its SQL for the window, which is side 0, or for the baseline."""
        return [self.decoders[term.axis].selectors[side](term) for term in pattern]

    def build_filters(self, pattern: Conjunction, side: int) -> tuple[str, ...]:
        return tuple(predicate.where for predicate in self.decode_pattern(pattern, side))

    def skip_columns(self, columns: set[str], reason: str) -> "SearchRound":
        features = [
            replace(feature, build_decoders=lambda _: reason) if feature.column in columns else feature
            for feature in self.features
        ]
        return replace(self, features=features)
