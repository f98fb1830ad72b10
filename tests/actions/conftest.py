"""A small log with two planted attacks, and the explanation that their definitions give."""

from types import SimpleNamespace

import pandas as pd
import pytest

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks
from tsum_spark.results.condition import Condition, compute_pattern_id
from tsum_spark.results.explanation import Cause, Explanation, ExplanationRemainder
from tsum_spark.results.pattern import ColumnType
from tsum_spark.spark.session import to_spark_frame
from tsum_spark.spark.sql import build_equals_sql

HOSTILE = "<script>document.title='run'</script><img src=//example.invalid/x>\x1b[2J'\"${x}\\"


def build_cause(window, baseline, where, matches, **values):
    conditions = tuple(Condition(name, name, "=", value) for name, value in sorted(values.items()))
    rows, before = int(matches(window).sum()), int(matches(baseline).sum())
    return Cause(
        id=compute_pattern_id(conditions),
        conditions=conditions,
        where=where,
        baseline_where=where,
        matched_rows=rows,
        rows=rows,
        baseline_rows=before,
        expected=before / 2,
        excess=rows - before / 2,
        lift=2 * rows / (before + 1),
        share=0.5,
        material=True,
    )


@pytest.fixture(scope="session")
def case(spark):
    clicks = generate_clicks("2026-03-08", hours=72, per_hour=60)
    baseline, window = (clicks[(clicks.click_time >= "2026-03-10") == later] for later in (False, True))
    subnet = generate_attack(window[window.publisher != "pub-1"], "2026-03-10 14:00", 90, 400, ip="203.0.113.0/24")
    window = inject_attacks(
        window, subnet, generate_attack(window, "2026-03-10 03:00", 600, 300, publisher="pub-1", slot=HOSTILE)
    )

    def is_in_subnet(rows):
        return rows.ip.str.startswith("203.0.113.")

    def is_in_slot(rows):
        return (rows.publisher == "pub-1") & (rows.slot == HOSTILE)

    causes = (
        build_cause(window, baseline, "`ip` LIKE '203.0.113.%'", is_in_subnet, ip="203.0.113.0/24"),
        build_cause(
            window,
            baseline,
            f"`publisher` = 'pub-1' AND {build_equals_sql('`slot`', HOSTILE)}",
            is_in_slot,
            publisher="pub-1",
            slot=HOSTILE,
        ),
    )
    result = Explanation(
        rows=len(window),
        baseline_rows=len(baseline),
        direction="up",
        growth=0.5,
        outcome="installed",
        patterns=causes,
        rest=ExplanationRemainder(len(window) - 700, len(baseline)),
        types=(
            ColumnType("click_time", "timestamp_ntz"),
            *(ColumnType(n, "string") for n in ("ip", "publisher", "slot")),
        ),
    )
    labels = pd.Series(None, index=window.index, dtype=object)
    labels[is_in_slot(window)], labels[is_in_subnet(window)] = causes[1].id, causes[0].id
    frames = to_spark_frame(window), to_spark_frame(baseline)
    full = result.with_evidence(*frames, cost="cost", block=["ip", "publisher"], never_block="203.0.113.64/26")
    return SimpleNamespace(
        window=window, baseline=baseline, frames=frames, labels=labels, result=result, full=full, hostile=HOSTILE
    )
