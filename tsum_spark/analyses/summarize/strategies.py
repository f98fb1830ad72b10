"""The strategies that a caller names, writes or lists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from tsum_spark.analyses.summarize.sampling import LevelSample
from tsum_spark.analyses.summarize.term_mapping import TermDictionary
from tsum_spark.core.summarize.costs import CostModel, TermIds
from tsum_spark.core.summarize.framework import BUILT_IN_STRATEGIES, Strategy
from tsum_spark.core.summarize.marshalling import Coverage, PatternList, evaluate_pattern_list
from tsum_spark.core.summarize.table import TermTable
from tsum_spark.dataset.aggregations.pattern_counts import MAX_COMBINED_PATTERNS
from tsum_spark.errors import InputError
from tsum_spark.readers.saved_results import load
from tsum_spark.results import pattern as stated
from tsum_spark.results.condition import Condition

WEIGHT_COLUMN = "_weight"


@dataclass(frozen=True)
class CustomStrategy:
    """A caller's patterns, or a function from the sample to them."""

    name: str
    source: Sequence[Any] | Callable[[pd.DataFrame], Iterable[Any]]


def resolve_strategies(items: Sequence[Any]) -> list[Strategy | CustomStrategy]:
    patterns = [item for item in items if isinstance(item, Mapping | stated.Pattern)]
    items = [item for item in items if not isinstance(item, Mapping | stated.Pattern)] + (
        [patterns] if patterns else []
    )
    if not items:
        raise InputError(f"No strategy is given. The built-in ones are {', '.join(BUILT_IN_STRATEGIES)}.")
    chosen: dict[str, Strategy | CustomStrategy] = {}
    for strategy in map(_resolve_strategy, items):
        if isinstance(strategy, CustomStrategy) and strategy.name in (*chosen, *BUILT_IN_STRATEGIES):
            strategy = CustomStrategy(f"{strategy.name} {len(chosen) + 1}", strategy.source)
        chosen[strategy.name] = strategy
    return list(chosen.values())


def _resolve_strategy(item: Any) -> Strategy | CustomStrategy:
    if isinstance(item, str) and (name := item.lower().replace("_", "-")) in BUILT_IN_STRATEGIES:
        return BUILT_IN_STRATEGIES[name]
    if isinstance(item, str) and item.endswith(".json"):
        item = load(item)
    if isinstance(item, stated.PatternResult):
        return CustomStrategy("earlier result", item.patterns)
    if isinstance(item, list | tuple):
        return CustomStrategy("given patterns", item)
    if callable(item):
        return CustomStrategy(getattr(item, "__name__", type(item).__name__).strip("<>"), item)
    raise InputError(
        f"There is no strategy {item!r}. Give {', '.join(BUILT_IN_STRATEGIES)}, "
        f"an earlier result.json, or a list of patterns."
    )


@dataclass(frozen=True)
class _GivenStrategy(Strategy):
    """A short list is pruned only by its exact counts: the sample may have too few rows to show a pattern's saving."""

    max_patterns: int | None = None

    def order_patterns(
        self, patterns: Sequence[TermIds], table: Coverage, costs: CostModel, max_patterns: int | None
    ) -> PatternList:
        distinct_patterns = list(dict.fromkeys(patterns))
        if isinstance(table, TermTable) and not table.is_complete and len(distinct_patterns) <= MAX_COMBINED_PATTERNS:
            return evaluate_pattern_list(distinct_patterns, table, costs)
        return super().order_patterns(patterns, table, costs, max_patterns or self.max_patterns)


def bind_strategy(
    strategy: CustomStrategy, dictionary: TermDictionary, max_patterns: int | None, warnings: list[str]
) -> Strategy:
    """Encode a caller's patterns as terms. Running the strategy appends to `warnings` if some have no term."""

    def propose_patterns(table: TermTable, *_: object) -> list[TermIds]:
        given = strategy.source(_to_pandas(dictionary.sampled)) if callable(strategy.source) else strategy.source
        patterns = [_encode_pattern(pattern, dictionary) for pattern in given]
        if absent_count := patterns.count(None):
            source = "sample" if callable(strategy.source) and not table.is_complete else "table"
            warnings.append(
                f"{strategy.name}: no row of the {source} has the values of {absent_count} of its patterns."
            )
        return [pattern for pattern in patterns if pattern]

    return _GivenStrategy(strategy.name, propose_patterns, max_patterns=max_patterns)


def _to_pandas(sampled: LevelSample) -> pd.DataFrame:
    sample = sampled.sample
    columns = {
        graph.attribute.name: sample.values[index].take(sample.codes[:, index]).to_pandas(integer_object_nulls=True)
        for graph, index in zip(sampled.dataset.graphs, sampled.raw_indexes, strict=True)
    }
    return pd.DataFrame({**columns, WEIGHT_COLUMN: sample.weights})


def _encode_pattern(given: Any, dictionary: TermDictionary) -> TermIds | None:
    matches = [dictionary.find_term(*condition) for condition in parse_conditions(given)]
    terms = sorted(term for term in matches if term is not None)
    if len(set(dictionary.table.column[terms])) < len(terms):
        raise InputError(f"A pattern has at most one condition on a column, unlike {given!r}.")
    return tuple(terms) if len(terms) == len(matches) else None


def parse_conditions(pattern: Any) -> list[tuple[str, object, str | None]]:
    """Column, value and level, from `{column: value}` or from a pattern of a result or its JSON."""
    if isinstance(pattern, stated.Pattern):
        pattern = asdict(pattern)
    if not isinstance(pattern, Mapping):
        raise InputError(f"A pattern maps columns to values, as in {{'os': 'android'}}, unlike {pattern!r}.")
    if not isinstance(pattern.get("conditions"), list | tuple):
        return [(column, _to_python_value(value), None) for column, value in pattern.items()]
    conditions = [Condition(**condition) for condition in pattern["conditions"]]
    if sets := [condition.column for condition in conditions if condition.op == "in"]:
        raise InputError(f"A summary's pattern has one value or group for a column, and not a set, as for {sets[0]!r}.")
    return [(condition.column, condition.value, condition.level) for condition in conditions]


def _to_python_value(value: Any) -> object:
    """A cell of the pandas sample, as the table has it."""
    if pd.isna(value) is True:
        return None
    return value.item() if hasattr(value, "item") else value
