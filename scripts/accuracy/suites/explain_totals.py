"""Whether `explain` finds the large moves in a real ad server's export, and invents none in misleading logs."""

import pandas as pd
from harness import Figures, Run
from timing import get_shared_path

from tsum_spark import explain, read_table

MIN_MOVE_SHARE = 0.15
WEEK = pd.Timedelta(days=7)


def list_moved_weeks(table: pd.DataFrame, first_day: pd.Timestamp) -> list[pd.Timestamp]:
    """Return the start of each whole week in which an order's share of the impressions moved by `MIN_MOVE_SHARE`."""
    starts = first_day + (table["DATE"] - first_day) // WEEK * WEEK
    sums = table.groupby([starts, "ORDER_NAME"])["Impressions"].sum().unstack(fill_value=0)
    sums = sums.loc[first_day : table["DATE"].max() - WEEK + pd.Timedelta(days=1)]
    moves = sums.div(sums.sum(axis=1), axis=0).diff().abs().max(axis=1)
    return list(moves.index[moves >= MIN_MOVE_SHARE])


def measure_moved_weeks(run: Run) -> Figures:
    """Weeks start on Mondays, and again on Thursdays."""
    path = get_shared_path("data", "ad-server.csv.gz")
    table, frame = pd.read_csv(path, parse_dates=["DATE"]), read_table(run.spark, path).cache()
    starts = [start for day in ("2018-01-01", "2018-01-04") for start in list_moved_weeks(table, pd.Timestamp(day))]
    explained = []
    for start in run.select(starts, slice(0, 6, 2)):
        sides = {"window_time": (start, start + WEEK), "baseline_time": (start - WEEK, start)}
        result = explain(frame, weight="Impressions", **sides)
        explained.append(any(cause.material for cause in result.patterns))
        print(
            f"  week of {start:%Y-%m-%d}: {sum(cause.material for cause in result.patterns)} material causes",
            flush=True,
        )
    frame.unpersist()
    return {"explained_share": sum(explained) / len(explained), "weeks": len(explained)}


def measure_second_time_columns(run: Run) -> Figures:
    """Neither log has a cause: one has a second time column, and the other conversions that are still to come."""
    options = {"export": {"time": "install_time"}, "lag": {"time": "click_time", "numerator": "conversion_time"}}
    false_cause_count = 0
    for name, log_options in options.items():
        log = read_table(run.spark, get_shared_path("logs", "incidents", f"{name}.csv.gz"))
        false_cause_count += len(explain(log, window_time="2026-03-10..2026-03-11", **log_options).patterns)
    return {"false_causes": false_cause_count}


SUITES = {"moved-weeks": measure_moved_weeks, "second-time-columns": measure_second_time_columns}
