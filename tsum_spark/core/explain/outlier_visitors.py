"""Causes that are visitors themselves: one scanner, or a botnet whose hosts have no value in common."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tsum_spark.core.explain.hosts import is_sparse_prefix
from tsum_spark.core.explain.refinement import CountScorer
from tsum_spark.core.explain.residual import Residue, Subgroup
from tsum_spark.core.explain.traits import find_traits
from tsum_spark.core.search.axes import Conjunction, PrefixAxis, RangeTerm, Term, ValueTerm
from tsum_spark.core.search.fitting import add_best_term

MAX_VISITOR_SET_SIZE = 10_000

_MAX_SMALL_GROUP_SIZE = 8  # up to this many visitors are told apart by their traits, and must pass the test on rows


def find_outlier_patterns(residue: Residue) -> list[Conjunction]:
    """Name each group of visitors in `residue` whose change ordinary visitors do not explain."""
    if not (visitors := residue.visitors) or visitors.column.axis is None:
        return []
    patterns = []
    for codes in visitors.outlier_groups:
        named = codes[codes < visitors.column.named_size][:MAX_VISITOR_SET_SIZE].tolist()
        for members in _split_by_traits(residue, visitors.column.axis, named):
            group = residue.select_group((ValueTerm(visitors.column.axis, tuple(sorted(members))),))
            if len(members) > _MAX_SMALL_GROUP_SIZE or residue.compute_row_margin_bits(group) > 0:
                patterns.append(add_best_term(CountScorer(residue), group).pattern)
    return patterns


def may_be_outlier_fragment(residue: Residue, group: Subgroup) -> bool:
    """Whether `group` lists visitors, or has a prefix that its hosts fill so thinly that it may hold them by chance."""
    return any(_is_visitor_list(residue, group, term) for term in group.pattern)


def _is_visitor_list(residue: Residue, group: Subgroup, term: Term) -> bool:
    axis = residue.cells.axes[term.axis]
    if isinstance(term, RangeTerm) and isinstance(axis, PrefixAxis):
        return is_sparse_prefix(axis, term, len(np.unique(axis.codes[group.rows])))
    return residue.noise.visitor_column is not None and residue.noise.visitor_column.axis == term.axis


def _split_by_traits(residue: Residue, axis: int, codes: list[int]) -> Iterator[list[int]]:
    """Two scanners of similar size are separate causes, unless their rows have the same values."""
    if len(codes) > _MAX_SMALL_GROUP_SIZE:
        yield codes
        return
    codes_by_traits: dict[frozenset[Term], list[int]] = defaultdict(list)
    for code in codes:
        traits = find_traits(residue, residue.select_group((ValueTerm(axis, (code,)),)))
        codes_by_traits[frozenset(term for term in traits if isinstance(term, ValueTerm))].append(code)
    yield from codes_by_traits.values()
