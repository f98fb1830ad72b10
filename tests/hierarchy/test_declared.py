from datetime import date
from pathlib import Path

import pytest
import tomli

from tsum_spark import Hierarchy, InputError
from tsum_spark.hierarchy import lookups
from tsum_spark.hierarchy.build import build_graphs, describe_hierarchies
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.queries import TableQueries

EXAMPLES = Path(__file__).parents[2] / "conf" / "hierarchies"
OFFICES = ["Vancouver", "Toronto", "Montreal", "Los Angeles", "New York", "St. Louis"]


def compute_partition(values, groups):
    return {frozenset(v for v, g in zip(values, groups, strict=True) if g == group) for group in groups}


def test_the_papers_two_paths_merge_into_its_graph(bind_column):
    bound = bind_column({"Office": OFFICES}, [EXAMPLES / "office-division.csv", str(EXAMPLES / "office-country.csv")])
    assert set(bound.graph.edges) == {
        *(("Office", "City"), ("City", "Division"), ("City", "Country")),
        *(("Division", "ANY"), ("Country", "ANY")),
    }
    vancouver, toronto, montreal, los_angeles, new_york, st_louis = OFFICES
    partitions = {
        "City": [{vancouver, toronto}, {montreal}, {los_angeles}, {new_york, st_louis}],
        "Division": [{vancouver, toronto}, {montreal, los_angeles}, {new_york, st_louis}],
        "Country": [{vancouver, toronto, montreal}, {los_angeles, new_york, st_louis}],
    }
    groups = bound.collect_checked_groups()
    for name, partition in partitions.items():
        assert compute_partition(OFFICES, groups[name]) == set(map(frozenset, partition))
    assert bound.graph.warnings == ()
    [description] = describe_hierarchies([bound.graph])
    assert (description.kinds, description.automatic) == (("office-division.csv", "office-country.csv"), False)


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ("city,country\nMontréal,Canada\nNice,France\n", "country"),
        ("country,city\nCanada,Montréal\nFrance,Nice\n", "country"),
        (
            "\ufeffCities by country\r\n\r\nCITY;Country;ANY\r\nMontréal;Canada;ANY\r\n;;\r\nNice; France;ANY\r\n",
            "Country",
        ),
        ("Town\tNation\nMontréal\tCanada\nNice\tFrance\nNice\tFrance\n", "Nation"),
        ("Montréal;Canada;*\nNice;France;*\n", "level 1"),
        ("Montréal,Canada\nNice,France\n", "level 1"),
        ("Paris,France\nMontréal,Canada\nNice,France\n", "level 1"),
    ],
)
def test_a_table_is_read_however_it_was_saved(bind_column, tmp_path, text, level):
    (tmp_path / "cities.csv").write_bytes(text.encode())
    groups = bind_column({"city": ["Montréal", "Nice"]}, tmp_path / "cities.csv").collect_groups()
    assert groups == {"city": ["Montréal", "Nice"], level: ["Canada", "France"]}


def test_arx_files_serve_integer_columns_too(bind_column, shared):
    groups = bind_column({"age": [3, 39]}, shared / "data/adult-hierarchies/adult_hierarchy_age.csv").collect_groups()
    assert list(groups.values()) == [[3, 39], ["0-4", "35-39"], ["0-9", "30-39"], ["0-19", "20-39"]]


@pytest.mark.parametrize("values", [20, 6000], ids=["inline", "joined"])
def test_unlisted_values_stay_visible_and_are_counted(bind_column, any_session, values):
    rows = [(f"it's {value}", f"ten {value // 10}", "all\\") for value in range(values)]
    bound = bind_column(
        {"a.b": ["it's 3", "it's 19", "?", "?", "new", None]}, Hierarchy.from_rows(["v", "Ten", "All"], rows)
    )
    assert bound.collect_checked_groups()["Ten"] == ["ten 0", "ten 1", *["(unlisted)"] * 3, None]
    assert "does not list 2 values, such as '?', in 3 of the rows" in bound.graph.warnings[0]


def test_a_path_may_start_at_a_level_of_another(bind_column):
    owners = Hierarchy.from_dicts({"owner": {"10.1.0.0/16": "Us"}, "trust": {"Us": "high"}}, above="network")
    bound = bind_column({"client": ["10.1.2.3", "10.2.2.3"]}, owners | "ip")
    assert bound.collect_checked_groups()["trust"] == ["high", "(unlisted)"]
    assert {("network", "owner"), ("network", "block")} < set(bound.graph.edges)


