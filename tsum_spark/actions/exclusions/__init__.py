"""Exclusion lists: `suspects` finds the sources with evidence against them, and `gate` decides what may be listed."""

from tsum_spark.actions.exclusions.comparison import TrafficSources
from tsum_spark.actions.exclusions.pipeline import build_empty_exclusion_lists, build_exclusion_lists

__all__ = ["TrafficSources", "build_empty_exclusion_lists", "build_exclusion_lists"]
