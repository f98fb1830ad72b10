import bz2
import csv
import gzip
import io
import random
from collections import Counter

import pytest

from tsum_spark import InputError
from tsum_spark.readers import limits
from tsum_spark.readers.tables import EmptyInputError
from tsum_spark.spark.settings import override_conf

TABLE = [["a", "b"], ["1", "x"], ["2", "y"]]


def test_titles_blank_rows_and_repeated_headers_are_left_out_and_reported(read, write):
    result = read(write("t.csv", '\ufeffClicks;\r\n;\r\na;b\r\n1;x\n\n"";""\n  \r\n\ufeffa;b\r2;y'))
    assert [result.frame.columns, *map(list, result.frame.collect())] == TABLE
    title, repeat = result.warnings
    assert "'Clicks;' was taken for a title" in title
    assert "1 line that repeats the header" in repeat


def test_values_stay_as_written_but_for_spaces_outside_quotes(read_as_lists, write):
    text = 'a,b\n007,""\n1e3,NA\n 8 , " null "\n#1,5" disk\n"C:\\dir\\","say ""hi"", ok"\n\ufffd,\n'
    assert read_as_lists(write("t.csv", text))[1:] == [
        ["007", None],
        ["1e3", "NA"],
        ["8", " null "],
        ["#1", '5" disk'],
        ["C:\\dir\\", 'say "hi", ok'],
        ["\ufffd", None],
    ]


def test_a_single_column_distinguishes_a_missing_value_from_a_blank_line(read_as_lists, write):
    assert read_as_lists(write("t.csv", 'a\nx\n\n""\ny\n')) == [["a"], ["x"], [None], ["y"]]


def test_odd_names_are_kept_and_repeats_are_numbered(read_as_lists, write):
    names, row = read_as_lists(write("t.csv", "a.b,e`f,a,,A,a_2,\n1,2,3,4,5,6,\n"))
    assert names == ["a.b", "e`f", "a", "_c3", "A_3", "a_2"]
    assert row == list("123456")


def test_options_name_the_columns_of_a_file_without_a_header(read_as_lists, write):
    assert read_as_lists(write("t.txt", "1 x\n2 y\n"), header=False, names="a,b", delimiter="space") == TABLE
    with pytest.raises(InputError, match="names= gives 3 names"):
        read_as_lists(write("t.csv", "1,x\n"), header=False, names="a,b,c")


def test_a_header_of_numbers_gives_a_warning(read, write):
    assert "header=False" in read(write("t.csv", "1,x\n2,y\n")).warnings[0]


@pytest.mark.parametrize(
    ("quotes", "written", "value"), [("backslash", r'"say \"hi\", \\"', 'say "hi", \\'), ("text", '"red', '"red')]
)
def test_other_quote_styles_are_options(read_as_lists, write, quotes, written, value):
    assert read_as_lists(write("t.csv", f"a,b\n1,{written}\n"), quotes=quotes)[1] == ["1", value]


def test_bad_rows_stop_the_read_with_their_count_and_the_first(read, write):
    with pytest.raises(
        InputError, match=r"t.csv has 2 bad rows. The first, line 3, .* 3 cells: '2,y'.*skip_bad_rows=True"
    ):
        read(write("t.csv", "a,b,c\n1,x,p\n2,y\n3,z,q,EXTRA\n"))


def test_skipped_rows_are_counted_and_stay_out_whichever_columns_are_used(read, write):
    text = b'a,b,c\n1,x,p\n2,y\n3,z,q,\n4,"Best" film,r\n5,caf\xe9,s\nb,a,c\n6,w,t\n7,v,u\nTotal,,14\n'
    result = read(write("t.csv", text), skip_bad_rows=True)
    assert result.skipped_rows == 5
    assert result.frame.count() == 3
    assert [row.a for row in result.frame.select("a").collect()] == ["1", "6", "7"]


