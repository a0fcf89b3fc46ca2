"""`Table`: columns and rows, whichever form they came in."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

from .column import MIXED, Column, guessed_type
from .csv_text import csv_rows, decoded, sheet_rows
from .json_literals import as_written
from .sql_values import FLOATS, INTEGERS, TIMESTAMPS, base_type, nanoseconds, value_reader

_UNFIT = (ValueError, TypeError, ImportError, OverflowError, NotImplementedError)
"""How pandas refuses a dtype that it lacks, or that cannot hold a value."""


class Table:
    """A table with its values as they were written.

    >>> table = session.ask("Compare the plans in a table").tables[0]
    >>> table.columns, table.to_pandas()

    Attributes:
        rows: Lists of values, each a text, None, or a value from JSON.
        is_typed: Whether its source gave the columns' types, which are otherwise guessed.
        shortfall: A sentence on what its source left out.
        caption: The words that stood around it.
    """

    def __init__(
        self,
        columns: list[str],
        rows: list[list[Any]],
        schema: Sequence[Column] | None = None,
        *,
        shortfall: str | None = None,
        caption: str | None = None,
    ) -> None:
        self.columns, self.rows, self._schema = columns, rows, schema
        self.is_typed = schema is not None
        self.shortfall, self.caption = shortfall, caption

    @classmethod
    def from_csv(
        cls, data: bytes, schema: Sequence[Column] | None, shortfall: str | None
    ) -> Table | None:
        """None if its rows are too unlike. Short ones are filled up, and no field is dropped."""
        text = decoded(data)
        header, *rows = [*(csv_rows if schema else sheet_rows)(text)] or [[]]
        if len(header) > 1:
            rows = [row for row in rows if row != [None]]
        width = max(map(len, [header, *rows]))
        if width * len(rows) > 4 * len(text):
            return None
        for row in (header, *rows):
            if len(row) < width:
                row += [None] * (width - len(row))
        schema = schema if schema and len(schema) == width else None
        return cls([name or "" for name in header], rows, schema, shortfall=shortfall)

    @cached_property
    def schema(self) -> Sequence[Column]:
        """The type of each column."""
        every = range(len(self.columns))
        return self._schema or [Column(guessed_type(self.texts(at))) for at in every]

    def texts(self, column: int) -> list[str | None]:
        """The values of the column at this position, as text."""
        cells = map(itemgetter(column), self.rows)
        return [c if c is None or type(c) is str else as_written(c) for c in cells]

    def to_pandas(self) -> Any:
        """A pandas DataFrame. No value is rounded, and a code such as 007 stays text."""
        import pandas

        series = [self._series(at) for at in range(len(self.columns))]
        labels = list(map(_label, self.columns, self.schema))
        levels = [at for at, column in enumerate(self.schema) if column.is_index]
        others = [at for at, column in enumerate(self.schema) if not column.is_index]
        frame = pandas.DataFrame({at: series[at] for at in others}, range(len(self.rows)))
        frame.index = pandas.RangeIndex(len(self.rows))
        frame.columns = pandas.Index([labels[at] for at in others])  # Two may have one name.
        if levels:
            index = pandas.MultiIndex.from_arrays([series[at] for at in levels])
            frame.index = index if len(levels) > 1 else pandas.Index(series[levels[0]])
            frame.index.names = [labels[at] for at in levels]
        frame.attrs["truncated"] = self.shortfall is not None
        return frame

    def __repr__(self) -> str:
        return f"Table({self.columns!r}, {len(self.rows):,} rows)"

    def _series(self, at: int) -> Any:
        import pandas

        column, texts = self.schema[at], self.texts(at)
        if column.type == MIXED:
            pairs = zip((row[at] for row in self.rows), texts, strict=True)
            values = [cell if cell is text else json.loads(text or "") for cell, text in pairs]
            return pandas.Series(values, dtype=object)
        if not self.is_typed and column.type != "STRING":
            texts = [text or None for text in texts]
        if column.categories is None:
            return _typed(texts, column)
        codes = {name: code for code, name in enumerate(column.categories)}
        with contextlib.suppress(ValueError, TypeError, KeyError):
            kind = pandas.CategoricalDtype(_typed(column.categories, column), column.is_ordered)
            numbered = [-1 if text is None else codes[text] for text in texts]
            return pandas.Series(pandas.Categorical.from_codes(numbered, dtype=kind))
        return _typed(texts, column)


def _label(name: str, column: Column) -> Any:
    label = name if column.label is None else json.loads(column.label)
    return tuple(label) if isinstance(label, list) else label


def _typed(texts: Sequence[str | None], column: Column) -> Any:
    import pandas

    kind = base_type(column.type)
    with contextlib.suppress(*_UNFIT):
        # Python's own types end at microseconds.
        if "[ns" in (column.dtype or "") and kind in (*TIMESTAMPS, "DURATION"):
            exact = _timestamp if kind in TIMESTAMPS else _timedelta
            return pandas.Series([text and exact(text) for text in texts], dtype=column.dtype)
    values = list(map(value_reader(column.type), texts))
    for dtype in (column.dtype or _dtype(kind, values), _dtype(kind, values)):
        with contextlib.suppress(*_UNFIT):
            return pandas.Series(values, dtype=dtype)
    return pandas.Series(values, dtype=object)


def _timestamp(text: str) -> Any:
    import pandas

    moment = pandas.Timestamp(text)
    return moment.tz_convert("UTC") if moment.tzinfo else moment  # pandas 1 takes only one offset.


def _timedelta(text: str) -> Any:
    import pandas

    return pandas.Timedelta(nanoseconds(text))


def _dtype(kind: str, values: list[Any]) -> str | None:
    """None leaves it to pandas, which would make floats of integers that have a null among them."""
    classes = set(map(type, values))
    has_nulls = type(None) in classes
    if str in classes:
        return None
    if kind in INTEGERS:
        if any(value and not -(2**63) <= value < 2**63 for value in values):
            return "object"
        return "Int64" if has_nulls else "int64"
    if kind == "BOOLEAN":
        return "boolean" if has_nulls else "bool"
    if kind in TIMESTAMPS and classes <= {type(None)}:
        return "datetime64[ns, UTC]" if kind == "TIMESTAMP" else "datetime64[ns]"
    if kind in FLOATS:
        return "float64"
    return None if values else "object"  # pandas 1 would take an empty column for floats.
