"""Lists in the formats of AWS WAF, Cloudflare and Google Ads."""

import json
from ipaddress import IPv4Address

import boto3
import pytest
from moto import mock_aws

from tsum_spark import InputError
from tsum_spark.actions.options import ReportOptions
from tsum_spark.options import parse_options
from tsum_spark.report.block_formats import build_list_files, request_formats
from tsum_spark.results.exclusions import Exclusion, ExclusionList

FORMATS = ["nginx", "aws-waf", "cloudflare", "google-ads"]
CIDRS = ["203.0.113.0/24", "2001:db8:0:1::/64", "198.51.100.7/32"]


def build_list(values):
    entries = (
        Exclusion(value=value, patterns=(), excess=1, rows=1, ordinary_rows=0, conversions=None) for value in values
    )
    return ExclusionList(column="ip", entries=tuple(entries))


@pytest.mark.parametrize(
    ("version", "expected"), [("IPV4", ["203.0.113.0/24", "198.51.100.7/32"]), ("IPV6", ["2001:db8:0:1::/64"])]
)
def test_aws_waf_file_is_the_addresses_parameter_of_one_ip_version(version, expected):
    addresses = json.loads(build_list_files("list", CIDRS, ["aws-waf"])[f"list.aws-waf-{version.lower()}.json"])
    with mock_aws():
        client = boto3.client("wafv2", region_name="us-east-1")
        ip_set = {"Name": "tsum-spark", "Scope": "REGIONAL"}
        summary = client.create_ip_set(**ip_set, IPAddressVersion=version, Addresses=addresses)["Summary"]
        client.update_ip_set(**ip_set, Id=summary["Id"], LockToken=summary["LockToken"], Addresses=addresses)
        assert client.get_ip_set(**ip_set, Id=summary["Id"])["IPSet"]["Addresses"] == expected


def test_cloudflare_and_google_ads_files_hold_addresses_and_cidrs():
    files = build_list_files("list", CIDRS, FORMATS)
    expected = ["203.0.113.0/24", "2001:db8:0:1::/64", "198.51.100.7"]
    assert json.loads(files["list.cloudflare.json"]) == [{"ip": value, "comment": "tsum-spark"} for value in expected]
    assert files["list.google-ads.txt"].splitlines() == expected


def test_list_is_truncated_to_each_service_limit_with_a_note():
    hosts = [str(IPv4Address("100.64.0.0") + 2 * index) for index in range(10_001)]
    values = [f"{host}/32" for host in hosts]
    files = build_list_files("list", values, FORMATS)
    assert files["list.google-ads.txt"].splitlines() == hosts[:500]
    assert json.loads(files["list.aws-waf-ipv4.json"]) == values[:10_000]
    assert len(json.loads(files["list.cloudflare.json"])) == 10_000
    assert files["list.nginx.conf"].count(" 1;") == 10_001
    [exclusions] = request_formats([build_list(values)], FORMATS)
    assert len(exclusions.notes) == 3
    assert ".google-ads.txt file has the first 500 of 10,001 entries" in exclusions.notes[2]


@pytest.mark.parametrize("value", ["pub-7", "all; allow all", "120.0.0.0", "5348"])
def test_values_that_are_not_addresses_reach_no_service_file(value):
    assert build_list_files("list", [value], FORMATS) == {"list.txt": f"{value}\n"}
    [exclusions] = request_formats([build_list([value])], ["nginx"])
    assert exclusions.notes == ("The entries are not IP addresses, so there is no file for nginx.",)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"block": "ip", "block_format": "apache"}, "'nginx', 'aws-waf'"), ({"block_format": "nginx"}, "needs block=")],
)
def test_unusable_block_format_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        parse_options(ReportOptions, options)
