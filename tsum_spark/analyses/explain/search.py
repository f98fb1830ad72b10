"""Searching the samples: once, and for large tables again where the rows were too few."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tsum_spark.analyses.explain.clock_changes import ClockChanges, find_clock_changes, mask_skipped_bins
from tsum_spark.analyses.explain.features import DecodersOrSkipReason, EncodedColumn
from tsum_spark.analyses.explain.sample_pool import PooledSample, Stratum
from tsum_spark.analyses.explain.sampling import SampledSides
from tsum_spark.core.arrays import BoolArray
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.explain.resampling import choose_resample_regions
from tsum_spark.core.explain.screening import REASON_CLOCK, REASON_CONSTANT, REASON_OTHER_TIME, find_side_clock_columns
from tsum_spark.core.explain.search import SearchResult, search_causes
from tsum_spark.core.explain.time_alignment import TimeAxis
from tsum_spark.core.search.axes import Conjunction, PrefixAxis
from tsum_spark.dataset.decoders import TermDecoder
from tsum_spark.progress import log_step
from tsum_spark.results.condition import Predicate
from tsum_spark.spark.concurrency import map_concurrently
from tsum_spark.spark.sql import join_with_and

_MAX_RESAMPLE_DENSITY = 64  # beyond it, the regions that fit in the second sample are too small to hold a cause
_MIN_RESAMPLE_DENSITY = 1.5  # a smaller gain in evidence is not worth a pass
_RESAMPLE_SIZE_RATIO = 0.5  # rows in the second sample, for each in the first


@dataclass(frozen=True)
class SearchRound(SampledSides):
    """Sampled rows as the search sees them."""

    max_causes: int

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
        skipped = self._clock_changes.skipped
        return [replace(decoder, axis=mask_skipped_bins(decoder.axis, skipped)) for decoder in decoders]

    @cached_property
    def _clock_changes(self) -> ClockChanges:
        timezone, indexes = self.sides.window.options.timezone, self._time_indexes
        return find_clock_changes(*self.pool.merge_column(indexes[0]), timezone) if indexes else ClockChanges()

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
        sampling_ratio = self.pool.get_unit_weight(False) / self.pool.get_unit_weight(True)
        weights, factors = self.pool.fold_negative_weights(), self._clock_changes.weight_factors
        weights = replace(
            weights,
            window=weights.window * factors,
            baseline=weights.baseline * factors,
            null_rate=sampling_ratio / (self.exposure or 1),
            sampling_ratio=sampling_ratio,
        )
        return CellTable([decoder.axis for decoder in self.decoders], weights)

    @cached_property
    def search_result(self) -> SearchResult | None:
        """None if no column is left to search."""
        if not self.decoders:
            return None
        # In a denser sample of a small cause, its parts stand out too, so the beam alone finds it again.
        return search_causes(self.cells, self.max_causes, thorough=not self.pool.is_resampled)

    def decode_pattern(self, pattern: Conjunction, side: int = 0) -> list[Predicate]:
        """Each condition with its SQL for the window, which is side 0, or for the baseline."""
        return [self.decoders[term.axis].selectors[side](term) for term in pattern]

    def build_filters(self, pattern: Conjunction, side: int) -> tuple[str, ...]:
        return tuple(predicate.where for predicate in self.decode_pattern(pattern, side))


def run_search_rounds(sampled: SampledSides, max_causes: int) -> SearchRound:
    """Search once and, if both sides were sampled, again with more rows near small causes. Return the last round."""
    log_step("Searching for causes")
    first = SearchRound(**vars(sampled), max_causes=max_causes)
    # Evidence is bounded by the scarcer side, so a side that is whole already leaves nothing to gain.
    density = min(sampled.max_density, _MAX_RESAMPLE_DENSITY)
    if first.search_result is None or density < _MIN_RESAMPLE_DENSITY:
        return first
    regions, chosen = choose_resample_regions(first.search_result, _RESAMPLE_SIZE_RATIO / density)
    if not regions:
        return first
    log_step("Looking closer at small causes")
    filters = [" OR ".join(join_with_and(first.build_filters(region, side)) for region in regions) for side in range(2)]
    spark = sampled.sides.window.frame.sparkSession
    dense = map_concurrently(spark, partial(sampled.resample, density=density), range(2), filters)
    outside = _drop_resampled_rows(first.pool, chosen[first.search_result.residue.cells.cell_index_by_row])
    log_step("Searching for causes again")
    return replace(first, pool=replace(first.pool, strata=[*outside, *dense]))


def _drop_resampled_rows(pool: PooledSample, resampled: BoolArray) -> list[Stratum]:
    kept = np.split(~resampled, [len(pool.strata[0].sample.weights)])
    return [
        replace(stratum, sample=stratum.sample.select_rows(rows))
        for stratum, rows in zip(pool.strata, kept, strict=True)
    ]
