"""The one way in to a conversation: each event is folded, journalled and announced."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from ..conversation.events import Event
from ..conversation.log import Conversation
from ..storage.conversation_file import Header
from ..storage.journal import Journal, save

Listener = Callable[[int | None], None]
"""Told the index of the turn that changed, under the lock. It must return at once."""


class Ledger:
    def __init__(self, header: Header, conversation: Conversation, journal: Journal | None) -> None:
        self.header = header
        self.conversation = conversation
        self.journal = journal
        self.lock = threading.RLock()
        self.listeners: list[Listener] = []

    def record(self, turn: int | None, event: Event) -> None:
        """For what has already happened. The caller holds the lock."""
        entry = self.conversation.apply((turn, time.time(), event))
        if self.journal:
            self.journal.append(entry)
            self._release_if_idle(self.journal)
        for listener in self.listeners:
            listener(turn)

    def commit(self, events: Iterable[tuple[int | None, Event]]) -> None:
        """For what is about to happen: if the journal cannot take it, it does not happen."""
        now = time.time()
        entries = [(turn, now, event) for turn, event in events]
        with self.lock:
            try:
                if self.journal:
                    self.journal.commit(entries)
                for entry in entries:
                    self.conversation.apply(entry)
            finally:
                if self.journal:
                    self._release_if_idle(self.journal)
            for turn in {entry[0] for entry in entries}:
                self.announce(turn)

    def announce(self, turn: int | None = None) -> None:
        with self.lock:
            for listener in self.listeners:
                listener(turn)

    def save(self, path: Path, header: Header) -> None:
        with self.lock:
            if self.journal and path.resolve() == self.journal.path:
                self.commit([])
                return
            entries = list(self.conversation.log)
        save(path, header, entries)

    def _release_if_idle(self, journal: Journal) -> None:
        active = self.conversation.active
        if active is None or active.status != "running":
            journal.release()
