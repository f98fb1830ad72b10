"""Bits that `summarize`'s ten common patterns save on public tables, under the paper's formula."""

import pandas as pd
from harness import Figures, Run
from timing import get_shared_path

from tsum_spark import summarize


def load_tables() -> dict[str, pd.DataFrame]:
    adult = pd.read_csv(get_shared_path("data", "adult.data"), header=None, skipinitialspace=True)
    adult[0] = adult[0] // 10 * 10
    people = adult[[0, 1, 3, 5, 6, 8, 9]]
    clicks = pd.read_csv(get_shared_path("data", "talkingdata.csv"), parse_dates=["click_time"])
    return {
        "adult_high_income": people[adult[14] == ">50K"],
        "mushroom": pd.read_csv(get_shared_path("data", "agaricus-lepiota.data"), header=None),
        "adult_low_income": people[adult[14] == "<=50K"],
        "talkingdata": clicks[["ip", "app", "device", "os", "channel"]].assign(hour=clicks.click_time.dt.hour),
    }


def measure_bits_saved(run: Run) -> Figures:
    figures = {}
    for name, table in run.select(list(load_tables().items()), slice(2)):
        summary = summarize(table, auto_hierarchies=False)
        local_expansion, _, refine = (summary.bits.raw - strategy.total_bits for strategy in summary.strategies)
        figures |= {name: refine, f"{name}_local_expansion": local_expansion}
    return figures


SUITES = {"bits-saved": measure_bits_saved}
