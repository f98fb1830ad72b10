"""`explain` through Spark. Counts are checked with plain SQL, and causes against those that were planted."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.analyses.explain.traffic import concat_as_log, draw_addresses, draw_times, generate_clicks
from tsum_spark import InputError, explain, load
from tsum_spark.analyses.explain.headline import format_headline
from tsum_spark.cli.main import main
from tsum_spark.spark.session import to_spark_frame

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture(scope="module")
def attacked(spark):
    """A subnet, a burst that overlaps it, and a ring, against the two days before."""
    rng = np.random.default_rng(1)
    window = concat_as_log(
        generate_clicks(rng, 1400),
        generate_clicks(rng, 500, ip=draw_addresses(rng, "10.20.48.0/20", 500), device=1),
        generate_clicks(rng, 300, site=0, at=draw_times(rng, "2026-03-10 03:00", 120, 300)),
        generate_clicks(rng, 200, site=rng.choice([40, 50, 60], 200), os=3),
    )
    baseline = concat_as_log(generate_clicks(rng, 1400, day=-1), generate_clicks(rng, 1400, day=-2))
    return window, baseline, explain(window, baseline)


def list_conditions(result):
    return [{condition.column: condition.value for condition in cause.conditions} for cause in result.patterns]


def sum_by_first_match(table, wheres, amount="1"):
    cases = " ".join(f"WHEN {where} THEN {index}" for index, where in enumerate(wheres))
    rows = to_spark_frame(table).selectExpr(f"CASE {cases} ELSE -1 END AS place", f"{amount} AS amount")
    sums = dict(rows.groupBy("place").sum("amount").collect())
    return [sums.get(index, 0) for index in (*range(len(wheres)), -1)]


def assert_exact(result, window, baseline, amount="1"):
    parts = [*result.patterns, result.rest]
    wheres, baseline_wheres = zip(*((cause.where, cause.baseline_where) for cause in result.patterns), strict=True)
    assert [part.rows for part in parts] == pytest.approx(sum_by_first_match(window, wheres, amount), rel=1e-9)
    assert [part.baseline_rows for part in parts] == pytest.approx(
        sum_by_first_match(baseline, baseline_wheres, amount), rel=1e-9
    )


def test_each_planted_cause_is_one_pattern_with_exact_counts(attacked):
    window, baseline, result = attacked
    assert list_conditions(result) == [
        {"ip": "10.20.48.0/20"},
        {"at": ["2026-03-10 03:00:00", "2026-03-10 05:00:00"], "site": 0},
        {"os": 3, "site": [40, 50, 60]},
    ]
    assert (result.rows, result.baseline_rows, result.baseline_length) == (2400, 2800, 2)
    assert_exact(result, window, baseline)


def test_a_time_range_selects_the_same_time_of_day_on_every_day_of_the_baseline(attacked):
    _, baseline, result = attacked
    burst = result.patterns[1]
    assert burst.baseline_rows == len(baseline[(baseline["site"] == 0) & baseline["at"].dt.hour.isin([3, 4])])


def test_the_figures_follow_from_the_counts(attacked):
    result = attacked[2]
    subnet, burst, _ = result.patterns
    assert result.growth == pytest.approx(result.rest.rows / result.rest.baseline_rows)
    assert burst.expected == pytest.approx(burst.baseline_rows * result.growth)
    assert (burst.excess, burst.lift) == pytest.approx((burst.rows - burst.expected, burst.rows / burst.expected))
    assert sum(cause.share for cause in result.patterns) == pytest.approx(1)
    assert [(trait.condition.column, trait.condition.value) for trait in subnet.traits] == [("device", 1)]
    assert re.match(r"10.20.48.0/20 sent 50\d rows with device = 1, against 0.5 expected", format_headline(result))


def test_a_saved_explanation_loads_as_it_was(attacked, tmp_path):
    attacked[2].save(tmp_path / "result.json")
    assert load(tmp_path / "result.json") == attacked[2]


def test_useless_columns_and_the_order_of_rows_and_columns_change_nothing(attacked):
    def shuffle_and_add_columns(table, name):
        more = table.assign(network="search", click_id=np.arange(len(table)), file=name)
        return to_spark_frame(more.sample(frac=1, random_state=0)[more.columns[::-1]]).repartition(3)

    window, baseline, result = attacked
    again = explain(shuffle_and_add_columns(window, "today.csv"), shuffle_and_add_columns(baseline, "earlier.csv"))
    assert again.patterns == result.patterns
    assert {skipped.column: skipped.reason for skipped in again.left_out} == {
        "click_id": "each row has a value of its own",
        "file": "it only tells the window from the baseline",
        "network": "it has one value throughout",
    }


def test_an_attack_in_the_baseline_alone_is_no_rise_but_is_a_drop(attacked):
    window, baseline = attacked[1].tail(1400), attacked[0]
    result = explain(window, baseline)
    assert (result.patterns, result.opposite, result.rest.rows) == ((), 3, 1400)
    drops = explain(window, baseline, direction="down", max_patterns=1)
    assert (list_conditions(drops), drops.unlisted) == ([{"ip": "10.20.48.0/20"}], 2)
    assert drops.patterns[0].excess < 0


def test_8000_ordinary_rows_against_300000_give_no_pattern(rng, spark, tmp_path):
    generate_clicks(rng, 300_000, day=-1).drop(columns="ip").to_parquet(
        tmp_path / "day.parquet", coerce_timestamps="us"
    )
    result = explain(generate_clicks(rng, 8000), spark.read.parquet(str(tmp_path / "day.parquet")))
    assert (result.patterns, result.rest.rows, result.rest.baseline_rows) == ((), 8000, 300_000)


def test_growth_of_everything_is_called_volume(rng):
    result = explain(concat_as_log(generate_clicks(rng, 2400)), concat_as_log(generate_clicks(rng, 800, day=-1)))
    assert re.match(r"No cause stands out .*: volume rose.*3.0×", format_headline(result))


def test_a_column_in_which_the_sides_share_nothing_is_named_in_the_headline(rng):
    result = explain(
        generate_clicks(rng, 500, os=-1).drop(columns="ip"), generate_clicks(rng, 500, day=-1).drop(columns="ip")
    )
    assert "leaving aside os, in which the sides have nothing in common" in format_headline(result)


def test_a_cause_too_small_for_the_sample_is_found_in_the_second_round_on_any_partitioning(rng, spark, tmp_path):
    pd.concat([generate_clicks(rng, 60_000), generate_clicks(rng, 330, site=12, os=1)]).drop(
        columns=["ip", "at"]
    ).assign(click=lambda table: np.arange(len(table))).to_parquet(tmp_path / "window")
    generate_clicks(rng, 60_000).drop(columns=["ip", "at"]).assign(click=np.arange(60_000)).to_parquet(
        tmp_path / "baseline"
    )
    window, baseline = (spark.read.parquet(str(tmp_path / side)) for side in ("window", "baseline"))
    result = explain(window, baseline, sample_rows=6000)
    assert (result.sampled, list_conditions(result)) == (True, [{"os": 1, "site": 12}])
    assert not result.patterns[0].material
    assert_exact(result, window, baseline)
    assert explain(window.repartition(3), baseline, sample_rows=6000) == result


def test_awkward_values_give_a_where_that_selects_exactly_their_rows(rng):
    awkward, name = 'it\'s "a" \\n `b` %s ${x} \\', "the `name`. %s"
    usual = ["it's", "${x}", "%", "b"] * 100
    window = pd.DataFrame({name: usual + [awkward] * 150 + [None] * 150})
    result = explain(window, pd.DataFrame({name: usual}))
    assert list_conditions(result) == [{name: [awkward, None]}]
    assert to_spark_frame(window).where(result.patterns[0].where).count() == 300
    assert json.loads(result.to_json())["patterns"][0]["lift"] == 600


def test_numbers_get_an_interval_and_a_hierarchy_any_level_against_an_earlier_hour(rng, tmp_path):
    def generate_hour(start, rows, **fixed):
        usual = {"delay": rng.exponential(30, rows), "at": draw_times(rng, start, 60, rows)}
        return generate_clicks(rng, rows, **usual | fixed).drop(columns="ip")

    (tmp_path / "areas.csv").write_text("region,area\n" + "".join(f"{index},a{index // 5}\n" for index in range(40)))
    window = pd.concat(
        [
            generate_hour("2026-03-10 14:00", 1500),
            generate_hour("2026-03-10 14:00", 600, delay=rng.uniform(2, 3, 600)),
            generate_hour(
                "2026-03-10 14:00",
                300,
                region=rng.integers(30, 35, 300),
                at=draw_times(rng, "2026-03-10 14:15", 15, 300),
            ),
        ]
    )
    baseline = pd.concat([generate_hour("2026-03-10 11:00", 1400), generate_hour("2026-03-10 12:00", 1400)])
    result = explain(window, baseline, hierarchies={"region": str(tmp_path / "areas.csv")})
    assert list_conditions(result) == [
        {"delay": [2, 3]},
        {"at": ["2026-03-10 14:15:00", "2026-03-10 14:30:00"], "region": "a6"},
    ]
    assert_exact(result, window, baseline)
    like = baseline["region"].between(30, 34) & baseline["at"].dt.minute.between(15, 29)
    assert result.patterns[1].baseline_rows == (like & ~baseline["delay"].between(2, 3)).sum()


def test_text_is_compared_with_typed_columns_and_ipv6_gets_a_prefix(rng):
    def generate_day(rows, number, first):
        hosts = [f"2001:db8:{subnet:x}::{host:x}" for host, subnet in enumerate(rng.integers(*first, rows), 1)]
        return generate_clicks(rng, rows, number, ip=hosts)

    window = pd.concat(
        [
            generate_day(1500, 0, (0, 65_536)),
            generate_day(400, 0, (0xAB00, 0xAC00)),
            generate_clicks(rng, 200, site=7, ip="-"),
        ]
    )
    baseline = generate_day(1500, -1, (0, 65_536)).astype(str).rename(columns=str.upper)
    result = explain(window.assign(ip=window["ip"].replace("-", "::1")), baseline)
    assert list_conditions(result)[0] == {"ip": "2001:db8:ab00::/40"}
    assert [cause.rows // 100 for cause in result.patterns] == [4, 2]
    assert_exact(result, window.assign(ip=window["ip"].replace("-", "::1")), baseline)


def test_weights_outcomes_and_a_replacement(rng):
    def generate_day(number, *more):
        table = pd.concat([generate_clicks(rng, 2000, number), *more])[["site", "os"]]
        return table.assign(cost=rng.uniform(0.5, 1.5, len(table)), installed=rng.random(len(table)) < 0.1)

    window = generate_day(0, generate_clicks(rng, 600, site=500), generate_clicks(rng, 150, os=21))
    window.loc[window["site"] == 500, "installed"] = False
    baseline = generate_day(-1, generate_clicks(rng, 160, os=20))
    result = explain(window, baseline, weight="cost", outcome="installed")
    fraud, renamed = result.patterns
    assert list_conditions(result) == [{"site": 500}, {"os": 21}]
    assert_exact(result, window, baseline, "cost")
    assert (fraud.may_replace, renamed.may_replace) == (None, "os = 20")
    assert (fraud.outcome.observed, fraud.outcome.expected) == (0, pytest.approx(60, rel=0.2))
    assert fraud.outcome.high < 0.1 < renamed.outcome.low < 1 < renamed.outcome.high
    assert renamed.outcome.observed == window.loc[window["os"] == 21, "installed"].sum()


@pytest.mark.parametrize(
    ("window", "baseline", "options", "message"),
    [
        (0, 2, {}, "The window has no rows"),
        (2, 0, {}, "The baseline has no rows"),
        (2, 2, {"direction": "sideways"}, "'up', 'down' or 'both'"),
        (2, 2, {"baseline_weight": "cost"}, "weight column in the baseline called 'cost'"),
        (2, 2, {"outcome": "os"}, "The outcome 'os' must be a number.* 'Android'"),
        (2, 2, {"exclude": ["os", "site"]}, "no column in common"),
    ],
)
def test_bad_input_is_refused_by_name(window, baseline, options, message):
    table = to_spark_frame(pd.DataFrame({"os": ["Android", "iOS"], "site": [1, 2]}))
    with pytest.raises(InputError, match=message):
        explain(table.limit(window), table.limit(baseline), **options)


def test_a_window_outside_the_log_is_refused_with_the_logs_range():
    log = pd.DataFrame({"time": ["2026-03-09 08:00:00", "2026-03-10 17:30:00"], "os": ["Android", "iOS"]})
    with pytest.raises(InputError, match="'time' runs from 2026-03-09 08:00:00 to 2026-03-10 17:30:00 UTC"):
        explain(log, window_time="2026-04-09..2026-04-10")


@pytest.mark.parametrize(
    "sides",
    [
        ["--window-time", "2026-03-10..2026-03-11"],
        ["--baseline-where", "day(at) < 10"],
    ],
)
def test_the_job_cuts_both_sides_from_one_log(attacked, tmp_path, capsys, sides):
    window, baseline, result = attacked
    pd.concat([window, baseline]).to_parquet(tmp_path / "log.parquet", coerce_timestamps="us", index=False)
    assert main(["explain", str(tmp_path / "log.parquet"), *sides, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["patterns"] == result.to_dict()["patterns"]


def test_the_job_reads_a_baseline_of_its_own_and_needs_one_for_a_log_without_anomalies(attacked, tmp_path, capsys):
    window, baseline = tmp_path / "window.csv", tmp_path / "baseline.parquet"
    attacked[0].to_csv(window, index=False)
    attacked[1].to_parquet(baseline, coerce_timestamps="us")
    assert (
        main(["explain", str(window), "--baseline", str(baseline), "--out", str(tmp_path / "out"), "--no-report"]) == 0
    )
    assert "Material causes" in capsys.readouterr().out
    saved = load(tmp_path / "out" / "result.json")
    assert [cause.excess for cause in saved.patterns] == [cause.excess for cause in attacked[2].patterns]
    assert main(["explain", str(baseline)]) == 2
    assert "needs a baseline" in "".join(capsys.readouterr())
