import pytest

from tsum_spark.report.formatting import format_condition, format_value
from tsum_spark.results.condition import Condition


def test_a_large_set_prints_its_first_members_and_a_count():
    condition = Condition("app", "app", "in", list(range(1200)))
    assert format_condition(condition) == "app in {0, 1, 2, … 1,197 more}"
    assert format_condition(condition, is_whole=True).endswith("1198, 1199}")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["198.18.0.1", "198.19.3.4"], "ip in {198.18.0.1, 198.19.3.4}"),
        (["198.18.0.1", "198.18.0.9", "198.19.3.4"], "ip = 3 addresses in 198.18.0.0/15"),
        (["198.18.0.0/24", "198.18.1.0/24", "198.18.3.0/24"], "ip = 3 networks in 198.18.0.0/22"),
        (["162.158.0.1", "162.158.88.9", "172.70.114.4"], "ip = 3 addresses of Cloudflare"),
        (["2001:db8::1", "2001:db8::2", "2001:db8::3"], "ip = 3 addresses in 2001:db8::/126"),
        (["192.0.2.1", "198.51.100.1", "2001:db8::1"], "ip = 3 addresses"),
        (["192.0.2.1", "198.51.100.1", "unknown"], "ip in {192.0.2.1, 198.51.100.1, unknown}"),
    ],
)
def test_a_set_of_addresses_prints_as_a_count_and_a_prefix(values, expected):
    assert format_condition(Condition("ip", "ip", "in", values)) == expected


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        (["2026-03-10 00:00:00", "2026-03-11 00:00:00"], "x = 2026-03-10"),
        (["2026-03-01 00:00:00", "2026-04-01 00:00:00"], "x from 2026-03-01 through 2026-03-31"),
        (["2026-03-10 14:00:00", "2026-03-10 14:00:30"], "x from 2026-03-10 14:00 to 14:00:30"),
        ([0.5, 100.0], "x from 0.5 to 100"),
    ],
)
def test_a_range_omits_what_its_bounds_do_not_need(bounds, expected):
    assert format_condition(Condition("x", "x", "range", bounds)) == expected


def test_a_secret_is_masked_before_a_long_value_loses_its_middle():
    assert "s3cr3t" not in format_value("/" + "a" * 200 + "?token=" + "s3cr3t" * 20)
    assert format_condition(Condition("api_key", "api_key", "in", ["a", "b"])) == "api_key = REDACTED"


def test_user_agents_with_one_name_print_differently():
    template = "Mozilla/5.0 (Windows NT 10.0) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/108.0.5359.{} Safari/537.36"
    labels = {format_condition(Condition("ua", "ua", "=", template.format(build))) for build in (71, 72)}
    assert len(labels) == 2
    assert all(label.startswith("ua = Chrome 108.0.5359 on Windows") for label in labels)
