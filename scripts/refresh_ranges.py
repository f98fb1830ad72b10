"""Download the ranges that no exclusion list may cover, and rewrite tsum_spark/hierarchy/published_ranges.json.

python scripts/refresh_ranges.py [FILE]

A provider's `source` is a JSON or text document, and every CIDR in it is taken, whatever the field. `retrieved` is the
day on which its ranges entered the file. `mirror`, if present, names the copy that they were taken from instead of
`source`; they are as old as that copy. A provider with `"manual": true` publishes only a web page, so it is edited by
hand. `omit` holds ranges of rented servers, which anyone can send from. A provider whose download fails keeps its
ranges, and the exit code is then 1.
"""

import json
import sys
from collections.abc import Sequence
from datetime import date
from ipaddress import ip_network
from pathlib import Path
from urllib.request import Request, urlopen

from tsum_spark.hierarchy.networks import collapse_networks, extract_networks, subtract_networks

RANGES_PATH = Path(__file__).parents[1] / "tsum_spark" / "hierarchy" / "published_ranges.json"
TIMEOUT_SECONDS = 30
MIN_PREFIX_LENGTHS = {4: 10, 6: 24}  # no provider has a wider range than Akamai's 104.64.0.0/10


def parse_ranges(document: str, omitted: Sequence[str] = ()) -> list[str]:
    """Return the fewest CIDRs that cover those in `document`, less `omitted`. Raise ValueError if implausible."""
    networks = collapse_networks(extract_networks(document.replace("\\/", "/")))
    if not networks:
        raise ValueError("the document has no CIDR")
    for network in networks:
        if not network.is_global or network.prefixlen < MIN_PREFIX_LENGTHS[network.version]:
            raise ValueError(f"{network} is too wide or not public")
    excluded = list(map(ip_network, omitted))
    return [str(part) for network in networks for part in subtract_networks(network, excluded)]


def refresh_ranges(path: Path) -> int:
    """Update the file at `path`, and return the number of providers that failed."""
    providers = json.loads(path.read_text())
    failure_count = 0
    for name, provider in providers.items():
        if provider.get("manual"):
            print(f"{name}: compare with {provider['source']} by hand")
            continue
        try:
            request = Request(provider["source"], headers={"User-Agent": "tsum-spark"})
            with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                ranges = parse_ranges(response.read().decode(), provider.get("omit", ()))
        except (OSError, ValueError) as error:
            print(f"{name}: unchanged, since {provider['source']} failed: {error}", file=sys.stderr)
            failure_count += 1
            continue
        print(f"{name}: {len(provider['ranges'])} ranges before, {len(ranges)} now")
        provider.pop("mirror", None)
        provider.update(retrieved=date.today().isoformat(), ranges=ranges)
    path.write_text(json.dumps(providers, indent=1) + "\n")
    return failure_count


if __name__ == "__main__":
    sys.exit(bool(refresh_ranges(Path(sys.argv[1]) if sys.argv[1:] else RANGES_PATH)))
