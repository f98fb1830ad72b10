"""Access logs: built-in formats, forwarded addresses and format strings."""

import random
from datetime import datetime, timezone

import pytest
import regex as re

from tsum_spark import InputError
from tsum_spark.dataset.preparation import open_dataset
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.readers.logs.builtin import infer_combined_format
from tsum_spark.readers.logs.format_strings import compile_format_string

TIME = "10/Mar/2026:03:00:00 +0000"
ENTRY = f'- - [{TIME}] "GET /a HTTP/1.1" 200 5 "-" "UA 1"'
ALB_ENTRY = (
    "h2 2026-03-10T03:00:00.123456Z app/shop/1 {} 0.001 0.002 -1 200 - 30 500 "
    '"GET https://shop.example:443/a HTTP/2.0" "UA 1" CIPHER TLSv1.2'
)
ALB_TAIL = (
    ' arn:group "Root=1" "shop.example" "arn:cert" 0 2026-03-10T02:59:59.000000Z "waf,forward" "-" "-" '
    '"10.0.0.1:80 10.0.0.2:80" "502 200" "Ambiguous" "BadUri" TID_1 "host" "/uri" "TransformSuccess" new field'
)


@pytest.fixture
def read_rows(read, write):
    """Return the non-null values of each row of a log with these lines."""

    def read_lines(*lines, **options):
        frame = read(write("access.log", "\n".join(lines) + "\n"), **options).frame
        return [{name: value for name, value in row.asDict().items() if value is not None} for row in frame.collect()]

    return read_lines


def select(rows, *names):
    return [tuple(map(row.get, names)) for row in rows]


def test_a_cloudfront_log_is_named_by_its_fields_line(read_rows):
    rows = read_rows(
        "#Version: 1.0",
        "#Fields: date time c-ip cs(User-Agent) x-forwarded-for sc-content-type",
        "2026-03-10\t03:00:00\t192.0.2.1\tBot%201%20(+x)\t192.0.2.9,%2010.0.0.1\ttext/html; charset=utf-8",
        "2026-03-10\t03:00:01\t2001:db8::1\t-\t-\t-",
    )
    assert rows == [
        {
            "date": "2026-03-10",
            "time": "2026-03-10T03:00:00Z",
            "c-ip": "192.0.2.1",
            "cs(User-Agent)": "Bot 1 (+x)",
            "x-forwarded-for": "192.0.2.9, 10.0.0.1",
            "sc-content-type": "text/html; charset=utf-8",
        },
        {"date": "2026-03-10", "time": "2026-03-10T03:00:01Z", "c-ip": "2001:db8::1"},
    ]


def test_an_iis_log_may_repeat_its_directives_but_not_change_its_fields(read_rows):
    directives = ["\ufeff#Software: IIS", "#Date: 2026-03-10 03:00:00", "#Fields: cs-username cs(User-Agent) note "]
    rows = read_rows(*directives, r"\\CORP\jo Bot+(+http://b) -", *directives, '- - "a ""b"" c"')
    assert rows == [{"cs-username": r"\\CORP\jo", "cs(User-Agent)": "Bot (+http://b)"}, {"note": 'a "b" c'}]
    with pytest.raises(InputError, match="#Fields: lines that differ"):
        read_rows("#Fields: a b", "1 2", "#Fields: b a", "2 1", skip_bad_rows=True)
    with pytest.raises(InputError, match="line 3 has other than the 2 fields"):
        read_rows("#Fields: a b", "1 2", "1 2 3")


def test_w3c_files_with_different_fields_are_matched_by_name(read_as_lists, write, tmp_path):
    write("1.log", "#Fields: a b\n1 x\n")
    write("2.log", "#Fields: b a\ny 2\n")
    assert read_as_lists(tmp_path) == [["a", "b"], ["1", "x"], ["2", "y"]]


