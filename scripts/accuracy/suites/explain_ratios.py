"""How well `explain` names the causes of a change in a ratio."""

import json
from itertools import product

import pandas as pd
from harness import Figures, Run, Tally
from rate_changes import SCENARIOS, generate_case
from timing import get_shared_path

from tsum_spark import explain
from tsum_spark.results.explanation import Cause
from tsum_spark.spark.session import to_spark_frame

Element = frozenset[tuple[str, str]]


def measure_robustspot(run: Run) -> Figures:
    """Score the first pattern by exact match. The baseline is the minutes before the labelled one."""
    directory, tally = get_shared_path("data", "robustspot"), Tally()
    for name, truth in run.select(list(json.loads((directory / "truth.json").read_text()).items()), slice(0, None, 6)):
        table = pd.read_parquet(directory / f"{name}.parquet")
        window, baseline = table[table["minute"] == truth["minute"]], table[table["minute"] < truth["minute"]]
        result = explain(window, baseline, numerator="stalled", denominator="viewers")
        reported = expand_value_sets(result.patterns[0]) if result.patterns else set()
        labelled = {frozenset(cause.items()) for cause in truth["causes"]}
        tally.add(f"incident {name}", len(reported & labelled), len(labelled), len(reported))
    return tally.get_figures()


def expand_value_sets(cause: Cause) -> set[Element]:
    choices = [
        [(condition.column, str(value)) for value in (condition.value if condition.op == "in" else [condition.value])]
        for condition in cause.conditions
    ]
    return set(map(frozenset, product(*choices)))


def measure_rate_changes(run: Run) -> Figures:
    """Score every reported pattern, in both directions, by the rows that it selects."""
    tally = Tally()
    for scenario in run.select(SCENARIOS, slice(2, None, 6)):
        case = generate_case(scenario, run.seed)
        window = to_spark_frame(case.window)
        reported = [cause.where for cause in explain(window, case.baseline, **case.options).patterns]
        tally.add_predicates(scenario, window, [change.where for change in case.changes], reported)
    return tally.get_figures()


SUITES = {"robustspot": measure_robustspot, "rate-changes": measure_rate_changes}
