"""Splitting plain lines of the combined format on their quotes, in under half the time of its regular expression."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from tsum_spark.readers.java_regex import use_atomic_repeats
from tsum_spark.readers.lines import LINE_COLUMN
from tsum_spark.spark.sql import build_in_sql, to_sql_literal

# The line without its request, referrer and user agent. nginx's default format appends X-Forwarded-For.
_SKELETON_REGEX = r'[\w.:]++ - - \[\d[\w/: +-]{25}\] " \d{3} (?:\d++|-) " "(?: "(?:-|\d{1,3}(?:\.\d{1,3}){3})")?'
_METHODS = ("GET", "POST", "HEAD", "OPTIONS", "PUT", "DELETE", "PATCH")
_PROTOCOLS = ("HTTP/1.1", "HTTP/2.0", "HTTP/1.0", "HTTP/3.0")
_SQL_BY_FIELD = {
    "ip": "substring_index(_parts[0], ' ', 1)",
    "time": "substring(_parts[0], -28, 26)",
    "method": "_request[0]",
    "url": "_request[1]",
    "protocol": "_request[2]",
    "status": "substring(_parts[2], 2, 3)",
    "bytes": "rtrim(substring(_parts[2], 6))",
    "referrer": "_parts[3]",
    "user_agent": "_parts[5]",
    "trailing_chain": "get(_parts, 7)",
}


def split_plain_lines(lines: DataFrame, field_names: Sequence[str]) -> tuple[DataFrame, str]:
    """Return `lines` with their parts, and SQL for the array of `field_names`, which is null unless a line is plain.

    A plain line has no user name, escape or undecodable byte, so the regular expression would give the same fields.
    """
    # `explode` of one array keeps the optimizer from splitting the line again for each use of a part.
    parts = lines.selectExpr("*", f"""explode(array(split({LINE_COLUMN}, '"', 9))) AS _parts""")
    parts = parts.selectExpr("*", "explode(array(split(get(_parts, 1), ' '))) AS _request")
    skeleton = ", ".join(f"get(_parts, {index})" for index in (0, 2, 4, 6, 7, 8))
    skeleton_regex = rf"\A{use_atomic_repeats(_SKELETON_REGEX)}\z"
    conditions = [
        "size(_request) = 3",
        build_in_sql("get(_request, 0)", _METHODS),
        build_in_sql("get(_request, 2)", _PROTOCOLS),
        f"""concat_ws('"', {skeleton}) RLIKE {to_sql_literal(skeleton_regex)}""",
        f"NOT contains({LINE_COLUMN}, '\\\\')",
        "NOT contains(concat_ws('', _parts), '\ufffd')",  # `split` decodes, and puts U+FFFD for bad bytes.
    ]
    fields = ", ".join(_SQL_BY_FIELD.get(name, "''") for name in field_names)
    return parts, f"IF({' AND '.join(conditions)}, array({fields}), NULL)"