def test_an_alb_line_may_stop_after_any_field_or_have_new_ones(read_rows):
    rows = read_rows(ALB_ENTRY.format("192.0.2.1:4831 10.0.0.1:80"), ALB_ENTRY.format("2001:db8::1:443 -") + ALB_TAIL)
    assert select(rows, "client_ip", "client_port", "target", "url", "user_agent", "ssl_protocol") == [
        ("192.0.2.1", "4831", "10.0.0.1:80", "https://shop.example:443/a", "UA 1", "TLSv1.2"),
        ("2001:db8::1", "443", None, "https://shop.example:443/a", "UA 1", "TLSv1.2"),
    ]
    assert select(rows, "target_status_code_list", "classification_reason", "conn_trace_id", "extra") == [
        (None, None, None, None),
        ("502 200", "BadUri", "TID_1", "new field"),
    ]


def test_a_classic_load_balancer_log_is_recognized(read_rows):
    rows = read_rows(ALB_ENTRY.format("192.0.2.1:4831 10.0.0.1:80").removeprefix("h2 "))
    assert select(rows, "client_ip", "backend", "elb_status_code") == [("192.0.2.1", "10.0.0.1:80", "200")]


@pytest.mark.parametrize(
    ("templates", "expected"),
    [
        (["192.0.2.1, 10.0.0.1 {}", "192.0.2.2 {}"], ["192.0.2.1, 10.0.0.1", "192.0.2.2"]),
        (
            ["192.0.2.1 10.0.0.1 {}", "192.0.2.2, 10.0.1.1 10.0.0.1 {}", "- 192.0.2.3 {}"],
            ["192.0.2.1, 10.0.0.1", "192.0.2.2, 10.0.1.1, 10.0.0.1", "192.0.2.3"],
        ),
        (
            ["10.0.0.1 (192.0.2.1) {}", "10.0.0.1 (192.0.2.2, 10.0.1.1) {}", "192.0.2.3 - {}"],
            ["192.0.2.1, 10.0.0.1", "192.0.2.2, 10.0.1.1, 10.0.0.1", "192.0.2.3"],
        ),
        (
            ['10.0.0.1 {} "192.0.2.1"', '10.0.0.1 {} "a b, 2001:db8::1"', '192.0.2.3 {} "-"'],
            ["192.0.2.1, 10.0.0.1", "a b, 2001:db8::1, 10.0.0.1", "192.0.2.3"],
        ),
    ],
    ids=["first-or-mixed", "then-proxy", "after-proxy", "last"],
)
def test_forwarded_addresses_do_not_shift_other_fields(read_rows, templates, expected):
    rows = read_rows(*(template.format(ENTRY) for template in templates))
    assert [row.pop("ip") for row in rows] == expected
    others = {"method": "GET", "url": "/a", "protocol": "HTTP/1.1", "status": "200", "bytes": "5", "user_agent": "UA 1"}
    assert rows == [{"time": TIME, **others}] * len(templates)


def test_a_forwarded_address_is_found_among_other_trailing_fields(read_rows):
    rows = read_rows(
        f'10.0.0.1 {ENTRY} 0.5 "10.0.0.9:80" xff="192.0.2.1" MISS', f'192.0.2.2 {ENTRY} "Go 1.2.3.4" 3:04:05'
    )
    assert select(rows, "ip", "extra") == [
        ("192.0.2.1, 10.0.0.1", '0.5 "10.0.0.9:80" MISS'),
        ("192.0.2.2", '"Go 1.2.3.4" 3:04:05'),
    ]


def test_behind_a_public_proxy_the_forwarded_address_is_also_a_column(read_rows):
    rows = read_rows(f'198.51.100.1 {ENTRY} "192.0.2.1"')
    assert select(rows, "ip", "x_forwarded_for") == [("192.0.2.1, 198.51.100.1", "192.0.2.1")]


def test_a_virtual_host_may_be_an_address(read_rows):
    rows = read_rows(f"shop.example 192.0.2.1 {ENTRY}", f"198.51.100.1 192.0.2.2 {ENTRY}")
    assert select(rows, "host", "ip") == [("shop.example", "192.0.2.1"), ("198.51.100.1", "192.0.2.2")]


