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


class _Folds(dict[int, Fold]):
    """The folds by turn. A completed turn has none, until an event such as a rating comes for it.

    A fold is a dozen containers, and thousands would set off full passes of the garbage collector.
    """

    def __init__(self, turns: list[TurnState], stored: dict[str, bytes]) -> None:
        self._turns, self._stored = turns, stored

    def __missing__(self, index: int) -> Fold:
        if index >= len(self._turns):
            raise ValueError("the event's turn has not begun")
        fold = self[index] = Fold(index, 0, ev.Asked(()), self._stored)
        fold.go_on_from(self._turns[index])
        return fold


class Conversation:
    """A log, and the turns that are folded from it. It is not thread-safe.

    Attributes:
        renamed_to: The session id that the server gave it, if that chooses them.
    """

    def __init__(self) -> None:
        self.log: list[ev.Entry] = []
        self.renamed_to: str | None = None
        self._stored: dict[str, bytes] = {}
        self._turns: list[TurnState] = []
        self._folds = _Folds(self._turns, self._stored)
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
            elif fold.is_completed:
                self._turns[index] = self._folds.pop(index).state()
        self.log.append(entry)
        return entry

    def has_file(self, digest: str) -> bool:
        return digest in self._stored

    def signal(self, index: int, signal: ev.Signal) -> None:
        self._changing(index).signal(signal)

    def turn(self, index: int) -> TurnState:
        fold = self._folds.get(index)
        return fold.state() if fold else self._turns[index]

    def state(self) -> ConversationState:
        if self._changed or self._state is None:
            for index in self._changed:
                self._turns[index] = self.turn(index)
            self._changed.clear()
            turns = tuple(self._turns)
            active = None if self._active is None else turns[self._active]
            own = self._instructions, self._actor, self._moved_to
            self._state = ConversationState(turns, active, *own)
        return self._state

    @property
    def is_running(self) -> bool:
        fold = None if self._active is None else self._folds.get(self._active)
        return fold is not None and fold.is_running

    def _apply_own(self, index: int | None, at: float, event: ev.Event) -> None:
        match event:
            case ev.Asked():
                if index != len(self._turns):
                    raise ValueError("turns are out of order")
                if event.retries is not None and event.retries not in range(index):
                    raise ValueError("a turn retries none before it")
                for replaced in () if event.replaces is None else range(index)[event.replaces :]:
                    self._changing(replaced).supersede()
                self._folds[index] = Fold(index, at, event, self._stored)
                self._turns.append(self.turn(index))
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
        fold, self._changed[index] = self._folds[index], None
        return fold
