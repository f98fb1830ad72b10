"""Finding the large sources of a log that sent nothing in a period."""

from collections.abc import Sequence

import numpy as np

from tsum_spark.core.watch.counts import LevelValue
from tsum_spark.core.watch.series import ASSESSED_INDEX, PeriodSeries


def find_missing_sources(series: PeriodSeries, others: Sequence[int], min_share: float) -> dict[LevelValue, float]:
    """Return the usual share of each value that has `min_share` in `others`, oldest first, and none when assessed.

    A value may also be absent from a minority of `others` at their end: the same outage.
    """
    if len(others) < 2 or not series.values:
        return {}
    shares, usual = series.shares[ASSESSED_INDEX], series.get_usual_shares(others, -1)
    is_present = series.shares[list(others)] > 0
    is_reliable = (is_present[:-1] >= is_present[1:]).all(axis=0)
    is_missing = is_reliable & (usual >= min_share) & (shares == 0)
    missing: dict[LevelValue, float] = {}
    for level in np.unique(series.levels[is_missing]):
        is_in_level = series.levels == level
        missing_share = usual[is_missing & is_in_level].sum()
        gains = (shares * (1 - missing_share) - usual)[is_in_level]
        # A value that another replaces, such as an app's version, is not a source that stopped.
        if gains.max() < missing_share / 2:
            columns = np.flatnonzero(is_missing & is_in_level).tolist()
            missing |= {series.values[column]: float(usual[column]) for column in columns}
    return missing
