"""`generalize` and its relations on Spark."""

import statistics
from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

from tests.core.generalize.cases import make_random_case
from tsum_spark import InputError, generalize, generalized_relation, generalized_relations, load
from tsum_spark.analyses.generalize.options import RelationOptions
from tsum_spark.analyses.generalize.planning import prepare_rollup
from tsum_spark.analyses.generalize.preparation import prepare_rollup_input
from tsum_spark.analyses.generalize.view import build_generalization_view
from tsum_spark.report.terminal import render_plain_text
from tsum_spark.spark.session import collect_arrow, to_spark_frame
from tsum_spark.times import UTC

pytestmark = pytest.mark.usefixtures("spark")


def compute_variance(counts):
    total = sum(counts)
    return statistics.variance([count / total for count in counts]) if len(counts) > 1 else 0


def assert_scores(result, case):
    assert sorted(state.levels for state in result.ranking) == sorted(case.states)
    for state in result.ranking:
        counts = case.count_tuples(state.levels).values()
        assert (state.tuples, state.score) == (len(counts), pytest.approx(compute_variance(counts), rel=1e-9))


def group_in_spark(spark, case, states):
    """Compute every state by GROUP BY, on a table with a column for each level."""
    level_columns = {
        f"{column}_{level}": [groups[row[axis]] for row in case.rows]
        for axis, (column, levels) in enumerate(case.levels.items())
        for level, groups in levels.items()
    }
    copies = [
        F.struct(
            F.lit(position).cast("long").alias("state"),
            *(
                cell
                for column, level in zip(case.levels, state, strict=True)
                for cell in (F.lit(level).alias(f"{column}_level"), F.col(f"{column}_{level}").alias(column))
            ),
        )
        for position, state in enumerate(states, 1)
    ]
    rows = to_spark_frame(pa.table(level_columns)).select(F.inline(F.array(*copies)))
    return rows.groupBy(*rows.columns).agg(F.count("*").alias("rows"))


@pytest.mark.parametrize("seed", [0, 3])
def test_serial_and_parallel_give_each_state_once_and_each_relation_equals_a_group_by(spark, seed):
    case = make_random_case(seed, columns=2)
    table = to_spark_frame(case.table)
    serial = generalize(table, case.hierarchies, workers=1)
    assert_scores(serial, case)
    assert generalize(table.repartition(3), case.hierarchies, workers=2) == serial
    assert_df_equality(
        generalized_relations(table, case.hierarchies, serial.states, workers=2),
        group_in_spark(spark, case, [state.levels for state in serial.ranking]),
        ignore_row_order=True,
        ignore_nullable=True,
    )


def test_a_table_too_large_for_a_task_gives_the_same_result_from_shards_sources_and_group_by():
    case = make_random_case(8, columns=2, values=80, rows=1500, max_paths=2)
    prepared = prepare_rollup_input(case.table, RelationOptions(hierarchies=case.hierarchies, max_tuples=500))
    with prepare_rollup(prepared) as rollup:
        assert rollup.sharded_tasks and rollup.sources and len(rollup.group_by_states)  # noqa: PT018
        relations, states = defaultdict(dict), case.states
        for state, *groups, count in (row.values() for row in collect_arrow(rollup.build_relations()).to_pylist()):
            assert tuple(groups) not in relations[states[state]]
            relations[states[state]][tuple(groups)] = count
    assert relations == {states[state]: case.count_tuples(states[state]) for state in rollup.lattice.canonical_states}

    partitioned = generalize(case.table, case.hierarchies, measure=len, max_tuples=500)
    assert partitioned == generalize(case.table, case.hierarchies, measure=len)


@pytest.fixture(scope="module")
def clicks():
    """One network clicks only at 03:00, and all other values are independent."""
    rng = np.random.default_rng(0)
    rows, is_bot = 2500, np.arange(2500) < 400
    networks = np.where(is_bot, 99, rng.integers(0, 4, rows))
    hours = np.where(is_bot, 3, rng.integers(0, 24, rows)) + 24 * rng.integers(0, 9, rows)
    return pd.DataFrame(
        {
            "ip": [f"10.{network}.{rng.integers(200)}.{rng.integers(200)}" for network in networks],
            "time": pd.Timestamp("2026-03-02") + pd.to_timedelta(hours * 3600 + rng.integers(0, 3600, rows), "s"),
            "os": rng.choice(["android", "ios", None], rows),
        }
    )


@pytest.fixture(scope="module")
def by_dependence(spark, clicks):
    return generalize(clicks, measure="dependence")


def test_dependence_names_the_levels_and_the_tuple_that_were_planted(by_dependence, clicks):
    assert by_dependence.states.iloc[0, :3].tolist() == ["network", "hour of day", "ANY"]
    top = by_dependence.leaders[0].relations[0].top_tuples[0]
    assert (top.values, top.rows) == (("10.99.0.0/16", "03:00", "ANY"), 400)
    assert top.expected == pytest.approx(400 * (clicks["time"].dt.hour == 3).mean())


def test_the_result_prints_and_survives_a_save_and_load(by_dependence, tmp_path):
    assert list(by_dependence.states.columns) == ["ip", "time", "os", "tuples", "score"]
    assert by_dependence.states["score"].is_monotonic_decreasing
    assert "ip (network) × time (hour of day)" in str(by_dependence)
    assert "By variance" in str(by_dependence)
    by_dependence.save(tmp_path / "result.json")
    assert load(tmp_path / "result.json") == by_dependence


