"""Keeps the tables that the page last looked at, so that each is parsed once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from ..conversation.embedded_files import without_files
from ..conversation.file import File
from ..conversation.parts import Call
from ..conversation.table import Table
from ..conversation.tables import file_table, result_table

T = TypeVar("T")

_MOST_CELLS = 3_000_000
_MOST_TABLES = 32


class Cache:
    """The values that were used last, up to a count and a total weight. The newest always stays."""

    def __init__(self, count: int, weight: int) -> None:
        self._most = count, weight
        self._entries: dict[Hashable, tuple[Any, int]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T], weigh: Callable[[T], int]) -> T:
        """What weighs nothing is not kept."""
        if (entry := self._entries.get(key)) is None:
            entry = (value := make()), weigh(value)
        if entry[1]:
            with self._lock:
                self._entries.pop(key, None)
                self._entries[key] = entry
                while len(self._entries) > 1 and self._is_full():
                    del self._entries[next(iter(self._entries))]
        return cast(T, entry[0])

    def _is_full(self) -> bool:
        count, weight = self._most
        return len(self._entries) > count or sum(w for _, w in self._entries.values()) > weight


_tables = Cache(_MOST_TABLES, _MOST_CELLS)


def cached_result_table(call: Call) -> Table | None:
    def make() -> tuple[Table | None, Any]:
        # The entry holds the output too, so that no other object can get its id.
        return result_table(without_files(call.output) if call.files else call.output), call.output

    return _tables.get(id(call.output), make, lambda entry: _cells(entry[0]))[0]


def cached_file_table(file: File) -> Table | None:
    return _tables.get(file.reference, lambda: file_table(file), _cells)


def _cells(table: Table | None) -> int:
    return len(table.rows) * len(table.columns) if table else 0
