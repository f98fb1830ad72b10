"""Patterns that many visitors match in one interval, far more than at other times."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tsum_spark.core.anomalies.fitting import AnchorFit
from tsum_spark.core.anomalies.timeline import Timeline, accumulate
from tsum_spark.core.anomalies.traffic import Candidate, Traffic, list_cells, rank_cells, sum_by_cell
from tsum_spark.core.arrays import IntArray, sum_by_code
from tsum_spark.core.search.axes import AxisGrid, Conjunction, RangeTerm, Term, add_terms
from tsum_spark.core.search.significance import MIN_LIFT, compute_evidence, compute_poisson_evidence

_FIT_ODDS_RATIO = 1.5
_SCAN_BINS = 256
_MAX_SCANNED_CELLS = 2000
_MIN_CELL_VISITS = 4.0
_MIN_SCAN_Z_SCORE = 3.0
_SEEDS_PER_GRID = 8
_MAX_ITERATIONS = 3
_MIN_INTERVAL_OVERLAP = 0.75
_MAX_TOTAL_SURGE_SHARE = 0.25  # of the duration; a longer rise of all traffic may be the daily or weekly cycle


@dataclass(frozen=True)
class SurgeSeed:
    term: Term
    interval: RangeTerm

    def compute_evidence(self, traffic: Traffic) -> float:
        rows = traffic.select([self.term])
        is_large = traffic.weights[traffic.select([self.interval], rows)].sum() >= traffic.min_excess / 4
        return _compute_surge_evidence(traffic, rows, self.interval, 1.0) if is_large else 0.0

    def fit(self, traffic: Traffic) -> Candidate | None:
        timeline = _get_timeline(traffic)
        axes = sorted({grid.index for grid in traffic.grids})
        terms: Conjunction = (self.term,)
        interval = _find_interval(traffic, traffic.select(terms)) or self.interval
        for _ in range(_MAX_ITERATIONS):
            exposure = float(timeline.exposures[interval.low : interval.high].sum())
            terms = AnchorFit(
                traffic,
                interval,
                total_inside=exposure,
                total_outside=float(timeline.exposures.sum()) - exposure,
                odds_ratio=_FIT_ODDS_RATIO,
                dispersion=traffic.estimate_dispersion(traffic.select([*terms, interval])),
                axes=axes,
                is_same_actor=partial(_is_simultaneous, traffic),
            ).fit(terms)
            previous, interval = interval, _find_interval(traffic, traffic.select(terms)) or interval
            if interval == previous:
                break
        return _confirm_surge(traffic, terms, interval)


def find_surge_seeds(traffic: Traffic) -> Iterator[SurgeSeed]:
    """Scan every frequent value, prefix and token over windows of every power-of-two length."""
    if (timeline := traffic.timeline) is None or not timeline.volumes.any():
        return
    edges = np.unique(timeline.axis.elapsed[1:].searchsorted(np.linspace(0, 1, _SCAN_BINS + 1)) + 1)
    edges = edges.clip(max=timeline.axis.size)
    widths = (1 << power for power in range((len(edges) - 1).bit_length()))
    windows = [(low, low + width) for width in widths for low in range(0, len(edges) - width, max(width // 2, 1))]
    for grid in traffic.grids:
        if grid.index != traffic.visitor_axis:
            yield from _scan_grid(traffic, grid, edges, np.array(windows).T)


def find_surge(traffic: Traffic, terms: Conjunction) -> Candidate | None:
    """Return the surge of exactly `terms`, if they have one. With no terms, that is a surge of all traffic."""
    interval = traffic.timeline and _find_interval(traffic, traffic.select(terms))
    return _confirm_surge(traffic, terms, interval) if interval else None


def _scan_grid(traffic: Traffic, grid: AxisGrid, edges: IntArray, windows: IntArray) -> Iterator[SurgeSeed]:
    timeline = _get_timeline(traffic)
    cells, ranks = rank_cells(sum_by_cell(grid, traffic.visits), _MAX_SCANNED_CELLS, _MIN_CELL_VISITS)
    rows, row_cells = list_cells(grid, traffic.rows)
    bins = edges.searchsorted(np.arange(timeline.axis.size), "right")[timeline.axis.codes[rows]]
    shape = len(edges), len(cells) + 1
    counts = sum_by_code(bins * shape[1] + ranks[row_cells], traffic.visits[rows], shape[0] * shape[1]).reshape(shape)
    counts[0] = 0
    cumulative = counts[:, 1:].cumsum(axis=0, dtype=np.float32)
    exposures = timeline.cumulative_exposures[edges]
    lows, highs = windows
    inside, exposure = cumulative[highs] - cumulative[lows], exposures[highs] - exposures[lows]
    expected = np.outer((exposure / exposures[-1]).astype(np.float32), cumulative[-1])
    window, rank = np.nonzero(inside > expected + _MIN_SCAN_Z_SCORE * np.sqrt(expected) + _MIN_CELL_VISITS)
    observed, exposure = inside[window, rank].astype(float), exposure[window]
    bits = compute_evidence(observed, cumulative[-1, rank] - observed, exposure, exposures[-1] - exposure)
    order = np.argsort(-bits, kind="stable")
    for best in order[np.sort(np.unique(rank[order], return_index=True)[1])[:_SEEDS_PER_GRID]]:
        low, high = edges[windows[:, window[best]]].tolist()
        yield SurgeSeed(grid.make_term(cells[rank[best]]), RangeTerm(timeline.index, low, high))


def _confirm_surge(traffic: Traffic, terms: Conjunction, interval: RangeTerm) -> Candidate | None:
    timeline, rows = _get_timeline(traffic), traffic.select(terms)
    visits, weights = timeline.sum_by_bin(rows, traffic.visits), timeline.sum_by_bin(rows, traffic.weights)
    observed, expected = visits[interval.low : interval.high].sum(), timeline.predict(visits, visits, interval)
    dispersion = traffic.estimate_dispersion(traffic.select([interval], rows))
    evidence = min(
        _compute_surge_evidence(traffic, rows, interval, MIN_LIFT),
        compute_poisson_evidence(observed, MIN_LIFT * expected) / dispersion,
    )
    if evidence < traffic.threshold:
        return None
    # A pattern that holds most ordinary traffic has no other traffic to be compared with.
    is_majority = (
        visits.sum() - observed > (timeline.volumes.sum() - timeline.volumes[interval.low : interval.high].sum()) / 2
    )
    if is_majority and timeline.axis.get_share(interval) > _MAX_TOTAL_SURGE_SHARE:
        return None
    interval = timeline.extend_interval(visits, interval)
    observed, expected = weights[interval.low : interval.high].sum(), timeline.predict(weights, visits, interval)
    return Candidate(add_terms(terms, interval), observed, expected) if observed >= MIN_LIFT * expected else None


def _compute_surge_evidence(traffic: Traffic, rows: IntArray, interval: RangeTerm, odds_ratio: float) -> float:
    timeline = _get_timeline(traffic)
    visits, exposures = accumulate(timeline.sum_by_bin(rows, traffic.visits)), timeline.cumulative_exposures
    inside, exposure = (sums[interval.high] - sums[interval.low] for sums in (visits, exposures))
    evidence = compute_evidence(inside, visits[-1] - inside, exposure, exposures[-1] - exposure, odds_ratio)
    return float(evidence) / traffic.estimate_dispersion(traffic.select([interval], rows))


def _find_interval(traffic: Traffic, rows: IntArray) -> RangeTerm | None:
    timeline = _get_timeline(traffic)
    return timeline.find_interval(timeline.sum_by_bin(rows, traffic.visits), _FIT_ODDS_RATIO)


def _is_simultaneous(traffic: Traffic, rows: IntArray, other_rows: IntArray) -> bool:
    first, second = _find_interval(traffic, rows), _find_interval(traffic, other_rows)
    if first is None or second is None:
        return False
    elapsed = _get_timeline(traffic).axis.elapsed
    lows, highs = elapsed[[first.low, second.low]], elapsed[[first.high, second.high]]
    return bool(highs.min() - lows.max() >= _MIN_INTERVAL_OVERLAP * (highs.max() - lows.min()))


def _get_timeline(traffic: Traffic) -> Timeline:
    assert traffic.timeline is not None
    return traffic.timeline
