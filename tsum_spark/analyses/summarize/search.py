"""Searching the sample for each strategy's shortlist of patterns, and for the terms that are reported beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tsum_spark.analyses.summarize.options import SummarizeOptions
from tsum_spark.analyses.summarize.sampling import LevelSample
from tsum_spark.analyses.summarize.strategies import CustomStrategy, bind_strategy, resolve_strategies
from tsum_spark.analyses.summarize.suspects import add_suspected_values
from tsum_spark.analyses.summarize.term_mapping import TermDictionary
from tsum_spark.core.summarize.framework import Strategy, run_strategies
from tsum_spark.core.summarize.hot_spots import find_hot_spots
from tsum_spark.core.summarize.marshalling import PatternList
from tsum_spark.core.summarize.structure import find_trait_terms
from tsum_spark.progress import log_step


@dataclass(frozen=True)
class PatternSearch:
    dictionary: TermDictionary  # of the sample without identifiers, and with the suspected values
    shortlists: Mapping[Strategy, PatternList]
    traits: Sequence[int]
    hot_spots: Sequence[int]
    warnings: Sequence[str]


def search_patterns(sampled: LevelSample, options: SummarizeOptions) -> PatternSearch:
    log_step("Searching for patterns")
    if options.columns is None:
        sampled = sampled.drop_identifiers()
    chosen = resolve_strategies([*options.strategies, *options.suspect])
    dictionary = TermDictionary(add_suspected_values(sampled, chosen))
    terms, warnings = dictionary.table, list[str]()
    strategies = [
        bind_strategy(strategy, dictionary, options.max_patterns, warnings)
        if isinstance(strategy, CustomStrategy)
        else strategy
        for strategy in chosen
    ]
    shortlists = run_strategies(strategies, terms, options.max_patterns, options.seed)
    return PatternSearch(dictionary, shortlists, find_trait_terms(terms), find_hot_spots(terms), warnings)
