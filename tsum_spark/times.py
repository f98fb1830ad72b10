"""The parts of `datetime` that Python 3.10 lacks."""

import re
from datetime import datetime, timezone

from dateutil.parser import isoparse

UTC = timezone.utc

_FULL_DATE_REGEX = re.compile(r"\d{4}(-\d\d-\d\d|\d{4}|-?W\d\d)")


def parse_iso_time(text: str) -> datetime:
    """Parse an ISO 8601 date or timestamp, or raise ValueError.

    Before Python 3.11, `datetime.fromisoformat` rejects common forms, such as the offsets `Z` and `+0500`.
    """
    # `isoparse` would complete a bare year or month.
    if not _FULL_DATE_REGEX.match(text):
        raise ValueError(f"Invalid isoformat string: {text!r}")
    time: datetime = isoparse(text)
    offset = time.utcoffset()
    return time if offset is None else time.replace(tzinfo=timezone(offset))
