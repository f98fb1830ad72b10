"""The inferred types of columns. They are coarse, so that any representative sample of a column gives the same one."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["day-first", "month-first"]


@dataclass(frozen=True)
class InferredAddress:
    """IPv4 or IPv6 addresses as text. The default is a column of plain addresses, which needs the least parsing."""

    is_embedded: bool = False  # some values have more than the address: a port, brackets, quotes or other addresses
    has_chains: bool = False  # some values list several addresses, as X-Forwarded-For does
    has_expanded_mapping: bool = False  # some IPv4-mapped or NAT64 addresses are not in the form ::ffff:10.1.2.3
    is_canonical: bool = False  # each address has its standard form, so that a `where` can test a prefix of the text

    def merge(self, other: "InferredAddress") -> "InferredAddress":
        """Return the type that reads the values of both `self` and `other`."""
        return InferredAddress(
            self.is_embedded or other.is_embedded,
            self.has_chains or other.has_chains,
            self.has_expanded_mapping or other.has_expanded_mapping,
        )


@dataclass(frozen=True)
class InferredTime:
    """Times in `formats`, which are format names or Spark datetime patterns. A date or timestamp column has none."""

    formats: tuple[str, ...] = ()
    order: DateOrder | None = None  # of dates such as 03/10/2026, where the values show it
    is_canonical: bool = False  # each value with a digit is in the one format, so that a `where` need not test that


@dataclass(frozen=True)
class InferredNumber:
    """Numbers, and their format if they are text."""

    decimal_mark: DecimalMark | None = "."  # None if it is ambiguous, as when all values are like 1,250
    is_mark_certain: bool = True  # some value parses with this mark only
    has_thousands_separators: bool = False
    magnitude: int | None = None  # the power of ten of the values' spread; None if they may be codes
    unit: str = ""  # the currency or unit of measurement that is written with the values
    is_integer: bool = False  # whole-number timings, which need no bins narrower than 1


@dataclass(frozen=True)
class InferredText:
    """Text with `name=value` pairs, such as URLs."""

    parameters: tuple[str, ...] = ()  # the frequent query parameters
    secret_names: tuple[str, ...] = ()  # the names whose values are masked

    def merge(self, other: "InferredText") -> "InferredText":
        return InferredText(
            tuple(sorted({*self.parameters, *other.parameters})),
            tuple(sorted({*self.secret_names, *other.secret_names})),
        )


InferredType: TypeAlias = InferredAddress | InferredTime | InferredNumber | InferredText
