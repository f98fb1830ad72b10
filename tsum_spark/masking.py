"""Recognizing and masking secrets: the values of columns and parameters named like tokens, keys or passwords."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

MASK = "REDACTED"  # as OpenTelemetry masks a URL; no markup, shell or SQL gives it a meaning

# Matched against a name's words, in lower case and joined by "_". The last word decides, so that `session_duration` and
# `token_type` are no secrets. A short word needs a qualifier, since `campaign_key` and `filter_pass` are dimensions.
_SECRET_NAME_REGEX = re.compile(
    r"""
    (?!is_|has_)
    (?: .*(?:token|secret|passw(?:or)?d|passphrase|passcode|passkey|pwd|credentials?|authorization|signature|nonce|jwt
            |csrf|xsrf|session|sess_?id|cookie(?!_?id))
      | (?:.*(?:api|app|access|account|admin|auth|client|consumer|db|developer|encryption|license|login|master|private
               |reset|secret|session|signing|stream|subscription|user|write|^x)_?)?(?:key|pass|pw|auth|sess|sig|otp)
    )
    (?:_?(?:id|hash|value|confirm|confirmation))?
    """,
    re.VERBOSE,
)
# `sid` is a session or a site, and `code` an OAuth grant or a status: only the value's length tells.
_AMBIGUOUS_NAME_REGEX = re.compile(r"(?:.*_)?(?:sid|code|ticket)|.*key")
_MIN_AMBIGUOUS_SECRET_CHARS = 20  # a 128-bit secret has 22 characters in base64
_MAX_NAME_CHARS = 80

_WORD_REGEX = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TRAILING_NAME_REGEX = re.compile(r"(?<![\w.\[\]-])[\w.\[\]-]*\Z")
# `name=value`, percent-encoded up to twice, SQL's `name = 'value'` and JSON's `"name": "value"`. Only the separator is
# consumed, since a value may hold further parameters. Punctuation after a value belongs to the sentence that quotes it.
_SEPARATOR_REGEX = re.compile(r"""(?P<plain>=|%(?:25)?3[Dd]|`? = (?='))["']?|(?:\\*"|\\x22):\s*(?:\\*"|\\x22)?""")
_PLAIN_VALUE_REGEX = re.compile(r"""[^&\s";]*[^&\s";',.:)}]""")
_JSON_VALUE_REGEX = re.compile(r'(?<=")(?:[^"\\]|\\.)+|[^\s,"}{\[]+')
# Secrets that have no name: a URL's password, the credentials of an Authorization header, and a JSON Web Token.
_UNNAMED_SECRET_REGEX = re.compile(
    r"://[^/?#@:\s]*:([^/?#\s]+)@|\b(?:Bearer|Basic)(?: |%20)([\w.~+/=-]{16,})|\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)


def is_secret_name(name: str) -> bool:
    """Whether the column, nested field or query parameter `name` holds secrets."""
    return any(_SECRET_NAME_REGEX.fullmatch(_normalize_name(part)) for part in (name, name.rpartition(".")[2]))


def has_secret(text: str) -> bool:
    """Whether `text`, such as a URL or a cookie header, holds a value that `mask_secrets` replaces."""
    return any(_find_secret_spans(text))


def mask_secrets(text: str) -> str:
    """Replace each secret in `text` with `MASK`. Masking twice changes nothing more."""
    parts, position = [], 0
    for start, end in sorted(_find_secret_spans(text)):
        if start >= position:
            parts += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def _normalize_name(name: str) -> str:
    return "_".join(_WORD_REGEX.findall(name[-_MAX_NAME_CHARS:])).lower()


def _find_secret_spans(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while separator := _SEPARATOR_REGEX.search(text, position):
        position = separator.end()
        prefix = unquote(unquote(text[max(separator.start() - _MAX_NAME_CHARS, 0) : separator.start()]))
        name = _TRAILING_NAME_REGEX.findall(prefix)[0]
        if is_secret_name(name):
            min_length = 1
        elif _AMBIGUOUS_NAME_REGEX.fullmatch(_normalize_name(name)):
            min_length = _MIN_AMBIGUOUS_SECRET_CHARS
        else:
            continue
        value = (_PLAIN_VALUE_REGEX if separator["plain"] else _JSON_VALUE_REGEX).match(text, separator.end())
        if value and len(value[0]) >= min_length:
            position = value.end()
            yield value.span()
    yield from (match.span(match.lastindex or 0) for match in _UNNAMED_SECRET_REGEX.finditer(text))
