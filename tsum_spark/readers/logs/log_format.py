"""What every log format compiles to: one regular expression, and the SQL that makes columns of its groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import regex as re  # Python 3.10's `re` has no possessive repeats.

from tsum_spark.spark.sql import to_sql_literal

GROUPS_COLUMN = "_groups"
FORWARDED_FOR = "x_forwarded_for"
_ESCAPE_SQL = to_sql_literal(r'\\(["\\])')

# The regular expressions mean the same to Python and to Java. Possessive repeats keep Java's matcher off the stack.
# What syslog (RFC 3164 or 5424), a container runtime or Docker Compose puts before each line.
TRANSPORT_PREFIX_REGEX = (
    r"(?:(?:<\d++>)?+(?:[A-Z][a-z]{2} ++\d\d? [\d:.]{8,}+|\d{4}-[\d-]{5}T\S++) "
    r"(?:(?:\S++ )?[\w./-]++(?:\[\d++\])?+: |std(?:out|err) F )"
    r"|<\d++>1 (?:\S++ ){5}(?:-|(?:\[[^\]]*+\])++) |[\w.-]+[-_]\d++ ++\| )"
)
REQUEST_COLUMNS = ("method", "url", "protocol")
# Not every server escapes quotes, so a quote closes its field only before a separator.
FIELD_END_REGEX = r"(?![^ \t|,;])"


@dataclass(frozen=True)
class LogFormat:
    """`columns` pairs each name with SQL over GROUPS_COLUMN. `header` is the `#Fields:` line of a W3C log.

    `combined_fields` names the groups of `regex`, if it is a form of the combined format.
    """

    description: str
    regex: str
    columns: tuple[tuple[str, str], ...]
    header: str | None = None
    combined_fields: tuple[str, ...] = ()

    @property
    def line_regex(self) -> str:
        """A format string may describe the prefix itself, while the combined format would take it for a user."""
        return self.regex if self.header else f"{TRANSPORT_PREFIX_REGEX}?{'+' * bool(self.combined_fields)}{self.regex}"

    def matches(self, line: str) -> bool:
        return bool(re.fullmatch(self.line_regex, line))

    def build_groups_sql(self, line_sql: str) -> str:
        """Extract all groups with one match: they are joined by line ends, which no group can hold, and split.

        A line that does not match gives an array of one element.
        """
        anchored = to_sql_literal(rf"\A{self.line_regex}\z")
        replacement = "".join(f"${number}\n" for number in range(1, re.compile(self.regex).groups + 1))
        groups = f"regexp_replace({line_sql}, {anchored}, {to_sql_literal(replacement)})"
        if not self.header:
            groups = f"IF(contains({line_sql}, '\\\\'), regexp_replace({groups}, {_ESCAPE_SQL}, '$1'), {groups})"
        return f"split({groups}, '\\n')"


def build_quoted_regex(end_regex: str = FIELD_END_REGEX) -> str:
    """Match a field's text up to the first unescaped quote that `end_regex` follows."""
    return rf'[^"\\]*+(?:(?:\\[^\n]|"(?!{end_regex}))[^"\\]*+)*+'


def build_request_regex(end_regex: str) -> str:
    """Like `build_quoted_regex`, with the groups of REQUEST_COLUMNS. What is sent in place of a request is the URL."""
    url = rf'(?:[^"\\ ]++|\\[^\n]| (?!HTTP/[\d.]++")|"(?!{end_regex}))*+'
    return rf"(?:([A-Z]++) )?({url})(?: (HTTP/[\d.]++))?"


def build_group_sql(index: int) -> str:
    """Servers write `-` for a missing value."""
    group = f"get({GROUPS_COLUMN}, {index})"
    return f"IF({group} IN ('', '-'), NULL, {group})"


def build_join_sql(separator: str, values: Sequence[str]) -> str:
    """Join the `values` that are not null. The result is null if all are."""
    return f"nullif(concat_ws({to_sql_literal(separator)}, {', '.join(values)}), '')"


def add_forwarded_chain(columns: Mapping[str, str]) -> dict[str, str]:
    """Make `ip` the whole chain, with the connecting peer last, so that a direct client cannot forge its address."""
    if "ip" not in columns or FORWARDED_FOR not in columns:
        return dict(columns)
    return {**columns, "ip": build_join_sql(", ", [columns[FORWARDED_FOR], columns["ip"]])}
