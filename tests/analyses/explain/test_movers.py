"""On seeded random tables, each figure of a mover recounts in plain SQL, and the headline agrees with the table."""

import re

import numpy as np
import pandas as pd
import pytest

from tsum_spark import explain
from tsum_spark.analyses.explain.headline import format_headline
from tsum_spark.spark.session import to_spark_frame

COLUMNS = ("country", "os", "site")
BASELINE_DAYS = 2


def generate_side(rng, row_count, days, drift):
    def draw_values(values):
        shares = rng.lognormal(0, drift, len(values)) / np.arange(1, len(values) + 1)
        return rng.choice(np.array(values, object), row_count, p=shares / shares.sum())

    return pd.DataFrame(
        {
            "day": rng.choice(pd.to_datetime(days), row_count),
            "country": draw_values(["US", "DE", None, "it's"]),
            "os": draw_values(list(range(12))).astype(int),
            "site": draw_values([f"site{index}" for index in range(30)]),
            "revenue": rng.uniform(-1, 9, row_count).round(2),
            "clicks": rng.poisson(0.3, row_count),
            "cost": rng.uniform(0.5, 1.5, row_count).round(2),
        }
    )


def recount_values(spark, side, amount, size):
    to_spark_frame(side).createOrReplaceTempView("side")
    query = " UNION ALL ".join(
        f"SELECT '{name}', string({name}), double(sum({amount})), double(sum({size})), sum(cost) FROM side GROUP BY 2"
        for name in COLUMNS
    )
    return {(column, value): sums for column, value, *sums in spark.sql(query).collect()}


@pytest.mark.parametrize(
    ("seed", "drift", "options", "amount", "size"),
    [
        (1, 0.0, {}, "1", "1"),
        (2, 0.3, {"sample_rows": 3000}, "1", "1"),
        (3, 0.3, {"weight": "revenue"}, "revenue", "abs(revenue)"),
        (4, 0.3, {"numerator": "clicks", "cost": "cost"}, "clicks", "1"),
    ],
    ids=["quiet-count", "sampled-count", "signed-sum", "ratio-with-cost"],
)
def test_each_figure_of_a_mover_recounts_and_bears_out_the_headline(spark, seed, drift, options, amount, size):
    rng = np.random.default_rng(seed)
    window = generate_side(rng, 15_000, ["2026-03-10"], drift)
    baseline = generate_side(rng, 20_000, ["2026-03-08", "2026-03-09"], drift)
    result = explain(window, baseline, columns=["day", *COLUMNS], **options)

    now, before = (recount_values(spark, side, amount, size) for side in (window, baseline))
    (total, total_size, _), (old_total, old_total_size, _) = (
        np.sum(list(sums.values()), axis=0) / len(COLUMNS) for sums in (now, before)
    )
    expected = {}
    for key in now.keys() | before.keys():
        (new, new_size, cost), (old, old_size, old_cost) = (sums.get(key, (0, 0, 0)) for sums in (now, before))
        share, old_share = new_size / total_size, old_size / old_total_size
        figures = {"window": new, "baseline": old, "contribution": new - old / BASELINE_DAYS}
        figures["deviation"] = new - old * total_size / old_total_size
        if "numerator" in options:
            rate, old_rate = total / total_size, old_total / old_total_size
            contribution = share * (new / new_size - old_rate) - old_share * (old / old_size - old_rate)
            figures = {"window": new / new_size, "baseline": old / old_size, "contribution": contribution}
            figures |= {
                "deviation": contribution - share * (rate - old_rate),
                "numerator": new,
                "denominator": new_size,
            }
            figures |= {"cost": cost, "baseline_cost": old_cost}
        expected[key] = {"share": share, "baseline_share": old_share} | figures

    keys = [(mover.column, None if mover.value is None else str(mover.value)) for mover in result.movers]
    assert [sum(key[0] == column for key in keys) for column in COLUMNS] == [4, 5, 5]
    for key, mover in zip(keys, result.movers, strict=True):
        assert {name: getattr(mover, name) for name in expected[key]} == pytest.approx(expected[key], rel=1e-7)
        assert (mover.cost is None) == ("cost" not in options)
    assert keys[0] == max(expected, key=lambda key: abs(expected[key]["deviation"]))

    max_move = max(abs(figures["share"] - figures["baseline_share"]) for figures in expected.values())
    if "numerator" in options:
        max_move = abs(expected[keys[0]]["deviation"]) / max(rate, old_rate)
    assert bool(re.search("mix did not|no value", format_headline(result))) == (max_move < 0.02)
