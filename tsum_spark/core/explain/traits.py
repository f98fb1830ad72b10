"""Entry point of the ratio search."""

from tsum_spark.core.explain.residual import Residue

find_traits = Residue.find_traits
