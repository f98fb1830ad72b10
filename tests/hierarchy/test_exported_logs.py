"""Files whose addresses, times or amounts are not plain values, from the file to the cause."""

import csv
import random
from datetime import datetime, timedelta

import pytest

from tsum_spark import explain, generalize, load, read_table

WINDOW = (datetime(2026, 3, 10), datetime(2026, 3, 11))


def generate_clicks():
    """400 ordinary clicks on each of two days, and 200 more from 203.0.113.0/24 in one hour of the second."""
    rng = random.Random(0)
    ordinary = [
        (datetime(2026, 3, day) + timedelta(seconds=rng.randrange(86_400)), rng.choice(["192.0.2", "198.51.100"]))
        for day in (9, 10)
        for _ in range(400)
    ]
    attack = [(datetime(2026, 3, 10, 14) + timedelta(seconds=rng.randrange(3600)), "203.0.113") for _ in range(200)]
    return [(time, f"{subnet}.{rng.randrange(1, 255)}") for time, subnet in sorted(ordinary + attack)]


@pytest.fixture
def read_clicks(spark, tmp_path):
    def write_and_read(header, format_row):
        with (tmp_path / "clicks.csv").open("w", newline="") as file:
            rows = [format_row(index, time, address) for index, (time, address) in enumerate(generate_clicks())]
            csv.writer(file).writerows([header, *rows])
        return read_table(spark, tmp_path / "clicks.csv")

    return write_and_read


def assert_subnet_is_the_cause(result):
    [cause] = result.patterns
    assert "203.0.113.0/24" in [condition.value for condition in cause.conditions]
    return cause


@pytest.mark.parametrize(
    ("header", "format_row", "options"),
    [
        (["time", "client_ip"], lambda index, time, ip: [time, f"{ip}:{1024 + index}"], {}),
        (["@timestamp", "ip"], lambda _, time, ip: [f"{time:%b %-d, %Y @ %H:%M:%S}.000", ip], {}),
        (["Date", "ip"], lambda _, time, ip: [(time - datetime(1899, 12, 30)) / timedelta(days=1), ip], {}),
        (["x", "ip"], lambda _, time, ip: [f"{time:%H%M%S/%y%m%d}", ip], {"time_format": "HHmmss/yyMMdd"}),
    ],
    ids=["port", "kibana", "serial", "time_format"],
)
def test_the_subnet_is_the_cause(read_clicks, header, format_row, options):
    result = explain(read_clicks(header, format_row), window_time=WINDOW, **options)
    assert assert_subnet_is_the_cause(result).rows == 200


def test_amounts_with_a_currency_sign_are_weights_and_costs(read_clicks):
    clicks = read_clicks(["time", "ip", "cost"], lambda index, time, ip: [time, ip, ["$1.25", "$0.50"][index % 2]])
    expected = sum([1.25, 0.5][index % 2] for index, (_, ip) in enumerate(generate_clicks()) if ip.startswith("203."))
    result = explain(clicks, window_time=WINDOW, weight="cost")
    assert assert_subnet_is_the_cause(result).rows == expected
    assert result.with_evidence(clicks, cost="cost").evidence.patterns[0].cost == expected


def test_a_stored_result_skips_its_trusted_proxies_and_never_lists_one(read_clicks, tmp_path):
    def format_row(index, time, ip):
        return [time, f"8.8.{index % 256}.8, {ip}, 100.100.0.{index % 3}, 10.0.0.1"]

    clicks = read_clicks(["time", "xff"], format_row)
    window, baseline = clicks.where("time >= '2026-03-10'"), clicks.where("time < '2026-03-10'")
    result = explain(window, baseline, trusted_proxy="100.100.0.0/24")
    assert assert_subnet_is_the_cause(result).rows == 200

    (tmp_path / "result.json").write_text(result.to_json())
    stored = load(tmp_path / "result.json").with_evidence(window, baseline, block="xff")
    assert [entry.value for entry in stored.exclusions[0].held_back] == ["203.0.113.0/24"]
    attackers = {ip for _, ip in generate_clicks() if ip.startswith("203.")}
    assert stored.evidence.patterns[0].addresses == pytest.approx(len(attackers), rel=0.1)


def test_generalize_counts_clients_and_not_ports(read_clicks):
    clicks = read_clicks(["ip"], lambda index, _, ip: [f"{ip}:{1024 + index}"])
    tuple_counts = generalize(clicks).to_pandas()["tuples"]
    assert tuple_counts.max() == len({ip for _, ip in generate_clicks()})


CLIENT_BY_VALUE = {
    "203.0.113.7, 100.64.0.1, 100.127.255.255": "203.0.113.7",
    "203.0.113.7, 100.128.0.1": "100.128.0.1",
    r"for=192.0.2.66, for=\x22203.0.113.7:80\x22": "203.0.113.7",
    r"for=\x22[2001:db8::7]:1\x22;by=\x22[2001:db8::1]\x22": "2001:db8::7",
    r"for=203.0.113.7;by=\x22192.0.2.1\x22": "203.0.113.7",
    "for=203.0.113.7;by=unknown": "203.0.113.7",
    "for=203.0.113.7;by=_proxy": "203.0.113.7",
    "for=unknown, for=203.0.113.7": "203.0.113.7",
    "for=192.0.2.66, for=unknown": "unknown",
    'for=192.0.2.66, for="_hidden"': "_hidden",
    "192.0.2.66, unknown, 10.0.0.1": "unknown",
}


def test_the_client_is_never_an_internal_proxy_or_an_entry_that_it_can_forge(bind_column):
    groups = bind_column({"forwarded": list(CLIENT_BY_VALUE)}).collect_checked_groups()
    assert groups["forwarded"] == list(CLIENT_BY_VALUE.values())
    assert groups["subnet"][-3:] == ["(malformed)"] * 3
