"""What is in a folder of journals, in SQLite, so that listing and searching read none of them.

The journals are the record. Whoever reads the index first brings it up to date with them.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..conversation.errors import FileError
from ..storage import conversation_file
from .search import searchable, words_of

_SCHEMA = """
CREATE TABLE IF NOT EXISTS summaries (
    name PRIMARY KEY, title, agent, in_kernel, place, actor, turns, status, updated, size
);
CREATE TABLE IF NOT EXISTS texts (name PRIMARY KEY, folded, text);
PRAGMA secure_delete = ON;
"""
_TITLE_CHARS = 200


class Summary(NamedTuple):
    """A journal's row. `updated` is in epoch seconds, and `size` tells when the row is stale."""

    name: str
    title: str
    agent: str
    in_kernel: bool
    place: str | None
    actor: str | None
    turns: int
    status: str
    updated: float
    size: int


class Index:
    """The index of one folder, open for the length of a `with` block."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder = folder
        self._database = database

    def summaries(self, search: str = "") -> list[Summary]:
        """Newest first, and only those whose title or text has each word."""
        words = words_of(search)
        tests = " AND ".join(["instr(folded, ?)"] * len(words))
        where = f"AND name IN (SELECT name FROM texts WHERE {tests})" if words else ""
        query = f"SELECT * FROM summaries WHERE turns {where} ORDER BY updated DESC"
        return list(map(Summary._make, self._database.execute(query, words)))

    def text_of(self, name: str) -> str:
        row = self._database.execute("SELECT text FROM texts WHERE name = ?", [name]).fetchone()
        return row[0] if row else ""

    def refresh(self) -> None:
        with os.scandir(self._folder) as files:
            sizes = {f.name: _size(f) for f in files if f.name.endswith(".jsonl")}
        known = dict(self._database.execute("SELECT name, size FROM summaries"))
        for name in known.keys() - sizes.keys():
            self.forget(name)
        for name, size in sizes.items() - known.items():
            summary, text = _read(self._folder / name, size)
            with self._database:
                self._database.execute(
                    "REPLACE INTO summaries VALUES (?,?,?,?,?,?,?,?,?,?)", summary
                )
                texts = name, f"{summary.title}\n{summary.agent}\n{text}".casefold(), text
                self._database.execute("REPLACE INTO texts VALUES (?,?,?)", texts)

    def forget(self, name: str) -> None:
        with self._database:
            for table in ("summaries", "texts"):
                self._database.execute(f"DELETE FROM {table} WHERE name = ?", [name])


@contextlib.contextmanager
def open_index(folder: Path) -> Iterator[Index]:
    """An index that cannot be used is made anew in memory, and a damaged one is dropped."""
    path = folder / "index.sqlite"
    with contextlib.ExitStack() as connections:

        def refreshed(address: Path | str) -> Index:
            database = connections.enter_context(contextlib.closing(sqlite3.connect(address)))
            database.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
            (index := Index(folder, database)).refresh()
            return index

        try:
            path.touch(0o600)
            index = refreshed(path)
        except (OSError, sqlite3.OperationalError):
            index = refreshed(":memory:")
        except sqlite3.DatabaseError:
            path.unlink()
            index = refreshed(":memory:")
        yield index


def title_file(journal: Path) -> Path:
    """It stands beside the journal, which a session may be writing."""
    return journal.with_suffix(".title")


def _size(file: os.DirEntry[str]) -> int:
    try:
        return file.stat().st_size
    except OSError:  # Another kernel has just deleted it.
        return 0


def _read(path: Path, size: int) -> tuple[Summary, str]:
    try:
        saved = conversation_file.read(path)
    except FileError as error:  # It is listed, so that opening it can say what is wrong.
        title = f"{path.name} cannot be read"
        summary = Summary(path.name, title, "", False, None, None, size and 1, "failed", 0, size)
        return summary, str(error)
    header, conversation = saved.header, saved.conversation.state()
    turns = conversation.turns
    own = next((turn for turn in turns if not turn.is_given), turns[0] if turns else None)
    title = own.title if own else ""
    with contextlib.suppress(OSError):
        title = title_file(path).read_text("utf-8-sig", "replace")
    summary = Summary(
        path.name,
        _storable(" ".join(title.split())[:_TITLE_CHARS]),
        _storable(header.target),
        header.in_kernel,
        header.place and _storable(header.place),
        conversation.actor and _storable(conversation.actor),
        len(turns),
        conversation.active.status if conversation.active else "completed",
        max((at for _, at, _ in saved.conversation.log), default=0),
        size,
    )
    return summary, _storable("\n".join(map(searchable, turns)))


def _storable(text: str) -> str:
    """SQLite takes no half of an emoji."""
    return text.encode(errors="replace").decode()
