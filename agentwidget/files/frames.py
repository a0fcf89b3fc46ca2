"""Writes pandas, Polars and Arrow tables as CSV files with exact values."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.conversation.csv_text", "agentwidget.files.frame_columns"]

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ..conversation.csv_text import csv_line
from ..conversation.errors import UsageError
from ..conversation.file import CSV, File
from ..conversation.limits import FILE_BYTES
from .frame_columns import FrameColumn, frame_columns

SENT_BYTES = 100_000
"""How much of a table goes to an agent: some 40,000 tokens."""
SENT_COLUMNS = 100
"""How many columns go, of a table that is larger than that."""
_KEPT_COLUMNS = 10_000
_MOST_BATCH_CELLS = 200_000

_EAGER = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "Series"),
    "pyarrow": ("Table", "RecordBatch", "ChunkedArray", "Array"),
}
_LAZY = {
    ("polars", "LazyFrame"): ".head(1000).collect()",
    ("pyarrow", "Dataset"): ".head(1000)",
    ("pyarrow", "RecordBatchReader"): ".read_all()",
    ("pyspark", "DataFrame"): ".limit(1000).toPandas()",
    ("pyspark", "Frame"): ".head(1000).to_pandas()",
    ("dask", "DataFrame"): ".head(1000)",
    ("duckdb", "DuckDBPyRelation"): ".limit(1000).df()",
    ("ibis", "Table"): ".head(1000).to_pandas()",
}
"""Tables that would have to be computed, and what gives their first rows."""


def is_frame(value: object) -> bool:
    """Whether it is a table or a series, a lazy one included. Only its class is looked at."""
    return _kind(value) is not None


def frame_file(frame: Any, name: str, *, to_send: bool) -> File:
    """One that is `to_send` is cut to what a model can read, and its `note` says so."""
    if (kind := _kind(frame)) is None:
        raise UsageError(f"{name} is not a pandas, Polars or Arrow table. Convert it to one.")
    if kind in _LAZY:
        raise UsageError(
            f"{name} is a lazy table (a {kind[0]} {type(frame).__name__}), and computing it could "
            f"take long. Compute the rows that you want first, as with `{_LAZY[kind]}`."
        )
    every, height = frame_columns(frame, kind[0]), len(frame)
    if to_send and not every:
        raise UsageError(f"{name} is empty: it has no columns. Attach a table that has some.")
    room, widest = (SENT_BYTES, SENT_COLUMNS) if to_send else (FILE_BYTES, _KEPT_COLUMNS)
    try:
        columns, lines, longest = _fitted(every, height, room, widest)
    except (ArithmeticError, ValueError) as error:  # Such as a date after the year 9999.
        raise UsageError(
            f"{name} has a value that cannot be written ({error}). Convert its column to text."
        ) from error
    count = max(0, len(lines) - 1)
    name = name if name.lower().endswith(".csv") else f"{name}.csv"
    note = _note(count, height, len(columns), len(every), longest)
    file = File.of(name, CSV, b"".join(lines), note)
    return replace(file, schema=tuple(column.described(count) for column in columns))


def _kind(value: object) -> tuple[str, str] | None:
    """Its library and its class. Base classes come first: pandas on Spark has a `DataFrame` too."""
    for base in reversed(type(value).__mro__):
        library = str(base.__module__).partition(".")[0].lstrip("_")
        if base.__name__ in _EAGER.get(library, ()) or (library, base.__name__) in _LAZY:
            return library, base.__name__
    return None


def _fitted(
    columns: list[FrameColumn], height: int, room: int, widest: int
) -> tuple[list[FrameColumn], list[bytes], int | None]:
    """The columns and lines that fit, and the length to which values had to be cut, if any."""
    if not columns:
        return [], [], None
    lines = _lines_within(room, _lines(columns, height))
    if len(lines) <= height and len(columns) > widest:
        columns = columns[:widest]
        lines = _lines_within(room, _lines(columns, height))
    if len(lines) > min(height, 1):
        return columns, lines, None
    longest = room // (10 * len(columns))  # The header and a row fit, at four bytes a character.
    return columns, _lines_within(room, _lines(columns, height, longest)), longest


def _lines(columns: list[FrameColumn], height: int, longest: int | None = None) -> Iterator[bytes]:
    def line(cells: Iterable[str | None]) -> bytes:
        if longest:
            cells = (f"{c[:longest]}…" if c and len(c) > longest else c for c in cells)
        return f"{csv_line(cells)}\n".encode(errors="backslashreplace")

    yield line(column.name for column in columns)
    start = 0
    while start < height:  # The batches grow, so that little is read in vain.
        stop = start + max(1, min(3 * start + 8, _MOST_BATCH_CELLS // len(columns)))
        yield from map(line, zip(*(column.texts(start, stop) for column in columns), strict=True))
        start = stop


def _lines_within(room: int, lines: Iterable[bytes]) -> list[bytes]:
    kept = []
    for line in lines:
        if (room := room - len(line)) < 0:
            break
        kept.append(line)
    return kept


def _note(rows: int, height: int, columns: int, width: int, longest: int | None) -> str | None:
    cuts = [
        rows < height and f"the first {rows:,} of its {height:,} rows",
        columns < width and f"the first {columns:,} of its {width:,} columns",
        longest and f"the first {longest:,} characters of each value",
    ]
    kept = " and ".join(cut for cut in cuts if isinstance(cut, str))
    return f"The table was cut to {kept}." if kept else None
