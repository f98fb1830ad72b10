"""Beam search for the next pattern, given the bits that each row already saves."""

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.summarize.costs import TermIds
from tsum_spark.core.summarize.table import TermTable, extend_pattern

_MAX_FULL_WIDTH_DEPTH = 8  # below this depth the beam has width 1
_MAX_STALLED_ITERATIONS = 3  # consecutive levels without a better gain
_PATTERNS_PER_BRANCH = 4  # a budget of work
_LEAK_DECAY_EXPONENT = 4

_MAX_CANDIDATE_TERMS = 4096  # the most frequent terms; a budget of work
_NODE_SAMPLE_CELLS = 24_000  # the next terms are ranked on a subsample of about this size
_MIN_NODE_SAMPLE_ROWS = 400  # estimates a term's share to within 5 points
_VISIT_COST_CELLS = 8_000  # the fixed cost of expanding a node, in cells read


class BeamSearch:
    def __init__(self, table: TermTable, rng: np.random.Generator) -> None:
        self.table = table
        self.cells_read = 0
        repeated_terms = np.flatnonzero(table.useful & (table.totals > 1))
        by_frequency = repeated_terms[np.argsort(-table.totals[repeated_terms], kind="stable")]
        self._terms = np.sort(by_frequency[:_MAX_CANDIDATE_TERMS])
        index_by_term = np.full(len(table.level), len(self._terms))
        index_by_term[self._terms] = np.arange(len(self._terms))
        self._cells = np.ascontiguousarray(index_by_term[table.by_level[np.unique(table.level[self._terms])]].T)
        self._bits = np.append(table.costs.bits[self._terms], 0).astype(int)
        # Priority sampling (Duffield, Lund and Thorup): the top rows of any subset are an unbiased weighted sample.
        self._priority = table.weights / (1 - rng.random(len(table.weights)))
        self._rows = np.argsort(-self._priority, kind="stable")
        self._node_rows = max(_MIN_NODE_SAMPLE_ROWS, _NODE_SAMPLE_CELLS // max(self._cells.shape[1], 1))

    def search(self, row_savings: FloatArray, width: int, leak_rate: float) -> dict[TermIds, IntArray]:
        """Return the patterns with the highest gain, best first, each with its rows.

        A short pattern gains nothing on rows that a longer one covers, but an extension of it may. So the beam also
        credits `leak_rate` of its footprint, decayed on rows whose saving is far above its size.
        """
        beam: dict[TermIds, IntArray] = {(): self._rows}
        visited: dict[TermIds, IntArray] = {}
        gains: dict[TermIds, float] = {}
        depth = stalled_count = 0
        while beam and stalled_count < _MAX_STALLED_ITERATIONS:
            beam = self._expand_beam(beam, row_savings, width if depth < _MAX_FULL_WIDTH_DEPTH else 1, leak_rate)
            visited |= beam
            best_gain = max(gains.values(), default=0)
            gains |= {pattern: self.compute_gain(pattern, rows, row_savings) for pattern, rows in beam.items()}
            depth += 1
            stalled_count = stalled_count + 1 if best_gain > 0 and max(gains.values()) == best_gain else 0
        top_patterns = sorted(gains, key=gains.__getitem__, reverse=True)[: _PATTERNS_PER_BRANCH * width]
        return {pattern: visited[pattern] for pattern in top_patterns}

    def find_children(
        self, pattern: TermIds, rows: IntArray, row_savings: FloatArray, width: int
    ) -> dict[TermIds, IntArray]:
        """Return the `width` one-term extensions of `pattern` with the highest estimated gain."""
        return self._expand_beam({pattern: rows}, row_savings, width, 0)

    def compute_gain(self, pattern: TermIds, rows: IntArray, row_savings: FloatArray) -> float:
        costs, weights = self.table.costs, self.table.weights[rows]
        margins = np.maximum(costs.compute_size(pattern) - row_savings[rows], 0)
        return float(
            (margins * weights).sum()
            - costs.compute_overhead(costs.compute_description_bits(pattern), weights[margins > 0].sum())
        )

    def _expand_beam(
        self, beam: dict[TermIds, IntArray], row_savings: FloatArray, width: int, leak_rate: float
    ) -> dict[TermIds, IntArray]:
        extensions = []
        for pattern, rows in beam.items():
            gains = self._estimate_term_gains(pattern, rows, row_savings, leak_rate)
            addable = np.flatnonzero(gains > 0)
            addable = addable[self.table.mask_addable_terms(pattern, self._terms[addable])]
            top = addable[np.argsort(-gains[addable], kind="stable")[:width]]
            extensions += [(-gains[index], pattern, int(self._terms[index])) for index in top]
        children: dict[TermIds, IntArray] = {}
        for _, parent, term in sorted(extensions):
            if len(children) < width and (child := extend_pattern(parent, term)) not in children:
                self.cells_read += len(beam[parent])
                rows = self.table.filter_rows(beam[parent], term)
                children[self.table.compute_closure(child, rows)] = rows
        return children

    def _estimate_term_gains(
        self, pattern: TermIds, rows: IntArray, row_savings: FloatArray, leak_rate: float
    ) -> FloatArray:
        """Estimate, on a subsample of `rows`, the gain of adding each candidate term to `pattern`."""
        sampled_rows = rows[: self._node_rows]
        weights = self.table.weights[sampled_rows]
        if len(sampled_rows) < len(rows):
            weights = np.maximum(weights, self._priority[rows[len(sampled_rows)]])
        cells = self._cells[sampled_rows]
        self.cells_read += _VISIT_COST_CELLS + cells.size
        # A row's gain depends only on the extension's size and the row's current saving, so it is tabulated.
        savings, saving_codes = np.unique(row_savings[sampled_rows], return_inverse=True)
        sizes = np.arange(self._bits.max() + 1) + self.table.costs.compute_size(pattern)
        size_ratios = np.minimum(sizes / np.maximum(savings[:, None], 1), 1)
        gain_table = np.maximum(sizes - savings[:, None], 0) + leak_rate * sizes * size_ratios**_LEAK_DECAY_EXPONENT
        cell_gains = gain_table.ravel()[self._bits[cells] + saving_codes[:, None] * len(sizes)] * weights[:, None]
        return sum_by_code(cells.ravel(), cell_gains.ravel(), len(self._bits))[:-1]
