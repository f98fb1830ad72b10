"""ISO 8601 parsing gives the same results on every supported Python."""

from datetime import datetime, timedelta, timezone

import pytest

from tsum_spark.times import parse_iso_time


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-10", datetime(2026, 3, 10)),
        ("2026-03-10 14:05", datetime(2026, 3, 10, 14, 5)),
        ("20260310T1405", datetime(2026, 3, 10, 14, 5)),
        ("2026-03-10T14:05:06.5Z", datetime(2026, 3, 10, 14, 5, 6, 500_000, timezone.utc)),
        ("2026-03-10T14:00+0530", datetime(2026, 3, 10, 14, tzinfo=timezone(timedelta(hours=5.5)))),
    ],
)
def test_iso_time_is_parsed(text, expected):
    assert repr(parse_iso_time(text)) == repr(expected)


@pytest.mark.parametrize("text", ["", "2026", "2026-03", "2026-02-30", "10/03/2026", "2026-03-10 noon"])
def test_other_text_is_rejected(text):
    with pytest.raises(ValueError):  # noqa: PT011 - most messages are dateutil's
        parse_iso_time(text)
