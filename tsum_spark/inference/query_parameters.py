"""The `name=value` pairs in a text column, such as a URL's query: the frequent ones, and those that hold secrets."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from tsum_spark.masking import MASK, has_secret, is_secret_name
from tsum_spark.spark.columns import PARAMETER_NAME_REGEX
from tsum_spark.spark.sql import to_regex_literal

# A rarer parameter is still found as a word of its URL, and as a column it would be mostly nulls.
_MIN_PARAMETER_SHARE = 0.1
_MAX_PARAMETERS = 20  # each is a column of every sample, whose cells are limited

# `=`, also percent-encoded within another parameter, and the `": "` of JSON.
_SEPARATOR_REGEX = r'(?:=|%(?:25)?3[Dd]|\\*": ?\\*"?)'
_NAME_START_REGEX = r"(?:^|[^\w.%-]|%(?:25)?[0-9A-Fa-f]{2})"
_VALUE_REGEX = r'[^&\s";]+'


def find_frequent_parameters(texts: pa.Array) -> tuple[str, ...]:
    """Return the sorted names of the query parameters that many of `texts` have, with more than one value."""
    queries = texts.filter(pc.match_substring_regex(texts, "[?&][^=]+="))
    pairs = pc.extract_regex(pc.split_pattern_regex(queries, "[?&]").flatten(), f"^(?P<name>{PARAMETER_NAME_REGEX})=")
    counts = {item["values"]: item["counts"] for item in pairs.drop_null().field("name").value_counts().to_pylist()}
    min_count = _MIN_PARAMETER_SHARE * len(texts)
    frequent = [name for name, count in counts.items() if count >= min_count and not is_secret_name(name)]
    varied = [name for name in frequent if pc.count_distinct(extract_parameter(texts, name)).as_py() > 1]
    return tuple(sorted(sorted(varied, key=lambda name: (-counts[name], name))[:_MAX_PARAMETERS]))


def extract_parameter(texts: pa.Array, name: str) -> pa.Array:
    """Return the values that the SQL of the parameter `name` gives."""
    [values] = pc.extract_regex(texts, f"(?:^|[?&]){re.escape(name)}=(?P<value>[^&#]*)").flatten()
    return pc.if_else(pc.equal(values, ""), None, values)


def find_secret_names(texts: pa.Array) -> tuple[str, ...]:
    """Return the sorted names in `texts` whose values are secrets, or were and are masked."""
    texts = texts.filter(pc.match_substring_regex(texts, _SEPARATOR_REGEX))
    # A pair's name ends the text before a separator, and its value starts the text after it.
    parts = pc.split_pattern_regex(texts, _SEPARATOR_REGEX)
    is_pair = pc.equal(pc.list_parent_indices(parts)[:-1], pc.list_parent_indices(parts)[1:])
    [names] = pc.extract_regex(parts.flatten()[:-1], rf"{_NAME_START_REGEX}(?P<name>[A-Za-z_][\w.-]*)\]?$").flatten()
    [values] = pc.extract_regex(parts.flatten()[1:], f"^(?P<value>{_VALUE_REGEX})").flatten()
    pairs = pa.table({"name": names, "length": pc.utf8_length(values), "is_masked": pc.equal(values, MASK)})
    longest = pairs.filter(is_pair).drop_null().group_by("name").aggregate([("length", "max"), ("is_masked", "any")])
    return tuple(
        sorted(
            pair["name"]
            for pair in longest.to_pylist()
            if pair["is_masked_any"] or has_secret(f"{pair['name']}={'x' * pair['length_max']}")
        )
    )


def build_masked_sql(sql: str, secret_names: tuple[str, ...]) -> str:
    """Build SQL for the text `sql` with the value of each of `secret_names` replaced by `MASK`."""
    regex = rf"((?:{'|'.join(map(re.escape, secret_names))})\]?{_SEPARATOR_REGEX}){_VALUE_REGEX}"
    return f"regexp_replace({sql}, {to_regex_literal(regex)}, '$1{MASK}')"
