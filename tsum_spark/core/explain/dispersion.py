"""How much groups of rows differ between the sides when nothing has happened, measured on the data itself."""

import math
from dataclasses import dataclass

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code, sum_by_present_code
from tsum_spark.core.explain.cells import CellTable
from tsum_spark.core.search.axes import AxisGrid, ValueAxis
from tsum_spark.core.visitors.identification import VisitorColumn

# Standard deviations of a value's log lift. Real channels move by over a quarter in a day, and some double.
_DRIFT_CANDIDATES = np.geomspace(0.025, 0.6, 32)
DEFAULT_DRIFT = 0.05  # the centre of the prior, which only decides for a column of few values
_OUTLIER_SHARE, _OUTLIER_STDDEV = 0.03, 1.5  # a prior for the values that are causes, wide enough for any lift
_MIN_DRIFT_PRIOR_VALUES, _MAX_DRIFT_FIT_VALUES = 8, 400  # enough for a variance; a budget of work
_MIN_INFORMATION = 2.0  # a standard error of 0.7, past which a log lift says nothing of a drift of at most 0.6
_MAX_RARE_VALUE_EVENTS = 100.0  # below it, chance moves a value more than drift does

_MIN_SIZE_CLASS_CELLS = 16  # measures a variance to about 35%
_CELLS_PER_BUCKET, _MAX_BUCKETS = 10, 1024  # a sum of ten is about normal; a budget of work
_CHI_SQUARE_MEDIAN, _CHI_SQUARE_OUTLIER_THRESHOLD = 0.455, 12.0  # with one degree of freedom; 12 has a tail of 0.0005
_MIN_RELATIVE_VARIANCE = 1e-5  # keeps exactly equal amounts from having no variance


@dataclass(frozen=True)
class NoiseModel:
    variance: FloatArray  # of each cell's weight, by chance. It equals the weight if all events are independent
    drift: dict[AxisGrid, float]
    visitor_column: VisitorColumn | None = None


def estimate_noise(cells: CellTable, rows: IntArray, visitor_column: VisitorColumn | None) -> NoiseModel:
    """From the rows that no cause explains yet. Every estimate is robust, since more causes may hide among them."""
    variance = cells.pooled * _estimate_overdispersion(cells, rows)
    window, baseline = float(cells.window[rows].sum()), float(cells.baseline[rows].sum())
    if not (window and baseline):
        return NoiseModel(variance, dict.fromkeys(cells.grids, DEFAULT_DRIFT), visitor_column)
    window_share = window / (window + baseline)
    sums_by_grid = sum_by_grid(cells, rows, variance)
    entities = (sums for grid, sums in sums_by_grid.items() if isinstance(grid.axis, ValueAxis))
    repeats = max([1.0, *(_estimate_repeat_factor(sums, window_share) for sums in entities)])
    return NoiseModel(variance * repeats, estimate_drifts(sums_by_grid, window_share, repeats), visitor_column)


def sum_by_grid(cells: CellTable, rows: IntArray, variance: FloatArray) -> dict[AxisGrid, list[FloatArray]]:
    """Sum the window, the baseline and the `variance` of `rows` by each grid's cells."""
    amounts = cells.window[rows], cells.baseline[rows], variance[rows]
    return {grid: sum_by_present_code(grid.codes[rows], grid.size, *amounts)[1] for grid in cells.grids}


