import random
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import pytest

from tsum_spark import InputError
from tsum_spark.hierarchy.address_scale import MAX_REGEX_RANGES, AddressScale
from tsum_spark.spark.columns import resolve_columns
from tsum_spark.spark.sql_validation import check_expression

MALFORMED = [
    *("", "-", "unknown", "10.1.2", "10.1.2.", "10.1.2.300", "10.1.2.3.4", "10.1.2.03", "10.1.2.3\n", "1234"),
    *(":", ":::", "1::2::3", "1:2:3:4:5:6:7", "1:2:3:4:5:6:7:8:9", "1:2:3:4::5:6:7:8", "12345::", "g::1", "::1.2.3"),
    "1:2:3:4:5:6::1.2.3.4",
]
UNUSUAL = ["::", "::1", "1::", "::2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "0:0:0:1::", "FFFF::", "1::3:4:5:6:1.2.3.4"]


def generate_addresses():
    rng = random.Random(0)
    v4 = [str(IPv4Address(bytes(rng.choice([0, 1, 10, 19, 100, 199, 249, 255]) for _ in range(4)))) for _ in range(150)]
    v6 = [IPv6Address(":".join(rng.choice(["0", "0", "1", "a0", "db8", "f000"]) for _ in range(8))) for _ in range(150)]
    return ["10.1.2.3", *v4, *(rng.choice([str(a), a.exploded, str(a).upper()]) for a in v6), *UNUSUAL]


def format_prefix(text, v4_bits, v6_bits):
    if text is None:
        return None
    if text in MALFORMED:
        return "(malformed)"
    return str(ip_network((text, v6_bits if ":" in text else v4_bits), strict=False))


def test_addresses_in_any_format_get_the_prefixes_that_python_gives(bind_column, any_session):
    texts = [*generate_addresses(), *MALFORMED, None]
    groups = bind_column({"client": texts}, "ip", sample_rows=300).collect_checked_groups()
    assert groups["subnet"] == [format_prefix(text, 24, 64) for text in texts]
    assert groups["network"] == [format_prefix(text, 16, 48) for text in texts]
    assert groups["block"] == [format_prefix(text, 8, 32) for text in texts]


def test_the_scale_numbers_addresses_and_selects_any_prefix(bind_column):
    texts = [*generate_addresses(), *MALFORMED, None]
    parsed = [None if text is None or text in MALFORMED else ip_address(text) for text in texts]
    bound = bind_column({"client": texts}, "ip", sample_rows=300)
    v4, v6 = bound.evaluate(bound.graph.scale.v4, bound.graph.scale.v6)
    assert v4 == [int(a) if a and a.version == 4 else None for a in parsed]
    assert v6 == [int.from_bytes(a.packed[:8], signed=True) if a and a.version == 6 else None for a in parsed]
    networks = [ip_network(("10.1.2.3", bits), strict=False) for bits in (0, 3, 8, 11, 20, 24, 27, 32)]
    networks += map(ip_network, ["::/0", "e000::/3", "0:80::/25", "0:0:0:1::/64"])
    selected = bound.evaluate_predicates(map(bound.graph.scale.select_network, networks))
    assert selected == [[a is not None and a in network for a in parsed] for network in networks]


def test_a_filter_on_many_ranges_selects_exactly_their_addresses(bind_column, any_session):
    rng = random.Random(0)
    ranges, texts, expected = [], [], []
    for bits, format_address in ((32, IPv4Address), (64, lambda prefix: IPv6Address(prefix << 64))):
        bounds = sorted({0, 2**bits, *(rng.getrandbits(bits) for _ in range(2 * MAX_REGEX_RANGES + 2))})
        ranges.append([(start, stop - 1) for start, stop in zip(bounds[::2], bounds[1::2], strict=True)])
        numbers = [(bound + step) % 2**bits for bound in (*bounds[::41], *bounds[-2:]) for step in (-1, 0)]
        texts += [str(format_address(number)) for number in numbers]
        expected += [any(first <= number <= last for first, last in ranges[-1]) for number in numbers]
    bound = bind_column({"ip": [*texts, "-", None]})
    where = bound.graph.scale.build_ranges_filter(*ranges)
    check_expression(where, "where")
    assert bound.evaluate(where) == [[*expected, False, False]]


def test_ipv4_addresses_that_a_dual_stack_server_logged_stay_in_their_subnet(bind_column):
    bound = bind_column({"client": ["::ffff:10.1.2.3", "10.1.2.4", "2001:db8::ffff:1"]})
    assert bound.collect_checked_groups()["subnet"] == ["10.1.2.0/24", "10.1.2.0/24", "2001:db8::/64"]
    assert bound.graph.automatic
    assert bound.levels["subnet"].select("10.1.2.0/24").condition.value == "10.1.2.0/24"


def test_mapped_addresses_are_ipv4_whatever_the_first_rows_hold(spark):
    frame = spark.createDataFrame([("10.1.2.3",), ("::FFFF:10.1.2.3",), ("::1",)], "client string")
    scale = AddressScale(resolve_columns(frame).find("client"))
    filters = [scale.select_network(ip_network(cidr)).where for cidr in ("10.1.2.3/32", "10.1.0.0/20", "::/64")]
    rows = frame.selectExpr(scale.v4, scale.v6, *filters).collect()
    assert list(map(tuple, rows)) == [(0x0A010203, None, True, True, False)] * 2 + [(None, 0, False, False, True)]


def test_integer_codes_are_refused_as_addresses(bind_column):
    with pytest.raises(InputError, match="numbers in 'ip', such as 87540, are not IPv4 addresses"):
        bind_column({"ip": [87540]}, "ip")


@pytest.mark.parametrize("convert", [int, str, float])
def test_declared_integers_are_signed_or_unsigned_ipv4_addresses(bind_column, convert):
    integer = int(IPv4Address("203.0.113.7"))
    bound = bind_column({"ip": [*map(convert, [integer, integer - 2**32, 2**32]), None]}, "ip")
    groups = bound.collect_checked_groups()
    assert groups["ip"][:2] == ["203.0.113.7"] * 2
    assert groups["subnet"] == ["203.0.113.0/24", "203.0.113.0/24", "(malformed)", None]


def test_hex_mapped_addresses_are_ipv4(bind_column):
    texts = ["::ffff:c000:201", "0:0:0:0:0:FFFF:c000:0201", "0::ffff:192.0.2.1", "192.0.2.1", "::1"]
    groups = bind_column({"ip": texts}).collect_checked_groups()
    assert groups["ip"] == [*["192.0.2.1"] * 4, "::1"]
    assert groups["subnet"] == [*["192.0.2.0/24"] * 4, "::/64"]


def test_nat64_addresses_are_ipv4(bind_column):
    texts = ["64:ff9b::cb00:7107", "64:FF9B:0:0:0:0:cb00:7108", "64:ff9b::203.0.113.9", "64:ff9b:1::cb00:7107"]
    assert bind_column({"ip": texts}).collect_checked_groups()["subnet"] == [*["203.0.113.0/24"] * 3, "64:ff9b:1::/64"]


CLIENT_BY_VALUE = {
    "203.0.113.7:8080": "203.0.113.7",
    "203.0.113.7": "203.0.113.7",
    "[2001:db8::7]:443": "2001:db8::7",
    "[2001:DB8::7]": "2001:DB8::7",
    "2001:db8::7:46532": "2001:db8::7",
    "2001:db8:1:2:3:4:5:6:80": "2001:db8:1:2:3:4:5:6",
    "[::ffff:203.0.113.7]:80": "203.0.113.7",
    "203.0.113.7, 10.0.0.1": "203.0.113.7",
    "192.0.2.66, 203.0.113.7,172.31.0.1, 192.168.0.1 127.0.0.1, 169.254.0.1": "203.0.113.7",
    "203.0.113.7, ::1, fe80::1%eth0, FD00::1, ::ffff:10.0.0.1, ::ffff:a00:1": "203.0.113.7",
    "10.0.0.1, 172.32.0.1": "172.32.0.1",
    "10.0.0.1, 110.0.0.1": "110.0.0.1",
    "it's forged, unknown, 203.0.113.7:1, 10.0.0.1:2": "203.0.113.7",
    "192.0.2.66,%20203.0.113.7": "203.0.113.7",
    "192.0.2.66,+203.0.113.7": "203.0.113.7",
    'for=192.0.2.66;proto=https, for="[2001:db8::7]:1"': "2001:db8::7",
    'for=203.0.113.7;by="[2001:db8::1]";host=192.0.2.1': "203.0.113.7",
    "203.0.113.7, 198.51.100.127, 2001:db8:ffff::1": "203.0.113.7",
    "203.0.113.7, 198.51.100.128": "198.51.100.128",
    "10.0.0.9, 10.0.0.1": "10.0.0.9",
    "-": "-",
    None: None,
}


def test_the_client_is_the_rightmost_address_that_is_not_a_proxy(bind_column, any_session):
    bound = bind_column({"xff": list(CLIENT_BY_VALUE)}, trusted_proxy=("198.51.100.0/25", "2001:db8:ffff::/48"))
    groups = bound.collect_checked_groups()
    assert groups["xff"] == list(CLIENT_BY_VALUE.values())
    assert groups["subnet"] == [format_prefix(client, 24, 64) for client in CLIENT_BY_VALUE.values()]
    assert {ip_network("10.0.0.0/8"), ip_network("198.51.100.0/25")} < set(bound.graph.scale.proxy_networks)
    check_expression(bound.levels["subnet"].select("2001:db8::/64").where, "where")


def test_an_array_of_header_values_is_one_chain(bind_column):
    headers = [["192.0.2.66", "203.0.113.7, 10.0.0.1"], ["2001:db8::7"], ["203.0.113.8"], None]
    groups = bind_column({"xff": headers}).collect_checked_groups()
    assert groups["subnet"] == ["203.0.113.0/24", "2001:db8::/64", "203.0.113.0/24", None]


def test_a_trusted_proxy_must_be_a_network(bind_column):
    with pytest.raises(InputError, match="trusted_proxy='proxy' is not an address"):
        bind_column({"ip": ["10.0.0.1"]}, trusted_proxy=("proxy",))
