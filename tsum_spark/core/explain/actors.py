"""Actors: a scanner, a botnet or a crawler. They are few visitors with many rows, so a test on visitors misses them.

An actor is an outlier among visitors by its size, or it is so much of its side that it is the answer in any case.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_present_code
from tsum_spark.core.explain.dispersion import NoiseModel
from tsum_spark.core.explain.refinement import CountScorer, fit_cause
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.visitors import MIN_ACTOR_LIFT, VisitorTable
from tsum_spark.core.search.axes import Conjunction, PrefixAxis, RangeTerm, Term, ValueAxis, ValueTerm
from tsum_spark.core.search.fitting import fit_pattern
from tsum_spark.core.search.significance import CHANCE_MARGIN_BITS, compute_drift_evidence
from tsum_spark.core.search.traits import compute_excess_share

# In generated heavy-tailed visits, the largest visitor has 3% of the rows; the scanners of small sites have 13% to 83%.
_LARGE_SHARE, _MIN_LARGE_EVENTS = 0.1, 100
# Unless a side grew by this share, its large visitors only took the place of others: one must hold as much alone.
_DOMINANT_SHARE = 1 / 3
_MAX_FITS = 3  # of seeds for each actor, whose columns mostly select the same rows
_GAIN_TOLERANCE = 0.15  # the share of its gain that an actor may lose to a better description
_MAX_READABLE_HOSTS = 16  # a list this short is more useful than any prefix
_MIN_HOST_DENSITY = 1 / 1024  # hosts per address, below which an IPv4 prefix does not describe them: 64 in a /16
_MAX_LIST_SIZE = 10_000  # bounds the length of a predicate
_ONE_VISITOR, _BEHAVIOUR, _VISITOR_LIST = range(3)  # the kinds of description, the best first


def find_actors(residue: Residue, max_count: int) -> list[Conjunction]:
    """Return the patterns of the actors, each found among the rows that those before it leave."""
    has_hosts = any(isinstance(axis, ValueAxis) and axis.is_host for axis in residue.cells.axes)
    if not (has_hosts or residue.noise.visitor_column):
        return []
    patterns: list[Conjunction] = []
    while len(patterns) < max_count and min(residue.totals) and (actor := _ActorSearch(residue).find_strongest()):
        patterns.append(actor.pattern)
        residue = residue.remove_patterns([actor.pattern])
    return patterns


@dataclass(frozen=True)
class _ActorSearch:
    residue: Residue

    def find_strongest(self) -> Subgroup | None:
        """Of the descriptions that gain about the most, take the best kind."""
        gains = {group: self._compute_gain(group) for group in self._generate_candidates() if self._is_actor(group)}
        min_gain = (1 - _GAIN_TOLERANCE) * max(gains.values(), default=0)
        strongest = (group for group in gains if gains[group] >= min_gain)
        best = min(strongest, key=lambda group: (self._rank_description(group), -gains[group]), default=None)
        return best and self._split(best)

    def _generate_candidates(self) -> Iterator[Subgroup]:
        """Yield lists of outliers, and patterns that are fitted from their traits and from the large changes."""
        residue, seeds = self.residue, self._list_large_changes()
        for outliers in self._outliers:
            yield from [outliers] if outliers.pattern else []
            seeds += [residue.select_group((term,)) for term in residue.find_traits(replace(outliers, pattern=()))]
        seeds.sort(key=self._compute_gain)
        best_by_column = {residue.cells.axes[seed.pattern[0].axis].column: seed for seed in seeds}
        yield from (seed for seed in seeds if self._rank_description(seed) == _ONE_VISITOR)
        yield from map(self._fit, sorted(best_by_column.values(), key=self._compute_gain)[-_MAX_FITS:])

    def _list_large_changes(self) -> list[Subgroup]:
        """Return the grid cells whose share changed enough to hold a large actor."""
        residue, cells, groups = self.residue, self.residue.cells, []
        weights = (cells.window[residue.rows], cells.baseline[residue.rows])
        changes = weights[0] / weights[0].sum() - weights[1] / weights[1].sum()
        for grid in cells.grids:
            codes, [sums] = sum_by_present_code(grid.codes[residue.rows], grid.size, changes)
            groups += [residue.select_group((grid.make_term(code),)) for code in codes[abs(sums) > _LARGE_SHARE / 2]]
        return [group for group in groups if self._is_large(group)]

    @cached_property
    def _outliers(self) -> list[Subgroup]:
        """The oversized visitors of each side. Their pattern lists them, or is empty if no column names them."""
        residue, column, groups = self.residue, self.residue.noise.visitor_column, []
        if column is None:
            return []
        visitors = VisitorTable(residue.cells, column, residue.rows)
        for codes in filter(len, map(visitors.find_outliers, (1, -1))):
            named = codes[codes < column.named_size][:_MAX_LIST_SIZE]
            rows = residue.rows[np.isin(column.codes[residue.rows], named if len(named) else codes)]
            terms = [ValueTerm(column.axis, tuple(sorted(named.tolist())))] if column.axis is not None else []
            groups.append(residue.select_group(tuple(term for term in terms if term.codes), rows))
        return groups

    @cached_property
    def _outlier_weights(self) -> FloatArray:
        weights = np.zeros(len(self.residue.cells))
        for group in self._outliers:
            weights[group.rows] = self.residue.cells.pooled[group.rows]
        return weights

    @cached_property
    def _event_weight(self) -> float:
        return float(np.median(self.residue.cells.pooled))

    def _fit(self, seed: Subgroup) -> Subgroup:
        """Fit a seed that has too few visitors for a test as if it had `_MIN_LARGE_EVENTS` independent events."""
        residue = self.residue
        if residue.compute_margin_bits(seed) > 0:
            return fit_cause(residue, seed)
        unit = max(seed.moved_weight / _MIN_LARGE_EVENTS, self._event_weight)
        variance = np.minimum(residue.noise.variance, unit * residue.cells.pooled)
        residue = replace(residue, noise=NoiseModel(variance, residue.noise.drift))
        return fit_pattern(CountScorer(residue), residue.select_group(seed.pattern, seed.rows))

    def _is_actor(self, group: Subgroup) -> bool:
        """It is far from its usual rate: by the other rows' growth and, unlike a monitor, by the sides' durations."""
        cells, sign = self.residue.cells, group.reference.sign
        own, other = group.inside[::sign]
        if own <= MIN_ACTOR_LIFT * other * max(group.reference.rate**sign, cells.null_rate**sign):
            return False
        if any(self._is_sparse_prefix(term, group.rows) for term in group.pattern):
            return False
        return self._outlier_weights[group.rows].sum() > group.inside.pooled / 2 or self._is_large(group)

    def _is_sparse_prefix(self, term: Term, rows: IntArray) -> bool:
        """Whether `term` is a prefix that describes the hosts of `rows` worse than a list does."""
        axis = self.residue.cells.axes[term.axis]
        if not (isinstance(axis, PrefixAxis) and isinstance(term, RangeTerm) and axis.width == 32):
            return False
        address_count = 1 << (32 - axis.find_common_prefix(term.low, term.high)[1])
        return len(np.unique(axis.codes[rows])) <= max(_MAX_READABLE_HOSTS, _MIN_HOST_DENSITY * address_count)

    def _is_large(self, group: Subgroup) -> bool:
        cells = self.residue.cells
        side_total, other_total = cells.totals[:: group.reference.sign]
        has_grown = side_total >= (1 + _DOMINANT_SHARE) * other_total * cells.null_rate**group.reference.sign
        min_share = _LARGE_SHARE if has_grown else _DOMINANT_SHARE
        return (
            (has_grown or self._rank_description(group) == _ONE_VISITOR)
            and group.moved_weight >= _MIN_LARGE_EVENTS * self._event_weight
            and group.moved_weight * cells.expansion_factors[group.rows].mean() >= min_share * side_total
            and self._compute_gain(group) > cells.compute_description_bits(group.pattern) + CHANCE_MARGIN_BITS
        )

    def _compute_gain(self, group: Subgroup) -> float:
        return compute_drift_evidence(group.inside, group.outside, self._event_weight, 0)

    def _rank_description(self, group: Subgroup) -> int:
        cells, column = self.residue.cells, self.residue.noise.visitor_column
        for term in group.pattern:
            axis = cells.axes[term.axis]
            is_visitor = isinstance(axis, ValueAxis) and (axis.is_host or (column and column.axis == term.axis))
            if is_visitor and isinstance(term, ValueTerm):
                return _ONE_VISITOR if len(term.codes) == 1 else _VISITOR_LIST
        return _BEHAVIOUR

    def _split(self, group: Subgroup) -> Subgroup:
        """If `group` is several actors that behave differently, return the largest."""
        residue, options = self.residue, []
        for index, axis in enumerate(residue.cells.axes):
            if not isinstance(axis, ValueAxis) or self._rank_description(group) == _ONE_VISITOR:
                continue
            codes, window, baseline = residue.build_contrast(group.reference).sum_by_axis(index, group.rows)
            codes = codes[group.reference.compute_excess(window, baseline) >= _LARGE_SHARE * group.excess]
            parts = [residue.select_group((ValueTerm(index, (code,)),)) for code in codes.tolist()]
            parts = sorted(filter(self._is_actor, parts), key=lambda part: -part.excess)
            if not parts:
                continue
            # A crowd is not split by its browsers: these describe it far worse than its common referrer does.
            gains = [float(group.reference.compute_gain(*part.inside)) for part in [group, *parts]]
            is_visitor = self._rank_description(parts[0]) == _ONE_VISITOR
            is_covered = len(parts) > 1 and sum(gains[1:]) >= (1 - _GAIN_TOLERANCE) * gains[0]
            if (is_visitor or is_covered) and self._differs_from_rest(parts[0], group):
                options.append(((is_visitor, len(parts), -sum(gains)), parts[0]))
        return min(options, key=lambda option: option[0])[1] if options else group

    def _differs_from_rest(self, part: Subgroup, group: Subgroup) -> bool:
        """Whether `part` has a value that the rest of the excess of `group` mostly lacks."""
        contrast = self.residue.build_contrast(group.reference)
        rest = group.rows[~np.isin(group.rows, part.rows, kind="table")]
        traits = (term for term in self.residue.find_traits(part) if isinstance(term, ValueTerm))
        shares = (compute_excess_share(contrast, rest, term) for term in traits)
        return contrast.sum_excess(rest) > 0 and any(share < 0.5 for share in shares)
