"""The sample's key, and the distinct counts that are estimated from it."""

import numpy as np
import pytest

from tsum_spark.core.sketch import extrapolate_distinct_count
from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.dataset.preparation import prepare_dataset, profile_dataset
from tsum_spark.dataset.sample import SamplingOptions, draw_sample


@pytest.mark.parametrize(("value_count", "exponent"), [(7, 1), (3000, 1.2), (40_000, 0), (100_000, 0.9)])
def test_distinct_values_are_extrapolated_to_a_factor_of_two(value_count, exponent):
    rng = np.random.default_rng(1)
    shares = np.arange(1.0, value_count + 1) ** -exponent
    counts = rng.multinomial(2_000_000, shares / shares.sum())
    sampled = rng.binomial(counts, 0.02)
    assert 0.5 < extrapolate_distinct_count(sampled[sampled > 0], 0.02) / np.count_nonzero(counts) < 2


def test_unique_values_are_extrapolated_to_the_row_count():
    assert extrapolate_distinct_count(np.ones(500, int), 0.01) == 50_000


@pytest.mark.parametrize(
    ("ip_sql", "has_partial_key"), [("id", True), ("IF(id < 20000, 0, id)", True), ("id % 10", False)]
)
def test_a_key_that_repeats_does_not_bias_the_sample(spark, ip_sql, has_partial_key):
    table = spark.range(100_000).selectExpr(f"string({ip_sql}) AS ip", "string(id) AS page", "id < 20000 AS is_bot")
    dataset = profile_dataset(prepare_dataset(table, DatasetOptions()))
    assert dataset.profile.has_partial_key == has_partial_key
    options = SamplingOptions(sample_rows=4000, max_complete_rows=4000, max_cells=10**6)
    sample = draw_sample(table, ["is_bot", "page"], dataset.metric.weight, dataset.profile, options)
    assert np.bincount(sample.codes[:, 0], sample.weights) == pytest.approx([80_000, 20_000], rel=0.12)
    assert np.bincount(sample.codes[:, 0]) == pytest.approx([3200, 800], rel=0.12)


def test_one_rare_value_does_not_inflate_the_distinct_count_of_a_column_of_few_values():
    assert 4 <= extrapolate_distinct_count(np.array([30_000, 15_000, 4_999, 1]), 50_000 / 10**9) <= 5
