"""Where to look for surges: values that have a burst of visits, and values whose rows come mostly in bursts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tsum_spark.core.anomalies.candidates import FIT_RATIO, Seed
from tsum_spark.core.anomalies.cells import FrequentCells, TokenGrid, find_frequent_cells
from tsum_spark.core.anomalies.fitting import MAX_FIT_EVENTS, ContrastScorer
from tsum_spark.core.anomalies.surges import build_interval_contrast
from tsum_spark.core.anomalies.timeline import Timeline
from tsum_spark.core.anomalies.traffic import Traffic
from tsum_spark.core.arrays import FloatArray, IntArray
from tsum_spark.core.search.axes import Conjunction, RangeAxis, RangeTerm, Term, add_terms
from tsum_spark.core.search.significance import compute_evidence

_MAX_SCANNED_CELLS, _SEEDS_PER_GRID = 2000, 8  # budgets of work
_MIN_CELL_VISITS, _MIN_SCAN_Z_SCORE = 4.0, 3.0  # a window with less cannot be significant, and is not tested
_MIN_INTERVAL_OVERLAP = 0.75  # of two members of a set; it allows for the noise in the edges of a small one


@dataclass(frozen=True)
class SurgeSeed(Seed):
    term: Term
    interval: RangeTerm

    def compute_evidence(self, traffic: Traffic) -> float:
        assert traffic.timelines
        timeline, rows = traffic.timelines.visits, traffic.select([self.term])
        counts, dispersion = timeline.count(rows), traffic.estimate_dispersion(traffic.select([self.interval], rows))
        bits, sharp_bits = (timeline.compute_evidence(counts, self.interval, ratio) for ratio in (1.0, FIT_RATIO))
        # The daily rhythm gives every common value a long, mild rise, whose fit would take a small surge's rows.
        return traffic.threshold + sharp_bits / dispersion if bits / dispersion >= traffic.threshold else 0.0

    def fit(self, traffic: Traffic) -> Conjunction:
        """Fit the interval to the seed's term, and then the terms to that interval."""
        assert traffic.timelines
        timeline, rows = traffic.timelines.visits, traffic.select([self.term])
        interval = timeline.find_burst(timeline.count(rows), FIT_RATIO) or self.interval
        dispersion = traffic.estimate_dispersion(traffic.select([interval], rows))
        terms = fit_terms_to_interval(traffic, timeline, (self.term,), interval, dispersion)
        return add_terms(terms, interval)


def fit_terms_to_interval(
    traffic: Traffic, timeline: Timeline, terms: Conjunction, interval: RangeTerm, min_unit: float
) -> Conjunction:
    """Return the pattern near `terms` that best separates the amounts of `timeline` in `interval` from the others."""
    counts = timeline.count(traffic.select(terms))
    unit = max(min_unit, counts[interval.low : interval.high].sum() / MAX_FIT_EVENTS)
    contrast = build_interval_contrast(traffic, timeline, counts, interval, unit)
    return ContrastScorer(traffic, contrast, traffic.axes, partial(_is_simultaneous, timeline)).fit(terms)


def generate_surge_seeds(traffic: Traffic) -> Iterator[SurgeSeed]:
    """Scan the visits of every frequent value, prefix and token over windows of every power-of-two length."""
    if not (traffic.timelines and traffic.timelines.visits.volumes.any()):
        return
    timeline = traffic.timelines.visits
    edges = timeline.axis.coarse_edges
    widths = (1 << power for power in range((len(edges) - 1).bit_length()))
    windows = [(low, low + width) for width in widths for low in range(0, len(edges) - width, max(width // 2, 1))]
    (lows, highs), exposures = np.array(windows).T, timeline.cumulative_exposures[edges]
    for grid in (grid for grid in traffic.grids if grid.index != traffic.visitor_axis):
        cells = find_frequent_cells(grid, traffic.visits, _MAX_SCANNED_CELLS, _MIN_CELL_VISITS)
        cumulative = _count_by_coarse_bin(timeline, cells).T.cumsum(axis=0, dtype=np.float32)
        inside, exposure = cumulative[highs] - cumulative[lows], exposures[highs] - exposures[lows]
        expected = np.outer((exposure / exposures[-1]).astype(np.float32), cumulative[-1])
        window, rank = np.nonzero(inside > expected + _MIN_SCAN_Z_SCORE * np.sqrt(expected) + _MIN_CELL_VISITS)
        observed, exposure = inside[window, rank].astype(float), exposure[window]
        bits = compute_evidence(observed, cumulative[-1, rank] - observed, exposure, exposures[-1] - exposure)
        order = np.argsort(-bits, kind="stable")
        for best in order[np.sort(np.unique(rank[order], return_index=True)[1])[:_SEEDS_PER_GRID]]:
            interval = RangeTerm(timeline.index, int(edges[lows[window[best]]]), int(edges[highs[window[best]]]))
            yield SurgeSeed(cells.make_term(rank[best]), interval)


def generate_bursty_terms(traffic: Traffic) -> Iterator[Term]:
    """Yield the material values, words and subnets that come in bursts, and the visitors with an oversized session.

    They are not fitted. A few visitors share many values by chance, so a fit would only find coincidences.
    """
    if traffic.timelines is None:
        return
    timeline, client_column = traffic.timelines.rows, traffic.client_axis and traffic.client_axis.column
    for grid in {grid.index: grid for grid in traffic.grids}.values():  # the finest grid of each axis
        # A word of a user agent joins unrelated clients, whereas a word of a URL is its path.
        if isinstance(grid.axis, RangeAxis) or (isinstance(grid, TokenGrid) and grid.axis.column == client_column):
            continue
        cells = find_frequent_cells(grid, traffic.weights, _MAX_SCANNED_CELLS, traffic.material_rows)
        counts = _count_by_coarse_bin(timeline, cells)
        busy_counts = (counts * timeline.axis.match_busy_bins(counts)).sum(axis=1)
        yield from map(
            cells.make_term,
            np.flatnonzero(busy_counts >= np.maximum(counts.sum(axis=1) / 3, traffic.material_rows / 2)),
        )
        if grid.index == traffic.visitor_axis:
            sizes = traffic.weights * traffic.is_oversized
            cells = find_frequent_cells(grid, sizes, _SEEDS_PER_GRID**2, traffic.min_rows)
            yield from map(grid.make_term, cells.cells)


def _count_by_coarse_bin(timeline: Timeline, cells: FrequentCells) -> FloatArray:
    axis = timeline.axis
    counts = cells.cross_tabulate(axis.coarse_codes[axis.codes], len(axis.coarse_edges), timeline.amounts)
    counts[:, 0] = 0
    return counts


def _is_simultaneous(timeline: Timeline, rows: IntArray, other_rows: IntArray) -> bool:
    first, second = (timeline.find_burst(timeline.count(group), FIT_RATIO) for group in (rows, other_rows))
    if first is None or second is None:
        return False
    lows, highs = timeline.axis.elapsed[[first.low, second.low]], timeline.axis.elapsed[[first.high, second.high]]
    return bool(highs.min() - lows.max() >= _MIN_INTERVAL_OVERLAP * (highs.max() - lows.min()))
