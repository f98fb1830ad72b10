"""Explaining a ratio, and the total and contributions that every explanation has."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import DAY
from tsum_spark import InputError, explain, load
from tsum_spark.cli.main import main

BASE_RATES = {"US": 0.2, "DE": 0.05, "IN": 0.04, "BR": 0.05, "FR": 0.06}


def generate_clicks(rng, row_count, day, us_share=0.3, rate_scale=1.0, lifts=None):
    shares = [us_share] + [(1 - us_share) / 4] * 4
    clicks = pd.DataFrame(
        {
            "time": DAY + pd.to_timedelta(day * 86_400 + rng.integers(0, 86_400, row_count), unit="s"),
            "country": rng.choice(list(BASE_RATES), row_count, p=shares),
            "publisher": rng.choice([f"p{index}" for index in range(10)], row_count),
            "os": rng.choice(["android", "ios", "web"], row_count),
        }
    )
    rates = clicks["country"].map(BASE_RATES) * rate_scale * clicks["publisher"].map(lifts or {}).fillna(1)
    return clicks.assign(installed=rng.random(row_count) < rates)


def assert_contributions_add_up(result):
    groups = [*result.patterns, result.rest]
    assert result.metric.change == pytest.approx(result.metric.window - result.metric.baseline)
    assert sum(group.contribution for group in groups) == pytest.approx(result.metric.change, rel=1e-9)
    if result.metric.kind == "ratio":
        assert [group.rate_effect + group.mix_effect for group in groups] == [group.contribution for group in groups]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def rate_rise(spark):
    rng = np.random.default_rng(1)
    window, baseline = generate_clicks(rng, 12_000, 0, lifts={"p3": 4}), generate_clicks(rng, 10_000, -1)
    return window, baseline, explain(window, baseline, numerator="installed")


def test_a_rise_in_one_publishers_rate_is_its_rate_effect_with_exact_figures(rate_rise):
    window, baseline, result = rate_rise
    [cause] = result.patterns
    rows, baseline_rows = (side.query("publisher == 'p3'")["installed"] for side in (window, baseline))
    assert cause.where == "`publisher` = 'p3'"
    assert (result.metric.kind, result.direction) == ("ratio", "both")
    assert (result.metric.window, result.metric.baseline) == (window["installed"].mean(), baseline["installed"].mean())
    assert (cause.rows, cause.numerator, cause.denominator) == (len(rows), rows.sum(), len(rows))
    assert (cause.rate, cause.baseline_rate) == (rows.mean(), baseline_rows.mean())
    assert cause.rate_effect == pytest.approx(len(rows) / len(window) * (rows.mean() - baseline_rows.mean()))
    assert abs(cause.mix_effect) < 0.02 * cause.rate_effect
    assert_contributions_add_up(result)


def test_the_total_follows_the_finding(rate_rise):
    window, baseline, result = rate_rise
    before, after = (f"{100 * side['installed'].mean():.3g}%" for side in (baseline, window))
    assert str(result).splitlines()[1].startswith(f"installed per row rose from {before} to {after} (+")


def test_a_ratio_survives_saving(rate_rise, tmp_path):
    result = rate_rise[2]
    result.save(tmp_path / "result.json")
    assert load(tmp_path / "result.json") == result


def test_a_shift_away_from_a_high_converting_country_is_its_mix_effect(spark, rng):
    window, baseline = generate_clicks(rng, 12_000, 0, us_share=0.1), generate_clicks(rng, 12_000, -1)
    result = explain(window, baseline, numerator="installed")
    [cause] = result.patterns
    assert cause.where == "`country` = 'US'"
    assert cause.mix_effect == pytest.approx((0.1 - 0.3) * (0.2 - 0.05), rel=0.15)
    assert abs(cause.rate_effect) < 0.1 * abs(cause.mix_effect)
    assert "its share went from" in str(result)
    assert_contributions_add_up(result)


def test_causes_that_offset_one_another_are_ordered_by_the_way_that_the_ratio_went(spark, rng):
    window = generate_clicks(rng, 20_000, 0, us_share=0.1, lifts={"p1": 3})
    result = explain(window, generate_clicks(rng, 20_000, -1), numerator="installed")
    assert [cause.conditions[0].value for cause in result.patterns] == ["US", "p1"]
    assert np.sign([result.metric.change, *(cause.contribution for cause in result.patterns)]).tolist() == [-1, -1, 1]
    assert_contributions_add_up(result)


def test_a_small_sample_keeps_a_rare_numerator(spark, rng):
    window = generate_clicks(rng, 150_000, 0, rate_scale=0.02, lifts={"p7": 6})
    baseline = generate_clicks(rng, 150_000, -1, rate_scale=0.02)
    # An even sample of this size would hold about five of the baseline's installs.
    result = explain(window, baseline, numerator="installed", sample_rows=3000)
    assert result.sampled
    assert [cause.where for cause in result.patterns] == ["`publisher` = 'p7'"]
    assert result.patterns[0].numerator == window.query("publisher == 'p7'")["installed"].sum()


def test_the_columns_that_an_expression_reads_or_that_restate_it_are_no_causes(spark, rate_rise):
    window, baseline = (
        side.assign(status=np.where(side["installed"], "502", "200"), error=np.where(side["installed"], "late", None))
        .drop(columns="installed")
        .astype({"error": object})
        for side in rate_rise[:2]
    )
    result = explain(window, baseline, numerator="status >= '500'")
    assert [cause.where for cause in result.patterns] == ["`publisher` = 'p3'"]
    assert result.metric.window == rate_rise[2].metric.window
    assert [column.column for column in result.left_out] == ["error"]


@pytest.mark.parametrize("options", [{"denominator": "clicks"}, {"weight": "clicks"}])
def test_an_aggregated_table_gives_the_figures_of_its_rows(spark, rate_rise, options):
    window, baseline = (
        side.groupby(["country", "publisher", "os"], as_index=False)["installed"].agg(installs="sum", clicks="size")
        for side in rate_rise[:2]
    )
    [cause], [expected] = explain(window, baseline, numerator="installs", **options).patterns, rate_rise[2].patterns
    assert (cause.where, cause.rate, cause.contribution) == (expected.where, expected.rate, expected.contribution)


def test_a_flag_counts_the_weight_of_its_rows(spark):
    table = pd.DataFrame({"os": ["ios", "ios", "web"], "failed": [True, False, False], "hits": [10, 30, 60]})
    assert explain(table, table, numerator="failed", weight="hits").metric.window == 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"denominator": "clicks"}, "denominator needs a numerator"),
        ({"numerator": "instals"}, "Did you mean 'installs'"),
        ({"numerator": "sum(installs)"}, "neither a column nor an expression"),
        ({"numerator": "os"}, "numerator 'os' must be a number.* in 2 of the rows .such as 'ios'"),
        ({"numerator": "installs", "denominator": "-clicks"}, "denominator '-clicks' must be a number of zero or more"),
        (
            {"numerator": "installs", "denominator": "clicks * 0"},
            "no rows whose denominator 'clicks . 0' is above zero",
        ),
    ],
)
def test_a_bad_ratio_is_refused_with_its_cause(spark, options, message):
    table = pd.DataFrame({"os": ["ios", "web"], "app": ["a", "b"], "installs": [1, 2], "clicks": [10, 20]})
    with pytest.raises(InputError, match=message):
        explain(table, table, **options)


def test_a_longer_baseline_is_scaled_to_the_windows_duration(spark, rng):
    baseline = pd.concat(generate_clicks(rng, 900, day) for day in (-3, -2, -1))
    window = pd.concat([generate_clicks(rng, 900, 0), generate_clicks(rng, 600, 0).assign(publisher="p1")])
    result = explain(window, baseline)
    assert (result.metric.kind, result.metric.baseline, result.metric.change) == ("count", 900, 600)
    expected = (window["publisher"] == "p1").sum() - (baseline["publisher"] == "p1").sum() / 3
    assert [cause.contribution for cause in result.patterns] == [pytest.approx(expected)]
    assert "Rows rose from 900 to 1,500 for the same duration (+600, +66.7%)." in str(result)
    assert_contributions_add_up(result)


def test_the_job_takes_a_ratio_and_reports_its_waterfall(spark, rate_rise, tmp_path):
    window, baseline, result = rate_rise
    for name, side in (("window", window), ("baseline", baseline)):
        side.to_csv(tmp_path / f"{name}.csv", index=False)
    inputs = [str(tmp_path / "window.csv"), "--baseline", str(tmp_path / "baseline.csv")]
    assert main(["explain", *inputs, "--numerator", "installed", "--out", str(tmp_path / "out")]) == 0
    stored = json.loads((tmp_path / "out" / "result.json").read_text())
    assert stored["metric"]["change"] == result.metric.change
    assert (tmp_path / "out" / "report.html").read_text().count('class="track"') == 4
    overall, publisher = stored["ratio_timelines"]
    installs = window[window["installed"]]
    assert (sum(overall["numerators"]), sum(overall["denominators"])) == (len(installs), len(window))
    assert sum(publisher["numerators"]) == (installs["publisher"] == "p3").sum()
