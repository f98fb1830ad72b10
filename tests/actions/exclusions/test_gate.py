"""The final gate, without Spark."""

import json
from importlib.resources import files
from ipaddress import ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsum_spark import InputError
from tsum_spark.actions.exclusions.gate import Behavior, Candidate, apply_gate, count_held_back
from tsum_spark.actions.exclusions.protection import Protection
from tsum_spark.actions.options import ReportOptions
from tsum_spark.dataset.aggregations.exclusions import SourceSums, TargetProfile
from tsum_spark.hierarchy.networks import parse_network, subtract_networks, widen_to_host
from tsum_spark.results.exclusions import Exclusion

HOST, EARLIER_ROWS = "203.0.113.9/32", 100_000
INTERNAL = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 127.0.0.0/8 169.254.0.0/16 100.64.0.0/10 ::1 fe80::/10 fc00::/7"
PUBLISHED = [
    ip_network(cidr)
    for record in json.loads(files("tsum_spark.hierarchy").joinpath("published_ranges.json").read_text()).values()
    for cidr in record["ranges"]
]


def build_candidate(value=HOST, excess=100, ordinary=0, evidence="size", is_stored=False, sums=(), **behavior):
    entry = Exclusion(
        value=value, patterns=(), excess=excess, rows=100, ordinary_rows=ordinary, conversions=None, evidence=evidence
    )
    profile = TargetProfile(
        SourceSums(rows=100, **dict(sums)), behavior.pop("agent", None), "/", behavior.pop("path_rows", 1)
    )
    behavior = None if is_stored else Behavior(profile=profile, **behavior)
    target = parse_network(value) if "/" in value else None
    return Candidate(target or value, entry, ordinary / EARLIER_ROWS, (-excess,), behavior)


def run_gate(*candidates, proxies=(), **options):
    """Return the listed values, and the reason for each value that is held back."""
    options = ReportOptions(**options)
    listed, held_back = apply_gate(candidates, Protection(options, proxies), options)
    return [candidate.entry.value for candidate in listed], {entry.value: entry.held_back for entry in held_back}


@st.composite
def draw_nearby_network(draw, anchors):
    """A network within, around or next to one of `anchors`."""
    anchor = draw(st.sampled_from(anchors))
    address = (int(anchor[0]) + draw(st.integers(-2, anchor.num_addresses + 2))) % 2**anchor.max_prefixlen
    max_length = 32 if anchor.version == 4 else 64
    length = draw(st.integers(max(min(anchor.prefixlen, max_length) - 3, 0), max_length))
    return type(anchor)((address, length), strict=False)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.data(), st.integers(1, 12), st.sampled_from([0, 0.001, 0.01]), st.booleans())
def test_no_list_covers_a_protected_range_or_exceeds_a_limit(data, limit, share, block_internal):
    documentation, internal = [ip_network("203.0.113.0/24")], list(map(ip_network, INTERNAL.split()))
    never_block, proxies = (data.draw(st.lists(draw_nearby_network(documentation), max_size=2)) for _ in range(2))
    networks = st.one_of(*map(draw_nearby_network, (documentation, internal, PUBLISHED)))
    fields = {"excess": st.integers(40, 100), "ordinary": st.integers(0, 200), "is_stored": st.booleans()}
    candidates = data.draw(st.lists(st.builds(build_candidate, networks.map(str), **fields), max_size=20))
    options = ReportOptions(
        block_limit=limit, block_ordinary_share=share, never_block=never_block, block_internal=block_internal
    )
    listed, _ = apply_gate(candidates, Protection(options, proxies), options)

    protected = [*PUBLISHED, *never_block, *proxies, *([] if block_internal else internal)]
    for candidate in listed:
        assert not any(map(ip_network(candidate.entry.value).overlaps, protected))
    assert len(listed) <= limit
    assert sum(candidate.entry.ordinary_rows for candidate in listed) <= share * EARLIER_ROWS


@given(st.sets(st.tuples(st.integers(0, 255), st.integers(23, 32)), max_size=4))
def test_subtraction_removes_every_protected_address_and_no_other(prefixes):
    protected = [ip_network((f"10.0.0.{host}", length), strict=False) for host, length in prefixes]
    subnet = ip_network("10.0.0.0/24")
    remaining = [address for part in subtract_networks(subnet, protected) for address in part]
    assert remaining == [address for address in subnet if not any(address in network for network in protected)]


def test_an_ipv6_host_is_its_64_and_a_mapped_host_is_its_ipv4_address():
    assert str(widen_to_host(parse_network("2001:db8:1:2::9"))) == "2001:db8:1:2::/64"
    assert str(widen_to_host(parse_network("::ffff:203.0.113.9"))) == "203.0.113.9/32"


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [
        (build_candidate("127.0.0.1/32"), "internal address"),
        (build_candidate("100.64.3.0/24"), "internal address"),
        (build_candidate("64:ff9b::/64"), "reserved address"),
        (build_candidate("162.158.88.115/32"), "published range of Cloudflare"),
        (build_candidate("35.191.4.7/32"), "published range of Google Cloud"),
        (build_candidate("66.249.66.1/32"), "published range of Googlebot"),
        (build_candidate(evidence=None), "no evidence"),
        (build_candidate(is_masked=True), "masked address"),
        (build_candidate(sums={"conversions": 2}), "converts"),
        (build_candidate(group_converts=True), "converts"),
        (build_candidate(conversion_share=0.14), "converts"),
        (build_candidate(sums={"assets": 15, "served": 100}), "loads page assets"),
        (build_candidate(sums={"server_errors": 70, "errors": 70}), "retries errors"),
        (build_candidate(sums={"unavailable": 80, "errors": 80}, path_rows=90), "retries errors"),
        (build_candidate(sums={"assets": 4, "errors": 80}, path_rows=90), "retries errors"),
        (build_candidate(agent="Mozilla/5.0 (compatible; Googlebot/2.1)"), "crawler or monitor"),
        (build_candidate(replaces_traffic=True), "new proxy"),
        (build_candidate(is_steady=True), "always present"),
        (build_candidate(excess=40), "has ordinary traffic"),
        (build_candidate(ordinary=101), "has ordinary traffic"),
        *((build_candidate(value), "unsafe text") for value in ["a\nb", "=cmd|x", "a;=cmd", " a", "\x1b[2J"]),
    ],
)
def test_a_candidate_is_held_back_with_the_reason(candidate, reason):
    listed, reasons = run_gate(candidate)
    assert not listed
    assert reasons[candidate.entry.value].startswith(reason)


