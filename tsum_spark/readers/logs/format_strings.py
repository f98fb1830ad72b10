"""Compiling an nginx `log_format` or Apache `LogFormat` string."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.readers.input import deduplicate_names
from tsum_spark.readers.logs.log_format import (
    FIELD_END_REGEX,
    FORWARDED_FOR,
    REQUEST_COLUMNS,
    LogFormat,
    add_forwarded_chain,
    build_group_sql,
    build_quoted_regex,
    build_request_regex,
)

# Variables that take the combined format's column names. Any other is named as in nginx, without `http_`.
_COLUMN_BY_VARIABLE = {
    "remote_addr": "ip",
    "remote_user": "user",
    "time_local": "time",
    "time_iso8601": "time",
    "request_method": "method",
    "request_uri": "url",
    "uri_query_string": "url",
    "uri_is_args_args": "url",
    "server_protocol": "protocol",
    "body_bytes_sent": "bytes",
    "http_referer": "referrer",
}
# Variables whose values have a fixed form.
_REGEX_BY_VARIABLE = {
    "time_local": r"\d\S*+ [+-]\d{4}",
    "time_iso8601": r"\d{4}-[\d-]{5}T[\d:.]++(?:Z|[+-][\d:]{5})",
    "status": r"\d{3}|-",
    "body_bytes_sent": r"\d++|-",
    "bytes_sent": r"\d++|-",
}
_FREE_TEXT_VARIABLES = ("remote_user", "http_user_agent", "http_cookie")
# The directives of mod_log_config and mod_logio, as the nginx variables that mean the same.
_VARIABLE_BY_DIRECTIVE = {
    **dict.fromkeys("ah", "remote_addr"),
    **dict.fromkeys("bB", "body_bytes_sent"),
    **dict.fromkeys("vV", "host"),
    "A": "server_addr",
    "D": "duration_us",
    "f": "request_filename",
    "H": "server_protocol",
    "I": "request_length",
    "k": "keepalive_requests",
    "l": "identity",
    "L": "log_id",
    "m": "request_method",
    "O": "bytes_sent",
    "p": "server_port",
    "P": "pid",
    "q": "query_string",
    "r": "request",
    "R": "handler",
    "s": "status",
    "S": "bytes_transferred",
    "T": "duration",
    "u": "remote_user",
    "U": "uri",
    "X": "connection_status",
    "^FB": "first_byte_us",
    "{c}a": "peer_addr",
    "{c}h": "peer_addr",
    "{remote}p": "remote_port",
    "{ms}T": "duration_ms",
    "{us}T": "duration_us",
}
# Directives whose argument names a header, a cookie or a variable.
_PREFIX_BY_DIRECTIVE = {
    **dict.fromkeys("enxc", ""),
    "i": "http_",
    "o": "sent_http_",
    "C": "cookie_",
    "^ti": "trailer_",
    "^to": "sent_trailer_",
}
# The strftime directives that write spaces in the C locale.
_EXPANSION_BY_TIME_DIRECTIVE = {"%c": "%a %b %e %T %Y", "%r": "%I:%M:%S %p"}
_NGINX_VARIABLE_REGEX = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
# A time may be written in parts: `%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t`.
_APACHE_DIRECTIVE_REGEX = re.compile(
    r"(?P<time>%\{[^}]*\}t(?:[ .,:T]?%\{[^}]*\}t)*)|%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<letter>\^\w\w|.?)"
)
_CONFIG_LINE_REGEX = re.compile(r"\s*(log_format\s+\S+\s+(escape=\w+\s+)?|LogFormat\s+|(?='.*'\s*;?\s*$))", re.DOTALL)


@dataclass(frozen=True)
class _Field:
    """`time_format` is the strftime format of a field that has one."""

    variable: str
    time_format: str = ""


@lru_cache(maxsize=16)
def compile_format_string(text: str) -> LogFormat:
    """`text` is the format string, or the whole directive as the server's configuration has it."""
    template = re.sub(r"""\\(["'\\t])""", lambda match: match[1].replace("t", "\t"), _strip_directive(text))
    parse = _parse_nginx if _NGINX_VARIABLE_REGEX.search(template) else _parse_apache
    regex, names = _compile_tokens(list(parse(template)))
    if not names:
        raise InputError(
            f"{format_option('log_format', text)} has no field. Give an nginx or Apache format string, such as "
            "'$remote_addr [$time_local] \"$request\"', in single quotes so that the shell keeps each $."
        )
    columns = {name: build_group_sql(index) for index, name in enumerate(deduplicate_names(names))}
    return LogFormat(f"the fields of {format_option('log_format')}", regex, tuple(add_forwarded_chain(columns).items()))


def compile_nginx_template(template: str) -> tuple[str, list[str]]:
    """Return the regular expression for `template`, and the column name of each group."""
    return _compile_tokens(list(_parse_nginx(template)))


def _strip_directive(text: str) -> str:
    if not (match := _CONFIG_LINE_REGEX.match(text)):
        return text
    try:
        parts = shlex.split(text[match.end() :].strip().removesuffix(";"))
    except ValueError:
        raise InputError(f"{format_option('log_format', text)} has a quote that is not closed.") from None
    # Apache's second argument is the format's name. nginx joins all of its arguments.
    return "".join(parts[:1] if match[1].startswith("LogFormat") else parts)