def test_a_format_string_names_the_columns(read_rows):
    log_format = '$time_iso8601|$remote_addr|$http_x_forwarded_for|"$request"|$status|rt=$request_time'
    line = r'2026-03-10T03:00:00+00:00|10.0.0.1|192.0.2.1|"GET /a|\"b HTTP/1.1"|200|rt=0.5'
    assert read_rows(line, log_format=log_format) == [
        {
            "time": "2026-03-10T03:00:00+00:00",
            "ip": "192.0.2.1, 10.0.0.1",
            "x_forwarded_for": "192.0.2.1",
            "method": "GET",
            "url": '/a|"b',
            "protocol": "HTTP/1.1",
            "status": "200",
            "request_time": "0.5",
        }
    ]
    with pytest.raises(InputError, match="line 2 has other than the fields of log_format"):
        read_rows(line, line + " more", log_format=log_format)


@pytest.mark.parametrize(
    ("log_format", "line", "expected"),
    [
        (
            "log_format main escape=default '$remote_addr:$remote_port '\n '[$time_local] ${host}';",
            f"2001:db8::1:443 [{TIME}] a.example",
            {"ip": "2001:db8::1", "remote_port": "443", "time": TIME, "host": "a.example"},
        ),
        (
            "$upstream_addr $http_x_forwarded_for $http_user_agent $status $uri$is_args$args",
            "a:80, b:80 : c:80 192.0.2.1,192.0.2.2, 10.0.0.1 UA (x y) 200 /a?b",
            {
                "upstream_addr": "a:80, b:80 : c:80",
                "x_forwarded_for": "192.0.2.1,192.0.2.2, 10.0.0.1",
                "user_agent": "UA (x y)",
                "status": "200",
                "url": "/a?b",
            },
        ),
        (
            r'LogFormat "%v:%p %h %t \"%m %U%q\" %>s %{ms}T \"%400,501{Referer}i\" 100%%" custom',
            f'a.example:80 192.0.2.1 [{TIME}] "GET /a?b" 200 12 "x y" 100%',
            {
                "host": "a.example",
                "server_port": "80",
                "ip": "192.0.2.1",
                "time": TIME,
                "method": "GET",
                "url": "/a?b",
                "status": "200",
                "duration_ms": "12",
                "referrer": "x y",
            },
        ),
        (
            r"%{%Y-%m-%d %T}t.%{msec_frac}t %{%z}t %{sid}C\t%b\t%B",
            "2026-03-10 03:00:00.123 +0100 a b\t-\t0",
            {"time": "2026-03-10 03:00:00.123 +0100", "cookie_sid": "a b", "bytes": "-", "bytes_2": "0"},
        ),
        ("%{%c}t %b", "Sun Mar  8 03:00:00 2026 5", {"time": "Sun Mar  8 03:00:00 2026", "bytes": "5"}),
        ("%{%c}t %b", "Tue Mar 10 03:00:00 2026 5", {"time": "Tue Mar 10 03:00:00 2026", "bytes": "5"}),
        ("%b %{%e/%b/%Y %k:%M}t %P", "5  8/Mar/2026  3:00 7", {"bytes": "5", "time": " 8/Mar/2026  3:00", "pid": "7"}),
        (
            "$request|$host",
            "GET /a|b HTTP/1.1|x",
            {"method": "GET", "url": "/a|b", "protocol": "HTTP/1.1", "host": "x"},
        ),
        ("$request $host", "GET /a|b x", {"method": "GET", "url": "/a|b", "protocol": None, "host": "x"}),
        ("$request|$host", "|x", {"method": None, "url": "", "protocol": None, "host": "x"}),
        (
            '"$request" $status "$http_user_agent"',
            '"GET /" x="y HTTP/1.1" 400 ""UA""',
            {"method": "GET", "url": '/" x="y', "protocol": "HTTP/1.1", "status": "400", "user_agent": '"UA"'},
        ),
    ],
)
def test_nginx_and_apache_format_strings_compile(log_format, line, expected):
    compiled = compile_format_string(log_format)
    values = re.fullmatch(compiled.regex, line).groups()
    assert dict(zip(dict(compiled.columns), values, strict=True)) == expected


@pytest.mark.parametrize(("log_format", "message"), [(" - [] ", "has no field"), ("%h %J", "'%J', which is not")])
def test_an_invalid_format_string_is_refused(log_format, message):
    with pytest.raises(InputError, match=message):
        compile_format_string(log_format)


