"""Each `where` is as short as the table's values allow, and is applied to other rows in its general form."""

from datetime import datetime
from ipaddress import ip_address, ip_network

import pyarrow as pa
import pytest

from tsum_spark.dataset.computed_levels import rebind_filters
from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.dataset.preparation import prepare_dataset, sample_datasets
from tsum_spark.dataset.sample import SamplingOptions
from tsum_spark.hierarchy.build import describe_hierarchies
from tsum_spark.inference.canonical_forms import find_canonical_type
from tsum_spark.inference.column_types import InferredAddress, InferredTime
from tsum_spark.results.pattern import Pattern
from tsum_spark.spark.session import to_spark_frame

START, END = datetime(2026, 3, 10, 9, 10), datetime(2026, 3, 10, 9, 20)
TIMES = [f"10/Mar/2026:10:{time} +0100" for time in ("09:59", "10:00", "19:59", "20:00")]
ADDRESSES = [
    "10.1.2.3",
    "10.1.20.3",
    "10.10.2.3",
    "110.1.2.3",
    "2001:db8:1:2::7",
    "2001:db8::7",
    "2001:db8:1:20::",
    "::1",
]


def bind_scales(table):
    dataset = prepare_dataset(table, DatasetOptions())
    [sampled] = sample_datasets([dataset], lambda _: [["`ip`", "`time`"]], SamplingOptions(100, 100, 1000))
    return sampled.dataset, *(graph.scale for graph in sampled.dataset.graphs)


def select_rows(frame, *filters):
    rows = frame.selectExpr(*(f"({where}) <=> TRUE" for where in filters)).collect()
    return list(map(list, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    "text", ["::ffff:10.1.2.3", "::ffff:a01:203", "10.1.2.300", "2001:DB8::1", "2001:0db8::", "1:2:3"]
)
def test_one_value_in_another_form_keeps_the_general_filter(text):
    assert find_canonical_type(InferredAddress(), pa.array([*ADDRESSES, "-", None]))
    assert not find_canonical_type(InferredAddress(), pa.array([*ADDRESSES, text]))
    assert find_canonical_type(InferredTime(("iso",)), pa.array(["2026-03-10 10:00:00", "-"]))
    assert not find_canonical_type(InferredTime(("iso",)), pa.array(["2026-03-10 10:00:00", text]))


def test_short_filters_select_what_python_does(spark):
    dataset, addresses, times = bind_scales(pa.table({"ip": ADDRESSES, "time": TIMES * 2}))
    cidrs = ["10.1.2.3/32", "10.1.2.0/24", "10.1.16.0/20", "10.0.0.0/8", "0.0.0.0/2"]
    networks = list(map(ip_network, [*cidrs, "2001:db8:1:2::/64", "2001:db8::/48", "2001:db8:1::/59", "::/16"]))
    filters = [addresses.select_network(network).where for network in networks]
    period = times.select_time_range(START, END).where
    assert select_rows(dataset.frame, *filters, period) == [
        *([ip_address(text) in network for text in ADDRESSES] for network in networks),
        [False, True, True, False] * 2,
    ]
    assert filters[:2] == ["`ip` = '10.1.2.3'", "`ip` LIKE '10.1.2.%'"]
    assert len(f"{filters[0]} AND {period}") < 170


def test_a_short_filter_gets_its_tests_back_for_other_rows(spark):
    dataset, addresses, times = bind_scales(pa.table({"ip": ADDRESSES, "time": TIMES * 2}))
    predicates = addresses.select_network(ip_network("10.1.2.0/24")), times.select_time_range(START, END)
    pattern = Pattern(
        id="a",
        conditions=tuple(predicate.condition for predicate in predicates),
        where=" AND ".join(predicate.where for predicate in predicates),
        matched_rows=1,
        rows=1,
    )
    ips, near_miss = ["::ffff:10.1.2.3", "10.1.2.x", "10.1.2.3"], TIMES[1] + " "
    other = to_spark_frame(pa.table({"ip": ips, "time": [TIMES[1], TIMES[1], near_miss]}))
    [where] = rebind_filters([pattern], describe_hierarchies(dataset.graphs), other)
    spark.conf.set("spark.sql.legacy.timeParserPolicy", "EXCEPTION")
    try:
        assert select_rows(other, where) == [[True, False, False]]
    finally:
        spark.conf.unset("spark.sql.legacy.timeParserPolicy")
