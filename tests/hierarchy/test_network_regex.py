import random
import re
from ipaddress import IPv4Address, IPv6Address, IPv6Network

from hypothesis import given
from hypothesis import strategies as st

from tsum_spark.hierarchy.network_regex import build_v4_ranges_regex, build_v6_network_regex


def generate_ranges(rng, bits):
    """Return disjoint ranges of all sizes, and numbers on and beside their bounds."""
    bounds = sorted({rng.getrandbits(rng.randint(1, bits)) << rng.choice([0, 8]) & (2**bits - 1) for _ in range(12)})
    ranges = [(start, stop - 1) for start, stop in zip(bounds[::2], bounds[1::2], strict=False)]
    numbers = [(bound + step) % 2**bits for bound in bounds for step in (-256, -1, 0, 1, 10, 256)]
    return ranges, numbers


@given(st.integers())
def test_a_ranges_regex_matches_exactly_the_addresses_in_its_ranges(seed):
    ranges, numbers = generate_ranges(random.Random(seed), 32)
    regex = re.compile(build_v4_ranges_regex(ranges))
    for number in numbers:
        assert bool(regex.match(str(IPv4Address(number)))) == any(first <= number <= last for first, last in ranges)


@given(st.integers(), st.integers(0, 128))
def test_an_ipv6_network_regex_matches_its_addresses_however_they_are_compressed(seed, prefix_length):
    rng = random.Random(seed)
    base = IPv6Address(":".join(rng.choice(["0", "0", "0", "1", "a0", "db8", "f00f"]) for _ in range(8)))
    network = IPv6Network((base, prefix_length), strict=False)
    regex = re.compile(build_v6_network_regex(network))
    for address in [base, *(IPv6Address(int(base) ^ 1 << bit) for bit in range(128))]:
        assert bool(regex.match(str(address))) == bool(regex.match(address.exploded)) == (address in network)
