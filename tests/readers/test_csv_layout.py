"""Separators, titles and headers, which are found without Spark."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsum_spark import InputError
from tsum_spark.readers import limits
from tsum_spark.readers.small_tables import read_small_csv

TABLE = [["a", "b"], ["1", "x"], ["2", "y"]]


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n1;x\n2;y",
        "a\tb\r1\tx\r2\ty\r",
        "\ufeffa|b\r\n1|x\n2|y\r\n",
        'a, b\n1, "x"\n 2 ,y \n',
        "\na,b\n\n1,x\n,\n   \n2,y\n\n",
        "a,b\n1,x,\n2,y,\n",
        "a,b,\n1,x,\n2,y,\n",
        "Clicks\na,b\n1,x\n2,y\n",
        "Clicks,\n,\na,b\n1,x\n2,y\n",
        "Clicks, March\n\na;b\n1;x\n2;y\n",
        "Clicks, by day, March\n\na,b\n1,x\n2,y\n",
        "One\nTwo\nThree\nFour\na;b\n1;x\n2;y\n",
        "sep=;\na;b\n1;x\n2;y\n",
    ],
)
def test_a_table_is_found_however_it_was_saved(write, text):
    assert read_small_csv(write("t.csv", text)) == TABLE


def test_decimal_commas_do_not_pass_for_the_separator(write):
    assert read_small_csv(write("t.csv", "a;b\n1,5;2,5\n3,5;4,5\n")) == [["a", "b"], ["1,5", "2,5"], ["3,5", "4,5"]]


def test_a_separator_inside_one_value_of_a_lone_column_is_text(write):
    assert read_small_csv(write("t.csv", "agent\ncurl\nA (b; c)\nwget\n")) == [
        ["agent"],
        ["curl"],
        ["A (b; c)"],
        ["wget"],
    ]


def test_a_row_that_names_groups_of_columns_is_a_title(write):
    assert read_small_csv(write("t.csv", "Who,,,What\na,b,c,d\nx,y,z,1\n")) == [list("abcd"), list("xyz1")]


def test_a_separator_that_fits_every_row_beats_one_that_needs_a_title(write):
    assert read_small_csv(write("t.csv", 'a,b,c\n;,"\n;","\n;1"\n')) == [["a", "b", "c"], [";", "\n;", "\n;1"]]


def test_an_unnamed_index_column_is_not_a_title(write):
    assert read_small_csv(write("t.csv", ",a\n0,x\n")) == [[None, "a"], ["0", "x"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,x\n2\n3,z\n", "row 3 has other than 2 cells"),
        ("a,b\n1,x\n2,y,\n3,z\n", "row 3 has other than 2 cells"),
        ('a,b\n1,"x\n2,y\n', "row 2 has a stray or unclosed quote"),
        (b"a,b\n1,caf\xe9\n", "not UTF-8"),
        ("\n\n", "no rows"),
    ],
)
def test_a_faulty_small_table_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read_small_csv(write("t.csv", content))


def test_a_small_table_past_the_size_limit_is_refused_unread(write):
    path = write("t.csv", "a,b\n")
    with path.open("r+b") as file:
        file.truncate(limits.MAX_SMALL_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="64,000,001 bytes, past the limit of 64,000,000"):
        read_small_csv(path)


CELLS = st.text("ab1é ,;\t|\"'\\#\r\n", max_size=6).map(lambda cell: cell.strip(" "))


@given(
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3).filter(any), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_random_tables_from_the_csv_module_read_back_equal(tmp_path_factory, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([["one", "two", "three"], *rows])
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_bytes(text.getvalue().encode())
    assert read_small_csv(path) == [["one", "two", "three"], *([cell or None for cell in row] for row in rows)]
