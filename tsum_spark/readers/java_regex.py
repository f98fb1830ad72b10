"""A form of character class that Java matches faster."""

import re


def build_ascii_class_without(characters: str) -> str:
    """List printable ASCII other than `characters`: Java looks a list up in a table, but tests ranges one by one."""
    return f"[{re.escape(''.join(chr(code) for code in range(32, 127) if chr(code) not in characters))}]"