def test_an_unclosed_quote_costs_its_own_line_and_no_other(read, write):
    result = read(write("t.csv", 'a,b\n1,"cut\n2,y\n3,"two\n4,lines"\n5,6" disk\n6,"cut\n7,z\n'), skip_bad_rows=True)
    assert result.skipped_rows == 2
    assert sorted(map(tuple, result.frame.collect())) == [
        ("2", "y"),
        ("3", "two\n4,lines"),
        ("5", '6" disk'),
        ("7", "z"),
    ]


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-be"])
def test_other_encodings_are_refused_until_named(read_as_lists, write, encoding):
    path = write("t.csv", "ä,b\r\n1,café\r\n2,€\r\n".encode(encoding))
    with pytest.raises(InputError, match="encoding="):
        read_as_lists(path)
    assert read_as_lists(path, encoding=encoding) == [["ä", "b"], ["1", "café"], ["2", "€"]]


def test_each_file_is_read_by_its_own_header(read, write, tmp_path):
    write("1.csv", "a,b\n1,x\n")
    write("2.CSV.gz", gzip.compress(b"Monday;\nB;a\ny;2\n"))
    write("3.csv.bz2", bz2.compress(b"c,a\nz,3\n"))
    write("4.csv.bz2", bz2.compress(b"a,b\n4,w\n"))
    write("5.csv", "")
    result = read(tmp_path)
    assert sorted(map(tuple, result.frame.collect())) == [
        ("1", "x", None),
        ("2", "y", None),
        ("3", None, "z"),
        ("4", "w", None),
    ]
    assert any("3.csv.bz2 has no column 'b'" in warning for warning in result.warnings)


def test_a_gzip_file_that_is_truncated_is_refused(read, write):
    text = "a,b\n" + "".join(f"{number},{number**3}\n" for number in range(30_000))
    with pytest.raises(InputError, match=r"Cannot read .*t\.csv\.gz"):
        read(write("t.csv.gz", gzip.compress(text.encode())[:-5000]))


@pytest.mark.parametrize("text", ["", "a,b\n"])
def test_a_file_without_rows_says_so(read, write, text):
    with pytest.raises(EmptyInputError, match="has no rows"):
        read(write("t.csv", text))


def test_too_many_columns_and_too_long_a_cell_are_refused_by_name(read, write):
    with pytest.raises(InputError, match="limit of 10,000 columns"):
        read(write("wide.csv", ",".join(f"c{index}" for index in range(limits.MAX_COLUMNS + 1))))
    with pytest.raises(InputError, match="length of a row or cell"):
        read(write("long.csv", "a,b\n" + "1,x\n" * 99 + "2," + "y" * limits.MAX_ROW_BYTES), skip_bad_rows=True)


def test_a_line_too_large_for_memory_is_refused_before_spark_reads_it(read, write):
    path = write("giant.csv", "a,b\n" + "1,x\n" * 99)
    with path.open("r+b") as file:
        file.truncate(1_500_000_000)
    with pytest.raises(InputError, match="length of a row or cell"):
        read(path)


@pytest.mark.parametrize(
    ("delimiter", "quoting", "line_ends", "bad_rows"),
    [
        (",", csv.QUOTE_MINIMAL, "", 0),
        ("\t", csv.QUOTE_ALL, "", 0),
        (";", csv.QUOTE_ALL, "\r\n\n", 0),
        ("|", csv.QUOTE_MINIMAL, "\r\n\n", 1),
    ],
)
def test_random_tables_read_back_equal_from_many_splits(spark, read, write, delimiter, quoting, line_ends, bad_rows):
    rng = random.Random(delimiter)
    letters = 'ab1é😀 ,;\t|""\'\\#' + line_ends
    cells = ["".join(rng.choices(letters, k=rng.randrange(6))).strip(" ") for _ in range(4000)]
    rows = list(filter(any, (cells[index : index + 4] for index in range(0, len(cells), 4))))
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([list("klmn"), *rows, *[["short"]] * bad_rows])
    with override_conf(spark, "spark.sql.files.maxPartitionBytes", 4096):
        result = read(write("t.csv", text.getvalue()), skip_bad_rows=True)
        assert Counter(map(tuple, result.frame.collect())) == Counter(
            tuple(cell or None for cell in row) for row in rows
        )
        assert (result.frame.columns, result.skipped_rows) == (list("klmn"), bad_rows)
        assert line_ends or result.frame.selectExpr("spark_partition_id()").distinct().count() > 1


def test_a_bad_row_is_not_quoted_if_a_column_holds_secrets(read, write):
    with pytest.raises(InputError, match=r"line 3 has other than 2 cells\. Pass"):
        read(write("t.csv", "user,password\njo,x\nann,hunter2,y\n"))
