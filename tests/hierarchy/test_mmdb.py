import random
from datetime import datetime, timedelta
from ipaddress import ip_address, ip_network

import pandas as pd
import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from tsum_spark import InputError, explain, load, summarize, watch
from tsum_spark.dataset.term_predicates import select_values

HOSTING = "AS64500 O'Brien Hosting"
RECORD_BUILDERS = {
    "MaxMind and DB-IP": lambda number, name, country: {
        "autonomous_system_number": number,
        "autonomous_system_organization": name,
        "country": {"iso_code": country, "names": {"en": "Name"}},
    },
    "IPinfo Lite": lambda number, name, country: {
        "asn": f"AS{number}",
        "as_name": name,
        "country": "Name",
        "country_code": country,
    },
    "IPinfo ASN": lambda number, name, country: {"asn": f"AS{number}", "name": name, "country": country},
}
NETWORKS = {
    "203.0.113.64/26": (64500, "O'Brien Hosting", "NL"),
    "198.18.0.0/15": (64500, "O'Brien Hosting", "DE"),
    "2001:db8:1::/48": (64500, "O'Brien Hosting", "DE"),
    "203.0.113.128/25": (64501, "Telecom", "DE"),
    "fd00::/16": (64501, "Telecom", "DE"),
}


def write_database(path, networks, vendor="MaxMind and DB-IP"):
    writer = MMDBWriter(ip_version=6, ipv4_compatible=True)
    for network, fields in networks.items():
        writer.insert_network(IPSet([network]), RECORD_BUILDERS[vendor](*fields))
    writer.to_db_file(str(path))
    return f"mmdb:{path}"


@pytest.mark.parametrize("vendor", RECORD_BUILDERS)
def test_addresses_get_the_owner_and_country_of_their_network(bind_column, tmp_path, vendor):
    bounds = [bound for network in map(ip_network, NETWORKS) for bound in (network[0], network[-1])]
    addresses = [str(bound + step) for bound in bounds for step in (0, -1, 1)]
    records = [
        next((row for cidr, row in NETWORKS.items() if ip_address(a) in ip_network(cidr)), None) for a in addresses
    ]
    bound = bind_column({"ip": [*addresses, "-", None]}, write_database(tmp_path / "db.mmdb", NETWORKS, vendor))
    groups = bound.collect_checked_groups()
    tail = ["(malformed)", None]
    assert groups["owner"] == [*(f"AS{row[0]} {row[1]}" if row else "(unlisted)" for row in records), *tail]
    countries = [*(row[2] if row else "(unlisted)" for row in records), *tail]
    assert groups.get("country") == (None if vendor == "IPinfo ASN" else countries)  # That file has the owner's.
    for owners in ([HOSTING, "AS64501 Telecom"], [HOSTING, "(unlisted)", "(malformed)", None]):
        [is_selected] = bound.evaluate_predicates([select_values(bound.levels["owner"], owners)])
        assert is_selected == [owner in owners for owner in groups["owner"]]
    assert bound.graph.kinds == ("ip", "db.mmdb")


def test_a_file_that_is_not_a_network_database_is_refused(bind_column, tmp_path):
    (tmp_path / "text.mmdb").write_text("network,owner\n")
    writer = MMDBWriter()
    writer.insert_network(IPSet(["192.0.2.0/24"]), {"is_anonymous": True})
    writer.to_db_file(str(tmp_path / "vpn.mmdb"))
    messages = {"text": "not a valid MaxMind DB file", "vpn": "no autonomous systems", "missing": "missing.mmdb"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            bind_column({"ip": ["192.0.2.1"]}, f"mmdb:{tmp_path}/{name}.mmdb")


@pytest.fixture(scope="module")
def attack(tmp_path_factory):
    """Eight days of clicks from 400 subnets, and on the last day 800 from 40 of the 41 subnets of one owner."""
    rng = random.Random(0)
    subnets = [
        f"{number >> 16}.{number >> 8 & 255}.{number & 255}" for number in rng.sample(range(11 << 16, 99 << 16), 441)
    ]
    hosting, ordinary = subnets[:41], subnets[41:]
    networks = {f"{subnet}.0/24": (64500, "O'Brien Hosting", "NL") for subnet in hosting}
    networks |= {f"{subnet}.0/24": (65000 + i % 20, "ISP", ["NL", "DE"][i % 2]) for i, subnet in enumerate(ordinary)}
    sources = [(day, ordinary) for day in range(8) for _ in range(1000)] + [(7, hosting[:40])] * 800
    clicks = pd.DataFrame(
        {
            "time": datetime(2026, 3, 3) + timedelta(days=day + rng.random()),
            "ip": f"{rng.choice(choices)}.{rng.randrange(1, 255)}",
            "os": rng.choice(["ios", "android"]),
        }
        for day, choices in sources
    )
    return clicks, {"ip": write_database(tmp_path_factory.mktemp("mmdb") / "asn.mmdb", networks)}, hosting


def list_conditions(pattern):
    return [(condition.level, condition.value) for condition in pattern.conditions]


def test_an_attack_from_40_subnets_is_one_cause_named_by_its_owner(spark, attack, tmp_path):
    clicks, hierarchies, hosting = attack
    window, baseline = clicks[clicks.time >= "2026-03-10"], clicks[clicks.time < "2026-03-10"]
    result = explain(window, baseline, hierarchies=hierarchies)
    [cause] = result.patterns
    assert (list_conditions(cause), cause.rows) == ([("owner", HOSTING)], 800)

    (tmp_path / "result.json").write_text(result.to_json())
    stored = load(tmp_path / "result.json")
    unseen = pd.DataFrame({"ip": [f"{hosting[40]}.1", "192.0.2.1"]})
    assert stored.label(unseen).pattern_id.tolist() == [cause.id, None]
    [exclusions] = stored.with_evidence(window, baseline, block="ip", report=False).exclusions
    assert not exclusions.entries  # Each address has a click or two, as ordinary ones do.


def test_a_small_owner_is_found_in_the_denser_sample(attack, caplog):
    clicks, hierarchies, hosting = attack
    is_attack = clicks.ip.str.rpartition(".")[0].isin(hosting)
    ordinary = clicks[~is_attack].drop(columns="time")
    window = pd.concat([ordinary[::2], clicks[is_attack].drop(columns="time")[:150]])
    with caplog.at_level("INFO", "tsum_spark.progress"):
        result = explain(window, ordinary[1::2], hierarchies=hierarchies, sample_rows=2000)
    assert "Searching for causes again" in caplog.messages
    assert [(list_conditions(cause), cause.rows) for cause in result.patterns] == [([("owner", HOSTING)], 150)]


def test_summarize_and_watch_use_the_owner(spark, attack):
    clicks, hierarchies, _ = attack
    summary = summarize(clicks[clicks.time >= "2026-03-10"][["ip"]], hierarchies=hierarchies)
    assert [("owner", HOSTING)] in map(list_conditions, summary.patterns)
    period = watch(clicks, "time", at="2026-03-11", period="1d", hierarchies=hierarchies)
    assert list(map(list_conditions, period.patterns)) == [[("owner", HOSTING)]]
