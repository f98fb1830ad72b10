"""The log formats that are recognized from a file's first lines."""

from collections.abc import Sequence
from itertools import takewhile

import regex as re  # Python 3.10's `re` has no possessive repeats.

from tsum_spark.readers.input import deduplicate_names
from tsum_spark.readers.logs.format_strings import compile_nginx_template
from tsum_spark.readers.logs.log_format import (
    FORWARDED_FOR,
    REQUEST_COLUMNS,
    TRANSPORT_PREFIX_REGEX,
    LogFormat,
    add_forwarded_chain,
    build_group_sql,
    build_join_sql,
    build_quoted_regex,
    build_request_regex,
)
from tsum_spark.spark.sql import to_sql_literal

W3C_HEADER_PREFIX = "#Fields:"

_ALB_TEMPLATE = (
    "$type $time $elb $client_ip:$client_port $target $request_processing_time $target_processing_time "
    '$response_processing_time $elb_status_code $target_status_code $received_bytes $sent_bytes "$request"'
)
_CLASSIC_ELB_TEMPLATE = _ALB_TEMPLATE.removeprefix("$type ").replace("target", "backend")
# AWS appends fields over the years, so a line may stop after any of these.
_CLASSIC_ELB_OPTIONAL_FIELDS = '"$user_agent" $ssl_cipher $ssl_protocol'
_ALB_OPTIONAL_FIELDS = (
    f'{_CLASSIC_ELB_OPTIONAL_FIELDS} $target_group_arn "$trace_id" "$domain_name" "$chosen_cert_arn" '
    '$matched_rule_priority $request_creation_time "$actions_executed" "$redirect_url" "$error_reason" '
    '"$target_list" "$target_status_code_list" "$classification" "$classification_reason" $conn_trace_id '
    '"$transformed_host" "$transformed_uri" "$request_transform_status"'
)

_ADDRESS_REGEX = r"(?:\d{1,3}+(?:\.\d{1,3}+){3}|(?=[\da-fA-F:]*::|(?:[\da-fA-F]++:){7})[\da-fA-F:.]++)"
_INTERNAL_PREFIX_REGEX = (
    r"(?:(?:10|127|172\.(?:1[6-9]|2\d|3[01])|192\.168|169\.254"
    r"|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.|::1$|f[cde]..:|unix:)"
)
_CHAIN_REGEX = r"(?:(?:[^\s,]++,)++ )*+\S++"
_BEFORE_ADDRESS_REGEX = r" (?=\[?+[\da-fA-F]*+[.:])"
# The fields before `identity`, and their columns. A port makes an address a virtual host.
_VIRTUAL_HOST_PREFIX = (rf"(?:([^\s,]++){_BEFORE_ADDRESS_REGEX})?({_CHAIN_REGEX})", ("host", "ip"))
_PEER_FIRST_PREFIX = (r"(\S++)(?: \(?+((?:(?:[^\s,]++,)++ )*+[^\s)]++)\)?+)?", ("ip", FORWARDED_FOR))
_PEER_LAST_PREFIX = (
    rf"(?:(?!{_ADDRESS_REGEX} )([^\s,]++){_BEFORE_ADDRESS_REGEX})?"
    rf"(?:({_CHAIN_REGEX}){_BEFORE_ADDRESS_REGEX})?({_CHAIN_REGEX})",
    ("host", FORWARDED_FOR, "ip"),
)
_QUOTED_REGEX = build_quoted_regex()
_REQUEST_REGEX = build_request_regex(r" (?:\d{3}|-) (?:\d++|-)(?!\S)")
# The client chooses the user name. Servers escape quotes in it, so the time is what precedes the first `] "`.
_COMBINED_REGEX = (
    rf' ({_CHAIN_REGEX}) ([^\n]*?) \[(\d[^\[\]]++)\] "{_REQUEST_REGEX}" (\d{{3}}|-) (\d++|-)'
    rf'(?: "({_QUOTED_REGEX})" "({_QUOTED_REGEX})")?'
)
_COMBINED_COLUMNS = ("identity", "user", "time", *REQUEST_COLUMNS, "status", "bytes", "referrer", "user_agent")
# Of the fields after the user agent, the first that ends in an address is X-Forwarded-For. nginx's default format has
# the header first, as "-" if it is missing. An upstream server's address is private with a port, or follows the
# upstream names that ingress-nginx writes in brackets.
_TRAILING_CHAIN_REGEX = (
    r'(?<!\] )(?:(?<=")(?:[^",]*+, *+)*+|(?<!, )(?:[^\s",]++, ?+)*+)'
    rf"(?!{_INTERNAL_PREFIX_REGEX}[\d.]++:\d++(?![:.]))\[?+{_ADDRESS_REGEX}\]?+(?::\d++)?+"
)
_TRAILING_FIELDS_REGEX = (
    rf'(?: ++(?:((?:(?:[^\s"]++|"{_QUOTED_REGEX}")++ ){{0,20}}?)(?:\w++=)?+"?+({_TRAILING_CHAIN_REGEX})"?+(?!\S) ?+'
    r'|"-"(?!\S) ?+)?([^\n]*+))?'
)
_TWO_LEADING_FIELDS_REGEX = re.compile(rf"({_CHAIN_REGEX}) \(?({_CHAIN_REGEX})(?<!-) \S+ \S+ \[")
_MIN_VIRTUAL_HOST_SHARE = 0.1


