"""How well `explain` names the causes of a change in a count or a sum."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Figures, Run, Tally, read_planted_predicates
from timing import get_shared_path, import_yardstick

from tsum_spark import explain
from tsum_spark.results.explanation import Cause
from tsum_spark.spark.session import to_spark_frame

PLANTED_SHARE = 0.03
PLANTED_CASE_COUNT = 10


def measure_cases(run: Run, cases: Sequence[Path]) -> Figures:
    tally = Tally()
    for case in cases:
        window, baseline = run.read_parquet(case / "window"), run.read_parquet(case / "baseline")
        reported = [cause.where for cause in explain(window, baseline).patterns]
        tally.add_predicates(case.name, window, read_planted_predicates(case), reported)
    return tally.get_figures()


def measure_hard_spikes(run: Run) -> Figures:
    # Cases 0 and 3 have no attack and five attacks.
    return measure_cases(run, run.select(run.generate_cases("hard_spikes.py", gate_count=4), slice(0, None, 3)))


def measure_plain_spikes(run: Run) -> Figures:
    # Cases 4 and 5 have three attacks each, in generated and in real clicks.
    return measure_cases(run, run.select(run.generate_cases("spikes.py", "suite", gate_count=6), slice(4, None)))


def measure_talkingdata(run: Run) -> Figures:
    """Real drift: 8 November against 7 November, with one cause planted at a time, which must be in the first three."""
    spikes, rng = import_yardstick("spikes"), np.random.default_rng(run.seed)
    columns = ["click_time", "ip", "app", "device", "os", "channel"]
    clicks = pd.read_csv(get_shared_path("data", "talkingdata.csv"), usecols=columns, parse_dates=["click_time"])
    baseline, window = (clicks[clicks["click_time"].dt.day == day].reset_index(drop=True) for day in (7, 8))
    indexes, found_count = run.select(range(PLANTED_CASE_COUNT), slice(2, 4)), 0
    for index in indexes:
        shape = spikes.TALKINGDATA_SHAPES[index % len(spikes.TALKINGDATA_SHAPES)]
        cause = spikes.pick_cause(rng, window, shape, PLANTED_SHARE)
        attacked = to_spark_frame(spikes.plant(rng, window, [cause], [PLANTED_SHARE]))
        leading = [pattern.where for pattern in explain(attacked, baseline).patterns[:3]]
        found_count += import_yardstick("score").causes_found(attacked, [spikes.predicate(cause, window)], leading)
    return {"found": found_count, "expected": len(indexes)}


def measure_squeeze(run: Run) -> Figures:
    directory, tally = get_shared_path("data", "squeeze-b0"), Tally()
    for name, causes in run.select(list(json.loads((directory / "truth.json").read_text()).items()), slice(4, None, 9)):
        table = run.read_parquet(directory / f"{name}.parquet")
        result = explain(table, table, weight="real", baseline_weight="predict", direction="down")
        reported = {element for cause in result.patterns for element in list_elements(cause)}
        tally.add(name, len(reported & set(causes)), len(causes), len(reported))
    return tally.get_figures()


def list_elements(cause: Cause) -> list[str]:
    """With each set of values expanded, in the form a=a1&b=b2."""
    choices = [
        [f"{condition.column}={value}" for value in (condition.value if condition.op == "in" else [condition.value])]
        for condition in cause.conditions
    ]
    return ["&".join(parts) for parts in product(*choices)]


SUITES = {
    "hard-spikes": measure_hard_spikes,
    "plain-spikes": measure_plain_spikes,
    "talkingdata-planted": measure_talkingdata,
    "squeeze": measure_squeeze,
}
