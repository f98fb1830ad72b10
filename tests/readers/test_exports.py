"""Tables as ad platforms and analytics tools export them."""

import json

import pytest

from tsum_spark import InputError
from tsum_spark.readers import derived_columns

REPORT = 'Campaign report\n"March 9, 2026 - March 10, 2026"\nCampaign,Device,Currency,Clicks\n{}'
ROWS = "Brand,Mobile,USD,100\nShoes,Desktop,USD,200\n"


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Total: Campaigns, --,USD,300\nTotal: Account,,USD,300\n"),
        ('"Total: Account","All","USD","1,300"\n', " --,Total: Search,USD,300\nGrand Total,x,USD,300\n"),
        ("Total,All,USD,300\n", "Gesamt: Konto,--,USD,300\n"),
    ],
)
def test_totals_above_or_below_the_rows_are_left_out_and_counted(read, write, above, below):
    result = read(write("report.csv", REPORT.format(above + ROWS + below)))
    assert [row.Clicks for row in result.frame.collect()] == ["100", "200"]
    assert f"left out {len((above + below).splitlines())} rows of totals" in result.warnings[-1]


def test_between_rows_a_subtotal_is_a_bad_row_and_a_brand_named_total_is_data(read, read_as_lists, write):
    with pytest.raises(InputError, match="line 6 has the label of a row of totals"):
        read(write("subtotals.csv", REPORT.format(f"{ROWS}Subtotal,,USD,300\n{ROWS}")))
    brands = f"{ROWS}Total,Mobile,USD,5\nTotal - Fuel,Mobile,USD,6\nTotally,Total: 3,USD,7\nTotal: Account,,USD,318\n"
    assert [row[-1] for row in read_as_lists(write("brands.csv", REPORT.format(brands)))[1:]] == [
        "100",
        "200",
        "5",
        "6",
        "7",
    ]


@pytest.mark.parametrize("wide_row", ["p0,ios,DE,x,7\n", "p{},ios,DE,x,y\n"])
def test_rows_that_widen_are_refused(read, write, wide_row):
    text = "pub,os\n" + "p1,ios\n" * 5 + "".join(map(wide_row.format, range(50)))
    with pytest.raises(InputError, match=r"50 bad rows. The first, line 7.* widen from 2 cells to 5"):
        read(write("t.csv", text))


def test_a_row_without_a_label_is_data_even_if_it_holds_the_sums(read, write):
    assert read(write("report.csv", "campaign,clicks\n,1500\na,1000\nb,300\nc,200\n")).frame.count() == 4


def test_a_row_of_units_is_left_out_and_a_row_of_placeholders_is_data(read, read_as_lists, write):
    template = "pub,clicks,cost\n{}\np1,1,1.25\np2,2,0.50\n"
    result = read(write("units.csv", template.format(",-,$")))
    assert [row.cost for row in result.frame.collect()] == ["1.25", "0.50"]
    assert [warning.partition(": ")[2] for warning in result.warnings] == ["',-,$' was taken for a row of units."]
    assert read_as_lists(write("missing.csv", template.format(",-,N/A")))[1] == [None, "-", "N/A"]


def test_a_time_of_day_is_joined_to_its_date(read_as_lists, write):
    header = "Date,Time,install_date,installTime,time_on_site\n"
    rows = "20260310,14:05:00,03/11/2026,2:05 PM,00:03:12\n20260310,,,9:00 AM,00:00:01\n"
    assert read_as_lists(write("t.csv", header + rows))[1:] == [
        ["20260310", "2026-03-10 14:05:00", "03/11/2026", "03/11/2026 2:05 PM", "00:03:12"],
        ["20260310", None, None, "9:00 AM", "00:00:01"],
    ]


def test_a_complete_timestamp_beside_a_date_is_unchanged(read_as_lists, write):
    assert read_as_lists(write("t.csv", "date,time\n2026-03-10,2026-03-10 14:05\n"))[1] == [
        "2026-03-10",
        "2026-03-10 14:05",
    ]


def test_arrays_of_keys_and_values_become_fields(read, write):
    events = [
        {
            "params": [
                {"key": "source", "value": {"string_value": "spam.example"}},
                {"key": "session.id", "value": {"int_value": 7, "set_timestamp_micros": 1}},
            ],
            "request": {"headers": [{"name": "Via", "value": "a"}, {"name": "via", "value": "b"}]},
            "items": [{"name": "hat", "value": "5", "quantity": "1"}],
        },
        {"params": [], "request": {"headers": [{"name": "Via", "value": "c"}]}},
    ]
    frame = read(write("events.jsonl", "\n".join(map(json.dumps, events)))).frame
    rows = frame.selectExpr("params.source", "params.`session.id`", "request.headers.via", "items[0].name").collect()
    assert list(map(tuple, rows)) == [("spam.example", "7", "a, b", "hat"), (None, None, "c", None)]


def test_an_array_with_too_many_keys_stays_an_array(read, write):
    entries = [{"key": f"k{index}", "value": "1"} for index in range(derived_columns.MAX_KEYS + 1)]
    result = read(write("events.jsonl", json.dumps({"params": entries})))
    assert len(result.frame.first().params) == len(entries)
    assert "over 500 keys" in result.warnings[0]
