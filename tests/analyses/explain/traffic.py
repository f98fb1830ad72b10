"""Made-up traffic, and the search run on it without Spark."""

from ipaddress import IPv4Address, IPv4Network

import numpy as np
import pandas as pd

from tsum_spark.core.explain.cells import CellTable, RowWeights
from tsum_spark.core.explain.search import search_causes
from tsum_spark.core.explain.time_alignment import WeightedTimes, find_time_alignments
from tsum_spark.core.search.axes import PrefixAxis, ValueAxis, ValueTerm

DAY = pd.Timestamp("2026-03-10")
SIZES = {"site": 300, "os": 8, "device": 2, "region": 40, "slot": 5}


def generate_clicks(rng, rows, day=0, drift=0.0, **fixed):
    def draw_skewed(values):
        weights = rng.lognormal(0, drift, values) / np.arange(1, values + 1)
        return rng.choice(values, rows, p=weights / weights.sum())

    table = pd.DataFrame({name: draw_skewed(values) for name, values in SIZES.items()})
    table["at"] = DAY + pd.to_timedelta(day * 86_400 + rng.integers(0, 86_400, rows), unit="s")
    table["ip"] = draw_addresses(rng, "10.0.0.0/8", rows)
    return table.assign(**fixed)


def draw_addresses(rng, network, rows):
    network = IPv4Network(network)
    return int(network.network_address) + rng.integers(0, network.num_addresses, rows)


def draw_times(rng, start, minutes, rows):
    return pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, minutes * 60, rows), unit="s")


def concat_as_log(*parts):
    """One table, with addresses as text."""
    table = pd.concat(parts, ignore_index=True)
    return table.assign(ip=[str(IPv4Address(address)) for address in table["ip"].tolist()])


def find_causes(window, baseline, weight=None, with_hosts=False):
    """Each finding's direction and conditions, the largest first. `with_hosts` adds an axis of whole addresses."""
    table = pd.concat([window, baseline], ignore_index=True)
    in_window = np.arange(len(table)) < len(window)
    amounts = table.pop(weight).to_numpy(float) if weight else np.ones(len(table))
    encoded = [_encode_column(name, table[name], in_window) for name in sorted(table)]
    encoded += [_encode_values("ip", table["ip"], is_host=True)] if with_hosts and "ip" in table else []
    axes, readers = zip(*encoded, strict=True)
    weights = RowWeights(amounts * in_window, amounts * ~in_window, np.ones(len(table)), bool((amounts % 1 == 0).all()))
    return [
        (
            "rise" if finding.group.reference.sign > 0 else "drop",
            dict(readers[t.axis](t) for t in finding.group.pattern),
        )
        for finding in search_causes(CellTable(axes, weights), 20).findings
    ]


def _encode_column(name, cells, in_window):
    if name == "at":
        seconds = cells.to_numpy().astype("datetime64[s]").astype(np.int64)
        [line] = find_time_alignments(
            *(WeightedTimes(seconds[side], np.ones(side.sum())) for side in (in_window, ~in_window))
        )
        clock = lambda code: f"{pd.Timestamp(line.window.start + line.get_window_offset(code), unit='s'):%H:%M}"  # noqa: E731
        return line.build_axis(name, line.encode_times(seconds, in_window)), lambda span: (
            name,
            (clock(span.low), clock(span.high)),
        )
    if name == "ip":
        codes, values = pd.factorize(cells, sort=True)
        axis = PrefixAxis(name, codes + 1, len(values) + 1, values.to_numpy(np.uint64), 32)
        return axis, lambda span: (name, str(IPv4Network(axis.find_common_prefix(span.low, span.high))))
    return _encode_values(name, cells)


def _encode_values(name, cells, is_host=False):
    codes, values = pd.factorize(cells, sort=True)

    def read(term: ValueTerm):
        members = [values[code - 1] for code in term.codes]
        return name, members[0] if len(members) == 1 else members

    return ValueAxis(name, codes + 1, len(values) + 1, is_host), read