@pytest.mark.parametrize(
    "candidate",
    [
        build_candidate(),
        build_candidate("2001:db8::/64"),
        build_candidate("Chrome/127.0.0.0"),
        build_candidate(sums={"conversions": 1}, group_converts=True, lacks_conversions=True, is_steady=True),
        build_candidate(sums={"errors": 100, "rejected": 100}, path_rows=90, evidence="rejected", is_steady=True),
        build_candidate(sums={"errors": 100, "rejected": 100, "unavailable": 100}, agent="Googlebot"),
        build_candidate(sums={"assets": 25, "served": 27, "errors": 64, "rejected": 64}),
    ],
    ids=[
        "host",
        "ipv6",
        "value",
        "bot-among-customers",
        "password-guessing",
        "scanner-named-googlebot",
        "crawling-scan",
    ],
)
def test_a_source_that_misbehaves_is_listed(candidate):
    assert run_gate(candidate) == ([candidate.entry.value], {})


def test_an_intranet_may_list_internal_addresses_but_no_cdn():
    candidates = map(build_candidate, ["10.1.2.3/32", "162.158.88.115/32"])
    assert run_gate(*candidates, block_internal=True)[0] == ["10.1.2.3/32"]


def test_a_value_with_a_secret_is_neither_listed_nor_stored():
    listed, reasons = run_gate(build_candidate("login?password=hunter2"))
    assert (listed, list(reasons)) == ([], ["login?password=REDACTED"])


def test_the_budget_of_ordinary_rows_is_shared_by_the_whole_list():
    listed, reasons = run_gate(*(build_candidate(f"192.0.2.{index}/32", ordinary=40) for index in range(5)))
    assert listed == ["192.0.2.0/32", "192.0.2.1/32"]
    assert ["more than 0.1%" in reason for reason in reasons.values()] == [True] * 3


def test_a_network_with_ordinary_traffic_gives_way_to_its_hosts_and_one_that_converts_does_not():
    assert run_gate(build_candidate("203.0.113.0/24", ordinary=7000), build_candidate())[0] == [HOST]
    assert run_gate(build_candidate("203.0.113.0/24", sums={"conversions": 9}), build_candidate())[0] == []


def test_a_list_keeps_its_largest_entries_and_counts_the_others_by_reason():
    options = ReportOptions(block_limit=2)
    candidates = [build_candidate(f"{net}.0.2.{index}/32", 60 + index) for net in (192, 10) for index in range(3)]
    listed, held_back = apply_gate(candidates, Protection(options, ()), options)
    assert [candidate.entry.value for candidate in listed] == ["192.0.2.2/32", "192.0.2.1/32"]
    assert count_held_back(held_back) == ["Held back: 4 (internal address: 3; past block_limit=: 1)."]


@pytest.mark.parametrize("value", ["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1:80", "198.51.100.1, 192.0.2.1"])
def test_a_never_block_cidr_protects_an_address_in_any_string(value):
    assert run_gate(build_candidate(value), never_block="192.0.2.0/24")[0] == []
    assert run_gate(build_candidate(value), never_block="192.0.3.0/24")[0] == [value]


def test_a_never_block_file_may_have_comments(tmp_path):
    (tmp_path / "ours.txt").write_text("# offices\r\n10.0.0.0/8\t# all\r\n\r\npub#7\r\n")
    options = ReportOptions(never_block="a", never_block_file=tmp_path / "ours.txt")
    assert options.read_never_block() == ["a", "10.0.0.0/8", "pub#7"]


@pytest.mark.parametrize("value", ["10.0.0/8", "10.0.0.0/33", "10.1.*.*", "10.0.0.1-10.0.0.9", "2001:db8/32"])
def test_a_mistyped_subnet_in_the_never_block_list_is_refused(value):
    with pytest.raises(InputError, match="no address or CIDR"):
        ReportOptions(never_block=["pub-1", value]).read_never_block()


def test_a_page_that_goes_on_polling_from_a_new_address_is_held_back():
    polling = {"agent": "Chrome", "path_rows": 80}
    browser = build_candidate("198.51.100.1/32", sums={"assets": 20, "served": 100}, **polling)
    moved = build_candidate("198.51.100.77/32", sums={"served": 100}, **polling)
    script = build_candidate(sums={"served": 100}, **polling | {"agent": "curl"})
    assert run_gate(browser, moved, script)[0] == [HOST]
    assert run_gate(moved)[0] == ["198.51.100.77/32"]
