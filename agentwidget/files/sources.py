"""Reads paths and open files, and finds their sizes first."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ..conversation import limits
from ..conversation.errors import UsageError
from ..conversation.file_names import safe_name

_SHOWN_CHARS = 200


class PathSource:
    """A file on the kernel's machine."""

    def __init__(self, given: str | os.PathLike[Any]) -> None:
        text = os.fsdecode(given)
        self._shown = repr(text[-_SHOWN_CHARS:])
        if "://" in text[:12] or text.startswith("data:"):
            raise UsageError("A URL is not fetched. Download the file, and attach that.")
        self._path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path's raises on "~$a.xlsx".
        self.name: str | None = safe_name(self._path.name)
        with _reading(self._shown):
            status = self._path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise UsageError(f"{self._shown} is a folder. Attach the files in it.")
        if not stat.S_ISREG(status.st_mode):
            raise _endless(self._shown)
        self.size = status.st_size

    def read(self) -> bytes:
        with _reading(self._shown), self._path.open("rb") as file:
            return file.read(limits.FILE_BYTES + 1)  # It may have grown.


class OpenSource:
    """An open file. All of it is read, wherever its position is, and that stays as it was."""

    def __init__(self, file: IO[Any]) -> None:
        self._file = file
        name = getattr(file, "name", None)
        self.name = safe_name(os.fsdecode(name)) if isinstance(name, str | os.PathLike) else None
        self._shown = self.name or "The open file"
        with _reading(self._shown):
            # Before Python 3.11, a SpooledTemporaryFile can seek but does not say so.
            can_seek = file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek")
        if not can_seek:
            raise _endless(self._shown)
        with self._visited(os.SEEK_END):
            self.size = file.tell()

    def read(self) -> bytes:
        with self._visited(os.SEEK_SET):
            data = self._file.read(limits.FILE_BYTES + 1)
            return data.encode() if isinstance(data, str) else bytes(data)

    @contextlib.contextmanager
    def _visited(self, end: int) -> Iterator[None]:
        with _reading(self._shown):
            position = self._file.tell()
            self._file.seek(0, end)
            try:
                yield
            finally:
                self._file.seek(position)


class BytesSource:
    """Bytes with no name."""

    name = None

    def __init__(self, data: bytes | bytearray | memoryview) -> None:
        self._data = data
        self.size = memoryview(data).nbytes

    def read(self) -> bytes:
        return bytes(self._data)


Source = PathSource | OpenSource | BytesSource


def source_of(value: Any) -> Source | None:
    if isinstance(value, str | os.PathLike):
        return PathSource(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return BytesSource(value)
    return OpenSource(value) if is_open_file(value) else None


def is_open_file(value: object) -> bool:
    return callable(getattr(value, "read", None))


def _endless(shown: str) -> UsageError:
    return UsageError(
        f"{shown} is a pipe, a device or a stream, which may never end. Read it, and attach the "
        "bytes."
    )


@contextlib.contextmanager
def _reading(shown: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UsageError(
            f"There is no file {shown}. Check the path: a relative one starts at {Path.cwd()}."
        ) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise UsageError(
            f"{shown} cannot be read ({cause}). Give a path that you may read, a file that is "
            'open with "rb", or bytes.'
        ) from None
