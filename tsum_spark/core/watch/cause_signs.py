"""The largest cause that a period's counts suggest, which tells whether a search could raise an alarm."""

from collections.abc import Sequence

import numpy as np

from tsum_spark.core.arrays import FloatArray
from tsum_spark.core.watch.series import ASSESSED_INDEX, PeriodSeries

_SIGN_SIGMAS = 3.0  # of counting noise; under `NOISE_SIGMAS`, since a search also combines values
_MAX_NORMALIZED_SHARE = 0.8  # a value that common would amplify noise more than five times


def estimate_cause_share(series: PeriodSeries, others: Sequence[int], sign: int) -> float:
    """Return the share of the assessed period that one cause would need to move a value, a level or the total."""
    if not series.values:
        return 0.0

    def measure_changes(index: int) -> FloatArray:
        peers = [other for other in others if other != index]
        # A cause of share c raises a value from s to s + c(1 - s).
        lower_shares = np.minimum(series.shares[index], series.get_usual_shares(peers, sign))
        remainders = 1 - np.minimum(lower_shares, _MAX_NORMALIZED_SHARE)
        return np.asarray(series.compare_shares(index, peers, sign, _SIGN_SIGMAS) / remainders)

    changes = measure_changes(ASSESSED_INDEX)
    # Many values of a level change a little in every period. Only twice the usual sum is a sign of a set of values.
    usual_sums = [np.bincount(series.levels, measure_changes(other)) for other in others if len(others) > 1]
    level_sums = np.bincount(series.levels, changes) - (2 * np.median(usual_sums, axis=0) if usual_sums else 0.0)
    # A cause that is spread over infrequent values shows in the total alone, which varies about twice as much.
    usual_total = series.get_typical_total(others)
    total_change = sign * (series.totals[ASSESSED_INDEX] / usual_total - 1) if usual_total else 0.0
    is_total_changed = total_change >= _SIGN_SIGMAS * series.estimate_total_noise(others)
    return float(max(changes.max(), level_sums.max(), is_total_changed * total_change / 2))