def test_functions_run_once_for_each_value_and_where_lists_the_values(bind_column):
    calls = []
    levels = {"month": lambda day: calls.append(day) or day.month, "half": lambda month: month > 6 or None}
    days = [date(2026, 7, 1), date(2026, 7, 2), date(2026, 7, 2), date(2026, 1, 1), None]
    bound = bind_column({"on": days}, Hierarchy.from_functions(levels))
    assert bound.collect_checked_groups()["half"] == ["True", "True", "True", "(unlisted)", None]
    assert len(calls) == 3
    assert bound.levels["month"].select("7").where == "`on` IN (DATE '2026-07-01', DATE '2026-07-02')"


TOWNS = {"shop": ["a", "b", "c", "c"], "City": ["Nice", "Lyon", None, None], "country": ["FR", "FR", "?", "?"]}


def test_other_columns_and_sql_are_levels(bind_column):
    config = tomli.loads("""shop = ["columns:city,country", {sql = {early = "shop = 'a' OR shop = 'b'"}}]""")
    bound = bind_column(TOWNS, config["shop"])
    assert bound.collect_checked_groups() == {**TOWNS, "early": [True, True, False, False]}


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ("columns:country,city", "'FR' at the level 'country' has two parents at the level 'City': 'Lyon' and 'Nice'"),
        (["columns:country", "sql:country=shop"], "'country' of 'shop' names two different partitions.*'FR'"),
        ("columns:town", "no column 'town'"),
        ("sql:x=lower(", "SQL for the level 'x' of 'shop'"),
        ("sql:x=count(*)", "SQL for the level 'x' of 'shop'"),
        ("sql:x=array(shop)", "gives array<string>"),
        ("sql:lower(shop)", "not of the form sql:NAME=EXPRESSION"),
        ("sql:any=shop", "level called ANY"),
        ("sql:shop=lower(shop)", "name of the column"),
        ("domian", "Did you mean 'domain'"),
        ("nowhere.csv", "nowhere.csv"),
        ({"colums": ["city"]}, "The entry 'colums' is not a hierarchy"),
        (Hierarchy.from_dicts({"x": {"a": "b"}}, above="town"), "no level 'town'"),
        (int, "function for the level 'int' failed on 'a'"),
        (7, "is not a hierarchy"),
    ],
)
def test_a_bad_hierarchy_is_refused_with_the_cause(bind_column, hierarchy, message):
    with pytest.raises(InputError, match=message):
        bind_column(TOWNS, hierarchy)


def test_a_hierarchy_may_be_for_a_column_left_out_but_not_for_one_that_is_not_there(bind_column):
    bound = bind_column(TOWNS)
    columns = [bound.graph.attribute]
    assert (
        describe_hierarchies(build_graphs(TableQueries(bound.frame), columns, {}, HierarchyOptions({"CITY": "domain"})))
        == ()
    )
    with pytest.raises(InputError, match="no column 'shops'"):
        build_graphs(TableQueries(bound.frame), columns, {}, HierarchyOptions({"shops": "domain"}))


def test_automatic_levels_can_be_turned_off_for_one_column_or_all(bind_column):
    assert (
        list(bind_column({"x": ["10.0.0.1"]}, "none").levels)
        == list(bind_column({"x": ["10.0.0.1"]}, auto=False).levels)
        == ["x"]
    )


def test_hierarchies_past_a_limit_are_refused_by_name(bind_column, spark, tmp_path):
    (tmp_path / "long.csv").write_text("a,b\n" * 1_000_001)
    with pytest.raises(InputError, match=r"long.csv has 1,000,001 lines, past the limit of 1,000,000"):
        bind_column(TOWNS, tmp_path / "long.csv")
    with pytest.raises(InputError, match="2,000,002 cells, past the limit of 2,000,000 on a hierarchy's size"):
        bind_column(TOWNS, Hierarchy.from_rows(["shop", "x"], [("a", "b")] * 1_000_001))
    column = bind_column({"id": [1]}).graph.attribute
    with pytest.raises(InputError, match="more distinct values than the limit of 200,000"):
        build_graphs(
            TableQueries(spark.range(lookups.MAX_COMPUTED_VALUES + 1)), [column], {}, HierarchyOptions({"id": str})
        )
