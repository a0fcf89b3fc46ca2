"""A file of a batch's rows as they begin and end. A row's last line is the one that counts."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import threading
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ..backends.options import Options
from ..conversation.conversation import Conversation
from ..conversation.errors import FileError
from ..conversation.events import Entry
from ..storage.conversation_file import VERSION
from ..storage.event_codec import event_of, fields_of
from ..storage.json_lines import AppendFile, Lines, line
from ..storage.repeats import RepeatReader, RepeatWriter
from ..storage.version_1 import Migration
from .checkpoint import Checkpoint
from .fingerprint import Fingerprint
from .provenance import GatedCall, Provenance, decided_calls, input_digest, recovered_calls
from .results import Result

Key = tuple[str, int]
"""A row's name, and how many times it has come up before. Rows may be added or reordered."""

_FORMAT = "agentwidget-batch"
_log = logging.getLogger("agentwidget")


class Found(NamedTuple):
    """A row that reached the agent in an earlier call."""

    state: Result | Checkpoint
    provenance: Provenance


class _StoredCheckpoint(msgspec.Struct, omit_defaults=True):
    """A checkpoint as the file holds it, in either format version.

    Attributes:
        after: How many entries of the row's previous checkpoint come before `log`.
    """

    session_id: str
    log: list[tuple[int | None, float, dict[str, Any]]]
    after: int = 0


class _Record(msgspec.Struct, omit_defaults=True):
    """One line. With neither a result nor a checkpoint, the question did not reach the agent."""

    question: str
    repeat: int = 0
    result: Result | None = None
    checkpoint: _StoredCheckpoint | None = None
    provenance: Provenance | None = None


class BatchJournal:
    """A batch's journal. It stays locked until `close`, so two batches cannot both ask a row."""

    def __init__(
        self, path: str | os.PathLike[str], fingerprint: Fingerprint, options: Options
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self.found: dict[Key, Found] = {}
        self.is_new = False
        self.secrets = fingerprint.secrets
        self.has_agent = fingerprint.has_agent
        self._repeats = RepeatWriter()
        self._lock = threading.Lock()
        self._sync_lock = threading.Lock()
        self._written = self._synced = 0
        """How many lines have been appended, and how many of those are on the disk."""
        self._is_closed = False
        busy = f"The journal {self.path} is in use. Wait for the batch that is using it."
        self._file = AppendFile(self.path, busy)
        try:
            self._open(fingerprint, options)
        except BaseException:
            self._file.unlock()
            raise

    def write(self, key: Key, state: Result | Checkpoint | None, provenance: Provenance) -> None:
        record = _record_line(self.secrets.mark(key), state, provenance)
        with self._lock:
            if self._is_closed:
                raise FileError(f"The batch has ended, so its journal {self.path} is closed.")
            known = len(self._repeats.known)
            try:
                self._file.append([self._repeats.shortened(record)], durable=False)
            except BaseException:
                self._repeats.forget_after(known)
                raise
            written = self._written = self._written + 1
        # A lost result costs an answer, but a lost checkpoint would let tools run twice.
        if isinstance(state, Checkpoint):
            self._sync(written)

    def close(self) -> None:
        with self._lock, contextlib.suppress(FileError):
            self._is_closed = True
            self._file.sync()
        self._file.unlock()

    def _sync(self, lines: int) -> None:
        """One sync serves all the rows that wrote while the one before it ran."""
        with self._sync_lock:
            if self._synced < lines:
                written = self._written
                self._file.sync()
                self._synced = written

    def _open(self, fingerprint: Fingerprint, options: Options) -> None:
        lines = Lines(data := self._file.read(), self.path)
        fresh = line({"format": _FORMAT, "version": VERSION, "fingerprint": fingerprint.digests})
        if lines.is_unwritten(_FORMAT):
            self._file.append([fresh], durable=True)
            self.is_new = True
            return
        header = lines.header(_FORMAT, VERSION) or {}
        if not isinstance(saved := header.get("fingerprint"), dict):
            raise FileError(
                f"{self.path} is not the journal of a batch that this agentwidget can read, so it "
                "was left alone. Check the path."
            )
        is_old = "deployment" not in saved
        if is_old:
            saved = fingerprint.completing(saved)
        fingerprint.require_same(saved, f"The journal {self.path}", "another journal")
        repeats = RepeatReader()

        def take(text: bytes) -> None:
            record = msgspec.convert(json.loads(repeats.whole(text)), _Record)
            self._take(record, header["version"], is_old=is_old)
            repeats.note(text)

        whole_bytes = lines.read(take)
        for key, (state, provenance) in self.found.items():
            if isinstance(state, Checkpoint):
                self.found[key] = Found(state, replace(provenance, gated=self._decided(state)))
        if not is_old:
            self._file.keep(data[:whole_bytes])
            self._repeats = RepeatWriter(repeats.runs)
            return
        rows = (
            _record_line(key, state, replace(provenance, input=input_digest(key[:1], options)))
            for key, (state, provenance) in self.found.items()
        )
        self._file.replace([fresh, *rows])
        taken = "The journal %s is from an earlier release. Its rows now count as today's agent's."
        _log.warning(taken, self.path)
        self._open(fingerprint, options)

    def _take(self, record: _Record, version: int, *, is_old: bool) -> None:
        key = self.secrets.reveal(record.question), record.repeat
        provenance = record.provenance or Provenance()
        earlier = self.found.pop(key, None)
        log = earlier.state.log if earlier and isinstance(earlier.state, Checkpoint) else []
        if record.result:
            if is_old:
                provenance = Provenance(recovered_calls(record.result, decided_calls(log)))
            self.found[key] = Found(record.result, provenance)
        elif record.checkpoint:
            self.found[key] = Found(_checkpoint(record.checkpoint, log, version), provenance)

    def _decided(self, checkpoint: Checkpoint) -> tuple[GatedCall, ...]:
        try:
            return decided_calls(checkpoint.log)
        except (ValueError, LookupError) as error:
            raise FileError(
                f"A row of {self.path} is damaged ({error}). Restore the file."
            ) from None


def _checkpoint(stored: _StoredCheckpoint, earlier: list[Entry], version: int) -> Checkpoint:
    if stored.after > len(earlier):
        raise ValueError("it continues a line that is missing")
    if version == VERSION:
        added = [(turn, at, event_of(fields)) for turn, at, fields in stored.log]
        return Checkpoint(stored.session_id, earlier[: stored.after] + added)
    migration = Migration(conversation := Conversation())
    for entry in stored.log:
        migration.apply(*entry)
    return Checkpoint(stored.session_id, conversation.log)


def _record_line(key: Key, state: Result | Checkpoint | None, provenance: Provenance) -> bytes:
    record = _Record(*key)
    if isinstance(state, Checkpoint):
        log = [(turn, at, fields_of(event)) for turn, at, event in state.log]
        record.checkpoint = _StoredCheckpoint(state.session_id, log, state.after)
        provenance = replace(provenance, gated=())  # The log has them.
    else:
        record.result = state
    if state and provenance != Provenance():
        record.provenance = provenance
    return line(msgspec.to_builtins(record))
