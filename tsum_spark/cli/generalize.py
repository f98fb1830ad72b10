"""The `generalize` job."""

from dataclasses import replace
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field, model_validator
from pyspark.sql import SparkSession
from typing_extensions import Self

from tsum_spark.analyses.generalize.options import GeneralizeOptions
from tsum_spark.analyses.generalize.pipeline import run_generalize
from tsum_spark.analyses.generalize.relations import build_relations
from tsum_spark.analyses.generalize.view import sort_rankings
from tsum_spark.cli.inputs import open_input
from tsum_spark.cli.options import OutputOptions, SelectionOptions
from tsum_spark.cli.outputs import emit_result
from tsum_spark.options import FlagSpec
from tsum_spark.progress import log_step
from tsum_spark.readers import storage
from tsum_spark.readers.path_overlap import check_no_path_overlap
from tsum_spark.results.generalization import Generalization

RELATIONS_DIRECTORY = "relations"


class GeneralizeArguments(OutputOptions, GeneralizeOptions, SelectionOptions):
    """Which roll-ups of these columns are worth a look? Uses the columns of --hierarchy and --columns, or else all."""

    usual_options = ("columns", "hierarchies", "out", "within", "without", "where", "weight")

    write: Annotated[Literal["top", "all"] | None, FlagSpec("top|all")] = Field(
        None, description="write the relations that are shown, or all that are ranked, as Parquet in DIR/relations"
    )

    @model_validator(mode="after")
    def _check_write_has_out(self) -> Self:
        if self.write and not self.out:
            raise ValueError("--write needs --out DIR")
        return self


def run(options: GeneralizeArguments, spark: SparkSession) -> int:
    with open_input(spark, options) as opened:
        directory = storage.join_path(options.out, RELATIONS_DIRECTORY) if options.out and options.write else None
        if directory:
            check_no_path_overlap(directory, options.inputs, opened.frame)
        result = run_generalize(opened.frame, options)
        if directory:
            states = result.states if options.write == "all" else _select_displayed_states(result)
            relations = build_relations(opened.frame, states, options)
            log_step(f"Writing {len(states):,} relations to {directory}")
            relations.write.parquet(storage.to_spark_uri(directory), mode="overwrite")
        emit_result(result, options, opened)
    return 0


def _select_displayed_states(result: Generalization) -> pd.DataFrame:
    """Return the displayed states in display order, or the first ranked state if none is displayed."""
    states = [relation.state for ranking in sort_rankings(result) for relation in ranking.relations]
    return replace(result, ranking=tuple(dict.fromkeys(states or result.ranking[:1]))).states
