"""A file that a conversation is appended to as it happens."""

from __future__ import annotations

import contextlib
import io
import os
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..conversation.errors import FileError
from ..conversation.events import Entry
from ..conversation.log import Conversation
from . import file_format
from .file_format import Header, Saved

_newest: weakref.WeakValueDictionary[Path, Journal] = weakref.WeakValueDictionary()


class Journal:
    """Locked only while a turn runs, so running a cell again can take the file over.

    The session that it was taken from notices that the file has grown, and writes no more.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: FileError | None = None
        self._file: io.FileIO | None = None
        self._size = 0
        self._whole_bytes = 0
        self._backlog: list[bytes] = []

    def open(self, fresh: Header) -> Saved:
        """What the file holds; a new file begins with `fresh`."""
        file_format.require_ordinary(self.path)
        try:
            file = self._lock()
            _newest[self.path] = self
            file.seek(0)
            data = file.readall()
            self._size = len(data)
            if file_format.is_unwritten(data):
                self._write([file_format.header_line(fresh)], durable=True)
                return Saved(fresh, Conversation(), self._size)
            saved = file_format.parse(data, self.path)
            self._whole_bytes = saved.whole_bytes
            if data[saved.whole_bytes - 1] != ord("\n"):
                self._backlog.append(b"\n")
            return saved
        finally:
            self._unlock()

    def commit(self, entries: Sequence[Entry]) -> None:
        """Get the entries onto the disk, or raise and leave no trace of them."""
        self._write([*self._backlog, *map(file_format.entry_line, entries)], durable=True)
        self._backlog.clear()
        self.problem = None

    def append(self, entry: Entry) -> None:
        """Never raises: an answer that cannot be written is kept, and written when it can be."""
        self._backlog.append(file_format.entry_line(entry))
        # A trace that an idle, older session finds late must not lock the newer one out.
        is_ours = self._file is not None or _newest.get(self.path, self) is self
        if is_ours and self.problem is None:
            try:
                self._write(self._backlog, durable=False)
                self._backlog.clear()
            except FileError as error:
                self.problem = error

    def release(self) -> None:
        try:
            if self._file or self.problem:
                self.commit([])
        except FileError as error:
            self.problem = error
        finally:
            self._unlock()

    def _write(self, lines: Sequence[bytes], *, durable: bool) -> None:
        was_locked = self._file is not None
        file = self._file or self._lock()
        data = memoryview(b"".join(lines))
        if durable or not was_locked:
            self._require_unchanged(file)
        try:
            self._cut_torn_line(file)
            while data:
                written = file.write(data)
                self._size, data = self._size + written, data[written:]
            if durable:
                os.fsync(file.fileno())
        except OSError as error:
            with contextlib.suppress(OSError):
                self._cut_torn_line(file)
            raise file_format.cannot_write(self.path, error) from None
        self._whole_bytes = self._size

    def _cut_torn_line(self, file: io.FileIO) -> None:
        if self._size != self._whole_bytes:
            self._size = file.truncate(self._whole_bytes)

    def _require_unchanged(self, file: io.FileIO) -> None:
        found = os.fstat(file.fileno())
        if found.st_size != self._size or found.st_nlink == 0:
            raise FileError(
                f"Another session or program has changed the journal {self.path} since this "
                "session read it. Use the session that wrote last, or open the journal again."
            )

    def _lock(self) -> io.FileIO:
        try:
            file = io.FileIO(self.path, "a+")
        except OSError as error:
            raise file_format.cannot_write(self.path, error) from None
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(file.close)
            if not _take_lock(file, self.path):
                raise FileError(
                    f"The journal {self.path} is on a file system without locks. Put it on a "
                    "local disk, and copy it with `save`."
                )
            on_failure.pop_all()
        self._file = file
        return file

    def _unlock(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


def require_no_writer(path: Path) -> None:
    """Replacing a journal in use would send the rest of its turn to a deleted file."""
    with contextlib.suppress(OSError), io.FileIO(path) as file:
        _take_lock(file, path)


def _take_lock(file: Any, path: Path) -> bool:
    """False if the file system has no locks. Closing the file lets go."""
    import portalocker

    try:
        portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        raise FileError(
            f"Another session is writing to the journal {path}. Wait for its turn to end, or "
            "end it with `chat.session.stop()`, and run this again. Or use another file."
        ) from None
    except portalocker.LockException:
        return False
    return True
