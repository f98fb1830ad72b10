"""The columns of an access log, recognized by name, and SQL for what kind of request each row is."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from tsum_spark.spark.columns import ColumnSet
from tsum_spark.spark.sql import build_in_sql, to_regex_literal

# Matched against a name's letters in lower case, best first: as web servers, load balancers and CDNs name them.
_STATUS_NAMES = ("(sc|http|elb|edgeresponse)?status(code)?", ".*(status|response|statuscode|responsecode)")
_URL_NAMES = ("url|uri|path|csuristem", ".*request(ur[il]|path)?|.*url(path|original)")
_USER_AGENT_NAMES = (".*useragent(original)?", "agent|ua")

# These are tested on every row, where a regular expression would take several times as long as the rest of the pass.
_ASSET_SUFFIXES = ("css", "js", "mjs", "png", "jpg", "jpeg", "gif", "ico", "svg", "webp", "avif")
_FONT_SUFFIXES = ("woff", "woff2", "otf", "ttf", "eot")
_ASSET_DIRECTORIES = ("static", "assets", "_next", "thumb", "thumbs", "thumbnail", "thumbnails")
_LOGIN_PATHS = ("/xmlrpc.php", "/wp-login.php")  # WordPress answers a wrong password with status 200
_CRAWLER_FILE_REGEX = r"/(robots\.txt|(app-)?ads\.txt|sitemap[\w.-]*)$"  # crawlers ask for these, present or not


@dataclass(frozen=True)
class HttpColumns:
    """Each field is SQL for text, or None if the table has no such column."""

    status: str | None
    path: str | None  # the URL without its query, or the same part of a request line
    user_agent: str | None

    def build_predicates(self) -> dict[str, str]:
        """Return SQL for each kind of request, by its name in `SourceSums`. It is never true without the columns."""
        status, path = f"try_cast({self.status or 'NULL'} AS INT)", f"coalesce({self.path or 'NULL'}, '')"
        is_login = " OR ".join(f"endswith({path}, '{suffix}')" for suffix in _LOGIN_PATHS)
        is_failed_login = f"({status} = 200 AND ({is_login}))"
        has_suffix = build_in_sql(f"lower(substring_index({path}, '.', -1))", [*_ASSET_SUFFIXES, *_FONT_SUFFIXES])
        has_directory = f"arrays_overlap(split(lower({path}), '/'), array{_ASSET_DIRECTORIES})"
        is_crawler_file = f"{path} RLIKE {to_regex_literal(_CRAWLER_FILE_REGEX)}"
        return {
            "assets": f"({has_suffix} OR {has_directory})",
            "served": f"({status} BETWEEN 200 AND 299 OR {status} = 304) AND NOT {is_failed_login}",
            "rejected": f"({status} BETWEEN 400 AND 499 AND NOT {is_crawler_file}) OR {is_failed_login}",
            "errors": f"{status} BETWEEN 400 AND 599",
            "unavailable": f"{status} IN (404, 405, 408, 410, 499)",
            "server_errors": f"{status} BETWEEN 500 AND 599",
        }


def find_http_columns(columns: ColumnSet, names: Collection[str] | None = None) -> HttpColumns:
    """Look among `columns`, or only among those of them that have one of `names`."""
    named = sorted(
        (re.sub("[^a-z]", "", column.name.lower()), f"string({column.sql})")
        for column in columns.usable
        if names is None or column.name in names
    )
    status, url, user_agent = (
        next((sql for regex in regexes for name, sql in named if re.fullmatch(regex, name)), None)
        for regexes in (_STATUS_NAMES, _URL_NAMES, _USER_AGENT_NAMES)
    )
    return HttpColumns(status, url and f"substring_index(substring_index({url}, '?', 1), ' HTTP/', 1)", user_agent)
