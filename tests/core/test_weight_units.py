"""The weight of one event is inferred alike in any unit."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsum_spark.core.visitors.weight_units import find_quantum, infer_event_weight


@given(st.lists(st.integers(1, 50_000), min_size=1, max_size=50), st.sampled_from([0.01, 1 / 3, 1, 1e6]))
def test_the_quantum_is_the_greatest_common_divisor_in_any_unit(counts, unit):
    assert find_quantum(np.array(counts, float) * unit) == pytest.approx(math.gcd(*counts) * unit)


def test_continuous_weights_have_no_quantum():
    assert find_quantum(np.random.default_rng(0).lognormal(0, 1, 50)) is None


def test_round_counts_are_not_taken_for_single_events():
    assert infer_event_weight(np.array([100.0, 100, 500]), np.array([100.0, 100, 100]), 6) == 1
    assert infer_event_weight(np.array([3.0, 5, 2]), np.array([4.0, 1, 6]), 6) == 1


def test_merged_rows_are_not_taken_for_single_events():
    assert infer_event_weight(np.array([0.4, 0.4]), np.array([0.4]), 1200) == pytest.approx(0.001)
