"""Reading the owner and country of each network from a MaxMind DB file, as MaxMind, DB-IP and IPinfo publish them."""

import tempfile
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsum_spark.errors import InputError
from tsum_spark.hierarchy.extras import import_extra
from tsum_spark.progress import log_step
from tsum_spark.readers import storage

LEVEL_NAMES = ("owner", "country")
UNLISTED_CODE = -1
KEY_BITS = {4: 32, 6: 64}  # by IP version; of an IPv6 address, only the network's half is looked up


@dataclass(frozen=True)
class AddressRanges:
    """Sorted, disjoint ranges of the addresses of one IP version."""

    firsts: NDArray[np.uint64]
    lasts: NDArray[np.uint64]
    codes: NDArray[np.int64]  # [range, level]: an index into the level's labels, or UNLISTED_CODE


@dataclass(frozen=True, eq=False)
class NetworkDatabase:
    labels: dict[str, list[str]]  # for each of LEVEL_NAMES; empty if the file lacks that level
    ranges: dict[int, AddressRanges]  # by IP version


def read_network_database(path: str) -> NetworkDatabase:
    """Read the file at `path`, a local path or a URI. It is parsed once for all the tables of a job."""
    local_path = storage.to_local_path(path)
    modified_ns = local_path.stat().st_mtime_ns if local_path and local_path.is_file() else None
    return _read_file_version(path, storage.get_file_size(path), modified_ns)


@lru_cache(maxsize=4)
def _read_file_version(path: str, _size: int, _modified_ns: int | None) -> NetworkDatabase:
    maxminddb = import_extra("maxminddb", "mmdb", "mmdb")
    log_step(f"Reading {path}")
    with tempfile.TemporaryDirectory() as directory:
        # The library's C reader, which is many times faster than its Python one, opens local files only.
        if not (local_path := storage.to_local_path(path)):
            (local_path := Path(directory, "copy.mmdb")).write_bytes(storage.read_bytes(path))
        try:
            with maxminddb.open_database(str(local_path)) as reader:
                database = _collect_ranges(reader)
        except (maxminddb.InvalidDatabaseError, ValueError) as error:
            raise InputError(f"{path} is not a valid MaxMind DB file; unpack it if it is an archive. {error}") from None
    if not any(database.labels.values()):
        raise InputError(f"{path} has no autonomous systems and no countries. Give an ASN or a country database.")
    return database


def _collect_ranges(reader: Any) -> NetworkDatabase:
    """Adjacent networks with equal labels become one range. The reader yields each version's in address order."""
    code_by_label: list[dict[str, int]] = [{} for _ in LEVEL_NAMES]
    columns = {version: (array("Q"), array("Q"), array("q")) for version in KEY_BITS}
    previous_labels = None
    for network, record in reader:
        labels = (_get_owner(record), _get_country(record)) if isinstance(record, dict) else ()
        version, host_bits = network.version, network.max_prefixlen - network.prefixlen
        firsts, lasts, codes = columns[version]
        ignored_bits = network.max_prefixlen - KEY_BITS[version]
        first = int(network.network_address) >> ignored_bits
        last = first + (1 << max(host_bits - ignored_bits, 0)) - 1
        # Of several networks within one /64, the first stands for it.
        if not any(labels) or (lasts and first <= lasts[-1]):
            continue
        if labels == previous_labels and lasts and first == lasts[-1] + 1:
            lasts[-1] = last
            continue
        previous_labels = labels
        firsts.append(first)
        lasts.append(last)
        for label, known in zip(labels, code_by_label, strict=True):
            codes.append(known.setdefault(label, len(known)) if label else UNLISTED_CODE)
    return NetworkDatabase(
        dict(zip(LEVEL_NAMES, map(list, code_by_label), strict=True)),
        {
            version: AddressRanges(np.array(firsts), np.array(lasts), np.array(codes).reshape(-1, len(LEVEL_NAMES)))
            for version, (firsts, lasts, codes) in columns.items()
        },
    )


def _get_owner(record: Mapping[str, Any]) -> str:
    """Format the autonomous system as "AS64500 Example Hosting", or return "" if `record` has none."""
    fields = record.get("traits") or record
    if not (number := fields.get("autonomous_system_number") or fields.get("asn")):
        return ""
    name = fields.get("autonomous_system_organization") or fields.get("as_name") or fields.get("name") or ""
    return f"AS{str(number).removeprefix('AS')} {name}".strip()


def _get_country(record: Mapping[str, Any]) -> str:
    """Return the country's ISO code, or "" if `record` has none."""
    if "asn" in record and "name" in record:
        return ""  # IPinfo's ASN file has the country in which the owner is registered.
    country = record.get("country_code") or record.get("country") or record.get("registered_country") or ""
    return str(country.get("iso_code", "") if isinstance(country, dict) else country)
