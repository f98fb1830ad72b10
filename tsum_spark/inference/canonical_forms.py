"""Whether a column's addresses or times are all written in one form, so that short SQL selects them exactly."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tsum_spark.inference.address_formats import MAPPED_PREFIX_REGEX
from tsum_spark.inference.column_types import InferredAddress, InferredTime, InferredType
from tsum_spark.inference.time_formats import FIRST_FIELD, apply_date_order
from tsum_spark.inference.time_patterns import build_time_regex

_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_GROUP = "(0|[1-9a-f][0-9a-f]{0,3})"
_GROUPS = f"({_GROUP}(:{_GROUP})*)?"
# An address in lowercase without leading zeros, or a placeholder such as "-".
_CANONICAL_ADDRESS_REGEX = rf"^({_OCTET}(\.{_OCTET}){{3}}|{_GROUP}(:{_GROUP}){{7}}|{_GROUPS}::{_GROUPS}|[^\d:]*)$"
# A mapped address stands for an IPv4 one, and eight colons are too many.
_IRREGULAR_ADDRESS_REGEX = f"^{MAPPED_PREFIX_REGEX}|(:.*){{8}}"


def find_canonical_type(inferred: InferredType | None, values: pa.Array) -> InferredType | None:
    """Return `inferred` with `is_canonical` set if that holds for all the distinct `values`, and otherwise None."""
    if values.type not in (pa.string(), pa.large_string()):
        return None
    match inferred:
        case InferredAddress(is_embedded=False, has_expanded_mapping=False):
            is_regular = pc.all(pc.match_substring_regex(values, _CANONICAL_ADDRESS_REGEX), min_count=0).as_py()
            if is_regular and not pc.any(pc.match_substring_regex(values, _IRREGULAR_ADDRESS_REGEX)).as_py():
                return replace(inferred, is_canonical=True)
        case InferredTime(formats=[time_format], order=order) if order or FIRST_FIELD not in time_format:
            regex = re.compile(build_time_regex(apply_date_order(time_format, order or "day-first")), re.ASCII)
            if all(map(regex.match, values.filter(pc.match_substring_regex(values, r"\d")).to_pylist())):
                return replace(inferred, is_canonical=True)
    return None
