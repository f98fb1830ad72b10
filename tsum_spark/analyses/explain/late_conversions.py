"""Comparing conversions at equal ages, since those of the latest rows are still to come."""

from dataclasses import replace

from tsum_spark.core.search.time_bins import SECONDS_PER_DAY, from_seconds
from tsum_spark.dataset.aggregations.time_extents import TimeExtent, measure_time_extents
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.metric import Adjustment
from tsum_spark.dataset.time_column import find_time_column
from tsum_spark.inference.column_types import InferredTime

_ROUND_SECONDS = (1, 60, 3600, SECONDS_PER_DAY)
_MAX_ROUNDING_SHARE = 0.05  # of the window's span, as in the alignment of the sides' times
_AGE_BAND_COUNT = 6  # each half as wide as the one before, so the youngest is 1/32 of the window


def match_conversion_ages(window: Dataset, baseline: Dataset, time: str | None) -> tuple[Dataset, Dataset]:
    """Where the numerator is a time, censor the baseline's. Where the outcome is, stratify the window by age."""
    names = {
        amount.role: amount.name
        for amount in (window.metric.numerator, window.metric.outcome)
        if amount and amount.name and any(_is_time(side, amount.name) for side in (window, baseline))
    }
    time = find_time_column(window, time, {}) if names else None
    if time is None or time in names.values() or not baseline.find_time_scale(time):
        return window, baseline
    scales = {name: scale for name in (time, *names.values()) if (scale := window.find_time_scale(name))}
    extents = measure_time_extents(window, scales)
    if time not in extents:
        return window, baseline
    cutoff, (start, length) = max(extent.last for extent in extents.values()), _round_span(extents[time])

    if "outcome" in names:
        edges = (start + length - (length >> band) for band in range(1, _AGE_BAND_COUNT))
        band_sql = " + ".join(f"int(({scales[time].seconds} >= {edge}) <=> TRUE)" for edge in edges)
        bands = tuple(f"{band_sql} = {band}" for band in range(_AGE_BAND_COUNT))
        window = replace(window, metric=replace(window.metric, outcome_strata=bands))
    numerator = baseline.metric.numerator
    if numerator and "numerator" in names and (conversion := baseline.find_time_scale(names["numerator"])):
        # The baseline is cut into parts as long as the window, and a row gets the age of its counterpart there.
        seconds = baseline.get_time_scale(time).seconds
        age = f"greatest({cutoff - start}L - pmod({seconds} - {start}L, {length}L), 0L)"
        is_late = f"({conversion.seconds} - {seconds} > {age} AND {numerator.sql} > 0)"
        note = (
            f"The window's conversions are known up to {from_seconds(cutoff)}, so the baseline's are counted only up "
            f"to the age that the window's rows have reached. Later ones left out of {numerator.name!r}"
        )
        censored = replace(numerator, sql=f"IF({is_late}, 0D, {numerator.sql})", adjustment=Adjustment(is_late, note))
        baseline = replace(baseline, metric=replace(baseline.metric, numerator=censored))
    return window, baseline


def _is_time(side: Dataset, name: str) -> bool:
    return isinstance(side.inferred_types.get(name), InferredTime)


def _round_span(extent: TimeExtent) -> tuple[int, int]:
    """Return the start and the length of the round period that the window was most likely cut to."""
    first, end = extent.first, extent.last + (1 if extent.has_time_of_day else SECONDS_PER_DAY)
    unit = max(unit for unit in _ROUND_SECONDS if first % unit + -end % unit <= _MAX_ROUNDING_SHARE * (end - first))
    return first - first % unit, end - first + first % unit + -end % unit
