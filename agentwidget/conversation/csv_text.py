"""Reads and writes CSV in which nothing is a null and `""` is an empty text.

The csv module tells those apart only from Python 3.13, and refuses a long field.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

_BARE = re.compile(r'(?!\s)[^",;\t\r\n]+(?<!\s)')
"""A value that needs no quotes."""
_START = re.compile(r"(?:sep=([,;\t|])(?=[\r\n]))?[\r\n]+")
_SAMPLE_CHARS, _SAMPLE_ROWS = 20_000, 20
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n)?")
_FIELD = r'(?:"([^"]*(?:""[^"]*)*)"|([^{0}\r\n]*))(?:({0})|\r\n?|\n|\Z)'


def csv_line(cells: Iterable[str | None], delimiter: str = ",") -> str:
    """Without its line break."""
    is_bare = _BARE.fullmatch
    return delimiter.join(
        ["" if cell is None else cell if is_bare(cell) else quoted(cell) for cell in cells]
    )


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def csv_rows(text: str, delimiter: str = ",") -> Iterator[list[str | None]]:
    """A quote that is out of place is part of its field."""
    field, at = re.compile(_FIELD.format(re.escape(delimiter))), 0
    while at < len(text) and (line := _LINE.match(text, at)):
        if '"' not in line[1]:
            at = line.end()
            cells: list[Any] = line[1].split(delimiter)
            yield cells if all(cells) else [cell or None for cell in cells]
            continue
        row: list[str | None] = []
        for match in field.finditer(text, at):
            inside, bare, goes_on = match.groups()
            row.append(bare or None if inside is None else inside.replace('""', '"'))
            if not goes_on:
                at = match.end()
                break
        yield row


def decoded(data: bytes) -> str:
    """In UTF-8, or else in one of the encodings that Excel writes."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def sheet_rows(text: str) -> Iterator[list[str | None]]:
    """The rows of CSV from anywhere, without the blank lines and Excel's `sep=` before them."""
    start = _START.match(text)
    text = text[start.end() :] if start else text
    return csv_rows(
        text, (start and start[1]) or max(",;\t", key=partial(_fit, text[:_SAMPLE_CHARS]))
    )


def _fit(text: str, delimiter: str) -> tuple[bool, int]:
    """How well the delimiter splits the first rows: all alike, or at least their header."""
    rows = islice((row for row in csv_rows(text, delimiter) if row != [None]), _SAMPLE_ROWS)
    widths = [len(row) for row in rows] or [1]
    if len(text) == _SAMPLE_CHARS:  # The last row may be cut short.
        widths = widths[:-1] or widths
    return min(widths) == max(widths) > 1, widths[0]
