"""The last pass: exact sums over the rows of any number of patterns, from one scan with a result of a bounded size."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray
from tsum_spark.spark.precomputed import select_sql
from tsum_spark.spark.session import collect_arrow
from tsum_spark.spark.sql import join_with_and

PatternFilters: TypeAlias = tuple[str, ...]  # a pattern: the `where` of each of its conditions

# Patterns whose every combination is counted: the groups can double with each.
MAX_COMBINED_PATTERNS = 16
_PATTERNS_PER_CHUNK = 12
_VIEW_SHIFT_BITS = 24
_BITS_PER_MASK = 63  # of a positive BIGINT
_TEXT_EQUALITY_REGEX = re.compile(r"\A(`[^`]+`) = '[^'\\]*'\Z")


@dataclass(frozen=True)
class MatchCombinations:
    """The table as a list of patterns sees it: one row for each set of them that some rows are counted under."""

    matches: BoolArray  # [row, pattern]
    sums: FloatArray  # [row, amount]
    complete: bool  # otherwise each row shows its first match alone, and only the list's own order can be costed

    def sum_by_first_match(self) -> FloatArray:
        """[pattern, amount] over the rows that match each pattern first, and then over the rest."""
        first_matches = np.column_stack([self.matches, np.ones(len(self.matches), bool)]).argmax(axis=1)
        return np.column_stack([np.bincount(first_matches, sums, self.matches.shape[1] + 1) for sums in self.sums.T])


@dataclass(frozen=True)
class PatternCounts:
    lists: list[MatchCombinations]
    matched: dict[PatternFilters, FloatArray]  # [amount] over all rows that match


def count_patterns(
    frame: DataFrame,
    lists: Sequence[Sequence[PatternFilters]],
    others: Iterable[PatternFilters] = (),
    amounts: Sequence[str] = ("1D",),
) -> PatternCounts:
    """Sum each amount, a DOUBLE in SQL, for ordered lists of patterns. Of `others`, only `matched` is counted."""
    combined = [patterns for patterns in lists if len(patterns) <= MAX_COMBINED_PATTERNS]
    combined_patterns = set(chain(*combined))
    uncombined = [pattern for pattern in dict.fromkeys(chain(*lists, others)) if pattern not in combined_patterns]
    chunks = [
        uncombined[start : start + _PATTERNS_PER_CHUNK] for start in range(0, len(uncombined), _PATTERNS_PER_CHUNK)
    ]
    views = [*lists, *chunks] or [[]]

    distinct_amounts = list(dict.fromkeys(amounts))
    groups = collect_arrow(_group_by_match_key(frame, views, distinct_amounts))
    view, key = np.divmod(groups["key"].to_numpy(), 1 << _VIEW_SHIFT_BITS)
    sums = np.column_stack([column.fill_null(0).to_numpy() for column in groups.columns[1:]])
    sums = sums[:, list(map(distinct_amounts.index, amounts))]
    combinations = [
        _decode_match_keys(len(patterns), key[view == index], sums[view == index])
        for index, patterns in enumerate(views)
    ]
    matched = {
        pattern: total
        for patterns, view_combinations in zip(views, combinations, strict=True)
        if view_combinations.complete
        for pattern, total in zip(patterns, view_combinations.matches.T @ view_combinations.sums, strict=True)
    }
    return PatternCounts(combinations[: len(lists)], matched)


def _group_by_match_key(
    frame: DataFrame, views: Sequence[Sequence[PatternFilters]], amounts: Sequence[str]
) -> DataFrame:
    """Group the rows by the bit mask of the conditions that hold, and give each group one key for each view."""
    tests = dict.fromkeys(where for pattern in chain(*views) for where in pattern)
    bits = {where: divmod(index, _BITS_PER_MASK) for index, where in enumerate(tests)}
    masks: dict[str, dict[str, str]] = defaultdict(lambda: defaultdict(str))
    for where, (mask, bit) in bits.items():
        # A column equals one text at most, so those tests share a CASE, which stops at its first match.
        case_key = _TEXT_EQUALITY_REGEX.sub(r"\1 =", where)
        masks[f"m{mask}"][case_key] += f"WHEN ({where}) THEN {1 << bit}L "
    summed = [f"a{index}" for index in range(len(amounts))]
    sums = [F.sum(name).alias(name) for name in summed]
    masked = select_sql(
        frame,
        *(
            " | ".join(map("CASE {}ELSE 0L END".format, cases.values())) + f" AS {name}"
            for name, cases in masks.items()
        ),
        *(f"{amount} AS {name}" for amount, name in zip(amounts, summed, strict=True)),
    )
    holds = {where: f"(m{mask} & {1 << bit}L) != 0" for where, (mask, bit) in bits.items()}
    keys = [
        f"{index << _VIEW_SHIFT_BITS}L | "
        f"{_build_match_key_sql([join_with_and(holds[where] for where in pattern) for pattern in patterns])}"
        for index, patterns in enumerate(views)
    ]
    groups = masked.groupBy(*masks).agg(*sums)
    return groups.selectExpr(f"explode_outer(array({', '.join(keys)})) AS key", *summed).groupBy("key").agg(*sums)


def _build_match_key_sql(tests: Sequence[str]) -> str:
    if len(tests) > MAX_COMBINED_PATTERNS:
        return f"CASE {' '.join(f'WHEN {test} THEN {index}' for index, test in enumerate(tests))} ELSE {len(tests)} END"
    return " | ".join(f"shiftleft(int({test}), {index})" for index, test in enumerate(tests)) or "0"


def _decode_match_keys(patterns: int, keys: IntArray, sums: FloatArray) -> MatchCombinations:
    order = np.argsort(keys)
    keys, positions = keys[order, None], np.arange(patterns)
    complete = patterns <= MAX_COMBINED_PATTERNS
    return MatchCombinations((keys >> positions) & 1 == 1 if complete else keys == positions, sums[order], complete)
