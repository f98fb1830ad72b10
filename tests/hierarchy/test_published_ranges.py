"""The ranges of CDNs and crawlers, and the script that refreshes them."""

import json
import runpy
from datetime import date
from ipaddress import ip_address, ip_network
from pathlib import Path

import pandas as pd
import pytest

from tsum_spark import InputError
from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.hierarchy.published_ranges import find_provider, load_providers, resolve_proxy

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "refresh_ranges.py"))
V4, V6 = "173.245.48.0/20", "2400:cb00::/32"


def refresh_from_document(directory, document, **fields):
    """Return the number of failures, and the provider's record after a refresh from a local file."""
    (directory / "document").write_text(document)
    record = {"source": (directory / "document").as_uri(), "retrieved": "2020-01-01", "mirror": "a", "ranges": ["old"]}
    (directory / "ranges.json").write_text(json.dumps({"cdn": record | fields}))
    failure_count = SCRIPT["refresh_ranges"](directory / "ranges.json")
    return failure_count, json.loads((directory / "ranges.json").read_text())["cdn"]


def test_every_provider_has_a_source_a_date_and_only_public_ranges():
    for name, record in json.loads(SCRIPT["RANGES_PATH"].read_text()).items():
        assert record["source"].startswith("https://")
        assert date.fromisoformat(record["retrieved"])
        assert all(network.is_global for network in load_providers()[name].networks)


def test_a_proxy_is_a_cidr_or_the_name_of_a_cdn_and_never_a_crawler():
    assert any(ip_address("162.158.88.115") in network for network in resolve_proxy("Cloudflare"))
    assert resolve_proxy("198.51.100.7") == (ip_network("198.51.100.7/32"),)
    assert resolve_proxy("googlebot") == resolve_proxy("cloudflair") == ()


@pytest.mark.parametrize(
    "document",
    [
        json.dumps({"result": {"ipv4_cidrs": [V4], "ipv6_cidrs": [V6], "etag": "38f79d05"}, "success": True}),
        json.dumps({"addresses": [V4], "ipv6_addresses": [V6]}).replace("/", "\\/"),
        json.dumps({"creationTime": "2026-01-05T15:46:02.00", "prefixes": [{"ipv6Prefix": V6}, {"ipv4Prefix": V4}]}),
        f"173.245.48.0/21\n173.245.56.0/21\n{V6}\n",
    ],
    ids=["cloudflare", "fastly", "crawlers", "text"],
)
def test_refresh_reads_each_publishers_format(tmp_path, document):
    failure_count, record = refresh_from_document(tmp_path, document)
    assert (failure_count, record["ranges"], "mirror" in record) == (0, [V4, V6], False)
    assert record["retrieved"] > "2020-01-01"


def test_refresh_omits_rented_servers(tmp_path):
    assert refresh_from_document(tmp_path, V4, omit=["173.245.56.0/21"])[1]["ranges"] == ["173.245.48.0/21"]


@pytest.mark.parametrize("document", ["<html>Try again later</html>", f"{V4} 0.0.0.0/0", f"{V4} 10.0.0.0/16"])
def test_refresh_keeps_the_old_ranges_if_the_document_is_implausible(tmp_path, document):
    failure_count, record = refresh_from_document(tmp_path, document)
    assert (failure_count, record["ranges"], record["retrieved"]) == (1, ["old"], "2020-01-01")


def test_an_address_has_the_provider_that_published_its_range():
    assert find_provider(ip_network("66.249.66.1")).title == "Googlebot"
    assert find_provider(ip_network("2606:4700::/48")).name == "cloudflare"
    assert find_provider(ip_network("162.156.0.0/14")) is find_provider(ip_network("203.0.113.9")) is None


def test_the_name_of_a_cdn_skips_its_addresses_in_a_forwarding_chain(spark):
    chains = ["203.0.113.9, 162.158.88.115", "198.51.100.7, 2606:4700::1, 23.32.0.9", "192.0.2.1, 66.249.66.1"]
    options = HierarchyOptions(trusted_proxy=("cloudflare", "akamai"))
    dataset = open_dataset(pd.DataFrame({"ip": chains}), options)
    clients = dataset.frame.selectExpr(dataset.get_address_scale("ip").address).collect()
    assert [client for (client,) in clients] == ["203.0.113.9", "198.51.100.7", "66.249.66.1"]
    with pytest.raises(InputError, match="nor one of akamai"):
        HierarchyOptions(trusted_proxy=("googlebot",))
