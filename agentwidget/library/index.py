"""What is in a folder of journals, in SQLite, so that listing and searching read none of them.

The journals are the record. Whoever reads the index first brings it up to date with them.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from ..conversation.errors import FileError
from ..forks import renew_in_children
from ..render.truncate import encodable
from ..storage import conversation_file
from .search import excerpt, searchable, words_of

T = TypeVar("T")

_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS summaries (
    name PRIMARY KEY, title, agent, in_kernel, place, actor, turns, status, updated, size
);
CREATE TABLE IF NOT EXISTS texts (name PRIMARY KEY, folded, text);
"""
_TITLE_CHARS = 200
_JOURNALS_AT_ONCE = 200
"""In one transaction. Other kernels wait for it, and an interrupt loses it."""


class Summary(Struct, gc=False):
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
    excerpt: str | None = None
    """What a search found. It is not stored."""


class _IndexLock:
    """Held while a thread uses an index, so that two never read the same journals."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        renew_in_children(self)

    def after_fork(self) -> None:
        self.lock = threading.Lock()


_index = _IndexLock()


def summaries(folder: Path, search: str, excerpts: int) -> list[Summary]:
    """Newest first, and only those whose title or text has each word.

    `excerpts` is how many of the first get one.
    """

    def find(database: sqlite3.Connection) -> list[Summary]:
        _refresh(database, folder)
        words = words_of(search)
        rows = database.execute("SELECT * FROM summaries WHERE turns ORDER BY updated DESC")
        if not words:
            return [Summary(*row) for row in rows]
        names = _names_with(database, words)
        found = [Summary(*row) for row in rows if row[0] in names]
        for each in found[:excerpts]:
            for (text,) in database.execute("SELECT text FROM texts WHERE name = ?", [each.name]):
                each.excerpt = excerpt(text, words) if text else None
        return found

    return _with_index(folder, find)


def forget(journal: Path) -> None:
    """Its text leaves the index. If the journal is still there, the next search reads it again."""
    _with_index(journal.parent, lambda database: _delete(database, [journal.name]))


def title_file(journal: Path) -> Path:
    """It stands beside the journal, which a session may be writing."""
    return journal.with_suffix(".title")


def _with_index(folder: Path, work: Callable[[sqlite3.Connection], T]) -> T:
    """A damaged index is made anew, and one that cannot be used is made in memory."""

    def work_in(address: Path | str) -> T:
        if isinstance(address, Path):
            address.touch(0o600)
        with contextlib.closing(sqlite3.connect(address)) as database:
            database.executescript(_SCHEMA)
            return work(database)

    path = folder / "index.sqlite"
    with _index.lock:
        with contextlib.suppress(OSError, sqlite3.DatabaseError):
            try:
                return work_in(path)
            except sqlite3.DatabaseError as error:
                if not isinstance(error, sqlite3.OperationalError):
                    path.unlink()
                    return work_in(path)
        return work_in(":memory:")


def _names_with(database: sqlite3.Connection, words: list[str]) -> set[str]:
    """Python searches bytes twice as fast as SQLite's `instr` does."""
    wanted = [word.encode() for word in words]
    rows = database.execute("SELECT name, CAST(folded AS BLOB) FROM texts")
    return {name for name, folded in rows if all(map(folded.__contains__, wanted))}


def _refresh(database: sqlite3.Connection, folder: Path) -> None:
    with os.scandir(folder) as files:
        sizes = {f.name: _size(f) for f in files if f.name.endswith(".jsonl")}
    known = dict(database.execute("SELECT name, size FROM summaries"))
    _delete(database, known.keys() - sizes.keys())
    stale = [name for name, size in sizes.items() if known.get(name) != size]
    for start in range(0, len(stale), _JOURNALS_AT_ONCE):
        names = stale[start : start + _JOURNALS_AT_ONCE]
        _store(database, [_read(folder / name, sizes[name]) for name in names])


def _store(database: sqlite3.Connection, journals: list[tuple[Summary, str]]) -> None:
    rows = [astuple(summary)[:-1] for summary, _ in journals]
    texts = [(s.name, _vocabulary(f"{s.title} {s.agent} {text}"), text) for s, text in journals]
    with database:
        database.executemany("REPLACE INTO summaries VALUES (?,?,?,?,?,?,?,?,?,?)", rows)
        database.executemany("REPLACE INTO texts VALUES (?,?,?)", texts)


def _delete(database: sqlite3.Connection, names: Iterable[str]) -> None:
    with database:
        for name in names:
            for table in ("summaries", "texts"):
                database.execute(f"DELETE FROM {table} WHERE name = ?", [name])


def _vocabulary(text: str) -> str:
    """Each word once. A search needs no more, and it is far less to look through."""
    return " ".join(dict.fromkeys(text.casefold().split()))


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
    summary = Summary(  # SQLite takes no half of an emoji.
        path.name,
        encodable(" ".join(title.split())[:_TITLE_CHARS]),
        encodable(header.target),
        header.in_kernel,
        header.place and encodable(header.place),
        conversation.actor and encodable(conversation.actor),
        len(turns),
        conversation.active.status if conversation.active else "completed",
        max((at for _, at, _ in saved.conversation.log), default=0),
        size,
    )
    return summary, encodable("\n".join(map(searchable, turns)))
