"""zip, xz and xlsx files, and compressed copies."""

import gzip
import io
import lzma
import re
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from tsum_spark import InputError
from tsum_spark.readers import limits, unpacking
from tsum_spark.readers.workbooks import read_sheet

LOG = "".join(f'192.0.2.{index} - - [10/Mar/2026:03:00:00 +0000] "GET / HTTP/1.1" 200 5\n' for index in range(50))


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_workbook(**sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


def test_zip_and_xz_files_are_read_with_their_partitions(read, write, tmp_path):
    members = {"../../_1.csv": "a\n1\n", "sub/": "", "sub/2.csv": "a\n2\n", "__MACOSX/._1.csv": "\0", "README.md": "x"}
    write("in/day=01/clicks.ZIP", build_zip(members | {"book.xlsx": build_workbook(data=[["a"], [3]])}))
    write("in/day=é%2Fb/clicks.csv.xz", lzma.compress(b"a\n4\n"))
    result = read(tmp_path / "in")
    assert sorted(map(tuple, result.frame.collect())) == [("1", "01"), ("2", "01"), ("3", "01"), ("4", "é/b")]
    assert "clicks.ZIP (README.md)" in result.warnings[0]
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.zip", build_zip({"t.csv": "a,b\n1,x\n2\n3,y\n"}), r"t\.zip \(t\.csv\) has 1 bad row"),
        ("t.zip", build_zip({"t.csv": "a\n1\n"})[:-30], r"Cannot unpack \S*t\.zip"),
        ("t.zip", build_zip({"inner.zip": b""}), "an archive inside an archive"),
        ("t.zip", build_zip({"empty/": ""}), "has no rows"),
        ("t.csv.xz", lzma.compress(b"a\n1\n")[:-9], r"Cannot unpack \S*t\.csv\.xz"),
        ("t.csv.xz", lzma.compress(b"1\n" * 1000), "limit of 1,000 unpacked bytes"),
        ("t.xlsx", b"a\n1\n", r"Cannot unpack \S*t\.xlsx"),
        ("t.xlsx", build_workbook(), "limit of 1,000 unpacked bytes"),
        ("t.csv.xz", lzma.compress(b"a\n1\n") + b"more rows, not compressed", r"Cannot unpack \S*t\.csv\.xz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_oversized_archive_is_refused_by_name(read, write, monkeypatch, name, content, message):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        read(write(name, content))


def test_a_sheet_is_read_like_its_csv(read_as_lists, write):
    rows = [
        ["Clicks"],
        [],
        ["id", "day", "seen", "cost", "note"],
        ["007", date(2026, 3, 10), datetime(2026, 3, 10), 1.25, 'a,"b"\nc'],
        [12.0, None, datetime(2026, 3, 10, 14, 5), True],
        ["Total", None, None, 1.25],
    ]
    assert read_as_lists(write("t.xlsx", build_workbook(report=rows))) == [
        rows[2],
        ["007", "2026-03-10", "2026-03-10 00:00:00", "1.25", 'a,"b"\nc'],
        ["12", None, "2026-03-10 14:05:00", "TRUE", None],
    ]


def test_a_sheet_of_notes_and_empty_leading_columns_are_left_out(read, write):
    result = read(write("t.xlsx", build_workbook(notes=[["Read me"]], clicks=[[], [None, "a", "b"], [None, 1, "x"]])))
    assert [row.asDict() for row in result.frame.collect()] == [{"a": "1", "b": "x"}]
    assert "the sheet 'notes'" in result.warnings[0]


def test_one_of_several_sheets_must_be_named(read_as_lists, write):
    path = write("t.xlsx", build_workbook(clicks=[["a", "b"], [1, 1]], summary=[["a", "b"], [2, 2]]))
    with pytest.raises(InputError, match=r"sheets 'clicks', 'summary'\. Choose one with sheet="):
        read_as_lists(path)
    assert read_as_lists(path, sheet="Summary") == [["a", "b"], ["2", "2"]]


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_a_file_beside_its_compressed_name_is_refused(read, write, tmp_path, suffix, compress):
    write("access.log.1", LOG)
    compressed = write(f"access.log.1.{suffix}", compress(LOG.encode()))
    with pytest.raises(InputError, match=r"may be a copy of \S*access\.log\.1, whose rows would count twice"):
        read(tmp_path)
    compressed.rename(tmp_path / f"access.log.2.{suffix}")
    assert read(tmp_path).frame.count() == 100


@pytest.mark.parametrize("buffer_bytes", [7, 1 << 20])
def test_xz_streams_after_padding_are_read(read_as_lists, write, monkeypatch, buffer_bytes):
    monkeypatch.setattr(unpacking, "_COPY_BUFFER_BYTES", buffer_bytes)
    content = lzma.compress(b"a\n" + b"1\n" * 20) + bytes(16) + lzma.compress(b"2\n") + bytes(4)
    assert read_as_lists(write("t.csv.xz", content)) == [["a"], *[["1"]] * 20, ["2"]]


def test_a_formula_with_no_stored_value_is_refused(read, write):
    with pytest.raises(InputError, match="no stored value in cell B3 of the sheet 'data'"):
        read(write("t.xlsx", build_workbook(data=[["a", "b"], [1, 2], [3, "=A3*2"]])))


def test_a_formula_gives_its_stored_value_even_if_that_is_empty(read_as_lists, write):
    with zipfile.ZipFile(io.BytesIO(build_workbook(data=[["a", "b"], [1, "=A2*2"], [3, '=""']]))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = members["xl/worksheets/sheet2.xml"].replace(b'r="B3"', b'r="B3" t="str"')
    members["xl/worksheets/sheet2.xml"] = re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", sheet, count=1)
    assert read_as_lists(write("t.xlsx", build_zip(members))) == [["a", "b"], ["1", "2"], ["3", None]]


def test_a_distant_cell_does_not_fill_the_rows_above_it():
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"], workbook.active["ALL1048576"] = "first", "last"
    workbook.save(buffer)
    assert sum(map(len, read_sheet(buffer, None, "t.xlsx")[1])) == 2 * 1000


def test_the_csv_of_a_sparse_sheet_counts_towards_the_limit(read, write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="limit of 100,000 unpacked bytes"):
        read(write("t.xlsx", build_workbook(data=[{1: "a", 5000: "b"}] * 30)))
