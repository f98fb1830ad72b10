"""A view as the plain text of a notification, in which logged values cannot mention anyone or act as markup."""

import re
from dataclasses import dataclass

from tsum_spark.report.formatting import sanitize_text, shorten_text
from tsum_spark.report.view import View

# PagerDuty truncates a summary at 1,024 characters, and the report's location has to fit too.
_MAX_LINE_CHARS = 350
_FULLWIDTH_OFFSET = ord("！") - ord("!")
_MARKUP_REGEX = re.compile(
    r"""
    [@#<>\[\]*`~|\\]                        # mentions, channels, tags, links, emphasis, code and escapes
    | (?<![^\W_])_ | _(?![^\W_])            # emphasis; inside a word, as in user_agent, an underscore is literal
    | &(?=\#?\w+;)                          # character references
    | :(?=//) | (?<=\bwww)\.                # automatic links
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Message:
    incident_id: str  # the same when an incident opens and when it closes
    is_resolved: bool
    title: str
    body: str


def render_message_body(view: View, report_location: str | None) -> str:
    """Return the view's headline, lead and tiles, one on each line, and then `report_location` verbatim."""
    tiles = "; ".join(f"{tile.label}: {tile.text}" for tile in view.tiles)
    lines = [
        escape_markup(shorten_text(sanitize_text(line), _MAX_LINE_CHARS))
        for line in (view.headline, *view.lead, tiles)
        if line
    ]
    return "\n".join([*lines, f"Report: {report_location}"] if report_location else lines)


def escape_markup(text: str) -> str:
    """Replace the characters that chat services interpret with their fullwidth forms, such as ＠ for @.

    Services share no escape syntax, and a generic webhook may forward the text to any of them.
    """
    return _MARKUP_REGEX.sub(lambda match: chr(ord(match[0]) + _FULLWIDTH_OFFSET), sanitize_text(text))