def _parse_nginx(template: str) -> Iterator[str | _Field]:
    start = 0
    for match in _NGINX_VARIABLE_REGEX.finditer(template):
        yield from (template[start : match.start()], _Field((match[1] or match[2]).lower()))
        start = match.end()
    yield template[start:]


def _parse_apache(template: str) -> Iterator[str | _Field]:
    start = 0
    for match in _APACHE_DIRECTIVE_REGEX.finditer(template):
        yield template[start : match.start()]
        start, argument, letter = match.end(), match["argument"], match["letter"]
        if match["time"]:
            yield _Field("time", re.sub(r"%\{(?:begin:|end:)?|\}t", "", match["time"]))
        elif letter == "t":
            yield from ("[", _Field("time_local"), "]")
        elif letter == "%":
            yield "%"
        elif argument and letter in _PREFIX_BY_DIRECTIVE:
            yield _Field(_PREFIX_BY_DIRECTIVE[letter] + re.sub(r"\W", "_", argument.lower()))
        elif variable := _VARIABLE_BY_DIRECTIVE.get(f"{{{argument}}}{letter}") or _VARIABLE_BY_DIRECTIVE.get(letter):
            yield _Field(variable)
        else:
            raise InputError(f"{format_option('log_format')} has {match[0]!r}, which is not an Apache directive.")
    yield template[start:]


def _compile_tokens(tokens: Sequence[str | _Field]) -> tuple[str, list[str]]:
    merged = _merge_adjacent_tokens(tokens)
    regex, is_quoted = "", False
    names: list[str] = []
    for token, following, next_field in zip(merged, [*merged[1:], ""], [*merged[2:], "", ""], strict=False):
        if isinstance(token, str):
            regex += re.escape(token)
            is_quoted ^= token.count('"') % 2 == 1
        elif token.variable == "request":
            regex += _build_request_field_regex(str(following), next_field)
            names += REQUEST_COLUMNS
        else:
            regex += f"({_build_field_regex(token, str(following) or ' ', is_quoted)})"
            names.append(_COLUMN_BY_VARIABLE.get(token.variable, token.variable.removeprefix("http_")))
    return regex, names


def _merge_adjacent_tokens(tokens: Sequence[str | _Field]) -> list[str | _Field]:
    """Fields with no text between them, such as `%U%q`, cannot be told apart and become one."""
    merged: list[str | _Field] = []
    for token in filter(None, tokens):
        previous = merged[-1] if merged else None
        if isinstance(token, str) and isinstance(previous, str):
            merged[-1] = previous + token
        elif isinstance(token, _Field) and isinstance(previous, _Field):
            merged[-1] = _Field(f"{previous.variable}_{token.variable}", previous.time_format + token.time_format)
        else:
            merged.append(token)
    return merged


def _build_request_field_regex(following: str, next_field: str | _Field) -> str:
    if not following.startswith('"'):
        # Only a protocol shows that a delimiter is part of the URL.
        return rf"(?:([A-Z]++) )?(\S++(?= HTTP/)|[^\s{re.escape(following[:1])}]*+)(?: (HTTP/[\d.]++))?"
    next_regex = _REGEX_BY_VARIABLE.get(next_field.variable, "") if isinstance(next_field, _Field) else ""
    return build_request_regex(f"{re.escape(following[1:])}(?:{next_regex})" if following[1:] else FIELD_END_REGEX)


def _build_time_regex(time_format: str) -> str:
    """Match a time up to its last space, or its last number that a space may pad."""
    expanded = re.sub("%.", lambda match: _EXPANSION_BY_TIME_DIRECTIVE.get(match[0], match[0]), time_format)
    *pieces, _ = re.split("( |%[ekl])", expanded)
    return "".join(
        {"": "", " ": " "}.get(piece, r"[ \d]\d" if re.match("%[ekl]", piece) else r"\S+?") for piece in pieces
    )


def _build_field_regex(field: _Field, following: str, is_quoted: bool) -> str:
    """A value runs up to the first character of the `following` text, unless its variable can hold that character."""
    delimiter = following[0]
    if field.variable in _REGEX_BY_VARIABLE:
        return _REGEX_BY_VARIABLE[field.variable]
    if delimiter == '"' and is_quoted:
        return build_quoted_regex(f"{FIELD_END_REGEX}|{re.escape(following[1:] or ' ')}")
    if delimiter == ":" and field.variable.endswith(("_addr", "_ip")):
        return r'[^\s"]*'  # An IPv6 address before its port.
    value = f"[^{re.escape(delimiter)}]*+"
    if delimiter == " " and field.variable in _FREE_TEXT_VARIABLES:
        return r"[^\n]*?"
    if delimiter == " " and (field.variable.endswith(FORWARDED_FOR) or field.variable.startswith("upstream_")):
        # A value for each proxy or upstream server. nginx separates the groups of a redirect with " : ".
        return rf"(?:(?:[^\s,]++,)++ |\S++ : )*+{value}"
    return _build_time_regex(field.time_format) + value
