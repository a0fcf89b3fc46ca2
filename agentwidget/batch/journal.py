"""A file of a batch's rows as they begin and end. A row's last line is the one that counts."""

from __future__ import annotations

import codecs
import contextlib
import io
import json
import os
import threading
from pathlib import Path
from typing import Any

import msgspec

from ..conversation.errors import FileError, UsageError
from ..session.file_format import cannot_write, require_ordinary
from .results import Result
from .row import Checkpoint

Key = tuple[str, int]
"""A question, and how many times it has come up before. Rows may be added or reordered."""

_FORMAT = {"format": "agentwidget-batch", "version": 1}


class _Line(msgspec.Struct, omit_defaults=True):
    """With neither a result nor a checkpoint, the question did not reach the agent after all."""

    question: str
    repeat: int = 0
    result: Result | None = None
    checkpoint: Checkpoint | None = None


class BatchJournal:
    """Locked from opening to closing, so that two batches cannot both ask a question."""

    def __init__(self, path: str | os.PathLike[str], fingerprint: dict[str, str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.found: dict[Key, Result | Checkpoint | None] = {}
        self._lock = threading.Lock()
        self._size = 0
        self._file = self._open_locked()
        try:
            self._read(fingerprint)
        except BaseException:
            self._file.close()
            raise

    def write(self, key: Key, state: Result | Checkpoint | None) -> None:
        is_checkpoint = isinstance(state, Checkpoint)
        line = _Line(*key)
        setattr(line, "checkpoint" if is_checkpoint else "result", state)
        # A lost result costs an answer, but a lost checkpoint would let tools run twice.
        self._append(_encode(msgspec.to_builtins(line)), durable=is_checkpoint)

    def close(self) -> None:
        with self._lock, self._file, contextlib.suppress(OSError):
            os.fsync(self._file.fileno())

    def _open_locked(self) -> io.FileIO:
        import portalocker

        require_ordinary(self.path)
        try:
            file = io.FileIO(self.path, "a+")
        except OSError as error:
            raise cannot_write(self.path, error) from None
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.LockException:
            file.close()
            raise FileError(
                f"Cannot lock the journal {self.path}. Wait for the batch that is using it, or "
                "put it on a local disk."
            ) from None
        return file

    def _read(self, fingerprint: dict[str, str]) -> None:
        self._file.seek(0)
        data = self._file.readall()
        header = _encode(_FORMAT | {"fingerprint": fingerprint})
        if header.startswith(data) and data != header:  # New, or torn in its first line.
            self._append(header, durable=True)
            return
        first, *lines = data.split(b"\n")
        self._require_same_batch(first.removeprefix(codecs.BOM_UTF8), fingerprint)
        self._size = len(data)
        for number, text in enumerate(lines, 2):
            try:
                if text.strip():
                    line = msgspec.convert(json.loads(text), _Line)
                    self.found[line.question, line.repeat] = line.result or line.checkpoint
            except (ValueError, RecursionError) as error:
                if number <= len(lines):
                    raise FileError(
                        f"Line {number} of {self.path} is damaged ({error}). Repair that line, "
                        "or use another journal, which asks every question again."
                    ) from None
                self._size -= len(text)  # Torn by a crash in mid-write.
        if data[self._size - 1] != ord("\n"):
            self._append(b"\n", durable=False)

    def _require_same_batch(self, first_line: bytes, fingerprint: dict[str, str]) -> None:
        try:
            header = msgspec.json.decode(first_line, type=dict[str, Any])
            saved = dict(header.pop("fingerprint"))
        except (ValueError, KeyError, TypeError, msgspec.DecodeError):
            header = {}
        if header != _FORMAT:
            raise FileError(
                f"{self.path} is not the journal of a batch that this agentwidget can read, so it "
                "was left alone. Check the path."
            )
        if changed := [name for name, digest in fingerprint.items() if saved.get(name) != digest]:
            raise UsageError(
                f"The journal {self.path} holds answers for a different {' and '.join(changed)}, "
                "so nothing was sent. Call it as before, or use another journal."
            )

    def _append(self, data: bytes, *, durable: bool) -> None:
        try:
            with self._lock:
                if self._file.seek(0, os.SEEK_END) != self._size:
                    self._file.truncate(self._size)  # An earlier write broke off.
                rest = memoryview(data)
                while rest:
                    rest = rest[self._file.write(rest) :]
                self._size += len(data)
            if durable:
                os.fsync(self._file.fileno())
        except OSError as error:
            raise cannot_write(self.path, error) from None


def _encode(fields: Any) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"
