"""A report's evidence, against a recount in pandas."""

from dataclasses import replace

import pandas as pd
import pytest

from tsum_spark.core.search.time_bins import MAX_TIME_BINS, SECONDS_PER_DAY, choose_time_bins


def test_each_patterns_facts_equal_a_recount(case):
    evidence = case.full.evidence
    start, step = pd.Timestamp(evidence.axis.start), pd.Timedelta(seconds=evidence.axis.step_seconds)
    groups = [case.window[case.labels == pattern.id] for pattern in case.result.patterns]
    for facts, rows in zip((evidence.overall, *evidence.patterns), (case.window, *groups), strict=True):
        assert (facts.first_seen, facts.last_seen) == (str(rows.click_time.min()), str(rows.click_time.max()))
        assert facts.addresses == rows.ip.nunique()
        assert facts.cost == pytest.approx(rows.cost.sum())
        steps = ((rows.click_time - start) // step).value_counts().to_dict()
        assert {index: count for index, count in enumerate(facts.timeline) if count} == steps


def test_the_baseline_is_laid_over_the_window_by_time_of_day(case):
    usual = case.full.evidence.overall.usual
    quarters = case.baseline.click_time.dt.hour * 4 + case.baseline.click_time.dt.minute // 15
    scale = case.result.rest.rows / len(case.baseline)
    assert usual == pytest.approx([scale * (quarters == index).sum() for index in range(96)], rel=1e-3)


def test_examples_are_the_patterns_own_rows_in_the_columns_that_the_job_used(case):
    evidence = case.full.evidence
    assert evidence.example_columns == ("click_time", "ip", "publisher", "slot", "cost", "installed")
    for pattern, facts in zip(case.result.patterns, evidence.patterns, strict=True):
        rows = case.window[case.labels == pattern.id].astype({"click_time": str})[list(evidence.example_columns)]
        assert facts.examples
        assert set(facts.examples) <= set(rows.itertuples(index=False, name=None))


def test_evidence_is_the_same_in_any_order_and_partitioning(case):
    shuffled = [frame.repartition(3, "os") for frame in case.frames]
    assert case.result.with_evidence(*shuffled, cost="cost").evidence == case.full.evidence


def test_a_placeholder_time_does_not_squeeze_the_timeline(case):
    window = case.window.copy()
    window.loc[0, "click_time"] = pd.Timestamp("1970-01-01")
    evidence = case.result.with_evidence(window).evidence
    assert evidence.axis.step_seconds <= 3 * 3600
    assert sum(evidence.overall.timeline) == len(window) - 1


@pytest.mark.parametrize("days", [7, 212])
def test_daily_data_has_a_bar_for_each_day(case, days):
    dates = pd.Timestamp("2026-01-01") + pd.to_timedelta(case.window.index % days, unit="D")
    evidence = case.result.with_evidence(case.window.assign(click_time=dates)).evidence
    assert (evidence.axis.start, evidence.axis.step_seconds) == ("2026-01-01 00:00:00", SECONDS_PER_DAY)
    assert list(evidence.overall.timeline) == dates.value_counts().sort_index().tolist()


def test_the_cost_table_equals_a_recount_for_each_publisher(case, tmp_path):
    case.result.with_evidence(case.frames[0], cost="cost", cost_by="publisher").export(tmp_path)
    table = pd.read_csv(tmp_path / "costs.csv", index_col="publisher")
    window = case.window.assign(rows=1)
    expected = window[case.labels.notna()].groupby("publisher")[["rows", "cost"]].sum()
    expected[["total_rows", "total_cost"]] = window.groupby("publisher")[["rows", "cost"]].sum()
    pd.testing.assert_frame_equal(table.sort_index(), expected, check_dtype=False)
    assert table.cost.is_monotonic_decreasing


def test_a_table_without_times_or_patterns_still_has_a_report(case):
    result = replace(case.result, patterns=(), outcome=None).with_evidence(case.frames[0].select("slot"))
    assert (result.evidence.axis, result.evidence.overall.addresses) == (None, None)
    assert "<svg" not in result.to_html()


@pytest.mark.parametrize("length", [0, 59, 3599, SECONDS_PER_DAY - 1, 40 * SECONDS_PER_DAY, 9000 * SECONDS_PER_DAY])
def test_steps_cover_the_range_and_are_few(length):
    steps = choose_time_bins(1_773_151_234, 1_773_151_234 + length)
    assert steps.start <= 1_773_151_234 <= 1_773_151_234 + length < steps.end
    assert steps.count <= MAX_TIME_BINS


def test_a_baseline_at_another_time_of_day_is_laid_over_the_window_by_offset(case):
    rows = case.baseline[:60].assign(click_time=pd.date_range("2026-03-10 14:00", periods=60, freq="min"))
    baseline = rows[:30].assign(click_time=rows.click_time[:30] - pd.Timedelta(hours=1))
    assert case.result.with_evidence(rows, baseline).evidence.overall.usual == (2,) * 30 + (0,) * 30


def test_a_cost_that_is_no_number_withholds_the_sums_that_need_it(case):
    costs = case.window.cost.astype(str).mask(case.labels == case.result.patterns[0].id, "pending")
    result = case.result.with_evidence(case.window.assign(cost=costs), cost="cost", cost_by="publisher")
    assert [row.value for row in result.evidence.costs if row.cost is not None] == ["pub-1"]
    unread, read = result.evidence.patterns[:2]
    assert (result.evidence.overall.cost, unread.cost) == (None, None)
    assert read.cost == pytest.approx(case.window.cost[case.labels == case.result.patterns[1].id].sum())
    assert f"is no number: {(costs == 'pending').sum():,}." in result.warnings[-1]
