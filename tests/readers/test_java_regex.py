import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from tsum_spark.readers.java_regex import use_atomic_repeats
from tsum_spark.readers.logs.builtin import infer_combined_format

LINE = '203.0.113.9 - - [31/Jan/2024:09:23:00 +0000] "GET /a.b HTTP/1.1" 200 12 "-" "curl \\"8\\"" "198.51.100.1"'
PATTERN = infer_combined_format([LINE]).regex


@given(st.integers(0, len(LINE)), st.integers(0, 3), st.text(' "\\[].:,-1a\té\ufffd', max_size=3))
def test_atomic_repeats_give_the_same_groups(index, length, text):
    line = LINE[:index] + text + LINE[index + length :]
    expected, atomic = (
        (match := regex.fullmatch(pattern, line)) and match.groups()
        for pattern in (PATTERN, use_atomic_repeats(PATTERN))
    )
    assert atomic == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [(r"[^\]]*+", r"(?>[^\]]*)"), (r"\[a\]++", r"\[a\]++"), (r"\.++\S++", r"\.++(?>\S+)"), (r"[.*+]", r"[.*+]")],
)
def test_only_repeats_of_a_class_become_atomic(pattern, expected):
    assert use_atomic_repeats(pattern) == expected
