"""Splitting plain lines of the combined format on their delimiters.

Java's matcher takes about 40 ns for each character, so even a short regular expression costs more than all the splits.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from tsum_spark.readers.lines import LINE_COLUMN
from tsum_spark.spark.sql import build_in_sql, to_sql_literal

_METHODS = ("GET", "POST", "HEAD", "OPTIONS", "PUT", "DELETE", "PATCH")
_PROTOCOLS = ("HTTP/1.1", "HTTP/2.0", "HTTP/1.0", "HTTP/3.0")
_FORWARDED_REGEX = r"\A\d{1,3}(?:\.\d{1,3}){3}\z"
_SQL_BY_FIELD = {
    "ip": "substring_index(_client[0], ' ', 1)",
    "time": "_time[0]",
    "method": "_request[0]",
    "url": "_request[1]",
    "protocol": "_request[2]",
    "status": "_response[1]",
    "bytes": "_response[2]",
    "referrer": "_parts[3]",
    "user_agent": "_parts[5]",
    "trailing_chain": "get(_parts, 7)",
}


def split_plain_lines(lines: DataFrame, field_names: Sequence[str]) -> tuple[DataFrame, str]:
    """Return `lines` with their parts, and SQL for the array of `field_names`, which is null unless a line is plain.

    A plain line has no user name, escape or undecodable byte, so the regular expression would give the same fields.
    """
    splits = {
        "_parts": f"""split({LINE_COLUMN}, '"', 10)""",
        "_client": r"split(_parts[0], '\\[', 3)",
        "_time": r"split(get(_client, 1), '\\]', 3)",
        "_request": "split(get(_parts, 1), ' ', 4)",
        "_response": "split(get(_parts, 2), ' ', 5)",
    }
    # `explode` of one array keeps the optimizer from splitting the text again for each use of a part.
    for name, sql in splits.items():
        lines = lines.selectExpr("*", f"explode(array({sql})) AS {name}")
    conditions = [
        # nginx's default format appends X-Forwarded-For.
        "CASE size(_parts) WHEN 7 THEN _parts[6] = '' WHEN 9 THEN _parts[6] = ' ' AND _parts[8] = '' AND "
        f"(_parts[7] = '-' OR _parts[7] RLIKE {to_sql_literal(_FORWARDED_REGEX)}) ELSE FALSE END AND _parts[4] = ' '",
        f"size(_client) = 2 AND _client[0] = {_SQL_BY_FIELD['ip']} || ' - - ' AND _client[0] >= '!'",
        "size(_time) = 2 AND _time[0] >= '00' AND _time[0] < ':' AND octet_length(_time[0]) = 26 AND _time[1] = ' '",
        f"size(_request) = 3 AND {build_in_sql('_request[0]', _METHODS)} AND {build_in_sql('_request[2]', _PROTOCOLS)}",
        "size(_response) = 4 AND _response[0] = '' AND _response[3] = '' AND octet_length(_response[1]) = 3",
        f"{_build_digits_sql('_response[1]')} AND (_response[2] = '-' OR {_build_digits_sql('_response[2]')})",
        rf"NOT contains({LINE_COLUMN}, '\\') AND NOT contains(_client[0], '\t') AND NOT contains(_client[0], ',')",
        # `split` decodes, and puts U+FFFD for bad bytes.
        *(f"NOT contains(_parts[{index}], '\ufffd')" for index in (0, 1, 3, 5)),
    ]
    fields = ", ".join(_SQL_BY_FIELD.get(name, "''") for name in field_names)
    return lines, f"IF({' AND '.join(conditions)}, array({fields}), NULL)"


def _build_digits_sql(text: str) -> str:
    return f"{text} >= '0' AND string(try_cast({text} AS BIGINT)) = {text}"
