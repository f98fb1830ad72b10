import numpy as np

from tsum_spark.core.search.axes import ValueAxis
from tsum_spark.core.search.clock_columns import find_clock_columns


def test_an_attack_that_fills_an_hour_does_not_make_its_column_a_clock():
    hours = np.append(np.repeat(np.arange(1, 25), 10), np.full(5000, 15))
    source = ValueAxis("source", np.repeat([1, 2], [240, 5000]), 3)
    day = ValueAxis("day", 1 + hours // 13, 3)
    assert find_clock_columns([source, day], hours) == {"day"}
