"""Kept until the pipeline stops calling it: the search itself finds a dominant segment."""

from tsum_spark.core.explain.search import SearchResult


def add_dominant_segment(result: SearchResult) -> SearchResult:
    return result
