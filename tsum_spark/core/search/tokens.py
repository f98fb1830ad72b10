"""A multi-valued axis: the words of a text column, or the elements of an array column."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray, sum_by_code
from tsum_spark.core.encoding import encode_column
from tsum_spark.core.search.axes import SearchAxis, ValueTerm
from tsum_spark.core.values import ESCAPED_BYTE

# Explicit ASCII characters, so that RE2 (Arrow) and java.util.regex (Spark) split identically. Dots, hyphens and
# underscores are not separators: they are part of versions, host names and identifiers.
_SEPARATORS = r' \t\r\n/?&=#+,;:|()\[\]{}<>"'
WORD_SEPARATORS, WORD_CHARACTER = f"[{_SEPARATORS}]+", f"[^{_SEPARATORS}]"


@dataclass(frozen=True)
class ContainsTerm(ValueTerm):
    """Selects the rows whose value contains one token, which is the only element of `codes`."""

    is_member: BoolArray = field(compare=False, repr=False)  # indexed by value code

    def match_codes(self, codes: IntArray) -> BoolArray:
        return self.is_member.take(codes)


@dataclass(frozen=True, eq=False)
class TokenAxis(SearchAxis):
    """`codes` identifies each row's whole value. The tokens of value `v` are `tokens[offsets[v] : offsets[v + 1]]`."""

    offsets: IntArray
    tokens: IntArray  # from 1 and below `token_count`, distinct within a value
    token_count: int

    @cached_property
    def _token_values(self) -> IntArray:
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.offsets))

    def build_term(self, axis_index: int, token: int) -> ContainsTerm:
        is_member = np.zeros(self.size, bool)
        is_member[self._token_values[np.flatnonzero(self.tokens == token)]] = True
        return ContainsTerm(axis_index, (int(token),), is_member)

    def explode(self, codes: IntArray) -> tuple[IntArray, IntArray]:
        """Return one entry for each token of each of `codes`: the index into `codes`, and the token."""
        starts = self.offsets[codes]
        lengths = self.offsets[codes + 1] - starts
        indices = np.repeat(np.arange(len(codes)), lengths)
        return indices, self.tokens[np.arange(len(indices)) + (starts - np.cumsum(lengths) + lengths)[indices]]

    def sum_by_token(self, value_sums: FloatArray) -> FloatArray:
        """Convert sums indexed by value code to sums indexed by token."""
        return sum_by_code(self.tokens, value_sums[self._token_values], self.token_count)


def split_words(texts: pa.Array) -> pa.Array:
    """Split each text into a list of words. Empty words, and those that are not valid UTF-8, become null."""
    lists = pc.split_pattern_regex(texts.cast(pa.string()).fill_null(""), WORD_SEPARATORS)
    is_unusable = pc.or_(pc.equal(lists.values, ""), pc.match_substring_regex(lists.values, ESCAPED_BYTE.pattern))
    return pa.ListArray.from_arrays(lists.offsets, pc.if_else(is_unusable, None, lists.values))


def build_token_axis(column: str, codes: IntArray, token_lists: pa.Array) -> tuple[TokenAxis, pa.Array]:
    """Return the axis and its tokens, the longest first as token 1. Null elements are ignored.

    Args:
        column: The column's name.
        codes: Each row's value code, from 1.
        token_lists: The tokens of each value, those of code 1 first.
    """
    elements = pc.list_flatten(token_lists)
    value_codes = pc.list_parent_indices(token_lists).filter(elements.is_valid()).to_numpy() + 1
    token_indices, tokens = encode_column(elements.drop_null())
    # Tokens that match the same rows tie in every search, and the first wins. A long word says more than "2.1".
    order = np.argsort(-pc.utf8_length(tokens.cast(pa.string())).to_numpy(), kind="stable")
    token_indices, tokens = np.argsort(order)[token_indices], tokens.take(order)
    token_count, size = len(tokens) + 1, len(token_lists) + 1
    keys = np.sort(value_codes * token_count + token_indices + 1)
    value_codes, token_codes = np.divmod(keys[np.diff(keys, prepend=0) > 0], token_count)
    offsets = value_codes.searchsorted(np.arange(size + 1))
    return TokenAxis(column, codes, size, offsets, token_codes.astype(np.int32), token_count), tokens
