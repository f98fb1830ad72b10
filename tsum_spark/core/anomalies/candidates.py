"""What the expectations have in common: seeds, candidates, the one score, and the ratio that a column tolerates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tsum_spark.core.anomalies.cells import TokenGrid, sum_by_cell
from tsum_spark.core.anomalies.traffic import Traffic
from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.search.axes import Conjunction
from tsum_spark.core.search.significance import compute_poisson_evidence
from tsum_spark.core.search.tokens import ContainsTerm

Basis = Literal["time", "peers", "independence", "conversions"]

FIT_RATIO = 1.5  # the least that any column tolerates, and what counts as no evidence while a pattern is fitted
# Where drift cannot be measured. In TalkingData a third of the large channels move by 25% a day, and some double.
DEFAULT_RATIO = 3.0
_DRIFT_SIGMAS = 3.0  # about one value in 700 drifts further upwards
_MAX_RATIO = 10.0  # a tenfold change is worth reporting in any column
_MIN_DRIFT_CELLS, _MAX_DRIFT_CELLS, _MIN_DRIFT_EVENTS = 6, 40, 5.0  # enough for a median, of counts that can be read

# The score's constants were set on five real access logs. Past this lift, a pattern has only 5% ordinary rows, and
# the one that covers more of an actor should win.
MAX_LIFT = 20.0
# Against thousands of rows the bits of a condition are nothing, so each also costs a share of the saving. Of equal
# descriptions an address is the most useful, and a word the least.
_SOURCE_COST, _TERM_COST, _TOKEN_COST = 0.02, 0.1, 0.2


@dataclass(frozen=True)
class Candidate:
    """A pattern that is worth reporting, as the sample shows it. The figures are in rows of the table."""

    terms: Conjunction
    basis: Basis
    observed: float
    expected: float
    max_lift: float = MAX_LIFT
    likeness: float = 1.0  # about the share of its rows that are one actor

    def compute_score(self, traffic: Traffic) -> float:
        """Return the bits saved on one actor's rows against the expectation, less the description."""
        expected, terms = max(self.expected, self.observed / self.max_lift), traffic.drop_interval(self.terms)
        bits = self.likeness * compute_poisson_evidence(self.observed, expected) / traffic.unit
        for term in terms:
            cost = _TOKEN_COST if isinstance(term, ContainsTerm) else _TERM_COST
            bits *= 1 - (_SOURCE_COST if traffic.is_source(term) else cost)
        return bits - traffic.table.compute_description_bits(terms)


class Seed(ABC):
    """A rough pattern, with the expectation against which it stands out."""

    @abstractmethod
    def compute_evidence(self, traffic: Traffic) -> float:
        """Return the bits by which the seed stands out in `traffic`; 0 if it is not worth fitting."""

    @abstractmethod
    def fit(self, traffic: Traffic) -> Conjunction:
        """Return the best pattern near the seed."""

    def confirm(self, traffic: Traffic, terms: Conjunction) -> Candidate | None:
        """Return `terms` as a candidate with no interval, if they are significant against this seed's expectation."""
        return None


def estimate_tolerated_ratio(traffic: Traffic, terms: Conjunction, observed: FloatArray, control: FloatArray) -> float:
    """Return how far the ratio of `observed` to `control` may be from that of other rows, with no cause.

    It is measured on the other large values of the columns of `terms`. Both amounts are in independent events.
    """
    is_other = np.ones(len(observed), bool)
    is_other[traffic.select(terms)] = False
    observed, control, variance = observed * is_other, control * is_other, 0.0
    rate = observed.sum() / max(control.sum(), 1.0)
    for term in terms:
        grids = [grid for grid in traffic.grids if grid.index == term.axis]
        grid = min(grids, key=lambda grid: 0 if isinstance(grid, TokenGrid) else grid.compute_width_mismatch(term))
        counts, controls = sum_by_cell(grid, observed), sum_by_cell(grid, control)
        sizes = (counts + controls) * min(rate, 1) / (1 + rate)  # the events expected on the smaller side
        cells = np.flatnonzero(sizes >= _MIN_DRIFT_EVENTS)
        cells = cells[np.argsort(-sizes[cells], kind="stable")[:_MAX_DRIFT_CELLS]]
        if len(cells) < _MIN_DRIFT_CELLS:
            variance += (np.log(DEFAULT_RATIO) / _DRIFT_SIGMAS) ** 2 / len(terms)
            continue
        log_ratios = np.log((counts[cells] + 0.5) / (rate * controls[cells] + 0.5))
        # The median of a squared standard normal variable is 0.455. Counting noise is no drift.
        variance += max(np.median(log_ratios**2) / 0.455 - np.median(1 / sizes[cells]), 0)
    return float(np.clip(np.exp(_DRIFT_SIGMAS * np.sqrt(variance)), FIT_RATIO, _MAX_RATIO)) if terms else DEFAULT_RATIO
