"""The options of `generalize`, and of the functions that return its relations."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.options import FlagSpec

BUILT_IN_MEASURES = ("variance", "dependence")


class RelationOptions(DatasetOptions):
    max_states: Annotated[int, FlagSpec("N")] = Field(250_000, ge=1, description="refuse a job with more states")
    max_tuples: Annotated[int, FlagSpec("N")] = Field(
        4_000_000, ge=1, description="the most tuples that a task holds; larger states go to Spark's groupBy"
    )
    workers: Annotated[int | None, FlagSpec("N")] = Field(
        None, ge=1, description="how many cores to divide the states for, 1 being the driver; by default all that help"
    )


class GeneralizeOptions(RelationOptions):
    measure: Annotated[Any, FlagSpec("NAME")] = Field(
        "variance",
        description="what the states are ranked by: variance or dependence; in Python also a function from a "
        "relation's counts, largest first, to a score",
    )
    top: Annotated[int, FlagSpec("N")] = Field(5, ge=1, description="how many relations to show by each measure")
    best_per_path: bool = Field(False, description="rank only the best state of each combination of paths")

    @field_validator("measure")
    @classmethod
    def _check_measure(cls, measure: Any) -> Any:
        if not callable(measure) and measure not in BUILT_IN_MEASURES:
            raise ValueError(f"there is no measure {measure!r}. Use variance or dependence, or in Python a function")
        return measure
