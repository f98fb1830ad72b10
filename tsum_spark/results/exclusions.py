"""Values of one column to block, each with the harm that blocking it would do."""

from dataclasses import dataclass
from typing import Literal

from tsum_spark.results.base import Count
from tsum_spark.results.blocks import BlockFormat

# Far more rows than ordinary visitors have, alone or in a group; a network that such hosts fill; mostly rejected
# requests; and for a value that a cause names, rows mostly from such addresses, or far too few conversions.
EvidenceKind = Literal["size", "network", "rejected", "addresses", "conversions"]


@dataclass(frozen=True, kw_only=True)
class Exclusion:
    value: str  # for addresses, a CIDR
    patterns: tuple[str, ...]  # the ids of the causes that it comes from
    excess: float
    rows: Count  # all that it matches in the window
    ordinary_rows: Count  # all that it matches in the earlier traffic; 0 for a scanner, whose requests were rejected
    conversions: Count | None  # of those; None without an outcome column
    held_back: str | None = None  # why it is not safe to block
    evidence: EvidenceKind | None = None  # None if a cause merely names it, and in a result of version 0.2
    # Of its rows in the window; each is None without such a column.
    user_agent: str | None = None  # the most frequent
    url: str | None = None  # the most frequent, without its query
    errors: Count | None = None  # with an HTTP status of 400 or more
    window_conversions: Count | None = None


@dataclass(frozen=True, kw_only=True)
class ExclusionList:
    column: str
    entries: tuple[Exclusion, ...] = ()  # largest excess first
    held_back: tuple[Exclusion, ...] = ()
    earlier_hours: int | None = None  # the hours that the earlier traffic covers; None if it has no times
    earlier_rows: Count = 0
    earlier_conversions: Count | None = None
    visitor_rows: Count | None = None  # of the median source in the earlier traffic
    trusted_proxies: tuple[str, ...] = ()  # CIDRs, whose X-Forwarded-For the nginx file believes
    notes: tuple[str, ...] = ()  # what was cut, and why an empty list is empty
    formats: tuple[BlockFormat, ...] = ()  # the services that an export writes a file for
