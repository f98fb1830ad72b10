"""The columns of an access log, recognized by name, and SQL for what kind of request each row is."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from tsum_spark.spark.columns import ColumnSet
from tsum_spark.spark.sql import to_regex_literal

# Matched against a name's letters in lower case, best first: as web servers, load balancers and CDNs name them.
_STATUS_NAMES = ("(sc|http|elb|edgeresponse)?status(code)?", ".*(status|response|statuscode|responsecode)")
_URL_NAMES = ("url|uri|path|csuristem", ".*request(ur[il]|path)?|.*url(path|original)")
_USER_AGENT_NAMES = (".*useragent(original)?", "agent|ua")

_ASSET_REGEX = (
    r"(?i)\.(css|m?js|png|jpe?g|gif|ico|svg|webp|avif|woff2?|[ot]tf|eot)$|/(static|assets|_next|thumb(nail)?s?)(/|$)"
)
_LOGIN_REGEX = r"/(xmlrpc|wp-login)\.php$"  # WordPress answers a wrong password with status 200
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
        is_failed_login = f"({status} = 200 AND {path} RLIKE {to_regex_literal(_LOGIN_REGEX)})"
        is_crawler_file = f"{path} RLIKE {to_regex_literal(_CRAWLER_FILE_REGEX)}"
        return {
            "assets": f"{path} RLIKE {to_regex_literal(_ASSET_REGEX)}",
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
