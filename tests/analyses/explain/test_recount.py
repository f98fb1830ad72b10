"""Every number in an explanation's JSON is recomputed from plain SQL on seeded random traffic."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import concat_as_log, draw_addresses, draw_times, generate_clicks
from tsum_spark import explain
from tsum_spark.spark.session import to_spark_frame

MATERIALITY = 0.02
BASELINE_DAYS = 2
Z_95 = 1.959964


def generate_sides(seed):
    """Overlapping rises and a drop, of random sizes. Each has a trait that its ordinary rows lack."""
    rng = np.random.default_rng(seed)
    subnet, burst, ring, drop = rng.integers(500, 900, 4)
    window = concat_as_log(
        generate_clicks(rng, 3000),
        generate_clicks(
            rng, subnet, ip=draw_addresses(rng, f"10.{rng.integers(256)}.48.0/20", subnet), device=1, slot=3, os=2
        ),
        generate_clicks(rng, burst, site=rng.integers(2), at=draw_times(rng, "2026-03-10 03:00", 120, burst)),
        generate_clicks(rng, ring // 2, site=rng.choice([40, 50, 60], ring // 2), os=3),
    )
    baseline = concat_as_log(
        generate_clicks(rng, 3000, day=-1),
        generate_clicks(rng, 3000, day=-2),
        generate_clicks(rng, drop, day=-1, region=39, slot=4, os=7),
    )
    return [
        side.assign(cost=rng.uniform(0.5, 1.5, len(side)), installs=rng.poisson(0.1, len(side)))
        for side in (window, baseline)
    ]


def sum_by_first_match(table, wheres, amounts):
    """A row of sums for each of `wheres`, then one for the rows that match none."""
    cases = " ".join(f"WHEN {where} THEN {index}" for index, where in enumerate(wheres))
    sums = ", ".join(f"double(sum({sql})) AS `{name}`" for name, sql in amounts.items())
    frame = to_spark_frame(table)
    frame.createOrReplaceTempView("recounted")
    query = f"SELECT CASE {cases} ELSE {len(wheres)} END AS first_match, {sums} FROM recounted GROUP BY 1"
    rows = pd.DataFrame(row.asDict() for row in frame.sparkSession.sql(query).collect())
    return rows.set_index("first_match").reindex(range(len(wheres) + 1)).fillna(0)


def collect_numbers(node, path=()):
    """Each number in a JSON document by its path, apart from the values in conditions."""
    if isinstance(node, dict | list):
        children = node.items() if isinstance(node, dict) else enumerate(node)
        nested = (collect_numbers(child, (*path, key)) for key, child in children if key != "value")
        return {key: number for numbers in nested for key, number in numbers.items()}
    return {path: float(node)} if isinstance(node, int | float) else {}


def compute_outcome(observed, ordinary, exposure):
    """Wilson's interval for the cause's share of the conversions, as a ratio of rates."""
    count = observed + ordinary
    share = observed / count
    margin = Z_95 * math.sqrt(share * (1 - share) / count + Z_95**2 / (4 * count**2))
    low, high = ((share + Z_95**2 / (2 * count) + sign * margin) / (1 + Z_95**2 / count) for sign in (-1, 1))
    low, high = (bound / (1 - bound) / exposure for bound in (low, high))
    return {"observed": observed, "expected": ordinary * exposure, "low": low, "high": high}


def recount_document(document, window, baseline, weight):
    """The figures of `document`, from nothing but its SQL predicates and the two tables."""
    listed = document["patterns"]
    patterns = listed + document["other_patterns"]
    predicates = [pattern["where"] for pattern in listed] + [
        trait["where"] for pattern in listed for trait in pattern["traits"]
    ]
    amounts = {"rows": weight, "installs": "installs"}
    amounts |= {f"p{predicates.index(where)}": f"IF({where}, {weight}, 0)" for where in predicates}
    now = sum_by_first_match(window, [pattern["where"] for pattern in patterns], amounts)
    before = sum_by_first_match(baseline, [pattern["baseline_where"] for pattern in patterns], amounts)
    ordinary = now.iloc[-1]
    growth = ordinary["rows"] / before["rows"].iloc[-1]
    excess = (now["rows"] - growth * before["rows"]).iloc[:-1]
    changes = now["rows"] - before["rows"] / BASELINE_DAYS

    def recount_pattern(index):
        counts = {"rows": now["rows"][index], "baseline_rows": before["rows"][index]}
        return counts | {"excess": excess[index], "contribution": changes[index]}

    def recount_cause(index, cause):
        side = (now if excess[index] > 0 else before).iloc[index]
        trait_rows = [side[f"p{predicates.index(trait['where'])}"] for trait in cause["traits"]]
        rows, baseline_rows = now["rows"][index], before["rows"][index]
        exposure = rows / ordinary["rows"]
        return recount_pattern(index) | {
            "matched_rows": now[f"p{index}"].sum(),
            "expected": growth * baseline_rows,
            "lift": rows / (growth * (baseline_rows or before["rows"].sum() / len(baseline) / 2)),
            "share": excess[index] / excess[excess * excess[index] > 0].sum(),
            "material": bool(abs(excess[index]) >= MATERIALITY * now["rows"].sum()),
            "traits": [{"rows": count, "share": count / side["rows"]} for count in trait_rows],
            "outcome": compute_outcome(now["installs"][index], ordinary["installs"], exposure) if rows else None,
        }

    others = excess.iloc[len(listed) :]
    opposite = int((others < 0).sum()) if document["direction"] == "up" else 0
    return {
        "rows": now["rows"].sum(),
        "baseline_rows": before["rows"].sum(),
        "growth": growth,
        "patterns": [recount_cause(index, cause) for index, cause in enumerate(listed)],
        "other_patterns": [recount_pattern(index) for index in others.index],
        "rest": {
            "rows": now["rows"][len(listed) :].sum(),
            "baseline_rows": before["rows"][len(listed) :].sum(),
            "contribution": changes[len(listed) :].sum(),
        },
        "metric": {
            "window": now["rows"].sum(),
            "baseline": before["rows"].sum() / BASELINE_DAYS,
            "change": changes.sum(),
        },
        "unlisted": len(others) - opposite,
        "opposite": opposite,
    }


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (1, {"direction": "both"}),
        (2, {"max_patterns": 2, "weight": "cost"}),
        (3, {"sample_rows": 2500, "direction": "both"}),
    ],
    ids=["whole", "whole-weighted-truncated", "sampled"],
)
def test_every_number_in_the_json_equals_its_recount_in_sql(spark, seed, options):
    window, baseline = generate_sides(seed)
    exclude = [] if "weight" in options else ["cost"]
    document = json.loads(explain(window, baseline, outcome="installs", exclude=exclude, **options).to_json())
    assert len(document["patterns"]) >= 2
    assert any(cause["traits"] for cause in document["patterns"])

    expected = recount_document(document, window, baseline, options.get("weight", "1"))
    expected |= {"format": 1, "skipped_rows": 0, "materiality": MATERIALITY, "baseline_length": BASELINE_DAYS}
    expected["sampled"] = "sample_rows" in options
    del document["hierarchies"], document["movers"]  # test_movers.py recounts the movers
    # The keys are compared too, so a new number in the JSON fails here until it is recounted.
    assert collect_numbers(document) == pytest.approx(collect_numbers(expected), rel=1e-7, abs=1e-9)
