"""A table of totals is told from a log, and its large moves are causes."""

import numpy as np
import pandas as pd
import pytest

from tsum_spark.core.explain.cells import CellTable, RowWeights
from tsum_spark.core.explain.search import search_causes
from tsum_spark.core.explain.totals import PeriodRows, add_large_moves
from tsum_spark.core.search.axes import ValueAxis


def generate_report(rng):
    """Fourteen days of 30 ads. `ad_id` and `budget` describe an ad, and `clicks` and `spend` are amounts."""
    days, ads = np.divmod(np.arange(14 * 30), 30)
    return pd.DataFrame(
        {"day": days, "weekday": days % 7, "campaign": [f"c{ad // 3}" for ad in ads], "ad_id": ads, "budget": ads % 4}
    ).assign(clicks=rng.poisson(20, len(days)), spend=rng.uniform(1, 99, len(days)))


def find_amount_columns(table):
    table = table.drop_duplicates()
    in_window = (table["day"] >= table["day"].median()).to_numpy()
    rows = PeriodRows(pd.factorize(table.pop("day"), sort=True)[0], (in_window * 1.0, ~in_window * 1.0))
    columns = {name: pd.factorize(table[name])[0] for name in table}
    return rows.find_amount_columns(columns, list(table.select_dtypes("number")))


def test_the_amounts_of_a_report_are_told_from_its_numeric_ids():
    assert find_amount_columns(generate_report(np.random.default_rng(0))) == ["clicks", "spend"]


def test_a_small_random_part_of_a_report_is_no_table_of_totals():
    assert find_amount_columns(generate_report(np.random.default_rng(0)).sample(40, random_state=0)) is None


@pytest.mark.parametrize("period_count", [2, 14, 3000, 86_400])
def test_a_log_is_no_table_of_totals_at_any_time_resolution(period_count):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"day": rng.integers(0, period_count, 5000), "visitor": rng.integers(0, 10**6, 5000)})
    assert not find_amount_columns(log.assign(device=rng.choice(["phone", "desktop"], 5000)))


def find_moves(window, baseline):
    codes = np.tile(np.arange(1, len(window) + 1), 2)
    amounts, in_window = np.array([*window, *baseline], float), np.arange(len(codes)) < len(window)
    weights = RowWeights(amounts * in_window, amounts * ~in_window, np.ones(len(codes)), True)
    result = add_large_moves(search_causes(CellTable([ValueAxis("order", codes, len(window) + 1)], weights), 20))
    return {cause.group.pattern[0].codes[0] - 1: cause.group.reference.sign for cause in result.findings}


def test_a_large_move_is_a_cause_however_much_the_other_values_move():
    baseline = np.random.default_rng(0).lognormal(9, 1, 30).round()
    window = (baseline * np.random.default_rng(1).lognormal(0, 1, 30)).round()
    baseline[0], window[0] = baseline.sum() / 4, window.sum()
    assert find_moves(window, baseline)[0] == 1


def test_a_large_move_of_a_few_events_is_chance():
    assert find_moves([6, 1, 2, 1], [2, 3, 2, 3]) == {}
