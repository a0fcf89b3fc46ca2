"""Some rows of a table as the page draws them. The rest stay in the kernel."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..conversation.file import File
from ..conversation.json_literals import as_written
from ..conversation.table import Table
from .protocol import TableResult
from .table_cache import Cache, cached_file_table

FIRST_ROWS = 10
FIRST_CHARS = 4_000
_MOST_COLUMNS = 100
_READABLE_CHARS = 32
"""How much of each value is shown at least, unless the page would grow past `MOST_CHARS`."""
MOST_CHARS = 1_000_000
_USUAL_CHARS = 160
"""How much of each value is shown at most, unless all the room is asked for."""

_previews = Cache(500, 5 * MOST_CHARS)


def table_view(
    table: Table, rows: Sequence[int] | None = None, room: int = FIRST_CHARS
) -> TableResult:
    """The rows at these positions, or the first ones. The longest values are cut to fit `room`."""
    rows = range(len(table.rows))[:FIRST_ROWS] if rows is None else rows
    names = table.columns[:_MOST_COLUMNS]
    lines = [table.rows[at][:_MOST_COLUMNS] for at in rows]
    null = None if table.is_typed else ""  # In other CSV, a blank may be either.
    texts = [[null if cell is None else as_written(cell) for cell in line] for line in lines]
    lengths = sorted(len(text or "") for text in itertools.chain(names, *texts))
    longest = _fair_share(lengths, min(max(room, _READABLE_CHARS * len(lengths)), MOST_CHARS))
    longest = longest if room >= MOST_CHARS else min(longest, _USUAL_CHARS)

    def cut(text: str) -> str:
        return text if len(text) <= longest else f"{text[:longest]}…"

    width = len(table.columns)
    narrowed = width > len(names) and f"These are the first {len(names)} of {width:,} columns."
    return TableResult(
        columns=list(map(cut, names)),
        rows=[[text and cut(text) for text in line] for line in texts],
        rest=len(table.rows) - len(texts),
        is_cut=bool(lengths) and lengths[-1] > longest,
        note="\n".join(n for n in (table.caption, table.shortfall, narrowed) if n) or None,
        numeric=[column.is_number for column in table.schema[:_MOST_COLUMNS]],
    )


def file_preview(file: File) -> TableResult | None:
    """A CSV file's first rows. A turn's head asks for them whenever the turn changes."""

    def make() -> TableResult | None:
        table = cached_file_table(file)
        return table_view(table) if table and table.columns else None

    def weigh(view: TableResult | None) -> int:
        return FIRST_CHARS + (sum(map(len, view.rows)) * _READABLE_CHARS if view else 0)

    return _previews.get(file.reference, make, weigh) if file.is_csv else None


def _fair_share(lengths: list[int], room: int) -> int:
    """The greatest length to which texts can be cut to fit. `lengths` are in rising order."""
    for at, length in enumerate(lengths):
        if length > (share := room // (len(lengths) - at)):
            return share
        room -= length
    return max(lengths, default=0)
