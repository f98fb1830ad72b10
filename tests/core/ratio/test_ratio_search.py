"""Planted changes of rate and of mix are found as they were planted, and nothing is found where nothing was."""

import numpy as np
import pandas as pd
import pytest

from tsum_spark.core.explain.cells import CellTable, RowWeights
from tsum_spark.core.ratio.amounts import RatioAmounts
from tsum_spark.core.ratio.search import search_ratio_causes
from tsum_spark.core.search.axes import ValueAxis

VALUE_COUNTS = {"country": 8, "device": 3, "publisher": 30}
COUNTRY_RATES = np.array([0.03, 0.2, 0.05, 0.02, 0.04, 0.08, 0.03, 0.05])


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def generate_visits(rng, lifts=None, visitor_count=8000, sigma=0.8, is_flag_per_visitor=False):
    """`lifts` maps a query to the factor on the rate of its rows."""
    visitors = pd.DataFrame({"visitor": rng.integers(0, 2**40, visitor_count), "draw": rng.random(visitor_count)})
    for column, count in VALUE_COUNTS.items():
        shares = 1 / np.arange(1, count + 1)
        visitors[column] = rng.choice(count, visitor_count, p=shares / shares.sum())
    rows = visitors.loc[visitors.index.repeat(np.ceil(rng.lognormal(0.5, sigma, visitor_count)).astype(int))]
    rates = COUNTRY_RATES[rows["country"]]
    for query, lift in (lifts or {}).items():
        rates = np.where(rows.eval(query), rates * lift, rates)
    draws = rows["draw"] if is_flag_per_visitor else rng.random(len(rows))
    return rows.drop(columns="draw").assign(numerator=(draws < rates) * 1.0, denominator=1.0).reset_index(drop=True)


def aggregate(rows):
    return rows.drop(columns="visitor").groupby(list(VALUE_COUNTS), as_index=False).sum()


def find_patterns(window, baseline):
    table = pd.concat([window, baseline], ignore_index=True)
    in_window = np.arange(len(table)) < len(window)
    numerators, denominators = (table.pop(name).to_numpy(float) for name in ("numerator", "denominator"))
    codes, values = zip(*(pd.factorize(table[column], sort=True) for column in table), strict=True)
    axes = [ValueAxis(column, codes[index] + 1, len(values[index]) + 1) for index, column in enumerate(table)]
    sides = [RatioAmounts(numerators * rows, denominators * rows) for rows in (in_window, ~in_window)]
    cells = CellTable(axes, RowWeights(*(side.denominators for side in sides), np.ones(len(table)), True))
    return [
        {axes[term.axis].column: [values[term.axis][code - 1] for code in term.codes] for term in cause.group.pattern}
        for cause in search_ratio_causes(cells, *sides, 20, 1.0 if "visitor" in table else None)
    ]


@pytest.mark.parametrize("prepare", [pd.DataFrame.copy, aggregate])
@pytest.mark.parametrize(
    ("lifts", "expected"),
    [
        ({}, []),
        ({"device >= 0": 1.6}, []),
        ({"publisher == 2": 4}, [{"publisher": [2]}]),
        ({"device == 0": 2}, [{"device": [0]}]),
        ({"device == 0": 0.4}, [{"device": [0]}]),
        ({"device == 1 and publisher == 0": 4}, [{"device": [1], "publisher": [0]}]),
        ({"publisher in (2, 3, 5)": 4}, [{"publisher": [2, 3, 5]}]),
        ({"device >= 0": 1.3, "publisher == 1": 3}, [{"publisher": [1]}]),
    ],
)
def test_planted_changes_of_rate_are_found_over_differing_base_rates(rng, prepare, lifts, expected):
    assert find_patterns(prepare(generate_visits(rng, lifts)), prepare(generate_visits(rng))) == expected


@pytest.mark.parametrize(("country", "expected"), [(1, [{"country": [1]}]), (5, [])])
def test_a_loss_of_traffic_is_a_cause_only_where_the_rate_differs(rng, country, expected):
    window = generate_visits(rng)
    window = window[(window["country"] != country) | (window["visitor"] % 4 == 0)]
    assert find_patterns(window, generate_visits(rng)) == expected


