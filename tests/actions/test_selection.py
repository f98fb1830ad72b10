"""The rows that a reference such as `result.json#1` selects."""

from dataclasses import replace

import pytest

from tsum_spark import InputError
from tsum_spark.actions.selection import build_selection_sql


@pytest.fixture
def log(spark):
    rows = (
        "(1, 1, 'a', 'x'), (2, 1, 'b', 'x'), (3, 2, 'a', 'x'), (4, 2, 'b', 'y'), (5, 2, NULL, 'y'), (6, 2, 'a', NULL)"
    )
    return spark.sql(f"SELECT * FROM VALUES {rows} AS log(id, day, app, os)")


@pytest.fixture
def save_result(case, tmp_path, monkeypatch):
    """Save an explanation whose causes are the apps a and b."""
    monkeypatch.chdir(tmp_path)
    causes = tuple(
        replace(cause, id=f"id-{app}", where=f"app = '{app}'", baseline_where=f"app = '{app}'")
        for cause, app in zip(case.result.patterns, "ab", strict=True)
    )
    return lambda name="result.json", **changes: replace(case.result, patterns=causes, **changes).save(name)


def select_ids(log, where):
    return sorted(row.id for row in log.where(where).collect())


@pytest.mark.parametrize(
    ("changes", "references", "side", "expected"),
    [
        ({}, ["result.json#1"], "window", [1, 3, 6]),
        ({}, [".#id-b"], "window", [2, 4]),
        ({}, ["result.json"], "window", [1, 2, 3, 4, 6]),
        ({}, ["result.json#1", "result.json#2"], "window", [1, 2, 3, 4, 6]),
        ({"input_filter": "os = 'x'"}, ["result.json#1"], "window", [1, 3]),
        ({"window_filter": "day = 2"}, ["result.json#1"], "window", [3, 6]),
        ({"window_filter": "day = 2"}, ["result.json#1"], "both", [1, 3, 6]),
    ],
)
def test_a_selection_and_its_negation_split_the_table_despite_nulls(
    log, save_result, changes, references, side, expected
):
    save_result(**changes)
    where = build_selection_sql(references, log, side)
    assert select_ids(log, where) == expected
    assert select_ids(log, f"NOT {where}") == sorted({1, 2, 3, 4, 5, 6} - set(expected))


def test_a_path_may_contain_a_number_sign(log, save_result):
    save_result("run#2.json")
    assert select_ids(log, build_selection_sql(["run#2.json"], log)) == [1, 2, 3, 4, 6]
    assert select_ids(log, build_selection_sql(["run#2.json#2"], log)) == [2, 4]


@pytest.mark.parametrize("selector", ["0", "3", "-1", "", "P1"])
def test_an_unknown_number_is_refused_with_the_valid_ones(log, save_result, selector):
    save_result()
    with pytest.raises(InputError, match="Its numbers are: 1, 2"):
        build_selection_sql([f"result.json#{selector}"], log)


@pytest.mark.parametrize("field", ["input_filter", "window_filter"])
def test_a_stored_filter_can_only_select_rows(log, save_result, field):
    save_result(**{field: "id IN (SELECT 1)"})
    with pytest.raises(InputError, match="was not run"):
        build_selection_sql(["result.json#1"], log)
