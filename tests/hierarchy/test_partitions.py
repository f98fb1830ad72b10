import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsum_spark import InputError
from tsum_spark.hierarchy.partitions import build_level_partitions
from tsum_spark.hierarchy.specs import PathTable, list_path_edges


def merge_tables(*tables):
    """Each table is written as rows between spaces, with _ for an empty cell."""
    paths = []
    for number, table in enumerate(tables):
        names, *rows = (row.split(",") for row in table.split())
        paths.append(PathTable(f"{number}.csv", tuple(names), [[None if c == "_" else c for c in row] for row in rows]))
    return build_level_partitions("v", "v", paths, str)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (["v,A x,1 x,2"], "'x' at the level 'v' has two parents at the level 'A': '1' and '2'"),
        (["v,A,B x,1,p y,1,q"], "'1' at the level 'A' has two parents at the level 'B': 'p' and 'q'"),
        (["v,A,B x,1,p", "v,A,B y,1,q"], "'1' at the level 'A' has two parents"),
        (["v,A x,1 y,1", "v,A x,1 y,2"], "'A' of 'v' names two different partitions: 0.csv has 'x' and 'y' together"),
        (["v,A x,1 y,2", "v,A x,1 y,1"], "'A' of 'v' names two different partitions: 1.csv has 'x' and 'y' together"),
        (["v,A,B x,1,p", "v,B,A x,p,1"], "cycle of levels: 'A' → 'B' → 'A'"),
        (["v,A,A x,1,1"], "cycle of levels: 'A' → 'A'"),
    ],
)
def test_an_invalid_graph_is_refused_with_the_value_and_level(tables, message):
    with pytest.raises(InputError, match=message):
        merge_tables(*tables)


def test_one_partition_may_have_other_labels_in_another_path():
    assert merge_tables("v,A x,Canada y,USA", "v,A x,CA y,US z,CA")["A"] == {"x": "Canada", "y": "USA", "z": "Canada"}


def test_a_value_that_one_path_lacks_takes_the_parents_of_its_group():
    assert merge_tables("v,A x,1 y,1", "v,A,B x,1,p")["B"] == {"x": "p", "y": "p"}


def test_a_value_without_a_group_is_unlisted_within_its_parent():
    assert merge_tables("v,A,B x,_,p y,_,q z,1,_") == {
        "A": {"x": "(unlisted in B p)", "y": "(unlisted in B q)", "z": "1"},
        "B": {"x": "p", "y": "q", "z": "(unlisted)"},
    }


@given(st.integers())
def test_whatever_cells_are_missing_every_group_has_one_parent_on_every_edge(seed):
    rng = random.Random(seed)
    paths = []
    for divisors in ([2, 4, 12], [3, 6, 12], [2, 6]):
        rows = [[v, *(v // d if rng.random() < 0.4 else None for d in divisors)] for v in rng.sample(range(24), 16)]
        paths.append(PathTable("", ("v", *map(str, divisors)), rows))
    partitions = build_level_partitions("v", "v", paths, int)
    for finer, coarser in list_path_edges(paths):
        if finer != "v":
            children, parents = partitions[finer], partitions[coarser]
            assert len({(children[value], parents[value]) for value in children}) == len(set(children.values()))
    for name, groups in partitions.items():
        assert all(group == str(value // int(name)) or "unlisted" in group for value, group in groups.items())
