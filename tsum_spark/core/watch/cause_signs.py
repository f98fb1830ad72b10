"""The largest cause that a period's counts suggest, which tells whether a search could raise an alarm."""

from collections.abc import Sequence

import numpy as np

from tsum_spark.core.watch.series import ASSESSED_INDEX, PeriodSeries

_SIGN_SIGMAS = 3.0  # of counting noise; under `NOISE_SIGMAS`, since a search also combines values
_MAX_NORMALIZED_SHARE = 0.8  # a value that common would amplify noise more than five times


def estimate_cause_share(series: PeriodSeries, others: Sequence[int], sign: int) -> float:
    """Return the share of the assessed period that one cause would need to move a value or the total."""
    if not series.values:
        return 0.0
    # A cause of share c raises a value from s to s + c(1 - s).
    lower_shares = np.minimum(series.shares[ASSESSED_INDEX], series.get_usual_shares(others, sign))
    remainders = 1 - np.minimum(lower_shares, _MAX_NORMALIZED_SHARE)
    changes = series.compare_shares(ASSESSED_INDEX, others, sign, _SIGN_SIGMAS) / remainders
    # A cause that is spread over many values shows in the total alone, which varies about twice as much.
    usual_total = series.get_typical_total(others)
    total_change = sign * (series.totals[ASSESSED_INDEX] / usual_total - 1) if usual_total else 0.0
    is_total_changed = total_change >= _SIGN_SIGMAS * series.estimate_total_noise(others)
    return float(max(changes.max(), is_total_changed * total_change / 2))
