"""Entry point of the ratio search."""

from tsum_spark.core.arrays import IntArray
from tsum_spark.core.explain.residual import Residue
from tsum_spark.core.search import terms
from tsum_spark.core.search.axes import Term
from tsum_spark.core.search.contrast import ReferenceRate
from tsum_spark.core.search.value_sets import MAX_VALUE_SET_SIZE as MAX_VALUE_SET_SIZE


def find_best_terms(
    residue: Residue, index: int, context: IntArray, focus: IntArray, reference: ReferenceRate
) -> list[Term]:
    return terms.find_best_terms(residue.build_contrast(reference), index, context, focus)
