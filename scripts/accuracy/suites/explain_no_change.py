"""Checks that need no label: two samples of the same traffic differ by chance alone, so `explain` finds no cause."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import Figures, Run
from timing import get_shared_path, import_yardstick

from tsum_spark import explain, read_table

BASELINE_MULTIPLES = (1, 40)
GATE_LOGS = ("wordpress-behind-cdn", "photo-blog")


def count_causes(case: str, window: pd.DataFrame, baseline: pd.DataFrame) -> int:
    causes = explain(window, baseline).patterns
    for cause in causes:
        print(f"  {case}: {cause.where[:200]}", flush=True)
    return len(causes)


def measure_independent_draws(run: Run) -> Figures:
    generate_clicks, cause_count = import_yardstick("spikes").synthetic_clicks, 0
    sizes = [(8_000, 300_000), (8_000, 300_000), (300_000, 8_000), (1_000, 300_000)]
    for index, (window_rows, baseline_rows) in run.select(list(enumerate(sizes)), slice(1, 3)):
        rng = np.random.default_rng([run.seed, index])
        window = generate_clicks(rng, window_rows, "2026-03-10")
        baseline = generate_clicks(rng, baseline_rows, "2026-03-09")
        cause_count += count_causes(f"{window_rows} against {baseline_rows}", window, baseline)
    return {"causes": cause_count}


def load_real_tables(run: Run) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "talkingdata", pd.read_csv(get_shared_path("data", "talkingdata.csv"), parse_dates=["click_time"])
    yield "adult", pd.read_csv(get_shared_path("data", "adult.data"), header=None, skipinitialspace=True)
    for path in sorted(get_shared_path("data", "real-logs").iterdir()):
        if (name := path.name.partition(".")[0]) in GATE_LOGS or run.is_full:
            yield name, read_table(run.spark, path).toPandas()


def measure_random_splits(run: Run) -> Figures:
    rng, cause_count, split_count = np.random.default_rng(run.seed), 0, 0
    for name, table in load_real_tables(run):
        for multiple in BASELINE_MULTIPLES:
            is_in_window = rng.random(len(table)) < 1 / (1 + multiple)
            cause_count += count_causes(f"{name}, 1:{multiple}", table[is_in_window], table[~is_in_window])
            split_count += 1
    return {"causes": cause_count, "splits": split_count}


SUITES = {"independent-draws": measure_independent_draws, "random-splits": measure_random_splits}
