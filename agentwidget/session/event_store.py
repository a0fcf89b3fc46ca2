"""The one way in to a conversation: each event is folded, journalled and announced."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from .. import forks
from ..conversation.errors import FileError
from ..conversation.events import Entry, Event, FileStored, Output, Signal
from ..storage.conversation_file import Header, Saved
from .mask import Mask

Listener = Callable[[Output | None], None]
"""Told of each change, with its event if it has one. It must return at once."""


class WriteAheadLog(Protocol):
    """Where events are kept as they happen: a `Journal`, or a batch row's checkpoints."""

    problem: FileError | None

    def commit(self, entries: Sequence[Entry]) -> None:
        """Keep what is about to happen, or raise."""

    def append(self, entry: Entry, /) -> None:
        """Keep what has happened. A failure goes in `problem`."""

    def release(self) -> None:
        """No turn is running."""


class EventStore:
    """A conversation with its journal and its listeners. The controller's lock guards it."""

    def __init__(self, saved: Saved, journal: WriteAheadLog | None = None) -> None:
        self._saved = saved
        self.conversation = saved.conversation
        self.mask = Mask(saved.conversation, has_marks=saved.has_marks)
        self.journal = journal
        self.listeners: list[Listener] = []
        self._is_copied = False
        self._forks = forks.count

    @property
    def header(self) -> Header:
        return self._saved.current_header

    @property
    def has_copies(self) -> bool:
        """Whether a file, or a forked process, may hold the same waiting calls."""
        return self._is_copied or self._forks != forks.count

    def note_copy(self) -> None:
        self._is_copied = True

    def record(self, turn: int | None, event: Event) -> Event:
        """For what has already happened. Gives the event as it is logged."""
        if type(event) is FileStored and self.conversation.has_file(event.digest):
            return event
        entry = self.conversation.apply((turn, time.time(), event))
        if self.journal:
            self.journal.append(self.mask.secrets.mark(entry))
            self._release_if_idle(self.journal)
        for listener in self.listeners:
            listener(entry[2])
        return entry[2]

    def commit(self, events: Iterable[tuple[int | None, Event]]) -> None:
        """For what is about to happen: if the journal cannot take it, it does not happen."""
        now = time.time()
        self.commit_entries((turn, now, event) for turn, event in events)

    def commit_entries(self, given: Iterable[Entry]) -> None:
        """Like `commit`, for events that have their times."""
        entries = list(self._without_known_files(given))
        try:
            if self.journal:
                self.journal.commit(self.mask.secrets.mark(entries))
            for entry in entries:
                self.conversation.apply(entry)
        finally:
            if self.journal:
                self._release_if_idle(self.journal)
        for _, _, event in entries:
            self.announce(event)

    def signal(self, turn: int, signal: Signal) -> None:
        self.conversation.signal(turn, signal)
        self.announce(signal)

    def announce(self, cause: Output | None = None) -> None:
        for listener in self.listeners:
            listener(cause)

    def _without_known_files(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        seen: set[str] = set()
        for entry in entries:
            if type(event := entry[2]) is FileStored:
                if event.digest in seen or self.conversation.has_file(event.digest):
                    continue
                seen.add(event.digest)
            yield entry

    def _release_if_idle(self, journal: WriteAheadLog) -> None:
        if not self.conversation.is_running:
            journal.release()