@pytest.mark.parametrize(
    "line", ["Mar 10 03:00:00 web sshd[1]: closed", "2026-03-10 03:00:00,123 INFO started", "word"]
)
def test_text_in_no_known_format_is_refused(read_rows, line):
    with pytest.raises(InputError, match=r"access\.log is not CSV, JSON Lines, or a log .*log_format"):
        read_rows(line, line, line)


def test_a_delimited_table_needs_no_suffix(read_rows):
    assert read_rows("a\tb", "1\tx") == [{"a": "1", "b": "x"}]


def test_access_logs_are_read_in_the_common_and_combined_formats(read, write):
    lines = [
        r'10.0.0.1 - - [10/Mar/2026:03:00:00 +0000] "GET /a?q=\"x\" HTTP/1.1" 200 - "-" "UA 1"',
        r'2001:db8::1 - jo ann [10/Mar/2026:03:00:01 +0100] "POST /b c HTTP/2.0" 404 12',
        r'shop.example:443 10.0.0.2 - - [10/Mar/2026:03:00:02 +0000] "\x16\x03" 400 0 "https://é.example/" "-" 0.5',
        "garbage\n",
    ]
    result = read(write("access.log.1", "\n".join(lines)), skip_bad_rows=True)
    rows = [{name: value for name, value in row.asDict().items() if value} for row in result.frame.collect()]
    assert [row.pop("time")[-8:] for row in rows] == ["00 +0000", "01 +0100", "02 +0000"]
    assert [" | ".join(f"{name}={value}" for name, value in row.items()) for row in rows] == [
        'ip=10.0.0.1 | method=GET | url=/a?q="x" | protocol=HTTP/1.1 | status=200 | user_agent=UA 1',
        "ip=2001:db8::1 | user=jo ann | method=POST | url=/b c | protocol=HTTP/2.0 | status=404 | bytes=12",
        r"host=shop.example:443 | ip=10.0.0.2 | url=\x16\x03 | status=400 | bytes=0 | referrer=https://é.example/"
        " | extra=0.5",
    ]
    assert result.skipped_rows == 1


def test_a_quote_that_the_server_did_not_escape_is_text(read_rows):
    rows = read_rows(
        f'192.0.2.1 - - [{TIME}] "GET /a"b HTTP/1.1" 404 5 "http://c/"d" ""UA 1""',
        f'192.0.2.1 - - [{TIME}] "GET /?q=" onload="x" HTTP/1.1" 400 5 "-" "UA"2" "a b"',
        f'192.0.2.1 - - [{TIME}] "GET /"" 400 -',
    )
    assert select(rows, "url", "status", "referrer", "user_agent", "extra") == [
        ('/a"b', "404", 'http://c/"d', '"UA 1"', None),
        ('/?q=" onload="x"', "400", None, 'UA"2', '"a b"'),
        ('/"', "400", None, None, None),
    ]


def test_a_field_of_another_format_does_not_become_part_of_the_request():
    assert not infer_combined_format([]).matches(f'192.0.2.1 - - [{TIME}] "GET / HTTP/1.1" "a.example" 200 5')


def test_splitting_gives_what_the_regular_expression_gives(read, write):
    generator = random.Random(0)
    lines = []
    for _ in range(2000):
        line = f"192.0.2.1 {ENTRY}" + generator.choice(["", ' "-"', ' "198.51.100.7"'])
        index = generator.randrange(len(line) + 1)
        lines.append(line[:index] + generator.choice(["", *'"\\ \t,-[]1é']) + line[index + generator.randrange(2) :])
    # A syslog prefix keeps a line from being split.
    split, matched = (
        read(write(name, "".join(f"{prefix}{line}\n" for line in lines)), format="log", skip_bad_rows=True)
        for name, prefix in (("a.log", ""), ("b.log", "<14>1 - - - - - - "))
    )
    plain_rows = split.frame.collect()
    assert len(plain_rows) > 1000
    assert matched.frame.collect() == plain_rows


def test_a_plain_line_with_bad_bytes_is_a_bad_row(read, write):
    line = f"192.0.2.1 {ENTRY}\n".encode()
    with pytest.raises(InputError, match="line 2 has bytes that are not UTF-8"):
        read(write("access.log", line + line.replace(b"UA", b"\xa9")))


