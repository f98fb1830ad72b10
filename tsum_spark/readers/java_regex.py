"""Equivalent forms of a regular expression that Java matches faster."""

import re

# Matching any other escape keeps an escaped bracket or dot from being taken for a class.
_POSSESSIVE_REPEAT_REGEX = re.compile(r"(\[(?:\\.|[^\]\\])+\]|\\[SsWwDd]|\.)(?:([*+])\+)?|\\.", re.DOTALL)


def use_atomic_repeats(pattern: str) -> str:
    """Rewrite each possessive repeat of a class as an atomic group, which Java runs as one loop."""
    return _POSSESSIVE_REPEAT_REGEX.sub(lambda match: f"(?>{match[1]}{match[2]})" if match[2] else match[0], pattern)


def build_ascii_class_without(characters: str) -> str:
    """List printable ASCII other than `characters`: Java looks a list up in a table, but tests ranges one by one."""
    return f"[{re.escape(''.join(chr(code) for code in range(32, 127) if chr(code) not in characters))}]"
