"""What is known of a table's column, beyond its name and the text of its values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from msgspec import Struct

from .sql_values import FLOATS, INTEGERS, base_type

MIXED = "MIXED"
"""The type of a column whose values are of several kinds."""

_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]*)")
NUMBER = re.compile(_INTEGER.pattern + r"(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?")
"""A number as JSON writes it. With a leading zero or a plus it is a code or a phone number."""
FLOAT_DIGITS = 15


class Column(Struct, frozen=True, omit_defaults=True):
    """The type of a column, and what else it takes to rebuild it in pandas.

    Attributes:
        type: A SQL type, by which its values are read.
        dtype: The pandas dtype. For a categorical column, that of its `categories`.
        label: Its name in pandas, as JSON, if that is not the text in the header.
    """

    type: str
    dtype: str | None = None
    is_index: bool = False
    label: str | None = None
    categories: tuple[str, ...] | None = None
    is_ordered: bool = False

    @property
    def is_number(self) -> bool:
        return base_type(self.type) in (*INTEGERS, *FLOATS, "DECIMAL")


def guessed_type(texts: Sequence[Any]) -> str:
    """The SQL type that holds all of a column's values without changing any."""
    given = list(filter(None, texts))
    if not given:
        return "STRING"
    if all(map(_INTEGER.fullmatch, given)):
        return "BIGINT"
    if all(map(NUMBER.fullmatch, given)):
        return fraction_type(given)
    return "BOOLEAN" if all(text.lower() in ("true", "false") for text in given) else "STRING"


def fraction_type(numbers: Sequence[str]) -> str:
    """DECIMAL if a float would round any of them."""
    doubtful = (t for t in numbers if len(t) > FLOAT_DIGITS or "e" in t or "E" in t)
    pairs = ((text, repr(float(text))) for text in doubtful)
    try:
        is_rounded = any(text != kept and Decimal(text) != Decimal(kept) for text, kept in pairs)
    except InvalidOperation:  # An exponent that even a Decimal cannot hold.
        is_rounded = True
    return "DECIMAL" if is_rounded else "DOUBLE"
