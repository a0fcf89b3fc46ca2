"""A conversation: the log of events, and the turns folded from it."""

from __future__ import annotations

from typing import cast, get_args

from . import events as ev
from .fold import Fold
from .state import ConversationState, TurnState

# Looking up a type is far cheaper than `isinstance`, which is slow to say no to a struct.
_CALL_EVENTS = frozenset(get_args(ev.CallEvent))
_OUTSIDE_FOLDS = frozenset(
    {ev.Asked, ev.Instructed, ev.Identified, ev.Moved, ev.FileStored, ev.Unrecognized}
)


class Conversation:
    """A log, with a fold for each of its turns. It is not thread-safe.

    Attributes:
        renamed_to: The session id that the server gave it, if that chooses them.
    """

    def __init__(self) -> None:
        self.log: list[ev.Entry] = []
        self.renamed_to: str | None = None
        self._stored: dict[str, bytes] = {}
        self._folds: list[Fold] = []
        self._turns: dict[int, TurnState] = {}
        self._changed: dict[int, None] = {}
        self._active: int | None = None
        self._instructions: tuple[ev.Instructed, ...] = ()
        self._actor: str | None = None
        self._moved_to: str | None = None
        self._state: ConversationState | None = None

    def apply(self, entry: ev.Entry) -> ev.Entry:
        """Gives the entry as it is logged: a call's event gains its key."""
        index, at, event = entry
        if type(event) is ev.TextDelta and index is not None:  # Nearly every event is one.
            self._folds[index].apply(event, at)
            self._changed[index] = None
        elif type(event) in _OUTSIDE_FOLDS:
            self._state = None
            self._apply_own(index, at, event)
        elif index is None:
            raise ValueError("the event names no turn")
        else:
            fold = self._changing(index)
            if type(event) in _CALL_EVENTS:
                entry = (index, at, event := fold.keyed(cast(ev.CallEvent, event)))
            fold.apply(event, at)
            if type(event) is ev.Rejoining:
                self._active = index
        self.log.append(entry)
        return entry

    def has_file(self, digest: str) -> bool:
        return digest in self._stored

    def signal(self, index: int, signal: ev.Signal) -> None:
        self._changing(index).signal(signal)

    def turn(self, index: int) -> TurnState:
        return self._folds[index].state()

    def state(self) -> ConversationState:
        if self._changed or self._state is None:
            self._turns |= {index: self._folds[index].state() for index in self._changed}
            self._changed.clear()
            turns = tuple(self._turns.values())
            active = None if self._active is None else turns[self._active]
            own = self._instructions, self._actor, self._moved_to
            self._state = ConversationState(turns, active, *own)
        return self._state

    @property
    def is_running(self) -> bool:
        return self._active is not None and self._folds[self._active].is_running

    def _apply_own(self, index: int | None, at: float, event: ev.Event) -> None:
        match event:
            case ev.Asked():
                if index != len(self._folds):
                    raise ValueError("turns are out of order")
                if event.retries is not None and event.retries not in range(index):
                    raise ValueError("a turn retries none before it")
                for replaced in () if event.replaces is None else range(index)[event.replaces :]:
                    self._changing(replaced).supersede()
                self._folds.append(Fold(index, at, event, self._stored))
                self._changed[index], self._active = None, index
            case ev.FileStored():
                self._stored[event.digest] = event.data
            case ev.Instructed():
                self._instructions += (event,)
            case ev.Identified():
                self._actor = event.actor
            case ev.Moved():
                self._moved_to = event.conversation_id
                self.renamed_to = event.conversation_id if event.renames else self.renamed_to

    def _changing(self, index: int) -> Fold:
        if index >= len(self._folds):
            raise ValueError("the event's turn has not begun")
        self._changed[index] = None
        return self._folds[index]
