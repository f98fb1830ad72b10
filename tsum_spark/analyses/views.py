"""The view of any result, built by the job that made it."""

from tsum_spark.analyses.explain.view import build_explanation_view
from tsum_spark.analyses.generalize.view import build_generalization_view
from tsum_spark.analyses.summarize.view import build_summary_view
from tsum_spark.analyses.watch.view import build_period_view
from tsum_spark.report.view import View
from tsum_spark.results.base import Result
from tsum_spark.results.explanation import Explanation
from tsum_spark.results.generalization import Generalization
from tsum_spark.results.period import Period
from tsum_spark.results.summary import Summary


def build_view(result: Result) -> View:
    match result:
        case Period():
            return build_period_view(result)
        case Explanation():
            return build_explanation_view(result)
        case Summary():
            return build_summary_view(result)
    assert isinstance(result, Generalization)
    return build_generalization_view(result)