def test_the_prefix_of_syslog_or_a_container_is_dropped(read_rows):
    prefixes = [
        "Mar  8 00:04:36 10.10.1.13 nginx: ",
        "<190>Mar 10 00:04:36 web-1 httpd[12]: ",
        "2026-03-10T00:04:36.123456+01:00 web-1 nginx: ",
        '<190>1 2026-03-10T00:04:36Z web-1 nginx 12 - [meta id="1"] ',
        "2026-03-10T00:04:36.123456789Z stdout F ",
        "nginx-1  | ",
    ]
    lines = [f"{prefix}192.0.2.1 {ENTRY}" for prefix in prefixes]
    assert select(read_rows(*lines), "host", "ip", "user", "time") == [(None, "192.0.2.1", None, TIME)] * len(lines)
    assert all(map(compile_format_string('%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i"').matches, lines))


def test_error_logs_and_the_test_file_of_aws_are_passed_over(read, write, tmp_path):
    write("ELBAccessLogTestFile", "Enable AccessLog for ELB: app/shop/1 at 2026-03-10T03:00:00.000Z")
    write("apache.log", "[Tue Mar 10 03:00:00.123456 2026] [core:error] [pid 1] AH00126: Invalid URI\n")
    errors = write("error.log", '2026/03/10 03:00:00 [error] 7#7: *1 open() "/a" failed, client: 192.0.2.9\n')
    write("site.log", f"192.0.2.1 {ENTRY}\n")
    result = read(tmp_path)
    assert [row.ip for row in result.frame.collect()] == ["192.0.2.1"]
    assert result.warnings == (f"Passed over {tmp_path}/ELBAccessLogTestFile (and 2 more): no access log.",)
    with pytest.raises(InputError, match=r"error\.log is no access log"):
        read(errors)


def test_an_upstream_server_is_no_forwarded_address(read_rows):
    rows = read_rows(
        *(
            f"192.0.2.1 {ENTRY} 90 0.002 [shop-web-80] [] {upstream} 5 0.002 200 9f8e"
            for upstream in ("100.96.1.5:80", "198.18.0.5:80", "198.18.0.5:80, 198.18.0.6:80", "[2001:db8::5]:80")
        )
    )
    assert [row["ip"] for row in rows] == ["192.0.2.1"] * 4


def test_a_share_of_bad_rows_can_be_tolerated(read, write):
    path = write("access.log", f"192.0.2.1 {ENTRY}\n" * 98 + "garbage\n" * 2)
    assert read(path, max_bad_row_share=0.02).skipped_rows == 2
    with pytest.raises(InputError, match="2 bad rows"):
        read(path, max_bad_row_share=0.019)
    assert read(write("short.log", f"192.0.2.1 {ENTRY}\ngarbage\n"), max_bad_row_share=0.001).skipped_rows == 1


@pytest.mark.parametrize(
    ("time_format", "times"),
    [
        ("%c", ["Sun Mar  8 03:00:00 2026", "Tue Mar 10 13:00:00 2026"]),
        ("%a %b %e %T %z %Y", ["Sun Mar  8 04:00:00 +0100 2026", "Tue Mar 10 13:00:00 +0000 2026"]),
        ("%e/%b/%Y %k:%M", [" 8/Mar/2026  3:00", "10/Mar/2026 13:00"]),
        ("%b %e %Y %T", ["Mar  8 2026 03:00:00", "Mar 10 2026 13:00:00"]),
    ],
)
def test_times_that_spaces_pad_are_parsed(read, write, time_format, times):
    path = write("access.log", "".join(f"192.0.2.1 {time} 200\n" for time in times))
    frame = read(path, log_format=f"%h %{{{time_format}}}t %s").frame
    seconds = open_dataset(frame, HierarchyOptions()).get_time_scale("time").seconds
    expected = [datetime(2026, 3, day, hour, tzinfo=timezone.utc).timestamp() for day, hour in ((8, 3), (10, 13))]
    assert [row[0] for row in frame.selectExpr(seconds).collect()] == expected
