"""A file that a conversation is appended to as it happens."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

from ..conversation.conversation import Conversation
from ..conversation.errors import FileError
from ..conversation.events import Asked, Entry
from . import conversation_file
from .conversation_file import FORMAT, VERSION, Header, Saved, entry_line, file_lines
from .json_lines import AppendFile, Lines, require_ordinary, write_atomically
from .repeats import RepeatWriter

_newest: weakref.WeakValueDictionary[Path, Journal] = weakref.WeakValueDictionary()


class Journal:
    """A conversation's journal.

    It is locked only while a turn runs, so running a cell again can take the file over. The
    session that it was taken from notices that the file has grown, and writes no more.
    """

    def __init__(self, path: Path, mode: int = 0o666) -> None:
        self.path = path
        self.problem: FileError | None = None
        self._file = _append_file(path, mode)
        self._backlog: list[bytes] = []
        self._repeats = RepeatWriter()

    def open(self, fresh: Header, check: Callable[[Saved], None]) -> Saved:
        """What the file holds, migrated if it is old. A new file begins with `fresh`.

        `check` may refuse what it holds, before anything is changed.
        """
        try:
            lines = Lines(data := self._file.read(), self.path)
            _newest[self.path] = self
            if lines.is_unwritten(FORMAT):
                self._file.append(file_lines(fresh, ()), durable=True)
                return Saved(fresh, Conversation())
            saved = conversation_file.parse(lines, self.path)
            check(saved)
            if saved.version < VERSION:
                self._file.replace(file_lines(saved.header, saved.conversation.log))
                return self.open(fresh, check)
            self._file.keep(data[: saved.whole_bytes])
            self._repeats = RepeatWriter(saved.base64_runs)
            return saved
        finally:
            self._file.unlock()

    def commit(self, entries: Sequence[Entry]) -> None:
        """Get the entries onto the disk, or raise and leave no trace of them."""
        self._write([*self._backlog, *map(entry_line, entries)], durable=True)
        self.problem = None

    def append(self, *entries: Entry) -> None:
        """Never raises: an answer that cannot be written is kept, and written when it can be."""
        self._backlog += map(entry_line, entries)
        # A trace that an idle, older session finds late must not lock the newer one out.
        is_ours = self._file.is_locked or _newest.get(self.path, self) is self
        if is_ours and self.problem is None:
            try:
                self._write(self._backlog, durable=False)
            except FileError as error:
                self.problem = error

    def release(self) -> None:
        """Sync and unlock, since no turn is running."""
        try:
            if self._file.is_locked or self.problem:
                self.commit([])
        except FileError as error:
            self.problem = error
        finally:
            self._file.unlock()

    def _write(self, lines: list[bytes], *, durable: bool) -> None:
        known = len(self._repeats.known)
        try:
            self._file.append(map(self._repeats.shortened, lines), durable=durable)
        except BaseException:
            self._repeats.forget_after(known)
            raise
        self._backlog.clear()


def save(path: Path, header: Header, entries: Sequence[Entry]) -> None:
    """Write a conversation whole, unless the file is a journal in use or would lose its turns."""
    require_ordinary(path)
    _append_file(path).require_no_writer()
    if not any(isinstance(event, Asked) for _, _, event in entries):
        conversation_file.require_no_turns(path)
    write_atomically(path, file_lines(header, entries))


def _append_file(path: Path, mode: int = 0o666) -> AppendFile:
    busy = (
        f"Another session is writing to the journal {path}. Wait for its turn to end, or end it "
        "with `chat.session.stop()`, and run this again. Or use another file."
    )
    return AppendFile(path, busy, mode)
