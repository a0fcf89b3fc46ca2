"""A file of a batch's rows as they begin and end. A row's last line is the one that counts."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from pathlib import Path
from typing import Any

import msgspec

from ..conversation.conversation import Conversation
from ..conversation.errors import FileError, UsageError
from ..storage.conversation_file import VERSION
from ..storage.event_codec import event_of, fields_of
from ..storage.json_lines import AppendFile, Lines, line
from ..storage.version_1 import Migration
from .results import Result
from .row import Checkpoint

Key = tuple[str, int]
"""A question, and how many times it has come up before. Rows may be added or reordered."""

_FORMAT = "agentwidget-batch"


class _StoredCheckpoint(msgspec.Struct):
    """A checkpoint as the file holds it, in either format version."""

    session_id: str
    log: list[tuple[int | None, float, dict[str, Any]]]


class _Record(msgspec.Struct, omit_defaults=True):
    """One line. With neither a result nor a checkpoint, the question did not reach the agent."""

    question: str
    repeat: int = 0
    result: Result | None = None
    checkpoint: _StoredCheckpoint | None = None


class BatchJournal:
    """A batch's journal. It stays locked until `close`, so two batches cannot both ask a row."""

    def __init__(self, path: str | os.PathLike[str], fingerprint: dict[str, str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.found: dict[Key, Result | Checkpoint | None] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        busy = f"The journal {self.path} is in use. Wait for the batch that is using it."
        self._file = AppendFile(self.path, busy)
        try:
            self._open(fingerprint)
        except BaseException:
            self._file.unlock()
            raise

    def write(self, key: Key, state: Result | Checkpoint | None) -> None:
        record = _record_line(key, state)
        with self._lock:
            if self._is_closed:
                raise FileError(f"The batch has ended, so its journal {self.path} is closed.")
            self._file.append([record], durable=False)
        # A lost result costs an answer, but a lost checkpoint would let tools run twice.
        if isinstance(state, Checkpoint):
            self._file.sync()  # Outside the lock, so that rows share the wait.

    def close(self) -> None:
        with self._lock, contextlib.suppress(FileError):
            self._is_closed = True
            self._file.sync()
        self._file.unlock()

    def _open(self, fingerprint: dict[str, str]) -> None:
        lines = Lines(data := self._file.read(), self.path)
        fresh = line({"format": _FORMAT, "version": VERSION, "fingerprint": fingerprint})
        if lines.is_unwritten(_FORMAT):
            self._file.append([fresh], durable=True)
            return
        header = lines.header(_FORMAT, VERSION) or {}
        self._require_same_batch(header.get("fingerprint"), fingerprint)
        whole_bytes = lines.read(lambda text: self._take(text, header["version"]))
        if header["version"] < VERSION:
            self._file.replace([fresh, *(_record_line(*row) for row in self.found.items())])
            self._open(fingerprint)
        else:
            self._file.keep(data[:whole_bytes])

    def _take(self, text: bytes, version: int) -> None:
        record = msgspec.convert(json.loads(text), _Record)
        checkpoint = _checkpoint(record.checkpoint, version) if record.checkpoint else None
        self.found[record.question, record.repeat] = record.result or checkpoint

    def _require_same_batch(self, saved: Any, fingerprint: dict[str, str]) -> None:
        if not isinstance(saved, dict):
            raise FileError(
                f"{self.path} is not the journal of a batch that this agentwidget can read, so it "
                "was left alone. Check the path."
            )
        if changed := [name for name, digest in fingerprint.items() if saved.get(name) != digest]:
            raise UsageError(
                f"The journal {self.path} holds answers for a different {' and '.join(changed)}, "
                "so nothing was sent. Call it as before, or use another journal."
            )


def _checkpoint(stored: _StoredCheckpoint, version: int) -> Checkpoint:
    if version == VERSION:
        return Checkpoint(stored.session_id, [(t, at, event_of(e)) for t, at, e in stored.log])
    migration = Migration(conversation := Conversation())
    for entry in stored.log:
        migration.apply(*entry)
    return Checkpoint(stored.session_id, conversation.log)


def _record_line(key: Key, state: Result | Checkpoint | None) -> bytes:
    if isinstance(state, Checkpoint):
        log = [(turn, at, fields_of(event)) for turn, at, event in state.log]
        record = _Record(*key, checkpoint=_StoredCheckpoint(state.session_id, log))
    else:
        record = _Record(*key, result=state)
    return line(msgspec.to_builtins(record))
