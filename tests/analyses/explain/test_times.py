"""Tables with a second time column: the time of a conversion, or of the click before an install."""

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import DAY
from tsum_spark import InputError, explain

END = DAY + pd.Timedelta(days=1)


def generate_conversions(rng, row_count, start, hours):
    """A fifth of the clicks convert: those of the slow channel after 20 hours, and others after 2, on average."""
    clicks = start + pd.to_timedelta(rng.integers(0, hours * 3600, row_count), unit="s")
    channels = rng.choice(["slow", "search", "social"], row_count)
    lags = pd.to_timedelta(rng.exponential(np.where(channels == "slow", 20, 2) * 3600).round(), unit="s")
    converted = pd.Series(clicks + lags).where((rng.random(row_count) < 0.2) & (clicks + lags < END))
    return pd.DataFrame({"clicked": clicks, "channel": channels, "converted": converted})


def test_conversions_that_are_still_to_come_are_no_cause(spark):
    log = generate_conversions(np.random.default_rng(0), 24_000, DAY - pd.Timedelta(days=3), 96)
    result = explain(log, numerator="converted", time="clicked", window_time=(DAY, END))
    assert result.patterns == ()
    baseline, cutoff = log[log["clicked"] < DAY], max(log["clicked"].max(), log["converted"].max())
    is_counted = baseline["converted"] <= baseline["clicked"].dt.floor("D") + (cutoff - DAY)
    assert result.rest.baseline_numerator == is_counted.sum()
    [warning] = result.warnings
    assert warning.endswith(f"'converted': {baseline['converted'].count() - is_counted.sum():,}.")


def test_a_burst_in_the_last_hour_is_compared_with_rows_that_are_as_young(spark):
    rng = np.random.default_rng(0)
    burst = generate_conversions(rng, 3000, END - pd.Timedelta(hours=1), 1).assign(site="new")
    window, baseline = (
        generate_conversions(rng, 20_000, start, 24).assign(site=rng.choice(list("abc"), 20_000))
        for start in (DAY, DAY - pd.Timedelta(days=1))
    )
    [cause] = explain(pd.concat([window, burst]), baseline, outcome="converted", time="clicked").patterns
    assert cause.outcome.observed == burst["converted"].count() < 0.3 * len(burst) * window["converted"].notna().mean()
    assert cause.outcome.low < 1 < cause.outcome.high


def test_only_the_chosen_time_column_sets_the_durations(spark):
    rng = np.random.default_rng(0)
    installed = DAY - pd.Timedelta(days=2) + pd.to_timedelta(np.arange(6000) * 43.2, unit="s").floor("s")
    clicked = installed - pd.to_timedelta(rng.lognormal(8, 2, 6000).clip(max=500_000).round(), unit="s")
    log = pd.DataFrame({"clicked": clicked, "installed": installed, "site": rng.choice(list("abc"), 6000)})
    result = explain(log, time="installed", window_time=(DAY, END), direction="both")
    assert (result.metric.window, result.metric.baseline, result.patterns) == (2000, 2000, ())


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "string"])
def test_a_rise_in_null_times_is_a_cause(spark, dtype):
    rng = np.random.default_rng(0)
    window, baseline = (
        generate_conversions(rng, row_count, start, 24).drop(columns="converted").astype({"clicked": dtype})
        for row_count, start in ((2500, DAY), (2000, DAY - pd.Timedelta(days=1)))
    )
    window.loc[2000:, "clicked"] = None
    [cause] = explain(window, baseline).patterns
    assert (cause.conditions[0].column, cause.conditions[0].value, cause.rows) == ("clicked", None, 500)


def test_drops_are_refused_without_a_window(spark):
    with pytest.raises(InputError, match="needs a window"):
        explain(generate_conversions(np.random.default_rng(0), 10, DAY, 24), direction="down")
