"""The final gate, which every list passes: what must not be blocked is held back, and the rest is cut to the limits.

A reason is a short label, by which entries are counted, and may go on after a colon.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from tsum_spark.actions.exclusions.protection import Protection
from tsum_spark.actions.options import ReportOptions
from tsum_spark.dataset.aggregations.exclusions import SourceSums, TargetProfile
from tsum_spark.hierarchy.networks import Target, TargetSet
from tsum_spark.masking import has_secret, mask_secrets
from tsum_spark.options import format_option
from tsum_spark.results.exclusions import Exclusion

# The large browsers of five real logs had 55% or more of assets, but a page that polls lowers that. Scanners had under
# 5%, and up to 25% where they also crawled the site, with errors on over a third of their requests.
_MIN_ASSET_SHARE, _MIN_REJECTED_ASSET_SHARE = 0.1, 1 / 3
_MIN_FAILURE_SHARE = 0.7  # of the requests for a broken path; a real scan of one path got errors on about half
_MIN_POLLING_SHARE = 0.9  # served; a real page's polls had 99%, and a real flood of one URL about half
_MAX_CONVERSION_SHARE = 0.05
_UNSAFE_TEXT = re.compile(r"^\s|\s$|^$|^[=+@\"]|^-(?![\d.]+$)|[,;]\s*[=+\-@]")
_SERVICE_AGENT = re.compile(
    r"(?i)googlebot|-google\b|bingbot|applebot|duckduckbot|yandex\w*bot|baiduspider|slurp|facebookexternalhit"
    r"|uptime|pingdom|statuscake|monitor|health.?check|kube-probe|zabbix|nagios|^wordpress/|jetpack"
)


@dataclass(frozen=True, kw_only=True)
class Behavior:
    """What a candidate did in the window."""

    profile: TargetProfile
    lacks_conversions: bool = False  # it has significantly fewer than ordinary traffic
    group_converts: bool = False  # the suspects together convert
    conversion_share: float = 0.0  # of all earlier conversions
    replaces_traffic: bool = False
    is_steady: bool = False
    is_masked: bool = False  # the log's addresses have had their last bits zeroed


@dataclass(frozen=True)
class Candidate:
    target: Target
    entry: Exclusion
    ordinary_share: float  # of the earlier rows
    rank: tuple[float, ...]  # past the limit on entries, those of the lowest rank are kept
    behavior: Behavior | None = None  # None for a stored entry, which was judged when it was listed


def apply_gate(
    candidates: Sequence[Candidate], protection: Protection, settings: ReportOptions
) -> tuple[list[Candidate], list[Exclusion]]:
    """Return the candidates to list, by rank, and the entries that are held back.

    The budget of ordinary rows goes to `candidates` in their order, in which a network precedes its parts. A network
    that is held back for its ordinary rows gives way to those parts; any other verdict on it holds for them too.
    """
    listed: list[Candidate] = []
    held_back: list[Exclusion] = []
    decided, budget = TargetSet(), settings.block_ordinary_share
    profiles = (candidate.behavior.profile for candidate in candidates if candidate.behavior)
    browsers = [profile for profile in profiles if _loads_assets(profile.sums)]

    def hold_back(candidate: Candidate, reason: str) -> None:
        held_back.append(replace(candidate.entry, value=mask_secrets(candidate.entry.value), held_back=reason))

    for whole in candidates:
        lacks_evidence = whole.behavior is not None and whole.entry.evidence is None
        for target in [whole.target] if lacks_evidence else protection.split(whole.target):
            candidate = replace(whole, target=target, entry=replace(whole.entry, value=str(target)))
            entry, behavior = candidate.entry, candidate.behavior
            if decided.covers(target):
                continue
            if reason := protection.find_reason(target) or _check_text(target):
                hold_back(candidate, reason)
                decided.add(target)
            elif lacks_evidence:
                hold_back(candidate, "no evidence of abuse: a cause names it, but ordinary sources reach its size")
            elif reason := _check_behavior(behavior, entry, browsers) if behavior else None:
                hold_back(candidate, reason)
                decided.add(target)
            elif behavior and entry.excess <= entry.rows / 2:
                hold_back(candidate, "has ordinary traffic: half or more of its rows are usual for it")
            elif round(budget - candidate.ordinary_share, 12) < 0:
                limit = f"{settings.block_ordinary_share * 100:g}%"
                hold_back(candidate, f"has ordinary traffic: the list would hit more than {limit} of the earlier rows")
            else:
                listed.append(candidate)
                decided.add(target)
                budget -= candidate.ordinary_share
    listed.sort(key=lambda candidate: (candidate.rank, candidate.entry.value))
    for candidate in listed[settings.block_limit :]:
        hold_back(candidate, f"past {format_option('block_limit')}")
    return listed[: settings.block_limit], held_back


def count_held_back(held_back: Sequence[Exclusion]) -> list[str]:
    """Return one note with the number of entries for each reason, or none if `held_back` is empty."""
    counts = Counter(str(entry.held_back).partition(":")[0] for entry in held_back)
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in counts.most_common())
    return [f"Held back: {len(held_back):,} ({reasons})."] if held_back else []


def _check_text(target: Target) -> str | None:
    if isinstance(target, str) and (_UNSAFE_TEXT.search(target) or not target.isprintable() or has_secret(target)):
        return "unsafe text: it has a secret, or would not stay plain text on a line; use the SQL filter"
    return None


def _loads_assets(sums: SourceSums) -> bool:
    return sums.assets >= sums.rows * (_MIN_REJECTED_ASSET_SHARE if sums.errors > sums.rows / 3 else _MIN_ASSET_SHARE)


def _check_behavior(behavior: Behavior, entry: Exclusion, browsers: Collection[TargetProfile]) -> str | None:
    sums, user_agent, path, path_rows = behavior.profile
    half = sums.rows / 2
    has_one_path = path_rows > half
    converts = not behavior.lacks_conversions and (sums.conversions > 0 or behavior.group_converts)
    if behavior.is_masked:
        return "masked address: the log's addresses end in .0, so this one stands for an unknown host"
    if converts or behavior.conversion_share >= _MAX_CONVERSION_SHARE:
        return "converts: it brings conversions, as ordinary visitors do"
    if _loads_assets(sums):
        return "loads page assets: it behaves as a browser does"
    # An open page goes on polling when its address changes, and needs no assets again.
    is_polling = has_one_path and sums.served >= _MIN_POLLING_SHARE * sums.rows
    if is_polling and any((browser.user_agent, browser.path) == (user_agent, path) for browser in browsers):
        return "loads page assets: the same browser did, from another address"
    # One path that is missing, or that a browser is denied, is a broken page and no search for a way in.
    failures = sums.errors if sums.assets else sums.unavailable
    if sums.server_errors > half or (has_one_path and failures > max(half, _MIN_FAILURE_SHARE * path_rows)):
        return "retries errors: most of its requests fail on the server, or on one broken URL"
    # Scanners borrow these names, and are known by their many paths.
    if _SERVICE_AGENT.search(user_agent or "") and (has_one_path or not sums.is_mostly_rejected):
        return "crawler or monitor: its user agent says so, which reverse DNS can verify"
    if behavior.replaces_traffic and not sums.is_mostly_rejected:
        return "new proxy: it replaces other traffic and adds no volume"
    if behavior.is_steady and not (entry.evidence == "rejected" or behavior.lacks_conversions):
        return "always present: it may be a carrier, a proxy or a partner; run explain with a baseline"
    return None
