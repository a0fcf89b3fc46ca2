"""What is kept of a running row, so that a later call can take it up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..conversation import events as ev
from ..conversation.errors import FileError
from ..conversation.file import File
from ..session.event_store import EventStore


class Checkpoint(NamedTuple):
    """Enough to take a conversation up again in another process, given the row's files.

    Attributes:
        after: How many entries of the row's earlier checkpoints come before `log`.
    """

    session_id: str
    log: list[ev.Entry]
    after: int = 0


class CheckpointLog:
    """A row's write-ahead log: a checkpoint before each request leaves, and once it is accepted."""

    def __init__(
        self, store: EventStore, files: Sequence[File], keep: Callable[[Checkpoint], None]
    ) -> None:
        self.problem: FileError | None = None
        self._session_id, self._mask, self._keep = store.header.session_id, store.mask, keep
        self._emptied = {file.digest: b"" for file in files}  # Whoever takes the row up has them.
        self._kept = 0

    def save(self, coming: Sequence[ev.Entry] = ()) -> None:
        """Keep what is new, and the entries that the conversation is about to get."""
        after, self._kept = self._kept, 0  # After a failure, the next one starts from the top.
        log = with_data([*self._mask.log(after), *coming], self._emptied)
        self._keep(Checkpoint(self._session_id, log, after))
        self._kept = after + len(log)

    def commit(self, entries: Sequence[ev.Entry]) -> None:
        if any(type(event) is ev.Sending for _, _, event in entries):
            self.save(entries)

    def append(self, entry: ev.Entry) -> None:
        if type(entry[2]) is ev.Accepted:
            try:
                self.save()
            except FileError as error:
                self.problem = error

    def release(self) -> None:
        pass


def with_data(log: Sequence[ev.Entry], data: Mapping[str, bytes]) -> list[ev.Entry]:
    """The log, with these bytes for the files that have these digests."""
    return [
        (turn, at, replace(event, data=data[event.digest]))
        if type(event) is ev.FileStored and event.digest in data
        else (turn, at, event)
        for turn, at, event in log
    ]
