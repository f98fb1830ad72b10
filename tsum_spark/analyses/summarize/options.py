"""The options of `summarize`."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from tsum_spark.analyses.summarize.strategies import resolve_strategies
from tsum_spark.core.summarize.framework import BUILT_IN_STRATEGIES
from tsum_spark.dataset.options import SearchOptions
from tsum_spark.options import FlagSpec, split_items


class SummarizeOptions(SearchOptions):
    strategies: Annotated[tuple[Any, ...], FlagSpec("NAME", "repeats")] = Field(
        tuple(BUILT_IN_STRATEGIES),
        description=f"{', '.join(BUILT_IN_STRATEGIES)}, or an earlier result.json; "
        f"in Python also a list of patterns, or a "
        "function from a pandas sample to such a list. By default the three built-in ones compete",
    )
    suspect: Annotated[tuple[dict[str, Any], ...], FlagSpec("A=X,B=Y", "repeats")] = Field(
        (), description="patterns of your own, which compete with the strategies as one list"
    )
    outcome: Annotated[str | None, FlagSpec("COLUMN")] = Field(
        None, description="conversions, as counts, flags or times: a pattern with far fewer or more is an anomaly"
    )
    max_anomalies: Annotated[int, FlagSpec("N")] = Field(
        10, ge=0, description="the maximum number of anomalies; 0 skips their search"
    )
    sample_rows: Annotated[int | None, FlagSpec("N")] = Field(
        None,
        ge=1,
        description="rows that each search sees; by default 50,000 for patterns and 300,000 for anomalies",
    )

    @field_validator("strategies", mode="before")
    @classmethod
    def _parse_strategies(cls, value: Any) -> list[Any]:
        if value is None:
            return list(BUILT_IN_STRATEGIES)
        items = value if isinstance(value, list | tuple | set) else [value]
        strategies = [part for item in items for part in (split_items(item) if isinstance(item, str) else [item])]
        resolve_strategies(strategies)
        return strategies

    @field_validator("suspect", mode="before")
    @classmethod
    def _parse_suspects(cls, value: Any) -> list[Any]:
        items = value if isinstance(value, list | tuple) else [value]
        return [_parse_pattern(item) if isinstance(item, str) else item for item in items]


def _parse_pattern(text: str) -> dict[str, str | None]:
    conditions = [condition.partition("=") for condition in text.split(",")]
    if not all(separator for _, separator, _ in conditions):
        raise ValueError("a pattern is of the form COLUMN=VALUE,COLUMN=VALUE")
    return {column.strip(): value.strip() or None for column, _, value in conditions}