def _build_load_balancer_format(description: str, template: str, optional_fields: str) -> LogFormat:
    regex, names = compile_nginx_template(template)
    fields = [compile_nginx_template(field) for field in optional_fields.split()]
    optional_regex = (
        "".join(f"(?: {field_regex}" for field_regex, _ in fields) + r"(?: ([^\n]*+))?" + ")?" * len(fields)
    )
    names += [*(name for _, (name,) in fields), "extra"]
    columns = tuple((name, build_group_sql(index)) for index, name in enumerate(names))
    return LogFormat(description, rf"(?=(?:\w++ )?\d{{4}}-[\d-]{{5}}T){regex}{optional_regex}", columns)


_LOAD_BALANCER_FORMATS = (
    _build_load_balancer_format("the fields of an AWS ALB log", _ALB_TEMPLATE, _ALB_OPTIONAL_FIELDS),
    _build_load_balancer_format("the fields of an AWS ELB log", _CLASSIC_ELB_TEMPLATE, _CLASSIC_ELB_OPTIONAL_FIELDS),
)


def find_vendor_format(lines: Sequence[str]) -> LogFormat | None:
    """Return the W3C or AWS load balancer format of a file that starts with `lines`, if it has one."""
    directives = list(takewhile(lambda line: line.startswith("#"), lines))
    if headers := [line for line in directives if line.startswith(W3C_HEADER_PREFIX) and len(line.split()) > 1]:
        entries = [line for line in lines if not line.startswith("#")]
        return _build_w3c_format(headers[0], is_tab_separated=any("\t" in line for line in entries[:1]))
    return next((log_format for log_format in _LOAD_BALANCER_FORMATS if any(map(log_format.matches, lines[:3]))), None)


def infer_combined_format(lines: Sequence[str]) -> LogFormat:
    """Return the common or combined format, with the virtual host and forwarded addresses where `lines` have them."""
    lines = [re.sub(f"^{TRANSPORT_PREFIX_REGEX}", "", line) for line in lines]
    prefix_regex, prefix_names = _choose_prefix(lines)
    regex = prefix_regex + _COMBINED_REGEX + _TRAILING_FIELDS_REGEX
    names = (*prefix_names, *_COMBINED_COLUMNS, "extra", FORWARDED_FOR, "extra")
    indexes = {name: [index for index, other in enumerate(names) if other == name] for name in names}
    values = {name: list(map(build_group_sql, indexes[name])) for name in names}
    columns = add_forwarded_chain(
        {
            "host": "CAST(NULL AS STRING)",
            **{name: values[name][0] for name in names if name != FORWARDED_FOR},
            FORWARDED_FOR: f"coalesce({', '.join(values[FORWARDED_FOR])})",
            "extra": f"trim({build_join_sql('', values['extra'])})",
        }
    )
    matches = filter(None, (re.fullmatch(regex, line) for line in lines))
    forwarded = [
        match for match in matches if any(match[index + 1] not in (None, "-") for index in indexes[FORWARDED_FOR])
    ]
    public_peer_count = sum(not re.match(_INTERNAL_PREFIX_REGEX, match[names.index("ip") + 1]) for match in forwarded)
    if public_peer_count <= len(forwarded) / 2:
        # Behind internal proxies the column would repeat the client that `ip` gives. Behind a CDN it does not.
        del columns[FORWARDED_FOR]
    description, fields = "the fields of the common or combined format", (*names[:-2], "trailing_chain", "extra")
    return LogFormat(description, regex, tuple(columns.items()), combined_fields=fields)


def _choose_prefix(lines: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """Of two leading address fields, the peer's holds no chain and has fewer distinct values."""
    pairs = [match.groups() for line in lines if (match := _TWO_LEADING_FIELDS_REGEX.match(line))]
    first_values, second_values = ({pair[index] for pair in pairs} for index in (0, 1))
    host_count = sum(not re.fullmatch(rf"{_ADDRESS_REGEX}|-|.*,.*", first) for first, _ in pairs)
    if any("," in value or value == "-" for value in first_values):
        return _PEER_LAST_PREFIX
    if host_count > _MIN_VIRTUAL_HOST_SHARE * len(lines):
        return _VIRTUAL_HOST_PREFIX if host_count < len(pairs) else _PEER_LAST_PREFIX
    is_peer_first = len(first_values) < len(second_values) or any("," in value for value in second_values)
    return _PEER_FIRST_PREFIX if is_peer_first and not host_count else _PEER_LAST_PREFIX


def _build_w3c_format(header: str, is_tab_separated: bool) -> LogFormat:
    names = deduplicate_names(header.removeprefix(W3C_HEADER_PREFIX).split())
    separator, field_regex = ("\t", r"([^\t]*+)") if is_tab_separated else (" ", r'("[^" ]*+ (?:[^"]++|"")*+"|\S++)')
    columns = {name: _build_w3c_value_sql(name, index, is_tab_separated) for index, name in enumerate(names)}
    if {"date", "time"} <= columns.keys():
        # The specification fixes both in UTC.
        columns["time"] = f"coalesce(concat({columns['date']}, 'T', {columns['time']}, 'Z'), {columns['time']})"
    regex = "(?!#)" + separator.join([field_regex] * len(names)) + r"[ \t]*+"
    return LogFormat(f"the {len(names)} fields of its {W3C_HEADER_PREFIX} line", regex, tuple(columns.items()), header)


def _build_w3c_value_sql(name: str, index: int, is_tab_separated: bool) -> str:
    value = build_group_sql(index)
    if re.search("user-agent|forwarded-for", name, re.IGNORECASE):
        # CloudFront writes a space as %20, and IIS as a plus sign, which the URL of a crawler also starts with.
        space = r"%(?:25)?20|\\x20" if is_tab_separated else r"\+(?!http)"
        value = f"regexp_replace({value}, {to_sql_literal(space)}, ' ')"
    unquoted = f"""replace(substring({value}, 2, length({value}) - 2), '""', '"')"""
    return f"""IF({value} LIKE '"%"', {unquoted}, {value})"""
