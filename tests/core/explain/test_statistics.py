"""The pieces of the method, against their definitions."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsum_spark.core.explain.cells import SideSums
from tsum_spark.core.explain.statistics import rank_by_excess
from tsum_spark.core.explain.time_alignment import SECONDS_PER_DAY, WeightedTimes, find_time_alignments
from tsum_spark.core.search.binning import choose_bin_edges
from tsum_spark.core.search.significance import compute_drift_evidence, compute_rate_ratio_interval

HOUR = 3600
counts = st.integers(1, 10**6)


def compute_side_bits(window, baseline):
    return sum(-part * math.log2(part / (window + baseline)) for part in (window, baseline))


@settings(max_examples=50)
@given(counts, counts, counts, counts)
def test_without_drift_the_surprise_is_the_entropy_saved(a, b, c, d):
    saved = compute_side_bits(a + c, b + d) - compute_side_bits(a, b) - compute_side_bits(c, d)
    assert compute_drift_evidence(SideSums(a, b), SideSums(c, d), 1, 0) == pytest.approx(saved, abs=1e-5)


def test_with_drift_no_volume_makes_a_lift_more_surprising_than_its_z_score():
    max_bits = (math.log(1.3) / 0.1) ** 2 / 2 / math.log(2)
    small, large = (
        compute_drift_evidence(SideSums(1.3 * rows, rows), SideSums(9 * rows, 9 * rows), 1, 0.1)
        for rows in (100, 10**8)
    )
    assert small < large == pytest.approx(max_bits, rel=0.01)


@pytest.mark.parametrize("ratio", [0.2, 1, 5])
def test_the_outcome_interval_holds_the_true_ratio_about_95_times_in_100(ratio):
    rng = np.random.default_rng(0)
    intervals = [compute_rate_ratio_interval(rng.poisson(20 * ratio), rng.poisson(200), 0.1) for _ in range(2000)]
    assert 0.93 < np.mean([low <= ratio <= high for low, high in intervals]) < 0.98


def test_a_material_part_is_listed_before_its_whole_and_a_small_one_is_not_listed():
    matches = np.array([[True, False, False], [True, True, False], [True, False, True]])
    sides = np.array([900.0, 300, 20]), np.array([300.0, 0, 0])
    assert rank_by_excess(matches, sides, [1, 1, 1], rate=1, material=100) == [1, 0]


@settings(max_examples=50)
@given(st.lists(st.floats(-1e12, 1e12).map(lambda number: round(number, 6)), min_size=2, max_size=30, unique=True))
def test_each_of_a_few_numbers_gets_a_bin_of_its_own(numbers):
    numbers = np.sort(numbers)
    edges, _ = choose_bin_edges(numbers, np.ones(len(numbers)))
    assert edges.searchsorted(numbers, "right").tolist() == list(range(1, len(numbers) + 1))
    assert edges[-1] > numbers[-1]


def test_edges_are_the_roundest_numbers_between_the_values():
    assert choose_bin_edges(np.array([0.012, 0.27, 0.31, 8.4, 12.0]), np.ones(5))[0][:-1].tolist() == [
        0,
        0.2,
        0.3,
        5,
        10,
    ]


def generate_times(*periods, rows=3000):
    rng = np.random.default_rng(0)
    seconds = np.concatenate([get_day_start(day) + rng.integers(0, int(hours * HOUR), rows) for day, hours in periods])
    return WeightedTimes(seconds, np.ones(len(seconds)))


def get_day_start(day):
    return int(pd.Timestamp(f"2026-03-{day}").timestamp())


@pytest.mark.parametrize(
    ("baseline", "kind", "exposure"),
    [
        ([("09 14:00", 1)], "daily", 1),
        ([(f"0{day} 14:00", 1) for day in range(3, 10)], "daily", 7),
        ([("10 13:00", 1)], "offset", 1),
        ([("09 00:00", 24)], "offset", 24),
        ([("10 14:00", 1)], "offset", 1),
    ],
)
def test_any_baseline_is_spread_evenly_over_an_hour_of_the_window(baseline, kind, exposure):
    baseline = generate_times(*baseline)
    [line] = find_time_alignments(generate_times(("10 14:00", 1)), baseline)
    assert (line.kind, line.exposure) == (kind, exposure)
    assert (line.window.start, line.window.length) == (get_day_start("10 14:00"), HOUR)
    codes = line.encode_times(baseline.seconds, np.zeros(len(baseline.seconds), bool))
    assert np.bincount((codes - 1) * 4 // line.bin_count) / len(codes) == pytest.approx([0.25] * 4, abs=0.03)


def test_a_stray_time_does_not_stretch_the_window():
    window = generate_times(("10 00:00", 24))
    [line] = find_time_alignments(
        WeightedTimes(np.append(window.seconds, 0), np.ones(3001)), generate_times(("09 00:00", 24))
    )
    assert (line.kind, line.window.length) == ("daily", SECONDS_PER_DAY)


def test_a_window_of_several_days_is_also_compared_by_time_of_day():
    assert [
        line.kind for line in find_time_alignments(generate_times(("10 00:00", 72)), generate_times(("03 00:00", 72)))
    ] == [
        "offset",
        "cycle",
    ]
