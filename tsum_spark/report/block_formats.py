"""An exclusion list as files: plain text, CSV, and what nginx, AWS WAF, Cloudflare and Google Ads load."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from ipaddress import ip_network

from tsum_spark.hierarchy.client_address import INTERNAL_NETWORKS
from tsum_spark.hierarchy.networks import Network, collapse_networks, parse_network, subtract_networks
from tsum_spark.report.spreadsheet import format_csv
from tsum_spark.results.blocks import BlockFormat
from tsum_spark.results.exclusions import ExclusionList

_CSV_COLUMNS = (
    *("value", "block", "excess", "rows", "ordinary_rows", "conversions", "earlier_hours", "patterns", "note"),
    *("evidence", "visitor_rows", "user_agent", "url", "errors", "window_conversions"),
)
_MAX_NGINX_NAME_CHARS = 40  # a longer variable would need a larger variables_hash_bucket_size


@dataclass(frozen=True)
class _FileFormat:
    suffix: str
    render: Callable[..., str]  # takes the networks, the file name stem and the trusted proxies
    max_entries: int | None = None
    versions: tuple[int, ...] = (4, 6)


def _format_address_or_cidr(network: Network) -> str:
    return str(network.network_address if network.num_addresses == 1 else network)


def _render_nginx(networks: Sequence[Network], stem: str, trusted_proxies: Iterable[str]) -> str:
    """A `geo` map. `deny` would replace the access rules that a location inherits, and would run after `return`."""
    variable = "$" + re.sub(r"\W", "_", f"tsum_{stem}", flags=re.ASCII)[:_MAX_NGINX_NAME_CHARS]
    proxies = collapse_networks([*INTERNAL_NETWORKS, *map(ip_network, trusted_proxies)])
    # A listed internal address must not escape by forging X-Forwarded-For.
    lines = [f"proxy {part};" for proxy in proxies for part in subtract_networks(proxy, networks)]
    lines += ["proxy_recursive;", "default 0;", *(f"{_format_address_or_cidr(network)} 1;" for network in networks)]
    return (
        "# Include this file in the http block, and begin each server block with:\n"
        f"#     if ({variable}) {{ return 403; }}\n"
        f"geo {variable} {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"
    )


def _render_aws_waf(networks: Sequence[Network], *_: object) -> str:
    """The `Addresses` parameter of CreateIPSet and UpdateIPSet, in which a single address needs its prefix length."""
    return json.dumps(list(map(str, networks)), indent=1) + "\n"


def _render_cloudflare(networks: Sequence[Network], *_: object) -> str:
    """The request body that replaces all items of an IP list."""
    items = [{"ip": _format_address_or_cidr(network), "comment": "tsum-spark"} for network in networks]
    return json.dumps(items, indent=1) + "\n"


def _render_google_ads(networks: Sequence[Network], *_: object) -> str:
    """One `IpBlockInfo.ip_address` on each line."""
    return "".join(f"{_format_address_or_cidr(network)}\n" for network in networks)


# docs/blocking.md gives the source of each limit. No entry is as wide as a service's widest network, a /8 or /12.
_FILE_FORMATS: Mapping[BlockFormat, Sequence[_FileFormat]] = {
    "nginx": [_FileFormat("nginx.conf", _render_nginx)],
    "aws-waf": [
        _FileFormat("aws-waf-ipv4.json", _render_aws_waf, 10_000, (4,)),
        _FileFormat("aws-waf-ipv6.json", _render_aws_waf, 10_000, (6,)),
    ],
    "cloudflare": [_FileFormat("cloudflare.json", _render_cloudflare, 10_000)],
    "google-ads": [_FileFormat("google-ads.txt", _render_google_ads, 500)],
}


def request_formats(lists: Sequence[ExclusionList], formats: Sequence[BlockFormat]) -> tuple[ExclusionList, ...]:
    """Return `lists` marked for export in `formats`, with a note on what those files will omit."""
    marked_lists = []
    for exclusions in lists:
        warnings = build_format_warnings([entry.value for entry in exclusions.entries], formats)
        notes = tuple(dict.fromkeys([*exclusions.notes, *warnings]))
        marked_lists.append(replace(exclusions, formats=tuple(dict.fromkeys(formats)), notes=notes))
    return tuple(marked_lists)


def list_written_formats(stem: str, file_names: Sequence[str]) -> list[BlockFormat]:
    """Return the formats in which the list named `stem` is among `file_names`."""
    return [name for name, (first, *_) in _FILE_FORMATS.items() if f"{stem}.{first.suffix}" in file_names]


def build_exclusion_files(stem: str, exclusions: ExclusionList) -> dict[str, str]:
    """Return the text of each file of a result's list, by name. The CSV also has the entries that are held back."""
    shared = {"earlier_hours": exclusions.earlier_hours, "visitor_rows": exclusions.visitor_rows}
    rows = [
        asdict(entry)
        | shared
        | {"block": "no" if entry.held_back else "yes", "patterns": " ".join(entry.patterns), "note": entry.held_back}
        for entry in (*exclusions.entries, *exclusions.held_back)
    ]
    cells = ([row.get(name) for name in _CSV_COLUMNS] for row in rows or [{"note": " ".join(exclusions.notes)}])
    values = [entry.value for entry in exclusions.entries]
    files = build_list_files(stem, values, exclusions.formats, exclusions.trusted_proxies)
    return files | {f"{stem}.csv": format_csv(_CSV_COLUMNS, cells)}


def build_list_files(
    stem: str, values: Sequence[str], formats: Iterable[BlockFormat], trusted_proxies: Sequence[str] = ()
) -> dict[str, str]:
    """Return the text of a list's files, by name: the plain list and, unless it has other values, each format.

    Args:
        stem: The file names without their suffixes.
        values: The entries. Those that are past a service's limit are dropped from the end.
        formats: The services to write files for. An empty list gets files too, which clear the previous entries.
        trusted_proxies: The CIDRs, besides internal ones, behind which nginx looks for the client.
    """
    files = {f"{stem}.txt": "".join(f"{value}\n" for value in values)}
    if (networks := parse_cidrs(values)) is not None:
        for file_format, accepted in _assign_networks(networks, formats):
            entries = accepted[: file_format.max_entries]
            files[f"{stem}.{file_format.suffix}"] = file_format.render(entries, stem, trusted_proxies)
    return files


def build_format_warnings(values: Sequence[str], formats: Sequence[BlockFormat]) -> list[str]:
    """Describe what `build_list_files` omits, given the same `values` and `formats`."""
    if (networks := parse_cidrs(values)) is None:
        return [f"The entries are not IP addresses, so there is no file for {name}." for name in formats]
    return [
        f"The .{file_format.suffix} file has the first {file_format.max_entries:,} of {len(accepted):,} entries, "
        "which is that service's limit."
        for file_format, accepted in _assign_networks(networks, formats)
        if file_format.max_entries and len(accepted) > file_format.max_entries
    ]


def parse_cidrs(values: Sequence[str]) -> list[Network] | None:
    """Return None unless all `values` are CIDRs, as an address column's entries are and version 120.0.0.0 is not."""
    networks = [network for value in values if (network := parse_network(value)) and str(network) == value]
    return networks if len(networks) == len(values) else None


def _assign_networks(networks: list[Network], names: Iterable[BlockFormat]) -> list[tuple[_FileFormat, list[Network]]]:
    files = (file_format for name in dict.fromkeys(names) for file_format in _FILE_FORMATS[name])
    return [(file, [network for network in networks if network.version in file.versions]) for file in files]