def test_default_output_leads_with_one_card_for_the_planted_dependence(clicks):
    result = generalize(clicks)
    assert result.measure == result.leaders[0].measure == "variance"
    text = " ".join(str(result).split())
    assert text.startswith(
        "The strongest dependence is ip (network) × time (hour of day): "
        "ip (network) = 10.99.0.0/16, time (hour of day) = 03:00 has 400 of the 2,500 rows"
    )
    assert text.index("By dependence") < text.index("By variance")
    assert len(result.leaders[1].relations) == 1 < sum(state.dependence > 0 for state in result.ranking)
    verbose_text = render_plain_text(build_generalization_view(result), verbose=True)
    for detail in ("Bits per row", "path combinations"):
        assert detail in verbose_text
        assert detail not in text


def test_best_per_path_keeps_the_best_state_of_each_combination(by_dependence, clicks):
    kept = generalize(clicks, measure="dependence", best_per_path=True)
    assert kept.ranking[0] == by_dependence.ranking[0]
    assert 1 < len(kept.ranking) <= kept.path_combinations < kept.state_count == len(by_dependence.ranking)


def test_one_relation_is_a_data_frame_in_the_columns_own_types(spark):
    table = spark.createDataFrame([(1, "x", 2), (1, "y", 3), (None, "x", 4), (2, "x", 0)], "app int, os string, n int")
    assert_df_equality(
        generalized_relation(table, None, {"app": "app"}, weight="n"),
        spark.createDataFrame([(1, "ANY", 5), (None, "ANY", 4)], "app int, os string, rows long"),
        ignore_row_order=True,
        ignore_nullable=True,
    )


def test_an_integer_weight_equals_repeated_rows():
    case = make_random_case(3, columns=2, max_paths=1)
    counted = pd.DataFrame([(*row, count) for row, count in Counter(case.rows).items()], columns=["a", "b", "n"])
    counted.loc[len(counted)] = ["never seen", "b-0", 0]
    result = generalize(counted, case.hierarchies, weight="n")
    assert result.rows == len(case.rows)
    assert_scores(result, case)


def test_fractional_weights_give_the_same_digits_in_any_row_order():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"app": rng.integers(0, 5, 400), "cost": rng.lognormal(-4, 2, 400)})
    result = generalize(table, columns=["app"], weight="cost")
    costs = table.groupby("app")["cost"].sum()
    assert result.ranking[0].score == pytest.approx(compute_variance(costs), rel=1e-10)
    assert result.leaders[0].relations[0].top_tuples[0].rows == pytest.approx(costs.max(), rel=1e-10)
    assert generalize(table[::-1], columns=["app"], weight="cost") == result


def test_values_are_grouped_as_by_group_by_under_any_column_name():
    # Both instants are 01:30 in the session's zone.
    instants = [datetime(2025, 11, 2, hour, 30, tzinfo=UTC) for hour in (8, 9, 9, 9)]
    nested = [{"x`y": value} for value in ("", None, "ANY", "null")]
    table = pa.table({"a.b": instants, "score": [0.0, -0.0, float("nan"), None], "count": nested})
    states = generalize(table, auto_hierarchies=False).states
    assert list(states.columns) == ["a.b", "score_", "count.x`y", "tuples", "score"]
    one_column_states = states[(states.iloc[:, :3] == "ANY").sum(axis=1) == 2]
    assert sorted(one_column_states["tuples"]) == [2, 3, 4]


def test_a_callable_measure_scores_counts_and_nan_ranks_last():
    def compute_margin(counts):
        return counts[0] - counts[1] if len(counts) > 1 else float("nan")

    result = generalize(pd.DataFrame({"a": list("xxxxy"), "b": list("ppqqq")}), measure=compute_margin, workers=2)
    assert [(state.levels, state.score) for state in result.ranking] == [
        (("a", "ANY"), 3),
        (("ANY", "b"), 1),
        (("a", "b"), 0),
        (("ANY", "ANY"), None),
    ]
    assert [ranking.measure for ranking in result.leaders] == ["compute_margin", "variance", "dependence"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame({f"c{n}": ["x"] for n in range(20)}), {}, "1,048,576 combinations of levels.*250,000"),
        (pd.DataFrame({"a": ["x"]}), {"measure": "entropy"}, "no measure 'entropy'"),
        (pd.DataFrame({"app": ["x"]}), {"hierarchies": {"ap": "ip"}}, "no column 'ap'. Did you mean 'app'"),
        (pd.DataFrame({"a": ["x"]}), {"hierarchies": ["a"]}, "for 'hierarchies'"),
        (pd.DataFrame({"a": ["x"]}), {"workers": 0}, "Bad value 0 for 'workers'"),
        (pd.DataFrame({"a": ["x"]})[:0], {}, "no rows"),
        (pd.DataFrame({"a": ["x"], "n": [-1]}), {"weight": "n"}, "'n' must be a number, zero or more"),
        (pd.DataFrame({"n": [1]}), {"weight": "n"}, "no column to generalize"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        generalize(table, **options)


def test_an_unknown_level_is_refused():
    with pytest.raises(InputError, match=r"level of 'ip' called 'subnett'\. Did you mean 'subnet'"):
        generalized_relation(pd.DataFrame({"ip": ["10.0.0.1"]}), {"ip": "ip"}, {"ip": "subnett"})
