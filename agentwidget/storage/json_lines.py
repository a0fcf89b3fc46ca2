"""JSON Lines files that a crash cannot corrupt: reading, replacing and appending."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ..conversation.errors import FileError
from ..forks import renew_in_children

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_MISFITS = (
    *(msgspec.ValidationError, ValueError, LookupError, TypeError),
    *(OverflowError, OSError, RecursionError),
)


def line(fields: Any) -> bytes:
    # A lone surrogate becomes its JSON escape.
    return _encode(fields).encode("utf-8", "backslashreplace") + b"\n"


class Lines:
    """A file's content: a header, then one record on each line that is not blank."""

    def __init__(self, data: bytes, path: Path) -> None:
        if b"\0" in data[:4]:
            raise FileError(f"{path} is not UTF-8. Save it as UTF-8, then open it again.")
        self.data = data
        self._path = path
        self._lines = data.splitlines()
        self._start = next((at for at, text in enumerate(self._lines) if text.strip()), None)
        """The header's position."""

    def is_unwritten(self, format: str) -> bool:
        """True for an empty file, and for one that was torn inside its header."""
        opening = line({"format": format}).removesuffix(b"}\n")
        is_torn = b"\n" not in self.data and not self._header()
        return self._start is None or (is_torn and opening.startswith(self.data[: len(opening)]))

    def header(self, format: str, newest_version: int) -> dict[str, Any] | None:
        """None if the file has another format."""
        fields = self._header()
        if fields.get("format") != format:
            if not fields and re.search(rf'"format"\s*:\s*"{format}"'.encode(), self.data[:500]):
                raise FileError(
                    f"{self._path} has been reformatted: each record must be on one line. Undo "
                    "that, or convert it back with `jq -c .` (`jq -c '.[]'` for one list)."
                )
            return None
        if type(version := fields.get("version")) is not int or version < 1:
            raise self.damaged(1, ValueError(f"{version!r} is not a format version"))
        if version > newest_version:
            raise FileError(
                f"{self._path} has format version {version}, and this agentwidget reads up to "
                f"version {newest_version}. Upgrade agentwidget to open it."
            )
        return fields

    def read(self, take: Callable[[bytes], object]) -> int:
        """Pass each record to `take`. Gives where the last whole one ends."""
        header = self._start or 0
        for number, text in enumerate(self._lines[header + 1 :], header + 2):
            try:
                if text.strip():
                    take(text)
            except (json.JSONDecodeError, UnicodeError) as error:
                was_finished = self.data.endswith(b"\n") and text.rstrip(b", ").endswith(b"}")
                if was_finished or any(map(bytes.strip, self._lines[number:])):
                    raise self.damaged(number, error) from None
                return self.data.rindex(text)  # Torn by a crash in mid-write.
            except _MISFITS as error:
                raise self.damaged(number, error) from None
        return len(self.data)

    def damaged(self, number: int, error: Exception) -> FileError:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        return FileError(
            f"Line {number} of {self._path} is damaged ({cause}). Repair that line, or restore "
            "the file."
        )

    def _header(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError, IndexError):
            if isinstance(fields := json.loads(self._lines[self._start or 0]), dict):
                return fields
        return {}


def require_ordinary(path: Path) -> None:
    """A device or a pipe would be read for ever, or replaced by `save`."""
    with contextlib.suppress(OSError):
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileError(f"{path} is not an ordinary file. Give the path of a .jsonl file.")


def write_atomically(path: Path, lines: Iterable[bytes]) -> None:
    """Either the whole new file appears, or the old one stays."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


class AppendFile:
    """A file that one writer appends whole lines to. `busy` is the error for a second writer.

    It may be unlocked between writes. A write then fails if anything else has changed the file.
    """

    def __init__(self, path: Path, busy: str, mode: int = 0o666) -> None:
        self.path = path
        self._mode = mode
        self._busy = busy
        self._file: io.FileIO | None = None
        self._size = 0
        self._whole_bytes = 0
        self._lacks_newline = False
        renew_in_children(self)

    def after_fork(self) -> None:
        """A child's copy of the open file would hold the lock after the parent has let go."""
        self.unlock()

    @property
    def is_locked(self) -> bool:
        return self._file is not None

    def read(self) -> bytes:
        """Lock the file, creating it if need be. Nothing in it is kept until `keep` says so."""
        require_ordinary(self.path)
        file = self._lock()
        file.seek(0)
        data = file.readall()
        self._size, self._whole_bytes, self._lacks_newline = len(data), 0, False
        return data

    def keep(self, whole_lines: bytes) -> None:
        """Whatever follows this beginning of the file is cut off at the next write."""
        self._whole_bytes, self._lacks_newline = len(whole_lines), not whole_lines.endswith(b"\n")

    def append(self, lines: Iterable[bytes], *, durable: bool) -> None:
        """All of the lines are written, or none. `durable` also syncs them to the disk."""
        was_locked = self.is_locked
        file = self._lock()
        data = memoryview(b"\n" * self._lacks_newline + b"".join(lines))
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
            raise _cannot_write(self.path, error) from None
        self._whole_bytes, self._lacks_newline = self._size, False

    def replace(self, lines: Iterable[bytes]) -> None:
        """Swap in new content atomically. Call `read` again afterwards."""
        try:
            if os.name == "nt":  # Windows replaces no file that is open.
                self.unlock()
            write_atomically(self.path, lines)
        finally:
            self.unlock()

    def sync(self) -> None:
        """Get what was appended onto the disk. Any thread may call it."""
        try:
            if file := self._file:
                os.fsync(file.fileno())
        except OSError as error:
            raise _cannot_write(self.path, error) from None

    def unlock(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def require_no_writer(self) -> None:
        with contextlib.suppress(OSError), io.FileIO(self.path) as file:
            self._take_lock(file, is_shared=True)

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
        if self._file:
            return self._file
        try:
            file = io.FileIO(self.path, "a+", opener=partial(os.open, mode=self._mode))
        except OSError as error:
            raise _cannot_write(self.path, error) from None
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(file.close)
            if not self._take_lock(file):
                raise FileError(
                    f"The journal {self.path} is on a file system without locks. Put it on a "
                    "local disk, and copy it from there."
                )
            if os.fstat(file.fileno()).st_nlink == 0:  # Replaced between opening and locking.
                raise FileError(self._busy)
            on_failure.pop_all()
        self._file = file
        return file

    def _take_lock(self, file: Any, *, is_shared: bool = False) -> bool:
        """False if the file system has no locks. Closing the file lets go."""
        import portalocker

        try:
            kind = portalocker.LOCK_SH if is_shared else portalocker.LOCK_EX
            portalocker.lock(file, kind | portalocker.LOCK_NB)
        except portalocker.AlreadyLocked:
            raise FileError(self._busy) from None
        except portalocker.LockException:
            return False
        return True


def _cannot_write(path: Path, error: OSError) -> FileError:
    return FileError(
        f"Cannot write {path}: {error.strerror or error}. The file is intact. Check the folder, "
        "its permissions and its free space, or save the conversation elsewhere."
    )
