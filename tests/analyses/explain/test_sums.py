"""Explaining a sum: a dominant segment that moves, and negative amounts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import DAY
from tsum_spark import explain

CAMPAIGN_FACTORS = [0.55, 0.5, 0.9, 1.0, 0.8, 0.7]


def generate_spend(seed, days, dominant_factor=1.0, campaign_factors=(1,) * 6):
    """A daily report, in which campaign c0 on the feed has over half of the spend."""
    rng, rows = np.random.default_rng(seed), []
    for day, campaign, placement, device in product(days, range(6), ("feed", "reels", "search"), ("mobile", "desktop")):
        is_dominant = (campaign, placement) == (0, "feed")
        mean = 1000 * dominant_factor if is_dominant else 100 / (campaign + 1) * campaign_factors[campaign]
        rows.append((DAY + pd.Timedelta(days=day), f"c{campaign}", placement, device, mean * rng.lognormal(0, 0.1)))
    return pd.DataFrame(rows, columns=["date", "campaign", "placement", "device", "spend"]).round({"spend": 2})


def test_a_dominant_segment_that_falls_is_the_cause_and_the_others_did_not_rise(spark):
    window, baseline = generate_spend(0, [0], 0.3, CAMPAIGN_FACTORS), generate_spend(1, range(-7, 0))
    result = explain(window, baseline, weight="spend", direction="both")
    assert result.patterns[0].where == "`campaign` = 'c0' AND `placement` = 'feed'"
    assert [cause.where for cause in result.patterns if cause.excess > 0] == []
    after, before = (
        side.query("campaign == 'c0' and placement == 'feed'")["spend"].sum() for side in (window, baseline)
    )
    assert result.patterns[0].contribution == pytest.approx(after - before / 7)
    assert result.metric.change == pytest.approx(window["spend"].sum() - baseline["spend"].sum() / 7)

    rises = explain(window, baseline, weight="spend", direction="up")
    assert rises.patterns == ()
    assert "campaign = c0, placement = feed fell" in " ".join(str(rises).split())


@pytest.mark.parametrize("sample_rows", [None, 2000])
def test_refunds_are_a_cause_of_a_fall_in_revenue(spark, sample_rows):
    rng = np.random.default_rng(0)
    window, baseline = (
        pd.DataFrame({"store": rng.integers(0, 8, 6000), "item": rng.integers(0, 900, 6000)}).assign(
            revenue=rng.uniform(5, 15, 6000).round(2) * np.where(rng.random(6000) < 0.05, -1, 1)
        )
        for _ in range(2)
    )
    window.loc[window["store"] == 3, "revenue"] *= -1
    result = explain(window, baseline, weight="revenue", direction="down", sample_rows=sample_rows)
    [cause] = result.patterns
    after, before = (side.query("store == 3")["revenue"].sum() for side in (window, baseline))
    assert (cause.conditions[0].value, result.sampled) == (3, sample_rows is not None)
    assert (cause.rows, cause.contribution) == pytest.approx((after, after - before))
    assert result.metric.window == pytest.approx(window["revenue"].sum())
    assert cause.contribution + result.rest.contribution == pytest.approx(result.metric.change)


def test_a_report_in_which_only_a_drop_is_large_lists_it_and_searches_no_other_amount(spark):
    window, baseline = generate_spend(0, range(3), 0.3), generate_spend(1, range(-8, 0))
    window, baseline = (side.assign(clicks=(side["spend"] // 9).astype(int)) for side in (window, baseline))
    result = explain(window, baseline, weight="spend")
    assert (result.direction, result.patterns[0].material) == ("both", True)
    assert result.patterns[0].where == "`campaign` = 'c0' AND `placement` = 'feed'"
    assert "clicks" in [column.column for column in result.left_out]
    assert result.metric.baseline == pytest.approx(baseline["spend"].sum() * 3 / 8)


def test_a_report_is_recognized_if_plain_numbers_label_its_periods(spark):
    report = generate_spend(0, range(6))
    report = report.assign(week=report.pop("date").dt.day, clicks=(report["spend"] * 7).astype(int))
    result = explain(report, weight="spend", window_where=f"week = {report['week'].max()}")
    assert "table of totals" in {column.column: column.reason for column in result.left_out}["clicks"]


def test_an_empty_amount_is_zero_with_a_warning(spark):
    window = pd.DataFrame({"site": list("aabbcc"), "cost": ["1.5", "", "2", None, "--", "4"]})
    result = explain(window, window.assign(cost="2"), weight="cost")
    assert (result.rows, result.baseline_rows) == (7.5, 12)
    assert result.warnings == ("Rows with an empty 'cost', which counts as 0: 3.",)