def test_a_new_source_without_events_is_a_cause(rng):
    bots = generate_visits(rng, visitor_count=3000).assign(publisher=99, numerator=0.0)
    assert find_patterns(pd.concat([generate_visits(rng), bots]), generate_visits(rng)) == [{"publisher": [99]}]


def test_a_few_long_flagged_visits_are_no_cause(rng):
    for _ in range(3):
        sides = [generate_visits(rng, visitor_count=3000, sigma=1.6, is_flag_per_visitor=True) for _ in range(2)]
        assert find_patterns(*sides) == []


@pytest.mark.parametrize("prepare", [pd.DataFrame.copy, aggregate])
@pytest.mark.parametrize("unit", [0.01, 1e6, -1])
def test_the_numerators_unit_and_sign_change_no_pattern(rng, prepare, unit):
    sides = prepare(generate_visits(rng, {"publisher == 2": 4})), prepare(generate_visits(rng))
    assert find_patterns(*(side.assign(numerator=side["numerator"] * unit) for side in sides)) == [{"publisher": [2]}]


def test_a_table_of_a_few_totals_is_enough():
    baseline = pd.DataFrame({"os": [0, 0, 1, 1, 2, 2], "app": [0, 1] * 3, "numerator": 100, "denominator": 10_000})
    assert find_patterns(baseline.assign(numerator=[100, 100, 100, 250, 100, 100]), baseline) == [
        {"os": [1], "app": [1]}
    ]


@pytest.mark.parametrize("has_events_first", [False, True])
def test_events_may_be_absent_from_one_side(rng, has_events_first):
    sides = [generate_visits(rng, {"publisher != 4": 0, "publisher == 4": 4}), generate_visits(rng, {"device >= 0": 0})]
    assert find_patterns(*(sides[::-1] if has_events_first else sides)) == [{"publisher": [4]}]


def test_no_events_on_either_side_is_no_cause(rng):
    assert find_patterns(*(generate_visits(rng, {"device >= 0": 0}) for _ in range(2))) == []


@pytest.mark.parametrize("baseline_visitors", [8000, 60_000])
def test_a_flood_without_events_is_described_by_its_own_rows(rng, baseline_visitors):
    window, baseline = (
        generate_visits(rng, visitor_count=count).query("publisher != 1 or country != 7")
        for count in (8000, baseline_visitors)
    )
    bots = generate_visits(rng, visitor_count=4000).assign(publisher=1, country=7, numerator=0.0)
    assert find_patterns(pd.concat([window, bots]), baseline) == [{"country": [7], "publisher": [1]}]


def test_a_loss_of_traffic_among_three_values_is_a_cause(rng):
    window, baseline = (generate_visits(rng, {"device == 0": 3}) for _ in range(2))
    window = window[(window["device"] != 0) | (window["visitor"] % 3 == 0)]
    assert find_patterns(window, baseline) == [{"device": [0]}]


@pytest.mark.parametrize("prepare", [pd.DataFrame.copy, aggregate])
def test_an_interaction_that_both_sides_have_is_no_cause(rng, prepare):
    lifts = {"device == 1 and country == 0": 10, "device == 0 and publisher == 0": 0.1}
    assert find_patterns(*(prepare(generate_visits(rng, lifts, 20_000)) for _ in range(2))) == []


@pytest.mark.parametrize("has_amounts", [False, True])
def test_three_rows_a_side_are_no_cause(rng, has_amounts):
    def generate_rows():
        numerators = rng.integers(0, 2, 3) * (rng.lognormal(3, 2, 3).round(2) if has_amounts else 1)
        return pd.DataFrame(
            {"visitor": rng.integers(0, 3, 3), "os": [0, 1, 2], "numerator": numerators, "denominator": 1}
        )

    assert [patterns for _ in range(60) if (patterns := find_patterns(generate_rows(), generate_rows()))] == []