def _estimate_overdispersion(cells: CellTable, rows: IntArray) -> FloatArray:
    """The weight that arrives as one event, in cells of each size: 1 for clicks, a click's cost for spending.

    Sizes too rare to measure take the figure of the size below, so one row repeated without end is evidence.
    """
    classes = (np.log2(cells.pooled) // 2).astype(np.intp)
    classes -= classes.min()
    sizes = np.full(classes.max() + 1, np.nan)
    row_classes = classes[rows]
    for size in np.flatnonzero(np.bincount(row_classes)):
        members = rows[row_classes == size]
        window, baseline = cells.window[members], cells.baseline[members]
        sizes[size] = estimate_variance_ratio(window, baseline, window + baseline)
    min_variance = 1.0 if cells.are_event_counts else cells.pooled * _MIN_RELATIVE_VARIANCE
    measured = np.flatnonzero(~np.isnan(sizes))
    if not len(measured):
        return np.broadcast_to(min_variance, len(cells))
    nearest_below = measured[np.maximum(measured.searchsorted(np.arange(len(sizes)), "right") - 1, 0)]
    event_sizes: FloatArray = np.maximum(sizes[nearest_below][classes], min_variance)
    return event_sizes


def _estimate_repeat_factor(sums: list[FloatArray], window_share: float) -> float:
    """How many times more the small values of a column vary than independent events would, as a user's clicks do."""
    window, baseline, variance = sums
    # Small by its events on both sides: against a short window, even a common value carries little information.
    small = (window + baseline) ** 2 < _MAX_RARE_VALUE_EVENTS * variance
    if (window + baseline)[small].sum() * 3 < (window + baseline).sum():
        return 1.0
    return float(np.nan_to_num(estimate_variance_ratio(window[small], baseline[small], variance[small])))


def estimate_variance_ratio(window: FloatArray, baseline: FloatArray, variance: FloatArray) -> float:
    """Observed variance over that given, or NaN. Items are summed in buckets, which are close to normal."""
    min_count = min(np.count_nonzero(window), np.count_nonzero(baseline))
    if min_count < _MIN_SIZE_CLASS_CELLS:
        return np.nan
    buckets = int(np.clip(min_count // _CELLS_PER_BUCKET, _MIN_SIZE_CLASS_CELLS, _MAX_BUCKETS))
    bucket_indexes = np.arange(len(window)) % buckets
    window, pooled, variance = (sum_by_code(bucket_indexes, amount) for amount in (window, window + baseline, variance))
    window_share = float(np.median(window / pooled))
    if not 0 < window_share < 1:
        return np.nan
    squares = (window - window_share * pooled) ** 2 / (variance * window_share * (1 - window_share))
    scale = float(np.median(squares)) / _CHI_SQUARE_MEDIAN
    for _ in range(3):
        scale = float(squares[squares <= _CHI_SQUARE_OUTLIER_THRESHOLD * scale].mean())
    # Less one standard error, or the largest of many columns' estimates would always be too high.
    return scale / (1 + math.sqrt(2 / buckets))


def _compute_drift_likelihoods(sums: list[FloatArray], window_share: float, repeats: float) -> tuple[int, FloatArray]:
    """Return the number of informative values, and each candidate drift's log likelihood, allowing for outliers."""
    window, baseline, variance = sums
    # The Fisher information is one over the variance of a value's log lift.
    information = (window + baseline) ** 2 / (variance * repeats) * window_share * (1 - window_share)
    informative = np.flatnonzero(information >= _MIN_INFORMATION)
    informative = informative[np.argsort(-information[informative], kind="stable")[:_MAX_DRIFT_FIT_VALUES]]
    if len(informative) < 3:
        # Of two values, neither shows what is ordinary for the other.
        return len(informative), np.zeros(len(_DRIFT_CANDIDATES))
    unit = (variance * repeats)[informative] / (window + baseline)[informative]
    lifts = np.log((window[informative] + unit * window_share) / (baseline[informative] + unit * (1 - window_share)))
    errors = 1 / information[informative]
    order = np.argsort(lifts)
    cumulative_precision = np.cumsum(1 / (errors[order] + DEFAULT_DRIFT**2))
    squares = (lifts - lifts[order][cumulative_precision.searchsorted(cumulative_precision[-1] / 2)]) ** 2
    ordinary = _compute_normal_density(squares, errors + _DRIFT_CANDIDATES[:, None] ** 2)
    outlying = _compute_normal_density(squares, errors + _OUTLIER_STDDEV**2)
    return len(informative), np.log((1 - _OUTLIER_SHARE) * ordinary + _OUTLIER_SHARE * outlying + 1e-300).sum(axis=1)


def estimate_drifts(
    sums_by_grid: dict[AxisGrid, list[FloatArray]], window_share: float, repeats: float
) -> dict[AxisGrid, float]:
    """Each grid's posterior mean. The columns with many values set the prior for all."""
    fits = {grid: _compute_drift_likelihoods(sums, window_share, repeats) for grid, sums in sums_by_grid.items()}
    known = [
        _compute_posterior_mean(fit, DEFAULT_DRIFT)
        for grid, (values, fit) in fits.items()
        if values >= _MIN_DRIFT_PRIOR_VALUES and isinstance(grid.axis, ValueAxis)
    ]
    prior_drift = max(float(np.mean(known)), DEFAULT_DRIFT) if known else DEFAULT_DRIFT
    # Where there are only two values, the other one is all of the rest, and drifts as much.
    return {
        grid: _compute_posterior_mean(fit, prior_drift) * (2**0.5 if values == 2 else 1)
        for grid, (values, fit) in fits.items()
    }


def _compute_posterior_mean(fit: FloatArray, prior_drift: float) -> float:
    """Of the drift's logarithm, with a prior that is normal around the usual one."""
    log_posterior = fit - np.log(_DRIFT_CANDIDATES / prior_drift) ** 2 / 2
    return float(np.exp(np.average(np.log(_DRIFT_CANDIDATES), weights=np.exp(log_posterior - log_posterior.max()))))


def _compute_normal_density(squares: FloatArray, variances: FloatArray) -> FloatArray:
    density: FloatArray = np.exp(-squares / variances / 2) / np.sqrt(variances)
    return density
