"""The files of prompts that are still being written."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.files.contents"]

import threading
import time
from collections.abc import Iterable

from ..conversation import limits
from ..conversation.errors import UsageError
from ..conversation.file import File
from ..files.contents import checked

_MOST_BYTES = 2 * limits.PROMPT_FILE_BYTES
_UNFINISHED_S = 10 * 60
_UNSENT_S = 12 * 60 * 60


class Uploads:
    """Each file that a page has attached, or its first pieces, under the page's key for it.

    A page that is closed may not say so. What it leaves is dropped once it is old, or in the way.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held: dict[str, tuple[float, File | bytearray]] = {}
        """With when each expires. The one that was touched last comes last."""

    def add_piece(self, key: str, name: str, size: int, start: int, piece: bytes) -> File | None:
        """Gives the file with its last piece."""
        limits.require_file_fits(name, size)
        with self._lock:
            _, data = self._held.pop(key, (0, bytearray()))
            if isinstance(data, File) or start != len(data) or start + len(piece) > size:
                raise UsageError(f"The upload of {name} broke off. Attach it again.")
            data += piece
            if len(data) < size:
                self.keep(key, data)
                return None
        self.keep(key, file := checked(name, bytes(data)))
        return file

    def keep(self, key: str, item: File | bytearray) -> None:
        with self._lock:
            self.discard([key])
            life = _UNSENT_S if isinstance(item, File) else _UNFINISHED_S
            self._held[key] = time.monotonic() + life, item
            while sum(_size(item) for _, item in self._held.values()) > _MOST_BYTES:
                del self._held[next(iter(self._held))]

    def file(self, key: str) -> File | None:
        with self._lock:
            _, item = self._held.get(key, (0, None))
            return item if isinstance(item, File) else None

    def with_digest(self, digest: str) -> File | None:
        with self._lock:
            return next((f for f in map(self.file, self._held) if f and f.digest == digest), None)

    def discard(self, keys: Iterable[str]) -> None:
        with self._lock:
            for key in keys:
                self._held.pop(key, None)

    def discard_old(self) -> None:
        with self._lock:
            now = time.monotonic()
            self.discard([key for key, (expiry, _) in self._held.items() if expiry < now])

    def clear(self) -> None:
        with self._lock:
            self._held.clear()


def _size(item: File | bytearray) -> int:
    return len(item.data if isinstance(item, File) else item)
